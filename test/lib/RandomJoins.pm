# RandomJoins.pm
#	  A fact table t with a dimension for each kind of key, and random queries that join them.
#
# Both sides have keys that the other lacks, and NULL keys.  All dimensions have the same columns.
package RandomJoins;

use strict;
use warnings;

use Exporter 'import';
use List::Util qw(shuffle);
use RandomTable qw(pick chance);

our @EXPORT_OK = qw(create_star change_star repeat_keys secure_star star_aggregation any_aggregation joined_rows
  right_join_aggregation correlated_aggregation);

# Both keys are made from a number n.  The fact table's are below "size" and a tenth, and the
# dimension has those up to "size" that 7 does not divide, from -3.  Some keys of a wider type would
# match if they were cut down to the fact table's.  "key" makes a bucket of the fact table's column.
my @DIMENSIONS = (
	{ name => 'narrow', size => 300, fact => [ 'int2', 'n - 50' ], own => [ 'int8', 'n - 50 + (n % 11 = 0)::int * 65536' ], indexed => 1, unique => 1, primary => 1 },
	{ name => 'wide', size => 1200, fact => [ 'int8', 'n' ], own => [ 'int4', 'n' ], indexed => 1 },
	{ name => 'plain', size => 40, fact => [ 'int4', 'n * 3' ], own => [ 'int2', 'n * 3' ], unique => 1, primary => 1 },
	{ name => 'sparse', size => 90, fact => [ 'int8', '(n - 49) * 184467440737095516' ], own => [ 'int8', '(greatest(n, 0) - 49) * 184467440737095516 + least(n, 0)' ], indexed => 1 },
	{ name => 'days', size => 200, fact => [ 'date', "date '1999-12-01' + n" ], own => [ 'date', "date '1999-12-01' + n" ], indexed => 1 },
	{ name => 'calendar', size => 120, fact => [ 'timestamptz', "timestamptz '2018-02-01' + n * interval '1 day' + g % 24 * interval '1 h'" ], key => '%s::date', own => [ 'date', "date '2018-02-01' + n" ], indexed => 1 },
	{ name => 'hours', size => 80, fact => [ 'timestamp', "timestamp '1999-12-30' + n * interval '2 h' + g % 70 * interval '1 min'" ], key => "date_trunc('hour', %s)", own => [ 'timestamp', "timestamp '1999-12-30' + n * interval '2 h'" ] },
	{ name => 'words', size => 150, fact => [ 'varchar', "'w' || n" ], own => [ 'text', "CASE n % 9 WHEN 0 THEN 'W' ELSE 'w' END || n" ], unique => 1 },
	{ name => 'padded', size => 30, fact => [ 'bpchar', "'c' || n || repeat(' ', g % 3)" ], own => [ 'char(6)', "'c' || n" ] },
	{ name => 'uuids', size => 100, fact => [ 'uuid', 'md5(n::text)::uuid' ], own => [ 'uuid', 'md5(n::text)::uuid' ], indexed => 1 },
	{ name => 'decimals', size => 60, fact => [ 'numeric', 'round(n * 0.5, 1 + g % 2)' ], own => [ 'numeric(12, 4)', 'n * 0.5 + (n % 5 = 0)::int * 0.0001' ] },
	{ name => 'floats', size => 50, fact => [ 'real', "CASE n WHEN 1 THEN 'NaN' ELSE n * 0.1 END" ], own => [ 'float8', "CASE n WHEN 1 THEN 'NaN' ELSE n * 0.1 END" ] });

my $COLUMNS = 'grp text, sub int, rate numeric, weight float8, ok bool, parent int';

# A rate has one spelling, so that its extremes have.  Weights add up exactly in any order.
sub _insert_dimension
{
	my ($dimension, $numbers, $salt) = @_;

	return <<~"SQL";
		INSERT INTO $dimension->{name}
		SELECT $dimension->{own}[1], (ARRAY['north', 'south', 'East', 'east', '', NULL])[1 + h % 6], nullif(h / 6 % 9, 8) - 2,
		    nullif(round((h / 54 % 13 - 3) * 0.5, 1 + h / 54 % 13 % 3), 2), nullif(h / 702 % 7, 3) * 0.25,
		    CASE WHEN h / 4914 % 5 > 0 THEN h / 4914 % 5 > 2 END, nullif(h / 24570 % 12, 0)
		FROM $numbers n, abs(hashint4(coalesce(n, 0) * 31 + $dimension->{size} + $salt) / 2) h;
		SQL
}

sub _insert_facts
{
	my ($first, $count) = @_;
	my $keys = join ', ', map {
		my $size = $_->{size};
		"(SELECT $_->{fact}[1] FROM nullif(abs(hashint4(g + $size) / 2) % ($size * 11 / 10), 5) n)"
	} @DIMENSIONS;

	return <<~"SQL";
		INSERT INTO t SELECT g, g % 3, nullif(g * 7 % 23, 4), nullif(g * 13 % 101, 9) * 0.25, nullif(g % 5, 4) > 1, $keys
		FROM generate_series(${first}::int, ($first + $count)::int - 1) g;
		SQL
}

# The tables get several segments each, whose keys are coded differently.
sub create_star
{
	my ($nrows, $encoding, $partitioned) = @_;
	my $keys = join ', ', map { "$_->{name}_key $_->{fact}[0]" } @DIMENSIONS;
	my $names = join ', ', map { "$_->{name}_key" } @DIMENSIONS;
	my $options = 'WITH (autovacuum_enabled = off)';
	my @statements = (
		"CREATE TABLE t (id int, part int, qty int, price numeric(8, 2), flag bool, $keys)"
		  . ($partitioned ? ' PARTITION BY LIST (part);' : " $options;"),
		($partitioned ? map { "CREATE TABLE t$_ PARTITION OF t FOR VALUES IN ($_) $options;" } 0 .. 2 : ()),
		_insert_facts(1, $nrows * 0.9),
		"CREATE INDEX ON t USING gpubitmap (part, qty, price, flag, $names) WITH (encoding = $encoding);",
		_insert_facts(1 + $nrows * 0.9, $nrows * 0.1),
		"CREATE TABLE parents (k int PRIMARY KEY, zone text) $options;",
		"INSERT INTO parents SELECT n, nullif('z' || n % 4, 'z3') FROM generate_series(1, 9) n;");

	for my $dimension (@DIMENSIONS)
	{
		my ($name, $size) = @{$dimension}{qw(name size)};
		my $null = $dimension->{primary} ? q{} : ' || NULL::int';

		push @statements, "CREATE TABLE $name (k $dimension->{own}[0]" . ($dimension->{primary} ? ' PRIMARY KEY' : $dimension->{unique} ? ' UNIQUE' : q{}) . ", $COLUMNS) $options;",
		  _insert_dimension($dimension, "unnest(ARRAY(SELECT i FROM generate_series(-3, $size * 4 / 5) i WHERE i % 7 <> 0)$null)", 0),
		  $dimension->{indexed} ? "CREATE INDEX ON $name USING gpubitmap (k, grp, sub, rate, weight, ok) WITH (encoding = $encoding);" : (),
		  _insert_dimension($dimension, "unnest(ARRAY(SELECT i FROM generate_series($size * 4 / 5 + 1, $size) i WHERE i % 7 <> 0))", 0);
	}
	return @statements, 'VACUUM (FREEZE, ANALYZE);';
}

# Each number, from 1 to 3, adds other keys to the dimensions.
sub change_star
{
	my ($nrows, $number) = @_;
	my $residue = int rand 7;

	return _insert_facts($nrows * (1 + $number / 20), $nrows / 20) . <<~"SQL" . join q{}, map {
		DELETE FROM t WHERE id % 7 = $residue AND id < $nrows * 0.3;
		UPDATE t SET qty = qty + 1, wide_key = narrow_key, plain_key = NULL WHERE id % 41 = $residue;
		SQL
		my $name = $_->{name};

		_insert_dimension($_, "generate_series(7 * $number, $_->{size}, 28)", $number)
		  . "DELETE FROM $name WHERE sub = $number AND grp = 'north'; UPDATE $name SET grp = 'new$number', ok = NOT ok WHERE parent = $number;"
	} @DIMENSIONS;
}

# The planner's statistics still say that no key repeats.
sub repeat_keys
{
	return join q{}, map {
		"INSERT INTO $_->{name} SELECT k, 'twin', sub, rate, weight, ok, parent FROM $_->{name} WHERE parent = 5 LIMIT 2;"
	} grep { !$_->{unique} } @DIMENSIONS;
}

sub secure_star
{
	return join q{}, 'DROP ROLE IF EXISTS joiner; CREATE ROLE joiner LOGIN; GRANT SELECT ON ALL TABLES IN SCHEMA public TO joiner;',
	  'ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON t USING (part < 2);',
	  (map { "ALTER TABLE $_->{name} ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON $_->{name} USING (sub <> 1);" } @DIMENSIONS);
}

sub _dimension_condition
{
	my ($alias) = @_;
	my $number = int rand 6;

	return pick(
		"$alias.grp = 'north'::text", "$alias.grp IN ('east', 'East', 'new1')", "$alias.grp <> 'south'::text",
		"$alias.sub < '$number'::int4", "$alias.sub BETWEEN 0 AND $number", "$alias.ok", "NOT $alias.ok",
		"$alias.rate >= '1.5'::numeric", "$alias.weight > 0.5", "$alias.grp IS NULL", "$alias.ok IS NOT TRUE",
		"($alias.grp LIKE '%th' OR $alias.sub = 1)", "$alias.sub IS DISTINCT FROM $number", chance(0.2) ? "$alias.grp = 'nowhere'" : ());
}

sub _fact_condition
{
	my $number = int rand 23;

	return pick("t.qty < '$number'::int4", 't.flag', 't.price > 9.5', 't.part <> 1', 't.wide_key < 700', 't.plain_key IS NULL');
}

sub _mixed_condition
{
	my @aliases = @_;
	my ($one, $other) = (pick(@aliases), pick(@aliases));

	return pick("t.qty > $one.sub * 3", "$one.sub <= $other.sub", "t.price < $one.rate * 10",
		'(' . _dimension_condition($one) . ' OR ' . _fact_condition() . ')',
		'(' . _dimension_condition($one) . ' OR ' . _dimension_condition($other) . ')');
}

# A dimension as a table, a subquery or a join.
sub _relation
{
	my ($name, $is_plain) = @_;

	return $name if $is_plain || chance(0.6);
	return pick(
		"(SELECT k, grp, sub, rate, weight, true AS ok FROM $name WHERE parent <> 2)",
		"(SELECT k, coalesce(grp, 'none') AS grp, sub, rate, weight, ok FROM $name)",
		"(SELECT k, min(grp) AS grp, max(sub) AS sub, sum(rate) AS rate, sum(weight) AS weight, bool_or(ok) AS ok FROM $name GROUP BY k)",
		"(SELECT * FROM $name WHERE sub <> 3 OFFSET 0)", chance(0.3) ? "(SELECT * FROM $name WHERE false)" : (),
		"(SELECT * FROM $name WHERE ok UNION ALL SELECT * FROM $name WHERE NOT ok)",
		map { "(SELECT d.k, p.zone AS grp, sub, rate, weight, ok FROM $name d $_ parents p ON p.k = d.parent)" } 'JOIN', 'LEFT JOIN');
}

# Adds one dimension to a query.  A plain one is in a form that the manual says is served.
sub _join
{
	my ($query, $name, $alias, $is_plain) = @_;
	my $type = $query->{types}->();
	my $relation = _relation($name, $is_plain);
	my ($format) = map { $_->{key} // '%s' } grep { $_->{name} eq $name } @DIMENSIONS;
	my $key = sprintf $format, "t.${name}_key";
	my $on = chance(0.5) ? "$key = $alias.k" : "$alias.k = $key";

	# Each key comes several times, so only both columns together are unique.
	if (!$is_plain && $type =~ /JOIN|EXISTS/ && chance(0.15))
	{
		my ($column, $values) = @{ pick([ 'qty', '0, 2, 9, 22, 30, NULL' ], [ 'flag', 'true, NULL' ], [ 'words_key', "'w1'::text, 'w2', 'w60', NULL" ]) };

		$relation = "(SELECT r.*, half FROM $relation r, unnest(ARRAY[$values]) half OFFSET 0)";
		$on = join ' AND ', shuffle($on, "t.$column = $alias.half");
	}

	my $own = chance($query->{filtered}) ? _dimension_condition($alias) : undef;
	my $both = join ' AND ', $on, $own // (), !$is_plain && chance(0.05) ? _mixed_condition($alias) : ();

	if ($type =~ /JOIN/)
	{
		$query->{from} .= " $type $relation $alias ON $both";
		push @{ $query->{aliases} }, $alias;
		push @{ $query->{clauses} }, pick(_dimension_condition($alias), "$alias.k IS NULL") if $type =~ /LEFT/ && chance(0.3);
		return;
	}
	push @{ $query->{clauses} }, $type =~ /EXISTS/
	  ? "$type (SELECT FROM $relation $alias WHERE $both)"
	  : "$key $type (SELECT k FROM $relation $alias WHERE " . ($own // 'true') . (chance(0.7) ? ' AND k IS NOT NULL' : q{}) . "$query->{outer})";
	return;
}

sub _star
{
	my ($is_plain, %options) = @_;
	my @integers = grep { $_->{fact}[0] =~ /int|date|time/ } @DIMENSIONS;
	my @names = map { $_->{name} } shuffle(chance(0.4) ? @integers : @DIMENSIONS);
	my $query = {
		from => 't', aliases => [], clauses => [], outer => q{}, filtered => 0.6,
		types => sub { pick(('JOIN') x 5, ('LEFT JOIN') x 3, 'EXISTS', 'IN', 'NOT EXISTS', 'NOT IN') }, %options
	};

	$names[1] = $names[0] if !$is_plain && chance(0.1);
	_join($query, $names[$_], "d$_", $is_plain) for 0 .. pick(0, 0, 1, 1, 2, 3);
	push @{ $query->{clauses} }, _fact_condition() if chance(0.4);
	push @{ $query->{clauses} }, _mixed_condition(@{ $query->{aliases} }) if @{ $query->{aliases} } && chance(0.15);
	$query->{where} = join ' AND ', @{ $query->{clauses} };
	return $query;
}

sub _key
{
	my @aliases = @_;
	my ($one, $other) = (pick(@aliases), pick(@aliases));

	return pick('t.flag', 't.part', 't.qty / 8') if !@aliases || chance(0.2);
	return pick(("$one.grp") x 3, "$one.sub", "$one.ok", "$one.weight", "upper($one.grp)", "coalesce($one.sub, t.part)",
		"$one.ok AND $other.ok", "$one.k IS NULL");
}

sub _aggregate
{
	my @aliases = @_;
	my $one = pick(@aliases);
	my @of_facts = ('count(*)', 'sum(t.qty)', 'sum(t.price)', 'max(t.price)', 'sum(t.price * t.qty)', 'count(DISTINCT t.part)');

	return pick(@of_facts) if !@aliases || chance(0.3);
	return pick(@of_facts) . ' FILTER (WHERE ' . pick(_dimension_condition($one), _mixed_condition(@aliases)) . ')' if chance(0.3);
	return pick(
		"count($one.grp)", "count($one.k)", "count(DISTINCT $one.grp)", "sum($one.sub)", "avg($one.sub)", "sum($one.rate)",
		"sum(t.price * $one.rate)", "sum(t.qty * $one.weight)", "min($one.sub)", "max($one.weight)", "bool_or($one.ok)",
		"sum(coalesce($one.sub, 10) - t.qty)", 'sum(CASE WHEN ' . _dimension_condition($one) . ' THEN t.price ELSE 0 END)',
		'sum(CASE WHEN ' . _dimension_condition($one) . " THEN t.qty ELSE $one.sub END)");
}

sub _aggregation
{
	my ($is_plain) = @_;
	my $query = _star($is_plain);
	my @aliases = @{ $query->{aliases} };
	my %keys = map { _key(@aliases) => 1 } 1 .. pick(0, 1, 1, 2);

	# Where k is a primary key, the other column follows it.
	%keys = (%keys, map { ("$_.k" => 1, "$_.grp" => 1) } pick(@aliases)) if !$is_plain && @aliases && chance(0.2);

	my @keys = sort keys %keys;
	my $list = join ', ', @keys;
	my $distinct = @keys && chance(0.05);

	return {
		%{$query}, ways => 'aggregate', distinct => $distinct,
		outputs => [ map { [ $_, '%s' ] } @keys, $distinct ? () : map { _aggregate(@aliases) } 0 .. rand 3 ],
		grouping => !@keys || $distinct ? undef : !$is_plain && chance(0.1) ? "GROUP BY ROLLUP ($list)" : "GROUP BY $list"
	};
}

sub star_aggregation
{
	return _aggregation(1);
}

sub any_aggregation
{
	return _aggregation(0);
}

sub joined_rows
{
	my $query = _star(0, filtered => 0.95, types => sub { pick(('JOIN') x 4, 'EXISTS', 'IN', 'NOT EXISTS', 'LEFT JOIN') });

	return { %{$query}, ways => 'scan', outputs => [ map { [ $_, '%s' ] } pick('t.id', 't.price'), map { ("$_.k", "$_.grp") } @{ $query->{aliases} } ] };
}

# The last dimension keeps its rows.  Most of these aggregates skip the NULLs of one that has no match.
sub right_join_aggregation
{
	my $query = { from => 't', aliases => [], clauses => [], filtered => 0.3, types => sub { pick('JOIN', 'LEFT JOIN') } };
	my @names = map { $_->{name} } shuffle(@DIMENSIONS);

	_join($query, $names[0], 'd0', 1) if chance(0.3);
	$query->{types} = sub { 'RIGHT JOIN' };
	_join($query, $names[1], 'kept', 0);
	$query->{from} .= ' AND ' . pick(_fact_condition(), _mixed_condition('kept')) if chance(0.5);

	my $key = pick(qw(kept.grp kept.sub kept.ok), 'upper(kept.grp)', 'kept.k IS NULL', chance(0.2) ? 't.flag' : ());
	my @strict = ('sum(t.price)', 'count(t.qty)', 'count(DISTINCT t.part)', 'sum(t.qty * kept.sub)', 'count(*) FILTER (WHERE t.flag)',
		'percentile_disc(0.5) WITHIN GROUP (ORDER BY t.qty)');

	return {
		from => $query->{from}, ways => 'aggregate',
		where => chance(0.3) ? pick((_dimension_condition('kept')) x 3, _fact_condition()) : undef,
		outputs => [ map { [ $_, '%s' ] } $key, map { chance(0.9) ? pick(@strict) : _aggregate(@{ $query->{aliases} }) } 0 .. rand 2 ],
		grouping => 'GROUP BY ' . pick($key, $key, "ROLLUP ($key)")
	};
}

# The join runs again for each outer row, whose value changes a dimension, the fact table, or both.
sub correlated_aggregation
{
	my $query = _star(0, outer => ' AND sub < o.n');
	my @tests = ((map { "$_.sub < o.n" } @{ $query->{aliases} }), 't.qty > o.n', 't.part = o.n');
	my $where = join ' AND ', @{ $query->{clauses} }, map { pick(@tests) } 0 .. rand 2;

	return {
		from => "generate_series(0, 3) o (n), LATERAL (SELECT count(*), sum(t.qty) FROM $query->{from} WHERE $where) j",
		ways => 'aggregate', outputs => [ map { [ $_, '%s' ] } qw(o.n j.count j.sum) ]
	};
}

1;
