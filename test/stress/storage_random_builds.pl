# Random tables, built and rewritten in pieces, get what they would get with ample memory.
use strict;
use warnings;

use GpuBitmapTest;
use Test::More;

my $ROUNDS = 8;
my $seed = test_seed();
my $node = new_node('random_builds', conf => "autovacuum = off\nmax_parallel_maintenance_workers = 0");

# Each makes a value of the number n.
my @TYPES = (
	'n', 'n::int2 % 100', 'n * 1000000007::bigint', 'n % 2 = 0', 'n / 7::float4',
	"timestamp '2025-01-01' + n * interval '1 h'", 'n * 0.01', 'n / 7.0',
	"CASE n % 997 WHEN 0 THEN 'NaN' WHEN 1 THEN 0.0001 ELSE n END",
	"repeat('v', n % 20) || n", "(n || repeat(' ', n % 3))::bpchar", 'md5(n::text)::uuid',
	"n * interval '1 h'");

sub run { return $node->safe_psql('postgres', $_[0]) }
sub one_of { return $_[ rand @_ ] }

sub random_column
{
	my ($nrows) = @_;
	my $distinct = one_of(1, 2, 9, 300, 5000, 30_000);
	my $stretch = one_of(1, 31, 62, 1000, 9000);
	my $from = int rand $nrows;
	my $number = one_of("g / $stretch % $distinct", "abs(hashint4(g / $stretch) % $distinct)");
	my $is_null = one_of('false', 'false', 'hashint4(-g) % 5 = 0', "g < $from", "g > $from", "g <> $from");

	return "(SELECT CASE WHEN NOT ($is_null) THEN @{[ one_of(@TYPES) ]} END FROM (SELECT $number) s (n))";
}

# With sliced encoding nothing rests on a sample, which depends on where pieces end.
sub same_as_whole
{
	my ($name, $definition, $encoding) = @_;
	my $fields = 'rows, distinct_values, null_rows' . ($encoding eq 'sliced' ? ', coding, bytes' : '');
	my $describe = sub { run("SELECT $fields FROM gpubitmap_info('$_[0]')") };

	run("SET maintenance_work_mem = '1GB'; CREATE INDEX whole ON t $definition");
	is($describe->('pieces'), $describe->('whole'), "SEED=$seed, $name: the segment is the same");
	index_is_sound($node, 'pieces', "SEED=$seed, $name: and is sound");
	run('DROP INDEX whole');
	return;
}

for my $round (1 .. $ROUNDS)
{
	my $nrows = 10_000 + int rand 30_000;
	my $megabytes = one_of(8, 12, 16);
	my $memory = "SET maintenance_work_mem = '${megabytes}MB';";
	my $encoding = one_of(qw(auto sliced));
	my @columns = map { "c$_" } 1 .. 12;
	my $values = join ', ', map { random_column($nrows) . " AS $_" } @columns;

	# The long values fill about three pieces.  As an expression, they take PostgreSQL's scan.
	my $length = int($megabytes * 2_400_000 / $nrows) - 48;
	my $definition = sprintf "USING gpubitmap (%s, %s) WITH (encoding = $encoding)",
	  join(', ', @columns), one_of('long', "(long || '')");

	note $values;
	run(qq{
		CREATE TABLE t WITH (fillfactor = 80) AS
			SELECT g AS id, 0 AS version, $values, lpad(g::text, $length) AS long
			FROM generate_series(1, $nrows) g;
		UPDATE t SET version = 1 WHERE hashint4(id) % @{[ one_of(7, 1000) ]} = 0;
		$memory CREATE INDEX pieces ON t $definition});
	same_as_whole("round $round", $definition, $encoding);

	run(qq{
		DELETE FROM t WHERE hashint4(id / @{[ one_of(1, 40, 2000) ]} + 1) % 9 = 0 OR id = 1;
		$memory VACUUM (INDEX_CLEANUP ON) t; SELECT gpubitmap_compact('pieces')});
	same_as_whole("round $round, rewritten", $definition, $encoding);
	run('DROP TABLE t');
}

done_testing();
