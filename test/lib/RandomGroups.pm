# RandomGroups.pm
#	  A seeded table of skewed values and arrays, and queries for percentiles, facets, many keys and
#	  many groups.
#
# Equal values are spelt alike, since PostgreSQL may return any of several that sort as one.  The
# planner is told wrong numbers of distinct values.  Queries are hashes as in RandomQuery.pm.
package RandomGroups;

use strict;
use warnings;

use Exporter 'import';
use List::Util qw(shuffle);
use RandomTable qw(pick chance literal make_hypertable);

our @EXPORT_OK = qw(create_visits change_visits secure_visits value_aggregation risky_percentile wide_grouping facet
  many_groups);

# name, type, a value of row g.  The floats are multiples of 1/4, so that PostgreSQL's own sums of
# them are exact, but for "drift".  That and "micros" have enough values to need a focus.
# Only "codes" repeats elements, and only in rows that a change adds.
my @columns = (
	[ 'site', 'int4', 'skewed(4)' ],
	[ 'ok', 'bool', 'random() < 0.8' ],
	[ 'kind', 'text', q{'kind ' || skewed(3)} ],
	[ 'size', 'int2', 'skewed(2) - 1' ],
	[ 'day', 'date', q{date '2024-01-31' + g % 2} ],
	[ 'rate', 'numeric(3,1)', 'skewed(2) / 2.0' ],
	[ 'far', 'int8', 'skewed(2) * 5000000000' ],
	[ 'visitor', 'int8', 'skewed(300) * 4294967311' ],
	[ 'ms', 'int4', '200 - skewed(400)' ],
	[ 'price', 'numeric(8,2)', q{CASE WHEN random() < 0.002 THEN 'NaN' ELSE skewed(300) * 0.37 END} ],
	[ 'load', 'float8', q{CASE WHEN random() < 0.002 THEN 'Infinity' ELSE skewed(200) / 4.0 - 3 END} ],
	[ 'micros', 'int4', 'CASE WHEN random() < 0.001 THEN -2147483648 ELSE skewed(5000000) + g END' ],
	[ 'drift', 'float8', q{CASE WHEN random() < 0.02 THEN (ARRAY[0, 'NaN', '-Infinity']::float8[])[1 + g % 3] ELSE tan(random() * 3) END} ],
	[ 'span', 'interval', q{skewed(100) * interval '7 minutes'} ],
	[ 'word', 'text', q{(ARRAY['a', 'B', 'c'])[1 + skewed(3)] || skewed(20)} ],
	[ 'tags', 'text[]', q{ARRAY(SELECT DISTINCT 'tag' || nullif(skewed(50), 5) FROM generate_series(1, g % 4))} ],
	[ 'codes', 'int4[]', 'ARRAY(SELECT DISTINCT nullif(skewed(9), 2) FROM generate_series(1, g % 5))' ],
);
my @few = qw(site ok kind size day rate far);

sub _insert
{
	my ($first, $count, $repeats) = @_;
	my $values = join ', ', map {
		my $value = $_->[0] eq 'codes' && $repeats ? "$_->[2] || ARRAY[nullif(g % 3, 0), nullif(g % 2, 0)]" : $_->[2];
		sprintf 'CASE WHEN random() >= %s THEN %s END', pick(0, 0, 0.02, 0.3, chance(0.1) ? 1 : 0), $value;
	} @columns;

	return "DO 'BEGIN PERFORM setseed(@{[ rand ]}); END';\n"
	  . "INSERT INTO t SELECT g, $values FROM generate_series($first, $first + $count - 1) g;\n";
}

# create_visits(rows, encoding, partitioning): makes and fills the table t, and a dimension.
sub create_visits
{
	my ($nrows, $encoding, $partitioning) = @_;
	my $is_hypertable = ($partitioning // q{}) eq 'hypertable';
	my $list = join ', ', 'id int NOT NULL', map { "$_->[0] $_->[1]" } @columns;
	my $names = join ', ', map { $_->[0] } @columns;
	my $options = 'WITH (fillfactor = 90, autovacuum_enabled = off)';

	return join "\n",
	  q{CREATE FUNCTION skewed(n int) RETURNS int LANGUAGE sql RETURN floor((n + 1) ^ random())::int - 1;},
	  q{CREATE TABLE sites AS SELECT g AS site, 'area ' || g % 2 AS area FROM generate_series(0, 2) g;},
	  $partitioning && !$is_hypertable
	  ? "CREATE TABLE t ($list) PARTITION BY LIST (site); CREATE TABLE t0 PARTITION OF t FOR VALUES IN (0, 3) $options;"
	  . "CREATE TABLE t1 PARTITION OF t DEFAULT $options;"
	  : "CREATE TABLE t ($list) $options;",
	  (map { "ALTER TABLE t ALTER $_ SET (n_distinct = 2, n_distinct_inherited = 2);" } grep { chance(0.5) } qw(visitor ms price word)),
	  $is_hypertable ? make_hypertable() : (),
	  _insert(1, $nrows * 0.8),
	  "CREATE INDEX ON t USING gpubitmap ($names, cardinality(tags), cardinality(codes))",
	  "WITH (encoding = $encoding, pending_limit = 128);",
	  map { (_insert(1 + $nrows * $_ / 10, $nrows / 10), 'VACUUM (FREEZE, ANALYZE) t, sites;') } 8 .. 9;
}

# change_visits(rows, number of the change)
sub change_visits
{
	my ($nrows, $number) = @_;
	my $residue = int rand 7;

	return _insert($nrows * (1 + $number / 20), $nrows / 20, $number > 1 || chance(0.3)) . <<~"SQL";
		DELETE FROM t WHERE id % 7 = $residue AND id < $nrows * 0.3;
		UPDATE t SET ms = 1000 + $number, tags = tags || 'new$number'::text WHERE id % 41 = $residue;
		SQL
}

sub secure_visits
{
	return <<~'SQL';
		CREATE ROLE visitor;
		GRANT SELECT ON t, sites TO visitor;
		ALTER TABLE t ENABLE ROW LEVEL SECURITY;
		CREATE POLICY some_rows ON t USING (ms < 199);
		SET LOCAL ROLE visitor;
		SQL
}

sub _condition
{
	return pick(
		'ok', 'site <> ' . literal(int rand 4, 'int4'), 'ms < ' . literal(pick(-100, 150, 199), 'int4'), 'word IS NOT NULL',
		'kind = ' . literal('kind ' . int rand 4, 'text'), literal('tag' . int rand 3, 'text') . ' = ANY (tags)');
}

sub _fractions
{
	my @fractions = map { pick(0, 1, 0.5, 0.95, 0.999, 1e-9, rand, rand, @_) } 0 .. rand 4;

	return literal($fractions[0], 'float8') if chance(0.6);
	return literal('{' . join(',', shuffle(@fractions, chance(0.2) ? 'NULL' : ())) . '}', 'float8[]');
}

# Unless it must be harmless, its argument may be one that could fail.
sub _aggregate_of_values
{
	my ($harmless) = @_;
	my $order = pick(q{}, q{}, ' DESC', ' DESC NULLS LAST');
	my $any = pick(qw(visitor ms price load span word ok day), 'word COLLATE "C"', 'ms % 7', 'CASE WHEN ok THEN ms END');
	my $number = pick(qw(visitor ms size price load span), $harmless ? () : 'ms * 3');
	my $call = pick(
		'percentile_disc(' . _fractions() . ") WITHIN GROUP (ORDER BY $any$order)",
		('percentile_cont(' . _fractions() . ') WITHIN GROUP (ORDER BY ' . pick(qw(load span ms), $harmless ? () : 'price') . "$order)") x 2,
		(pick(qw(percentile_disc percentile_cont)) . '(' . _fractions() . ') WITHIN GROUP (ORDER BY ' . pick(qw(micros drift)) . "$order)") x 2,
		"mode() WITHIN GROUP (ORDER BY $any$order)",
		pick(qw(sum avg count)) . "(DISTINCT $number)",
		pick(qw(stddev var_pop)) . '(DISTINCT ' . pick(qw(ms price)) . ')');

	return $call . (chance(0.25) && $call !~ /DISTINCT ms \*/ ? ' FILTER (WHERE ' . _condition() . ')' : q{});
}

sub _plain_aggregate
{
	return pick('count(*)', 'count(*)', 'count(word)', 'sum(ms)', 'avg(visitor)', 'max(word)', 'min(price)')
	  . (chance(0.2) ? ' FILTER (WHERE ' . _condition() . ')' : q{});
}

# The fixed keys are in every grouping set.
sub _query
{
	my ($from, $fixed, $keys, @aggregates) = @_;
	my $rest = join ', ', @{$keys};
	my $grouping = join ', ', @{$fixed}, !@{$keys} ? () : chance(0.2) ? "ROLLUP ($rest)" : $rest;

	return {
		outputs => [ map { [ $_, '%s' ] } @{$fixed}, @{$keys}, @aggregates ],
		from => $from,
		where => join(' AND ', map { _condition() } 1 .. pick(0, 1, 1, 2)),
		grouping => $grouping ? "GROUP BY $grouping" : undef,
		ways => 'aggregate'
	};
}

sub _keys
{
	my ($count) = @_;
	return [ (shuffle @few)[ 0 .. $count - 1 ] ];
}

sub value_aggregation
{
	my @aggregates = (_aggregate_of_values(), map { chance(0.5) ? _aggregate_of_values() : _plain_aggregate() } 1 .. rand 3);

	return _query('t JOIN sites USING (site)', ['area'], [], @aggregates) if chance(0.15);
	return _query('t', [], _keys(pick(0, 1, 1, 2)), @aggregates);
}

# Either the fraction or the argument may fail, but not both, as the plan decides which does first.
sub risky_percentile
{
	my ($fractions, $argument) = chance(0.6) ? (_fractions(-0.1, 1.5, 'NaN'), 'ms') : (_fractions(), '100 / size');
	my $filter = pick(q{}, ' FILTER (WHERE size <> 0)', ' FILTER (WHERE size > 5)');

	return _query('t', [], _keys(pick(0, 1)), pick(qw(percentile_disc percentile_cont)) . "($fractions) WITHIN GROUP (ORDER BY $argument)$filter");
}

sub wide_grouping
{
	return _query('t', [], _keys(pick(5, 6, 7)), _plain_aggregate(), chance(0.3) ? 'mode() WITHIN GROUP (ORDER BY ok)' : ());
}

# A tally compares the values of some of these keys as they are stored, and labels the others.
sub many_groups
{
	my @many = (qw(visitor visitor word word ms ms micros price load span drift), 'word COLLATE "C"', 'ms % 97', 'coalesce(word, kind)', 'upper(word)');
	my @keys = (pick(@many), @{ _keys(pick(0, 0, 0, 1, 2)) });
	my @aggregates = map {
		my $call = pick(
			'count(*)', 'count(word)', ('count(DISTINCT ' . pick(@many, @few) . ')') x 3,
			(pick(qw(sum avg min max)) . '(' . pick(qw(ms ms visitor price load micros size)) . ')') x 5, pick(qw(min max)) . '(' . pick(qw(day word)) . ')');

		$call . (chance(0.2) ? ' FILTER (WHERE ' . _condition() . ')' : q{});
	} 0 .. rand 3;

	return _query('t JOIN sites USING (site)', ['area'], [ $keys[0] ], @aggregates) if chance(0.1);
	return _query('t', [], [ chance(0.15) ? @keys[ 1 .. $#keys ] : @keys ], @aggregates);
}

sub facet
{
	my $array = pick(qw(tags tags codes));
	my @aggregates = map { chance(0.2) ? _aggregate_of_values(1) : _plain_aggregate() } 1 .. pick(0, 1, 1, 2);
	my $keys = _keys(pick(0, 0, 1, 2));

	return _query('t', ["unnest($array)"], $keys, @aggregates) if chance(0.4);

	my $query = _query("t, unnest($array) e", ['e'], $keys, @aggregates, chance(0.2) ? 'count(e)' : ());
	my $filter = pick('e IS NULL', 'e IS NOT NULL', $array eq 'tags' ? 'e LIKE ' . literal('tag1%', 'text') : 'e > ' . literal(1, 'int4'));

	$query->{where} = join ' AND ', $filter, $query->{where} || () if chance(0.4);
	return $query;
}

1;
