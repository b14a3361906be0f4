# RandomQuery.pm
#	  Seeded queries over RandomTable's table.
#
# A query is a hash of:
#   outputs    for each, an expression and a format that prints equal values alike
#   distinct   whether it is a SELECT DISTINCT
#   where      its condition, if any
#   grouping   its GROUP BY and HAVING, if any
#   order      for each sort key, an output's number and a direction
#   limit      a number of rows, if any
#   ways       the ways into the index that it is to be run in; see differential.sql
package RandomQuery;

use strict;
use warnings;
use utf8;

use Exporter 'import';
use List::Util qw(shuffle);
use RandomDocument qw(containment);
use RandomTable qw(@COLUMNS @ZONES pick chance literal);

our @EXPORT_OK = qw(plain_scan any_scan aggregation ordered_scan ordered_aggregation risky_scan risky_aggregation);

my @operators = qw(= < <= > >=);
my @truths = qw(bool_and bool_or every);

sub _of_kind
{
	my @kinds = @_;
	my %wanted = map { $_ => 1 } @kinds;
	return grep { $wanted{ $_->{kind} } } @COLUMNS;
}

sub _own_value
{
	my ($column) = @_;
	return literal(pick(@{ $column->{values} }), $column->{type});
}

# Often of another type of the same family, and then perhaps out of the column's range.
sub _value
{
	my ($column) = @_;
	my $kind = $column->{kind};

	return _own_value($column) if chance(0.6);
	return pick('-1::int2', '500', '40000', '3000000000', '-3000000000') if $kind eq 'integer';
	return literal(pick(@{ $column->{values} }), pick('float4', 'float8')) if $kind eq 'float';
	return literal(pick(grep { !/^\d{5}/ } @{ pick(_of_kind('time'))->{values} }), pick(qw(date timestamp timestamptz)))
	  if $kind eq 'time';
	return _own_value($column);
}

sub _list
{
	my ($column, $with_null) = @_;
	return join ', ', (map { _own_value($column) } 0 .. 1 + rand 4), $with_null && chance(0.2) ? 'NULL' : ();
}

# What PostgreSQL's own Bitmap Index Scan accepts too.
sub _plain_leaf
{
	my ($column) = @_;
	my $name = $column->{name};

	return "$name " . pick('@>', '&&') . q{ } . _own_value($column) if $column->{kind} eq 'array';
	return pick(
		sub { "$name " . pick(@operators) . q{ } . _value($column) },
		sub { _value($column) . q{ } . pick(@operators) . " $name" },
		sub { "$name BETWEEN " . _value($column) . ' AND ' . _value($column) },
		sub { "$name IN (" . _list($column, 1) . ')' },
		$column->{kind} eq 'row' ? () : sub { "$name " . pick('IS NULL', 'IS NOT NULL') })->();
}

# If set, it is given a column and returns an extension's buckets of it, for half of the picks.
our $MORE_BUCKETS;

sub _bucket
{
	my ($column) = @_;
	my $name = $column->{name};
	my $unit = pick(qw(hour day day week month year));
	my $zone = pick(@ZONES);
	my @buckets = (
		[ "date_trunc('$unit', $name)", $column->{type} eq 'timestamp' ? 'timestamp' : 'timestamptz' ],
		[ "date_trunc('$unit', $name + interval '1 day') - interval '1 day'", 'timestamp' ],
		[ "floor(extract(epoch FROM $name) / 21600) * 21600", 'numeric' ],
		[ "extract(year FROM $name)", 'numeric' ]);

	push @buckets, [ "${name}::date", 'date' ],
	  [ "date_bin('150 minutes', $name, '2001-01-01')", $column->{type} ],
	  [ "($name AT TIME ZONE '$zone')::date", 'date' ],
	  [ "date_trunc('$unit', $name AT TIME ZONE '$zone')", 'timestamp' ],
	  [ "date_trunc('$unit', ${name}::timestamptz, '$zone')", 'timestamptz' ],
	  [ "to_timestamp(floor(date_part('epoch', $name) / 7200) * 7200)", 'timestamptz' ]
	  if $column->{type} ne 'date';
	return @{ pick($MORE_BUCKETS && chance(0.5) ? $MORE_BUCKETS->($column) : @buckets) };
}

# Buckets of times at the ends of their range would fail in a sequential scan too.
sub _bucket_column
{
	return pick(grep { $_->{name} ne 'dt' } _of_kind('time'));
}

# A field of a time, and a value that it can have.
sub _field
{
	my $column = _bucket_column();
	my $time = $column->{name};

	$time = "($time AT TIME ZONE '" . pick(@ZONES) . "')" if $column->{type} ne 'date' && chance(0.3);
	return ("to_char($time, '" . pick('Dy', 'YYYY-MM', 'HH24', 'IW', 'DD Mon', 'Q TZ') . "')", pick(q{'Sun'}, q{'11'}))
	  if chance(0.3);

	my $name = pick(qw(dow isodow day week month quarter doy), $column->{type} eq 'date' ? () : ('hour') x 3);

	return (pick("extract($name FROM $time)", "date_part('$name', $time)", "extract($name FROM $time)::int"),
		pick(1, 2, 3, 11));
}

sub _bin
{
	my $number = pick(_of_kind('integer'), grep { $_->{name} eq 'num' } @COLUMNS)->{name};

	return pick("floor($number / 12.5) * 12.5", "round(($number - 0.5) / 7)", "ceil($number * 0.01)",
		"width_bucket($number, -10.0, 90, 6)");
}

sub _bucket_leaf
{
	return join q{ } . pick(@operators, '<>') . q{ }, _field() if chance(0.35);

	my $column = _bucket_column();
	my ($bucket, $type) = _bucket($column);
	my $value = $type eq 'numeric' ? pick(2018, 1520748000, 1541311200) : literal(pick(@{ $column->{values} }), $type);

	return "$bucket " . pick(@operators, '<>') . " $value";
}

sub _function_leaf
{
	my $text = chance(0.3) ? 'txt' : pick(_of_kind('text'))->{name};
	my $integer = pick(qw(i2 i4 run));
	my $pattern = pick(qw(a% %b% _ % x%a 50\% %É% 日% %A_1% %0%f %b%b%));

	return pick(
		"$text " . pick('LIKE', 'ILIKE', 'NOT LIKE', 'NOT ILIKE') . " '$pattern'",
		"$text LIKE ANY (ARRAY['$pattern', 'b%'])",
		"lower($text) LIKE '$pattern'",
		"$text " . pick('~', '~*', '!~') . " '" . pick('^a', 'b+$', '(al|be)t?a', 'É', '[a-c]{2}', '0%') . "'",
		"length($text) > 2",
		"COALESCE($text, 'a') = 'a'",
		"$text COLLATE \"de-x-icu\" < 'b'",
		"mood::text = 'fine'",
		"$integer & 18 = 2",
		"$integer % 3 = 1",
		"CASE WHEN $integer < 2 THEN 'low' WHEN $integer < 31 THEN 'mid' END = 'mid'",
		"NULLIF($integer, 1) IS NULL",
		'num::text = \'1.0\'');
}

sub _array_leaf
{
	my $column = pick(_of_kind('array'));
	my $element = literal(pick(@{ $column->{elements} }), $column->{type} =~ s/\[\]//r);

	return pick("$element = ANY ($column->{name})", "$element <> ALL ($column->{name})",
		"NULLIF($element, $element) = ANY ($column->{name})", _own_value($column) . " <@ $column->{name}");
}

sub _any_leaf
{
	my $column = pick(grep { $_->{kind} ne 'array' && $_->{kind} ne 'row' } @COLUMNS);
	my $name = $column->{name};
	my $array = 'ARRAY[' . _list($column, 1) . ']';

	return pick(
		sub { _plain_leaf(pick(@COLUMNS)) },
		sub { _plain_leaf(pick(_of_kind(qw(integer float time)))) },
		sub { "$name <> " . _value($column) },
		sub { "$name NOT IN (" . _list($column, 1) . ')' },
		sub { "$name " . pick(@operators, '<>') . pick(' ANY', ' ALL') . " ($array)" },
		sub { "$name IS " . pick(q{}, 'NOT') . ' DISTINCT FROM ' . _value($column) },
		sub { pick('flag', 'NOT flag', 'flag IS NOT TRUE', 'flag IS UNKNOWN') },
		sub { pick(qw(ip net)) . q{ } . pick(qw(<< <<= >> >>= &&)) . q{ } . _own_value((_of_kind('network'))[0]) },
		\&containment, \&_array_leaf, \&_bucket_leaf, \&_function_leaf)->();
}

sub _tree
{
	my ($depth, $leaf, $with_not) = @_;
	my $tree =
	  $depth == 0 || chance(0.3)
	  ? $leaf->()
	  : join pick(' AND ', ' OR '), map { _tree($depth - 1, $leaf, $with_not) } 0 .. 1 + rand 1.5;

	return "($tree)" if !$with_not || chance(0.7);
	return pick("(NOT ($tree))", "(NOT ($tree))", "(($tree) IS NOT TRUE)", "(($tree) IS FALSE)",
		$depth == 0 ? "(($tree) IS UNKNOWN)" : ());
}

sub _plain_tree
{
	return _tree(pick(0, 1, 2),
		sub { chance(0.05) ? containment() : _plain_leaf(pick(grep { $_->{kind} ne 'bool' } @COLUMNS)) }, 0);
}

sub _any_tree
{
	my ($depth) = @_;
	return _tree($depth // pick(0, 1, 2, 3), \&_any_leaf, 1);
}

# An output to group by.  A bare column has its description as a third element.
sub _key
{
	my ($columns, $may_be_large) = @_;
	my $column = pick(grep { !$_->{wide} && ($may_be_large || !$_->{spread}) } @{$columns});

	if ($columns->[0]{index} == 0 && chance(0.4))
	{
		return [ pick((_bucket(_bucket_column()))[0], (_field())[0], _bin()), '%s' ] if $may_be_large;
		return [ pick('reverse(vc)', 'lower(vc)', "COALESCE(icu, 'none')", 'i2 & 3', 'flag IS NULL'), '%s' ];
	}
	return [ $column->{name}, $column->{plain} // '%s', $column ];
}

# A bucket or a cast to a domain can fail, which keeps an aggregate out of the index if a FILTER
# guards it.
sub _filtered
{
	my ($aggregate, $filter) = @_;
	return $aggregate =~ /::small_int|date_\w+\(|extract\(|[^']::date/ ? $aggregate : $aggregate . $filter;
}

sub _aggregate
{
	my ($columns) = @_;
	my $column = pick(grep { !$_->{spread} } @{$columns});
	my $filter = chance(0.3) ? ' FILTER (WHERE ' . _any_tree(1) . ')' : q{};

	# A lone test may reduce to a bare column, which would have to be in the keys' index.
	my $condition = join pick(' AND ', ' OR '), map { _any_tree(0) } 0 .. $column->{index};
	my @choices = (
		'count(*)', 'count(1)', 'count(id)', "count($column->{name})", 'count(tags)',
		"count(DISTINCT $column->{name})",
		'sum(CASE WHEN ' . _any_tree(0) . ' THEN 1 ELSE 0 END)',
		'count(CASE WHEN ' . _any_tree(0) . ' THEN 1 END)',
		(pick(@truths) . "($condition)") x 2,
		'count(DISTINCT CASE WHEN ' . _any_tree(0) . " THEN $column->{name} END)");

	return [ _filtered(pick(@choices, 'min(mood)', 'max(cash)'), $filter), '%s' ] if $column->{index} != 0;

	my $integer = pick(_of_kind('integer'))->{name};
	my $ordered = pick(_of_kind(qw(integer float time)), grep { $_->{name} =~ /^(num|txt|icu|bpc|ip)$/ } @COLUMNS);

	return [ pick('min', 'max') . "($ordered->{name})$filter", $ordered->{plain} // '%s' ] if chance(0.25);

	push @choices, ("sum($integer)", "avg($integer)") x 2, (map { "$_(flag)" } @truths),
	  'sum(CASE WHEN ' . _any_tree(0) . ' THEN i4 ELSE 0 END)';
	return [ _filtered(pick(@choices), $filter), '%s' ];
}

sub plain_scan
{
	return { outputs => [ [ 'id', '%s' ] ], where => _plain_tree(), ways => 'bitmap,scan' };
}

sub any_scan
{
	return { outputs => [ [ 'id', '%s' ] ], where => _any_tree(), ways => 'scan' };
}

# aggregation(number of keys): its first outputs are its keys.
sub aggregation
{
	my ($nkeys) = @_;
	$nkeys //= pick(0, 0, 1, 1, 1, 2, 2, 3);

	my $index = pick(0, 0, 1);
	my @columns = grep { $_->{index} == $index && $_->{kind} ne 'array' } @COLUMNS;
	my @keys = map { _key(\@columns, $nkeys == 1) } 1 .. $nkeys;
	my $distinct = @keys && chance(0.15);
	my $keys = join ', ', map { $_->[0] } @keys;
	my %query = (
		outputs => [ @keys, $distinct ? () : map { _aggregate(\@columns) } 0 .. rand 3 ],
		distinct => $distinct,
		where => chance(0.75) ? _any_tree(pick(0, 1, 2)) : undef,
		ways => 'aggregate');

	if (@keys && !$distinct)
	{
		my $grouping = pick($keys, $keys, "ROLLUP ($keys)", "ROLLUP ($keys)", "CUBE ($keys)", "GROUPING SETS ($keys, ())");

		push @{ $query{outputs} }, [ "GROUPING($keys)", '%s' ] if $grouping ne $keys;
		$query{grouping} = "GROUP BY $grouping" . (chance(0.2) ? ' HAVING count(*) > 3' : q{});
	}
	return \%query;
}

sub _ordered
{
	my ($query, @outputs) = @_;

	$query->{order} = [ map { [ $_, pick('ASC', 'ASC', 'DESC', 'ASC NULLS FIRST', 'DESC NULLS LAST') ] } @outputs ];
	$query->{limit} = pick(1, 2, 10, 500) if !@outputs || chance(0.5);
	return $query;
}

# It has a LIMIT, an ORDER BY, or both.
sub ordered_scan
{
	my $query = any_scan();
	my @columns = map { pick(@COLUMNS) } 1 .. pick(0, 1, 1, 2);

	push @{ $query->{outputs} }, map { [ $_->{name}, $_->{plain} // '%s' ] } @columns;
	return _ordered($query, 1 .. @columns);
}

# Often WHERE fixes a key, which the planner then takes to be sorted already.
sub ordered_aggregation
{
	my $nkeys = pick(1, 1, 2, 3);
	my $query = aggregation($nkeys);
	my @outputs = @{ $query->{outputs} };
	my @keys = shuffle(0 .. $nkeys - 1);
	my $column = $outputs[ $keys[0] ][2];

	$query->{where} = join ' AND ', "$column->{name} = " . _own_value($column), chance(0.3) ? _any_tree(0) : ()
	  if $column && chance(0.6);

	# Equal averages may differ in their number of digits.
	return _ordered($query, chance(0.7) ? @keys[ 0 .. rand @keys ] : pick(grep { $outputs[$_][0] !~ /^avg/ } 0 .. $#outputs));
}

# An expression that fails on some values, each with one message, and a test of its result.
sub _risk
{
	my $text = pick(qw(txt vc icu));
	my $initial = pick(qw(a b z é e s ж 日 5));
	my $zero = pick('0', '(SELECT 0)');

	return @{
		pick(
			[ '10 / i2', '> 1' ], [ 'i2 / (-1)::int2', '= 1' ], [ 'i8 / -1', '= 1' ], [ 'abs(i2)', '= 1' ],
			[ 'i2 * 2::int2', '= 2' ], [ 'i8 + 1', '> 0' ], [ 'i8::int4', '= 0' ], [ "i2 % $zero", '= 1' ],
			[ 'i4::small_int', '= 1' ], [ 'floor(f8)::int2', '= 1' ], [ 'f4 * f4', '> 1' ], [ 'sqrt(num)', '> 1' ],
			[ 'COALESCE(i2, 1 / (SELECT 0))', '= 1' ],
			[ 'CASE WHEN i2 = 18 THEN 1 / (SELECT 0) ELSE i2 END', '= 1' ],
			[ "substr($text, 1, -1)", q{= 'a'} ], [ "split_part($text, 'a', $zero)", q{= 'a'} ],
			[ "($text LIKE '$initial\\')", 'IS TRUE' ], [ "($text LIKE (SELECT '$initial%\\'))", 'IS TRUE' ],
			[ "($text ~ (SELECT '$initial('))", 'IS TRUE' ], [ q{(fold ~ 'a')}, 'IS TRUE' ],
			[ q{(fold LIKE 'a%')}, 'IS TRUE' ], [ q{strpos(fold, 'b')}, '= 1' ],
			([ "($text || repeat('a', 15000) LIKE '$initial' || repeat('%a', 14000))", 'IS TRUE' ]) x 3,
			[ 'dt::timestamp', q{> '2018-01-01'} ], [ q{date_trunc('month', dt)}, q{> '2018-01-01'} ],
			[ q{dt + interval '1 day'}, q{< '2018-01-01'} ], [ q{tz + interval '50000 years'}, q{> '2018-01-01'} ],
			[ q{date_bin('0 minutes', ts, '2001-01-01')}, q{> '2018-01-01'} ])
	};
}

# These two have one risk, in a place where SQL settles which rows reach it.  So whether they fail
# does not depend on the plan.
sub risky_scan
{
	my ($value, $test) = _risk();
	my $query = any_scan();

	$query->{where} = pick("$value $test", "NOT ($value $test)", "CASE WHEN $query->{where} THEN $value $test END");
	return $query;
}

sub risky_aggregation
{
	my ($value, $test) = _risk();
	my $guard = _any_tree(0);
	my %query = (where => chance(0.5) ? _any_tree(pick(0, 1)) : undef, ways => 'aggregate');
	my $output = pick(
		("count(*) FILTER (WHERE $value $test)") x 3, "sum(CASE WHEN $value $test THEN 1 ELSE 0 END)",
		"count(DISTINCT $value)", "count($value) FILTER (WHERE $guard)",
		pick(@truths) . "($value $test)" . pick(q{}, " FILTER (WHERE $guard)"),
		"count(*) FILTER (WHERE CASE WHEN $guard THEN $value $test END)");

	return { %query, outputs => [ [ $output, '%s' ] ] } if chance(0.8);
	return { %query, outputs => [ [ $value, "%s $test" ], [ 'count(*)', '%s' ] ], grouping => 'GROUP BY 1' };
}

1;
