# CREATE INDEX: in parallel, in little memory, with progress and cancel, and on untidy heaps.
use strict;
use warnings;

use GpuBitmapStorage;
use GpuBitmapTest;
use List::Util qw(max);
use PostgreSQL::Test::Utils;
use Processes qw(freeze);
use Test::More;
use Time::HiRes qw(sleep);

# Otherwise glibc keeps some large arrays that have been freed, which blurs the measures of memory.
local $ENV{MALLOC_MMAP_THRESHOLD_} = 128 * 1024;

my $node = new_node('build', conf => "shared_buffers = 16MB\nmax_parallel_maintenance_workers = 0");
my $CREATE = 'CREATE INDEX ti ON t USING gpubitmap (a, b, note, id)';
my $PARALLEL = "SET max_parallel_maintenance_workers = 3; SET maintenance_work_mem = '256MB';";

sub run { return $node->safe_psql('postgres', $_[0]) }

create_table($node, 150_000);
run("ALTER TABLE t SET (parallel_workers = 3); UPDATE t SET note = 'hot' WHERE id % 13 = 0");

# HOT chains make the scan give TIDs out of order, and an abandoned scan would move its start.
for my $encoding (qw(equality sliced))
{
	run(qq{
		SELECT count(*) FROM (SELECT FROM t LIMIT 70000) halfway;
		$CREATE WITH (encoding = $encoding)});
	answers_well($node, "$encoding, over HOT chains");
	run('DROP INDEX ti');
}

for my $how ('', 'CONCURRENTLY')
{
	my (undef, undef, $log) = $node->psql('postgres',
		"$PARALLEL SET client_min_messages = debug1; " . $CREATE =~ s/INDEX/INDEX $how/r);
	like($log, qr/with 3 workers in 4 ranges/, "parallel $how: workers start");
	is(run("SELECT reltuples FROM pg_class WHERE relname = 'ti'"), 150_000, 'their rows add up');
	is(space_of($node, 'segments, orphaned_pages'), '4|0', 'each range is a segment');
	answers_well($node, "parallel $how");
	run('DROP INDEX ti');
}

# Text needs 32 MB for each process, and integers half of that.
run('ALTER TABLE t RESET (parallel_workers)');
my %workers = ('id' => 3, 'id, note' => 1);
for my $columns (sort keys %workers)
{
	my (undef, undef, $log) = $node->psql(
		'postgres', qq{
		$PARALLEL SET maintenance_work_mem = '64MB'; SET min_parallel_table_scan_size = 0;
		SET client_min_messages = debug1; CREATE INDEX ti ON t USING gpubitmap ($columns)});
	like($log, qr/with $workers{$columns} workers/, "the default memory's workers for ($columns)");
	index_is_sound($node, 'ti');
	run('DROP INDEX ti');
}
run('ALTER TABLE t SET (parallel_workers = 3)');

run("$PARALLEL SET max_parallel_workers = 0; $CREATE");
is(space_of($node, 'segments'), 4, 'with no worker to be had, the leader takes every range');
index_is_sound($node, 'ti');
run('DROP INDEX ti');

# One worker is cancelled while all four participants are in the middle of a range.
my $release = hold_test_points($node);
my $client = start_client($node, 'builder', $PARALLEL,
	"SET gpubitmap.test_points = 'build_encoding:wait'", $CREATE);
await_test_point($node, 4);
run("SELECT pg_cancel_backend(min(pid)) FROM pg_stat_activity WHERE backend_type = 'parallel worker'");
like(finish($client), qr/canceling statement.*parallel worker/s, "a worker's error ends the build");
$release->();

# An old snapshot must not use an index that skipped a version of a row which it can see.
my $old = start_client($node, 'old', 'BEGIN ISOLATION LEVEL REPEATABLE READ', 'SELECT pg_sleep(600)');
$node->poll_query_until('postgres', "SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'");
run("UPDATE t SET a = 9 WHERE id = 149000; $PARALLEL $CREATE");
is(run("SELECT indcheckxmin FROM pg_index WHERE indexrelid = 'ti'::regclass"),
	't', 'a broken HOT chain is reported');
end_client($node, $old);
run('DROP INDEX ti');

# Progress, and cancel
$release = hold_test_points($node);
$client = start_client($node, 'builder', "SET maintenance_work_mem = '1MB'",
	"SET gpubitmap.test_points = 'build_encoding:wait'", $CREATE);
await_test_point($node);
is( run(q{
	SELECT phase, blocks_done BETWEEN 1 AND blocks_total / 2, tuples_done > 0
	FROM pg_stat_progress_create_index}),
	'building index: encoding bitmaps|t|t', 'progress shows from the first segment on');
run('SELECT pg_cancel_backend(pid) FROM pg_stat_progress_create_index');
like(finish($client), qr/canceling statement due to user request/, 'a build can be cancelled');
$release->();

# Returns by how many kB a statement raises its backend's private memory.
sub memory_of
{
	my ($statement, $setting) = @_;
	my $open = hold_test_points($node);
	my $builder = start_client(
		$node, 'builder',
		"SET maintenance_work_mem = '$setting'; SET gpubitmap.device = cpu",
		'CREATE INDEX warm ON t USING gpubitmap (a) WHERE false; DROP INDEX warm',
		'SELECT pg_advisory_lock_shared(4242)',
		$statement);

	await_test_point($node);
	my $pid = run("SELECT pid FROM pg_stat_activity WHERE application_name = 'builder'");
	my $sample = sub { (eval { slurp_file("/proc/$pid/status") } // '') =~ /^RssAnon:\s*(\d+)/m };
	my ($before) = $sample->();
	my $peak = $before;

	# Opening the gate takes a while, and the work must not run unobserved meanwhile.
	freeze($pid);
	$open->();
	kill 'CONT', $pid;
	while (my ($now) = $sample->())
	{
		$peak = max($peak, $now);
		sleep 0.002;
	}
	is(finish($builder) =~ s/\s//gr, '', "the work succeeds in $setting");
	note "$setting: @{[ $peak - $before ]} kB";
	return $peak - $before;
}

my $WIDE = 'CREATE INDEX ti ON t USING gpubitmap (a, b, md5(note || id), id, (ARRAY[a, id]), (id / 3.0))';
cmp_ok(memory_of($WIDE, '256MB'), '>', 16_000, 'given the memory, a build uses it');
run('ALTER INDEX ti SET (pending_limit = 65536);' . add_rows(-40_000, -1));
is(space_of($node, 'segments, pending_pages > 500'), '1|t', 'one large segment, and a long list');
cmp_ok(memory_of("SELECT gpubitmap_verify('ti', true)", '1MB'),
	'<', 3_000, 'verification stays near its own setting');

# A list of the elements of this array would take 18 MB.
run(q{
	CREATE TABLE long_array AS SELECT array_fill(NULL::int, '{2000000}') || ARRAY(SELECT generate_series(1, 999)) AS a});
cmp_ok(memory_of("CREATE INDEX long_i ON long_array USING gpubitmap (a); SELECT gpubitmap_verify('long_i', true)", '1MB'),
	'<', 3_000, 'also with a long array');
run('DROP INDEX ti');
cmp_ok(memory_of($WIDE, '1MB'), '<', 3_000, 'and so does a build');
cmp_ok(space_of($node, 'segments'), '>', 10, 'and makes smaller segments');
answers_well($node, 'small segments');
run('DROP INDEX ti');

# The values of the expression alone take 24 MB, nearly all of it in a few neighbouring rows.
my $LONG = 'CREATE INDEX ti ON t USING gpubitmap (a, b, (id / 3.0), '
  . 'lpad(id::text, CASE WHEN id BETWEEN 70001 AND 78000 THEN 3000 ELSE 6 END)) WHERE id > 0';
cmp_ok(memory_of($LONG, '12MB'), '<', 14_000, 'a segment may be larger than memory');
is(space_of($node, 'segments'), 1, 'and is whole');
run('DELETE FROM t WHERE id = 5; VACUUM (INDEX_CLEANUP ON) t');
cmp_ok(memory_of("SELECT gpubitmap_compact('ti')", '12MB'), '<', 14_000, 'it is rewritten in as little');
is(run("SELECT DISTINCT rows, dead_rows FROM gpubitmap_info('ti')"), '149999|0', 'and stays whole');
index_is_sound($node, 'ti');
run('DROP INDEX ti');

# Both engines write the same bitmaps, and so make the same choices.
my $DESCRIPTION = "SELECT * FROM gpubitmap_info('ti'); DROP INDEX ti";
is(run("SET gpubitmap.device = cpu; $CREATE; $DESCRIPTION"),
	run("SET gpubitmap.device = gpu; $CREATE; $DESCRIPTION"), 'the engine makes no difference');

# One value in a run that ends either side of a group's, and of a segment's, last row.
run("SET maintenance_work_mem = '1MB'; CREATE INDEX ti ON t USING gpubitmap (a)");
my $full = run("SELECT max(rows) FROM gpubitmap_info('ti')");
for my $nrows (30, 31, 32, $full - 1, $full, $full + 1)
{
	is( run(qq{
		SET maintenance_work_mem = '1MB';
		CREATE TABLE edge AS SELECT 1 AS a FROM generate_series(1, $nrows);
		CREATE INDEX edge_i ON edge USING gpubitmap (a);
		SELECT sum(rows), count(*), gpubitmap_verify('edge_i', true) FROM gpubitmap_info('edge_i');
		DROP TABLE edge}),
		"$nrows|" . ($nrows > $full ? 2 : 1) . '|', "$nrows equal rows");
}

done_testing();
