# RandomMeasures.pm
#	  A seeded table of numbers and times, and queries that compute with them.
#
# Most values are ordinary, so that the bitmaps do the work.  A few are awkward: NaN, infinities,
# extremes of their type, and numerics with too many digits.  Queries are hashes as in RandomQuery.pm.
package RandomMeasures;

use strict;
use warnings;

use Exporter 'import';
use RandomTable qw(pick chance literal);

our @EXPORT_OK = qw(create_measures insert_measures index_measures change_measures statistics
  computed_aggregation filtered_aggregation risky_computation comparison_scan);

# name, type, an ordinary value of row g, awkward values.  The floats are multiples of 1/4, so that
# PostgreSQL's own sums of them are exact.
my @columns = (
	[ 'k', 'int4', 'g % 5' ],
	[ 'many', 'int4', 'g % 300' ],
	[ 'tag', 'text', q{'tag ' || g % 3} ],
	[ 'small', 'int2', 'random() * 20 - 5' ],
	[ 'qty', 'int4', 'random() * 50' ],
	[ 'wide', 'int4', 'random() * 2000 - 1000', qw(2147483647 -2147483648 2000000000 65536) ],
	[ 'big', 'int8', 'random() * 1e10 - 1e9', qw(9223372036854775807 -9223372036854775808 4611686018427387904) ],
	[ 'gappy', 'int4', '(g % 5) ^ 9' ],
	[ 'era', 'int8', '7 + (g % 3 + g / 700 * 3) ^ 4' ],
	[ 'price', 'numeric(12,2)', 'random() * 1000 - 100', qw(NaN 9999999999.99 0) ],
	[ 'rate', 'numeric(4,3)', 'g % 11 / 100.0' ],
	[ 'coarse', 'numeric(8,-2)', 'random() * 100000' ],
	[ 'loose', 'numeric', 'round((random() * 40 - 10)::numeric, g % 4)', qw(NaN Infinity -Infinity 1e40 1e-25 0.000000 3.1415926535897932384626) ],
	[ 'cash', 'money', '(random() * 200 - 50)::numeric', '1000000000000' ],
	[ 'f8', 'float8', 'round(random() * 400 - 100) / 4', qw(NaN Infinity -Infinity -0 0) ],
	[ 'f4', 'float4', 'round(random() * 40) / 4', qw(NaN Infinity -0) ],
	[ 'day1', 'date', q{date '2024-01-01' + g % 90}, qw(infinity -infinity 5874897-12-31) ],
	[ 'day2', 'date', q{date '2024-01-01' + (random() * 90)::int} ],
	[ 'sent', 'timestamptz', q{to_timestamp(1709251200 + round(random() * 3000000))}, qw(infinity 294276-12-31T00:00Z) ],
	[ 'due', 'timestamptz', 'to_timestamp(1709251200 + g * 997.25)' ],
	[ 'stamp', 'timestamp', q{timestamp '2024-01-01' + g % 180 * interval '12 hours'} ],
	[ 'span', 'interval', 'make_interval(0, g % 3 - 1, 0, g % 4, 0, 0, g % 50 * 3600.5)', '100000 years', '-1 day 24 hours' ],
);

# create_measures(partitioned)
sub create_measures
{
	my ($partitioned) = @_;
	my $list = join ', ', 'id int NOT NULL', map { "$_->[0] $_->[1]" } @columns;
	my $options = 'WITH (fillfactor = 90, autovacuum_enabled = off)';

	return "CREATE TABLE t ($list) $options;\n" if !$partitioned;
	return "CREATE TABLE t ($list) PARTITION BY LIST (k);\n"
	  . "CREATE TABLE part_0 PARTITION OF t FOR VALUES IN (0, 3) $options; CREATE TABLE part_1 PARTITION OF t DEFAULT $options;\n";
}

# Each call gives each column another share of NULLs and of awkward values.
sub _value_expression
{
	my ($column, $count) = @_;
	my ($name, $type, $usual, @awkward) = @{$column};
	my $arms = join q{ }, map { "WHEN random() < least(0.01, 2.0 / $count) THEN " . literal($_, $type) } grep { chance($name eq 'wide' ? 0.7 : 0.2) } @awkward;

	return sprintf 'CASE WHEN random() < %s THEN NULL %s ELSE (%s)::%s END', pick(0, 0, 0.02, 0.3, chance(0.1) ? 1 : 0), $arms, $usual, $type;
}

# insert_measures(first id, count)
sub insert_measures
{
	my ($first, $count) = @_;
	my $values = join ', ', map { _value_expression($_, $count) } @columns;

	return "DO 'BEGIN PERFORM setseed(@{[ rand ]}); END';\n"
	  . "INSERT INTO t SELECT g, $values FROM generate_series($first, $first + $count - 1) g;\n";
}

sub index_measures
{
	my ($encoding) = @_;
	return sprintf "CREATE INDEX ON t USING gpubitmap (%s) WITH (encoding = $encoding, pending_limit = 128);\n",
	  join ', ', map { $_->[0] } @columns;
}

# change_measures(rows of the table, a number from 1): the deleted rows hold values that overflow.
sub change_measures
{
	my ($nrows, $number) = @_;
	my $residue = int rand 7;

	return insert_measures($nrows * (1 + $number / 20), $nrows / 20) . <<~"SQL";
		UPDATE t SET qty = 2147483647, small = 32767, rate = 9.999 WHERE id % 211 = $residue;
		DELETE FROM t WHERE qty = 2147483647 OR id % 7 = $residue AND id < $nrows * 0.2;
		UPDATE t SET price = rate, wide = qty WHERE id % 401 = $residue;
		SQL
}

# The generators below take a depth, and whether the expression may fail on some row.

sub _test
{
	my ($risky) = @_;
	return pick(
		sub { 'k ' . pick('=', '<', '<>') . q{ } . int rand 5 }, sub { q{tag LIKE '%1'} },
		sub { 'qty > 25 OR price IS NULL' }, sub { 'wide BETWEEN -1000 AND 1000' },
		sub { _comparison($risky) }, sub { _comparison($risky) })->();
}

# What all types can do.
sub _conditional
{
	my ($make, $constant, $depth, $risky, $with_case) = @_;
	my $operand = sub { $make->($depth - 1, $risky, $with_case) };
	my $either = sub { chance(0.5) ? $constant->() : $operand->() };

	return pick(
		sub { 'COALESCE(' . $operand->() . ', ' . $either->() . ')' },
		sub { 'NULLIF(' . $operand->() . ', ' . $either->() . ')' },
		$with_case
		? ( sub { 'CASE WHEN ' . _test($risky) . ' THEN ' . $either->() . ' ELSE ' . $either->() . ' END' },
			sub { 'CASE k WHEN 1 THEN ' . $operand->() . ' WHEN 2 THEN ' . $either->() . ' END' })
		: ())->();
}

sub _integer_constant
{
	return literal(pick(0, 0, 1, 3, -7, 100), 'int4');
}

sub _integer
{
	my ($depth, $risky, $with_case) = @_;
	my $operand = sub { _integer($depth - 1, $risky, $with_case) };

	return $risky ? pick(qw(small qty wide wide wide big)) : pick(qw(small qty k many)) if $depth <= 0;
	return '(' . pick(
		sub { $operand->() . pick(' + ', ' - ') . $operand->() },
		sub { $operand->() . ' * ' . _integer(0, $risky) },
		sub { $operand->() . pick(' + ', ' - ', ' * ') . _integer_constant() . ($risky ? q{} : '::int8') },
		sub { _integer_constant() . ' - ' . $operand->() },
		sub { $operand->() . pick(' / ', ' % ') . literal(pick(1, 2, 7, 1024, -3, $risky ? (-1, 0) : ()), 'int4') },
		sub { pick('-', 'abs') . '(' . $operand->() . ')' },
		sub { $operand->() . pick('::int8', $risky ? qw(::int2 ::int4) : ()) },
		sub { $risky ? pick('day1 - day2', _decimal($depth - 1, 1, $with_case) . '::int4') : 'rate::int4 + (day2 - day2)' },
		sub { $risky ? _float($depth - 1, 1, $with_case) . pick(qw(::int2 ::int4 ::int8)) : '(qty / -4::float8)::int4' },
		sub { $with_case ? '(' . _test($risky) . ')::int4' : $operand->() },
		sub { _conditional(\&_integer, \&_integer_constant, $depth, $risky, $with_case) })->() . ')';
}

sub _decimal_constant
{
	return literal(pick(qw(0 0.0 1 1.0 1.10 -2.5 100 0.001 3.000000)), 'numeric');
}

sub _decimal
{
	my ($depth, $risky, $with_case) = @_;
	my $operand = sub { _decimal($depth - 1, $risky, $with_case) };

	return pick(qw(price price rate coarse loose loose cash::numeric qty::numeric)) if $depth <= 0;
	return '(' . pick(
		sub { $operand->() . pick(' + ', ' - ', ' * ') . $operand->() },
		sub { $operand->() . ' * ' . _integer($depth - 1, $risky, $with_case) },
		sub { $operand->() . pick(' + ', ' - ', ' * ') . _decimal_constant() },
		sub { $operand->() . ' * (1 - rate)' },
		sub { 'extract(epoch FROM ' . _interval($depth - 1, $risky, $with_case) . ')' },
		sub { $operand->() . ' / ' . literal(pick(qw(1 2 100 100.0 -8 0.04 1000 10000 1e6 1024.000)), 'numeric') },
		sub { pick('-', 'abs', 'round', 'trunc') . '(' . $operand->() . ')' },
		sub { pick('round', 'trunc') . '(' . $operand->() . ', ' . pick(-2, 1, 2, 6) . ')' },
		sub { $risky ? $operand->() . '::numeric(' . pick('12,1', '6,3', '5,-1', '3,0') . ')' : 'rate::numeric(5,1)' },
		sub { _conditional(\&_decimal, \&_decimal_constant, $depth, $risky, $with_case) })->() . ')';
}

sub _float_constant
{
	return literal(pick(qw(0 -0 1 -2 0.5 10)), 'float8');
}

# At most a product of a few quarters, so still summed exactly.
sub _float
{
	my ($depth, $risky, $with_case) = @_;
	my $operand = sub { _float($depth - 1, $risky, $with_case) };

	return pick(qw(f8 f8 f4::float8 qty::float8 small::float4::float8)) if $depth <= 0;
	return '(' . pick(
		sub { $operand->() . pick(' + ', ' - ') . $operand->() },
		sub { $operand->() . pick(' + ', ' - ', ' * ') . pick('f4', 'f8', _float_constant()) },
		sub { $operand->() . ' / ' . literal(pick(2, -4), 'float8') },
		sub { pick('-', 'abs') . '(' . $operand->() . ')' },
		sub { '(f4 * f4 - f4)::float8' },
		sub { _conditional(\&_float, \&_float_constant, $depth, $risky, $with_case) })->() . ')';
}

sub _inexact_float
{
	return pick('f8 / 10', 'price::float8', 'rate::float8 * f8 + 0.1', '(f4 / 3::float4)::float8', '(f8 / 7)::float4::float8');
}

sub _interval_constant
{
	return literal(pick('0', '1 day', '24 hours', '-1 month 3 days', '90 minutes'), 'interval');
}

# Sums of these stay far from overflowing.
sub _interval
{
	my ($depth, $risky, $with_case) = @_;
	my $operand = sub { _interval($depth - 1, $risky, $with_case) };

	return pick('span', q{(stamp - '2024-02-01')}, q{(due - '2024-03-20 00:00+00')}) if $depth <= 0;
	return '(' . pick(
		sub { $operand->() . pick(' + ', ' - ') . pick($operand->(), _interval_constant()) },
		sub { '-' . $operand->() },
		sub { q{CASE WHEN sent < '2100-01-01' THEN sent - due END} x !!$with_case || 'span' },
		sub { _conditional(\&_interval, \&_interval_constant, $depth, $risky, $with_case) })->() . ')';
}

sub _money
{
	return pick('cash', 'cash * qty', 'cash - cash / 3', q{COALESCE(cash, '1.50') + cash},
		'cash * rate', 'cash / -2.5', 'rate::money + COALESCE(qty::money, 1::money)');
}

sub _comparison
{
	my ($risky) = @_;
	my $operator = pick(qw(= <> < < <= > > >=), 'IS DISTINCT FROM');
	my $pair = sub {
		my ($make, $constant) = @_;
		return $make->(pick(0, 1, 1, 2), $risky) . " $operator " . (chance(0.3) ? $constant->() : $make->(pick(0, 0, 1), $risky));
	};

	return pick(
		(sub { $pair->(\&_integer, \&_integer_constant) }) x 3, (sub { $pair->(\&_decimal, \&_decimal_constant) }) x 2,
		sub { $pair->(\&_float, \&_float_constant) }, sub { $pair->(\&_interval, \&_interval_constant) },
		sub { _integer(1, $risky) . pick(' IN', ' NOT IN') . ' (3, 0, ' . pick(12, 'NULL') . ')' },
		sub { _inexact_float() . " $operator f8" },
		sub { pick(\&_integer, \&_decimal)->(1, $risky) . pick(' IS NULL', ' IS NOT NULL') },
		sub { sprintf pick('sent %s due', 'day1 %s day2', 'day1 %s stamp', 'big %s wide', 'day2 + qty %s day1',
				q{sent %s due + interval '36 hours'}, q{stamp - interval '2 days 1 hour' %s day2 + interval '1 day'},
				$risky ? (q{sent - due %s interval '3 days'}, 'day1 + wide %s day2', q{sent + interval '30 hours' %s due}) : ()), $operator })->();
}

# A float that PostgreSQL may round differently is shown with fewer digits.  The offset hides
# cancellation, and pi() keeps the result off the middle between two reals.
my $BLURRED = '((%s + 1000) * pi())::float4';

sub _aggregate
{
	my ($depth, $risky) = @_;
	my $spread = pick(qw(variance var_samp var_pop stddev stddev_samp stddev_pop));
	my $function = pick(qw(sum sum sum avg avg count), $spread, $spread);
	my $extreme = pick(qw(min max));
	my $filter = chance(0.25) ? ' FILTER (WHERE ' . _test($risky) . ')' : q{};
	my @arguments = ($depth, $risky, $function ne 'count');
	my ($call, $format) = @{ pick(
		(sub { [ pick($function, $function, $extreme) . '(' . _integer(@arguments) . ')' ] }) x 3,
		(sub { [ "$function(" . _decimal(@arguments) . ')' ] }) x 4,
		(sub { [ "$function(" . _float(@arguments) . ')', $function eq $spread ? $BLURRED : () ] }) x 2,
		(sub { [ pick('sum', 'avg') . '(' . _decimal($depth - 1, $risky, 1) . ' / ' . literal(pick(qw(3 -7 1.2 60.0 3600 0.0003 9999 123456.789)), 'numeric') . ')' ] }) x 2,
		sub { [ "$function(" . _inexact_float() . ')', $BLURRED ] },
		sub { [ "$extreme(" . pick(_decimal(@arguments), _float(@arguments)) . ')', '%s::float8 + 0' ] },
		sub { [ pick('sum', 'avg') . '(' . _interval($depth, $risky, 1) . ')' ] },
		sub { [ pick('sum(f4)', 'avg(f4)', 'sum(' . _money() . ')', "$extreme(due - '2024-03-20 00:00+00')", "$extreme(COALESCE(day1, day2))") ] },
		sub { [ pick('sum', 'avg') . '(CASE WHEN ' . _test($risky) . ' THEN ' . pick(qw(1.0 1 price loose qty)) . ' ELSE ' . pick(qw(0 0.000)) . ' END)' ] })->() };

	return [ $call . $filter, $format // '%s' ];
}

sub _condition
{
	my ($first, $second) = (_comparison(0), _test(0));
	return pick($first, "NOT ($first)", "($first) AND ($second)", "($first) OR NOT ($second)", "($first) IS NOT TRUE");
}

sub _aggregation
{
	my (@aggregates) = @_;
	my $key = pick(q{}, q{}, qw(k k tag many));

	return {
		outputs => [ $key ? [ $key, '%s' ] : (), @aggregates ],
		grouping => $key ? 'GROUP BY ' . pick($key, $key, "ROLLUP ($key)") : undef,
		where => chance(0.5) ? pick(_test(0), _condition()) : undef,
		ways => 'aggregate'
	};
}

# Of bare columns.
sub statistics
{
	return _aggregation(map { _aggregate(0, 0) } 0 .. rand 4);
}

sub computed_aggregation
{
	return _aggregation(map { _aggregate(pick(1, 1, 2), 0) } 0 .. rand 2);
}

# The few values of these columns lie far apart, so each segment has a dictionary of them.
sub _sparse
{
	my $column = pick(qw(gappy gappy era era coarse));
	return pick($column, "$column + " . pick(qw(gappy era k qty)), "$column * 2");
}

# Its last part is false for whole segments, or for all, once its first has read their columns.
sub _pruned_test
{
	my $sum = _sparse();
	my $false = pick("$sum NOT IN (3, NULL)", "$sum < -5", 'era ' . pick('<', '>') . q{ } . pick(20, 700, 9000), 'era + k > 5000',
		'gappy = 2', q{due > '2024-03-25 00:00+00'}, q{tag = 'none'});

	return pick($false, _sparse() . " > 100 AND $false", "NOT (" . _sparse() . " < 9000 OR NOT ($false))", '(' . _test(0) . ") AND $false");
}

# What a FILTER has put into a request is taken back when it proves false, and the next goes on from there.
sub filtered_aggregation
{
	my $query = _aggregation(map {
		my $test = chance(0.6) ? _pruned_test() : pick(_test(0), _sparse() . ' > 1000');
		my $value = _sparse();

		[ pick(map({ "$_ FILTER (WHERE $test)" } 'count(*)', 'count(*)', "sum($value)", "max($value)"), "sum(CASE WHEN $test THEN $value ELSE k END)"), '%s' ]
	} 0 .. 1 + rand 4);

	$query->{where} = pick('gappy > 1 AND era > 8', 'gappy < 300 OR era > 50', 'coarse > 500') if chance(0.7);
	return $query;
}

# A risk in WHERE stands alone, as SQL does not say in which order conditions are tested.
sub risky_computation
{
	return { outputs => [ [ 'id', '%s' ] ], where => _comparison(1), ways => 'scan' } if chance(0.2);
	return { outputs => [ [ 'count(*)', '%s' ] ], where => _comparison(1), ways => 'aggregate' } if chance(0.2);
	return _aggregation([ pick(qw(sum avg max)) . '(' . _integer(2, 1, 1) . ')', '%s' ]) if chance(0.5);
	return _aggregation(_aggregate(pick(1, 2), 1));
}

sub comparison_scan
{
	return { outputs => [ [ 'id', '%s' ] ], where => _condition(), ways => 'scan' };
}

1;
