# Holds a count at each step of its read order while rows come and go and VACUUM runs.
#
# The rows are deleted before the count takes its snapshot, so that VACUUM may remove them while the
# count's view still lists them.
use strict;
use warnings;

use GpuBitmapTest;
use IPC::Run;
use Test::More;

my $node = new_node('read_order', conf => 'autovacuum = off');
my $COUNT = 'SELECT count(*) FROM t WHERE a = 3 AND b >= 0';

sub sql
{
	my ($statements) = @_;
	return $node->safe_psql('postgres', $statements);
}

sub start_psql
{
	my ($input, $output) = @_;
	return IPC::Run::start([ 'psql', '-XAtq', '-v', 'ON_ERROR_STOP=1', '-d', $node->connstr('postgres') ],
		'<', $input, '>', $output, '2>&1', IPC::Run::timeout(180));
}

sub prepare_table
{
	my ($indexes) = @_;

	sql(<<~"SQL");
		DROP TABLE IF EXISTS t;
		CREATE TABLE t (id int, a int, b int) WITH (fillfactor = 70);
		INSERT INTO t SELECT g, (g <= 10000)::int * g % 7, g % 11 FROM generate_series(1, 20000) g;
		@{[ map { "CREATE INDEX ON t USING gpubitmap ($_);" } @{$indexes} ]}
		VACUUM (FREEZE, ANALYZE) t;
		DELETE FROM t WHERE gcd(a, 0) = 3 AND id > 1000; -- leaves the service's cache cold
		SQL
	return;
}

# Runs the query, and the action while the query waits at the point.  Returns the query's output.
sub run_paused
{
	my ($points, $query, $action) = @_;
	my ($holder_in, $holder_out) = ("SELECT pg_advisory_lock(4242);\n\\echo held\n", q{});
	my $holder = start_psql(\$holder_in, \$holder_out);

	$holder->pump until $holder_out =~ /held/;

	my ($reader_in, $reader_out) = ("$FORCE_INDEX SET gpubitmap.test_points = '$points';\n$query;\n\\q\n", q{});
	my $reader = start_psql(\$reader_in, \$reader_out);

	$reader->pump while length $reader_in;
	$node->poll_query_until('postgres', "SELECT count(*) = 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted")
	  or die "the query never reached $points: $reader_out\n";
	sql($action);
	$holder_in .= "\\q\n";
	$holder->finish;
	$reader->finish;
	chomp $reader_out;
	return $reader_out;
}

my $INSERT = 'INSERT INTO t SELECT -g, 3, 1 FROM generate_series(1, 500) g;';
my $VACUUM = 'VACUUM (FREEZE, INDEX_CLEANUP ON) t;';
my %actions = (
	'VACUUM' => $VACUUM,
	'INSERT' => "$VACUUM $INSERT $VACUUM",
	'aborted INSERT' => "BEGIN; $INSERT ROLLBACK; $VACUUM",
	'DELETE' => "DELETE FROM t WHERE id < 500; $VACUUM");

for my $indexes ([ 'a, b' ], [ 'a', 'b' ])
{
	my $label = @{$indexes} . ' indexes';

	prepare_table($indexes);
	like((index_rows($node, $COUNT))[0], qr/GpuBitmapAggregate/, "$label: the count uses the node");
	for my $point (qw(view_fixed map_copied counter_checked))
	{
		for my $name (sort keys %actions)
		{
			prepare_table($indexes);
			is(run_paused("$point:wait", $COUNT, $actions{$name}), 143, "$label: $name at $point");
		}
	}

	# Without the check of the counter, the same race counts the rows that VACUUM removed.
	for my $name ('VACUUM', 'aborted INSERT', 'DELETE')
	{
		prepare_table($indexes);
		cmp_ok(run_paused('view_fixed:wait, counter_check:skip', $COUNT, $actions{$name}),
			'>', 143, "$label: $name gives a wrong count if the counter is not checked");
	}
}

# A scan that decodes its rows reads in the same order.
my $ROWS = 'SELECT count(b) FROM (SELECT b FROM t WHERE a = 3 OFFSET 0) s';

for my $point (qw(view_fixed map_copied counter_checked))
{
	prepare_table(['a, b']);
	like((index_rows($node, $ROWS))[0], qr/Index Only: true/, 'the rows are decoded') if $point eq 'view_fixed';
	is(run_paused("$point:wait", $ROWS, $actions{INSERT}), 143, "decoded rows: INSERT at $point");
}
prepare_table(['a, b']);
cmp_ok(run_paused('view_fixed:wait, counter_check:skip', $ROWS, $VACUUM),
	'>', 143, 'removed rows are decoded if the counter is not checked');

# A query whose view's pages have been reused starts its window again.
my $REWRITE = join q{}, map { "INSERT INTO t SELECT -g, 3, 1 FROM generate_series(1, 20000) g; SELECT gpubitmap_compact('t_a_b_idx');" } 1 .. 3;

for my $query ($COUNT, $ROWS, 'SELECT count(id) FROM t WHERE a = 3')
{
	prepare_table(['a, b']);
	is(run_paused('view_fixed:wait', $query, $REWRITE), 143, "$query survives the reuse of its pages");
	prepare_table(['a, b']);
	like(run_paused('view_fixed:wait', "EXPLAIN ANALYZE $query", $REWRITE), qr/Restarts: 1/, '... by a restart');
}

# Between two windows of a cursor, VACUUM removes rows that its view lists, or the view expires.
for my $action ("$VACUUM $INSERT $VACUUM", "$VACUUM $REWRITE DELETE FROM t WHERE id % 2 = 0; $VACUUM")
{
	prepare_table(['a, b']);

	my $rows = 'SELECT a, b FROM t WHERE a > 0';
	my $expected = sql("SELECT a, b FROM t WHERE a + id > id");
	my $output = run_paused('fetching_paths:skip', <<~"SQL", $action);
		BEGIN;
		EXPLAIN DECLARE c CURSOR FOR $rows;
		DECLARE c CURSOR FOR $rows;
		FETCH 1 FROM c;
		SELECT FROM pg_advisory_lock(4242);
		FETCH ALL FROM c
		SQL

	like($output, qr/Index Only: true/, 'a cursor decodes its rows');
	is(join(q{ }, sort grep { /^\d+\|/ } split /\n/, $output), join(q{ }, sort split /\n/, $expected),
		'... and keeps to its snapshot');
}

# The bulk copy of the visibility map agrees with the server's reading, over several of its pages.
sql(<<~'SQL');
	CREATE EXTENSION pg_visibility;
	CREATE UNLOGGED TABLE wide (id int, filler char(900)) WITH (fillfactor = 10);
	INSERT INTO wide SELECT g, '' FROM generate_series(0, 33000) g;
	CREATE INDEX ON wide USING gpubitmap (id);
	VACUUM (FREEZE, ANALYZE) wide;
	DELETE FROM wide WHERE id IN (0, 3, 4, 31, 32, 63, 64, 32671, 32672, 32673, 33000) OR id % 997 = 5
		OR id BETWEEN 20000 AND 20700;
	SQL
my $unsettled = sql("SELECT count(*) FROM pg_visibility_map('wide') WHERE NOT all_visible");

is(sql("SELECT relpages FROM pg_class WHERE relname = 'wide'"), 33_001, 'each row has a page');
like(plan_of($node, 'SELECT sum(id) FROM wide', analyze => 1),
	qr/Heap Fetches: $unsettled\n/, "exactly the $unsettled pages that are not all-visible are read");
matches_seqscan($node, 'SELECT count(*), sum(id) FROM wide', 'and they are the right ones', plan => qr/GpuBitmapAggregate/);

# Workers claim ranges that start and end inside the map's words.
my $WORKERS = 'SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET gpubitmap.device = cpu;'
  . 'SET min_parallel_table_scan_size = 0;';
like(sql("$WORKERS EXPLAIN ANALYZE SELECT sum(id) FROM wide"),
	qr/Parallel Custom Scan .GpuBitmapScan.*Heap Fetches: $unsettled\n/s, 'so too in a parallel plan');
is(sql("$WORKERS SELECT count(*), sum(id) FROM wide"), sql('SELECT count(*), sum(id) FROM wide'),
	'which gives the same answer');

done_testing();
