# RandomTable.pm
#	  A seeded table with a column of every supported type, and the values that its queries try.
package RandomTable;

use strict;
use warnings;
use utf8;

use Exporter 'import';

our @EXPORT_OK = qw(@COLUMNS @ZONES pick chance literal create_types create_table make_hypertable insert_rows copy_rows create_indexes);

sub pick
{
	my @choices = @_;
	return $choices[ rand @choices ];
}

sub chance
{
	my ($probability) = @_;
	return rand() < $probability;
}

# Zones that skip or repeat an hour, half an hour, midnight, and a whole day.
our @ZONES = qw(UTC America/New_York Australia/Lord_Howe America/Sao_Paulo Pacific/Apia Asia/Kathmandu);

my @words = (
	q{}, q{ }, qw(a A ab aB abc b B z é É e straße STRASSE Ж ж 日本 日本語 😀 50% a_b), 'a ', 'x' x 7,
	'x' x 8, 'x' x 9, ('x' x 40) . 'a', ('x' x 40) . 'b', 'long' x 800);
my @floats = qw(NaN -NaN Infinity -Infinity 0 -0 1 -1 0.1 1.5 1e-30 -1e30 16777217);
my @times = (
	qw(infinity -infinity 2011-12-29T23:30 2011-12-30T12:00 2011-12-31T00:30 2018-03-11T01:59:59
	  2018-03-11T02:30 2018-03-11T03:00 2018-03-11T07:00 2018-11-04T00:00 2018-11-04T01:30
	  2018-11-04T05:30 2018-11-04T06:30 2018-02-17T23:30 2018-02-18T02:30 2018-03-31T15:15
	  2018-10-06T15:30 1999-12-31T23:59:59.999999 2000-01-01 0001-01-01 9999-12-31));
my @far_times = ('4000-01-01 BC', '250000-01-01');
my @networks = qw(10.0.0.0/8 10.3.0.0/16 10.3.0.1/16 10.3.0.1 10.3.255.255 10.3.128.0/17 10.4.0.0
  10.2.255.255 10.3.7.7/8 0.0.0.0/0 255.255.255.255 ::/0 ::1 2001:db8::/32 2001:db8::7/64
  ::ffff:10.3.0.1);
my @documents = (
	'1', 'null', '"a"', '[]', '{}', '[1]', '[1, 2, "a"]', '[[1], [2]]', '[[1, 2], {}]', '{"a": 1}',
	'{"a": "1", "b": true}', '{"a": [], "b": {}}', '{"a": {"a": 1, "b": [2, null]}, "b": 2}',
	'{"a": [{"a": 1}, {"b": 2}]}', '{"a": [{"a": 1, "b": 2}], "b": "a"}', '["' . 'long' x 80 . '"]');

# name, type, kind, values.  "spread" makes further values from the row number g or from random(),
# and "plain" maps equal values that differ in bytes to one.  "also" is a further index column.
our @COLUMNS = map { +{ name => $_->[0], type => $_->[1], kind => $_->[2], values => $_->[3], @{$_}[ 4 .. $#{$_} ] } } (
	[ 'i2', 'int2', 'integer', [qw(-32768 -1 0 1 2 3 18 32767)] ],
	[ 'i4', 'int4', 'integer', [qw(0 1 2 18 30 31 32 999)], spread => '(random() * 1000)::int' ],
	[ 'i8', 'int8', 'integer', [qw(-9223372036854775808 -1 0 4294967296 9223372036854775807)] ],
	[ 'seq', 'int8', 'integer', [qw(1 31 62 1000 2500 4000)], spread => 'g', wide => 1 ],
	[ 'run', 'int4', 'integer', [qw(0 1 5 9)], spread => 'g / 310' ],
	[ 'dom', 'small_int', 'integer', [qw(1 2 3)] ],
	[ 'f4', 'float4', 'float', \@floats, plain => '%s + 0' ],
	[ 'f8', 'float8', 'float', \@floats, plain => '%s + 0', spread => 'round(random() * 500) / 4' ],
	[ 'num', 'numeric', 'other', [qw(NaN Infinity -Infinity 0 0.0 1 1.0 1.00 -2.5 1e40)], plain => 'trim_scale(%s)' ],
	[ 'flag', 'bool', 'bool', [qw(t f)] ],
	[ 'txt', 'text', 'text', \@words, spread => 'md5((random() * 3000)::int::text)' ],
	[ 'vc', 'varchar', 'text', \@words ],
	[ 'icu', 'text COLLATE "en-x-icu"', 'text', \@words ],
	[ 'fold', 'text COLLATE folded', 'other', [qw(a A b B abc ABC)], plain => 'lower(%s COLLATE "C")' ],
	[ 'bpc', 'bpchar', 'text', [ q{}, q{ }, 'a', 'a ', 'a  ', 'ab', 'b' ], plain => '%s::text' ],
	[ 'nam', 'name', 'text', [qw(a ab b é)] ],
	[ 'dt', 'date', 'time', [ @times, @far_times, '5000000-01-01' ] ],
	[ 'dd', 'date', 'time', [qw(2018-03-11 2018-11-04)], spread => q{date '2018-01-01' + g % 365} ],
	[ 'ts', 'timestamp', 'time', \@times, spread => q{'2018-03-10'::timestamp + random() * '3 days'::interval}, wide => 1 ],
	[ 'tz', 'timestamptz', 'time', [ @times, @far_times ] ],
	[ 'clock', 'timestamptz', 'time', [qw(2018-03-11T07:00 2018-11-04T05:30)], spread => q{to_timestamp(1514764800 + g * 7777.7)}, wide => 1 ],
	[ 'ip', 'inet', 'network', \@networks ],
	[ 'tags', 'text[]', 'array', [ '{}', '{a}', '{a,b}', '{b,b,c}', '{NULL}', '{a,NULL}', '{{a,b},{c,d}}', '{a,b,c,d,e,f,g}' ], elements => [qw(a b c g z)] ],
	[ 'ids', 'int4[]', 'array', [ '{}', '{1}', '{1,2}', '{3,NULL}', '{-5,2,1000000}' ], elements => [qw(1 2 3 7)] ],
	[ 'mood', 'mood', 'enum', [qw(sad fine happy)] ],
	[ 'uid', 'uuid', 'other', [ map { $_ x 32 } qw(0 1 8 f) ] ],
	[ 'bin', 'bytea', 'other', [ '\x', '\x00', '\x0000', '\x01', '\x80', '\xff00' ] ],
	[ 'span', 'interval', 'other', [ '1 day', '24 hours', '1 month', '30 days', '-1 second', '0' ], plain => 'extract(epoch FROM %s)' ],
	[ 'tod', 'time', 'other', [qw(00:00 12:00 23:59:59.999999 24:00)] ],
	[ 'todz', 'timetz', 'other', [qw(12:00+00 13:00+01 00:00-12)] ],
	[ 'cash', 'money', 'other', [qw(-92233720368547758.08 -1 0 2.50)] ],
	[ 'obj', 'oid', 'other', [qw(0 1 2147483648 4294967295)] ],
	[ 'ch', '"char"', 'other', [ q{}, qw(a z \200 \377) ] ],
	[ 'net', 'cidr', 'network', [qw(10.0.0.0/8 10.3.0.0/16 10.3.0.1 ::/0)] ],
	[ 'mac', 'macaddr', 'other', [qw(00:00:00:00:00:01 ff:00:00:00:00:00)] ],
	[ 'mac8', 'macaddr8', 'other', [qw(00:00:00:00:00:00:00:01 ff:00:00:00:00:00:00:00)] ],
	[ 'bits', 'bit(3)', 'other', [qw(000 011 100)] ],
	[ 'vbits', 'varbit', 'other', [ q{}, qw(0 00 1 101010101) ] ],
	[ 'lsn', 'pg_lsn', 'other', [qw(0/0 1/1 FFFFFFFF/FFFFFFFF)] ],
	[ 'xact', 'xid8', 'other', [qw(0 7 18446744073709551615)] ],
	[ 'place', 'tid', 'other', [ '(0,1)', '(0,2)', '(70000,1)' ] ],
	[ 'doc', 'jsonb', 'other', \@documents, also => 'doc jsonb_path_ops' ],
	[ 'lex', 'tsvector', 'other', [ q{}, 'a', 'a b', 'b:1' ] ],
	[ 'qry', 'tsquery', 'other', [ 'a', 'a & b', '!c' ] ],
	[ 'rng', 'int4range', 'other', [ 'empty', '[1,5)', '[1,6)', '(,3)' ] ],
	[ 'rngs', 'int4multirange', 'other', [ '{}', '{[1,5)}', '{[1,2),[4,9)}' ] ],
	[ 'oids', 'oidvector', 'other', [ q{}, '1', '1 2' ] ],
	[ 'pair', 'pair', 'row', [ '(1,a)', '(1,b)', '(,)', '(2,)' ] ],
);

# The number of the index that holds each column.
$COLUMNS[$_]{index} = int($_ / 24) for 0 .. $#COLUMNS;

sub literal
{
	my ($value, $type) = @_;
	return "'$value'::" . $type =~ s/ COLLATE .*//r;
}

sub create_types
{
	return <<~'SQL';
		CREATE DOMAIN small_int AS int4 CHECK (VALUE < 100);
		CREATE TYPE mood AS ENUM ('sad', 'happy');
		ALTER TYPE mood ADD VALUE 'fine' BEFORE 'happy';
		CREATE TYPE pair AS (n int, t text);
		DO 'BEGIN
		    CREATE COLLATION folded (provider = icu, locale = ''und-u-ks-level2'', deterministic = false);
		EXCEPTION WHEN feature_not_supported THEN -- a build without ICU gets stand-ins
		    CREATE COLLATION folded FROM "C";
		    CREATE COLLATION "en-x-icu" FROM "C";
		    CREATE COLLATION "de-x-icu" FROM "POSIX";
		END';
		SQL
}

# For each way to partition t, its key and its partitions' bounds.
my %PARTITIONINGS = (
	hash => [ 'HASH (id)', map { "FOR VALUES WITH (MODULUS 3, REMAINDER $_)" } 0 .. 2 ],
	list => [ 'LIST (i2)', 'FOR VALUES IN (0, 1, NULL)', 'FOR VALUES IN (18)', 'FOR VALUES IN (7)', 'DEFAULT' ],
	range => [
		'RANGE (dd)', q{FOR VALUES FROM (MINVALUE) TO ('2018-03-11')},
		q{FOR VALUES FROM ('2018-03-11') TO ('2018-11-04')}, 'DEFAULT'
	]);

# For an empty table t with a column id.
sub make_hypertable
{
	return <<~'SQL';
		CREATE EXTENSION timescaledb;
		SELECT FROM create_hypertable('t', 'id', chunk_time_interval => 400, create_default_indexes => false);
		ALTER TABLE t SET (timescaledb.compress, timescaledb.compress_segmentby = '', timescaledb.compress_orderby = 'id');
		SQL
}

# create_table(partitioning): the table t, whole, partitioned by hash, list or range, or a hypertable.
sub create_table
{
	my ($partitioning) = @_;
	my @columns = ('id int NOT NULL', 'note text', map { "$_->{name} $_->{type}" } @COLUMNS);
	my $options = 'WITH (fillfactor = 80, autovacuum_enabled = off)';
	local $" = ', ';

	return "CREATE TABLE t (@columns) $options;\n" if !$partitioning;
	return "CREATE TABLE t (@columns) $options;\n" . make_hypertable() if $partitioning eq 'hypertable';

	my ($key, @bounds) = @{ $PARTITIONINGS{$partitioning} };
	my $script = "CREATE TABLE t (@columns) PARTITION BY $key;\n";

	# Each pair of partitions has its columns in another order.
	for my $number (0 .. $#bounds)
	{
		$script .= "CREATE TABLE part_$number (@columns) $options;\n"
		  . "ALTER TABLE t ATTACH PARTITION part_$number $bounds[$number];\n";
		push @columns, splice @columns, 0, 5 if $number % 2;
	}
	return $script;
}

# Each call gives each column another skew, share of NULLs and part of its values.
sub _value_expression
{
	my ($column, $share) = @_;
	my @values = grep { chance($share) } @{ $column->{values} };
	@values = pick(@{ $column->{values} }) unless @values;

	my $place = sprintf 'floor(%d * %s)::int', scalar @values,
	  pick('random()', 'power(random(), 6)', '(g % 1000 / 1000.0)');
	my $value = "CASE $place "
	  . join(q{ }, map { "WHEN $_ THEN " . literal($values[$_], $column->{type}) } 0 .. $#values)
	  . ' END';

	$value = sprintf 'CASE WHEN random() < %s THEN %s ELSE %s END', pick(0, 0, 0.3), $value, $column->{spread}
	  if $column->{spread};
	return sprintf 'CASE WHEN random() >= %s THEN %s END', pick(0, 0, 0.01, 0.2, 0.2, 0.5, chance(0.3) ? 1 : 0), $value;
}

# insert_rows(first id, count, share): each column gets about that share of its listed values.
sub insert_rows
{
	my ($first, $count, $share) = @_;
	my $values = join ', ', map { _value_expression($_, $share // 0.8) } @COLUMNS;

	return "DO 'BEGIN PERFORM setseed(@{[ rand ]}); END';\n"
	  . "INSERT INTO t SELECT g, 'x', $values FROM generate_series($first, $first + $count - 1) g;\n";
}

# copy_rows(first id, count): as insert_rows(), but by COPY.
sub copy_rows
{
	my ($first, $count) = @_;
	my $insert = insert_rows($first, $count) =~ s/^INSERT INTO t /INSERT INTO staged /mr;

	return <<~"SQL";
		CREATE TEMP TABLE staged (LIKE t);
		$insert
		SELECT current_setting('data_directory') || '/staged' AS file \\gset
		COPY staged TO :'file';
		COPY t FROM :'file';
		DROP TABLE staged;
		SQL
}

# create_indexes(options, number, ...): the statements that make these of the two indexes.
sub create_indexes
{
	my ($options, @numbers) = @_;

	return join q{}, map {
		my $number = $_;
		sprintf "CREATE INDEX t_$number ON t USING gpubitmap (%s) WITH ($options);\n",
		  join ', ', map { ($_->{name}, $_->{also} // ()) } grep { $_->{index} == $number } @COLUMNS
	} @numbers;
}

1;
