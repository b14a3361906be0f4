# Without a GPU, large queries run on the CPU service's threads, and in the backend if those fail.
use strict;
use warnings;

use GpuBitmapService;
use GpuBitmapTest;
use PostgreSQL::Test::Utils;
use Processes qw(all_threads_sleep freeze process_is_gone);
use Test::More;

my $node = service_node(
	'threads',
	rows => 600_000,
	conf => "gpubitmap.device = cpu\ngpubitmap.cpu_threads = 4\n"
	  . "gpubitmap.cpu_threads_per_query = 1024\ngpubitmap.service_timeout = 5min\nmax_connections = 60");
my $PREWARM = "SELECT gpubitmap_prewarm('ti')";

sub sql
{
	my ($statements) = @_;
	return $node->safe_psql('postgres', $statements);
}

# "threads", "backend", or why the threads were passed over.
sub place_of
{
	my ($query, $settings) = @_;
	my $plan = plan_of($node, $query, analyze => 1, set => $settings);

	$plan =~ /Device: cpu$/m or die "the plan did not run on the CPU:\n$plan";
	return $plan =~ /No Threads Reason: (.*)/ ? $1 : $plan =~ /CPU Threads: / ? 'threads' : 'backend';
}

sub reaches_threads
{
	my ($settings) = @_;
	return eventually(sub { place_of($COUNT, $settings) eq 'threads' });
}

sub cpu_pid
{
	return gpus($node, 'cpu_service_pid');
}

is(place_of($COUNT, 'SET gpubitmap.cpu_threads_per_query = 0;'),
	'backend', 'with no threads allowed, a query stays in the backend');
is(gpus($node, 'cpu_state, cpu_service_pid'), 'off|', 'and starts no service');

my $expected = seqscan_rows($node, $COUNT);
ok(reaches_threads(), 'a large query comes to run on threads');
is(sql($COUNT), $expected, 'with the right answer');
like(plan_of($node, $COUNT, analyze => 1), qr/CPU Reason: gpubitmap.device is cpu/, 'and reason');
is( gpus($node, 'state, cpu_state, cpu_threads, cpu_cached_bytes > 0, cpu_requests, cpu_fallbacks > 0'),
	'off|ready|4|t|3|t', 'the view shows that, and no GPU service');
is(place_of('SELECT count(*) FROM t WHERE a = 3'), 'backend', 'a small query is not sent');
is(slurp_file('/proc/' . cpu_pid() . '/oom_score_adj'), "1000\n", 'the kernel would kill it first');

# Whether a helper gets to a job before the session has done them all is up to the scheduler.
my $GROUPS = 'SELECT a, count(*), sum(x), min(y), max(z) FROM t WHERE y > 300001 GROUP BY a';
sub threads_of
{
	my ($settings) = @_;
	return plan_of($node, $GROUPS, analyze => 1, set => $settings) =~ /CPU Threads: (\d+)/ && $1;
}

sql($PREWARM);
is(gpus($node, 'state, cached_bytes > 0'), 'ready|t', 'prewarming fills the GPU whatever the device');
ok(eventually(sub { threads_of() > 1 }), 'several threads share a query');
is(threads_of('SET gpubitmap.cpu_threads_per_query = 1;'), 1, 'unless it is allowed only one');
cmp_ok(scalar(() = glob '/proc/' . cpu_pid() . '/task/*'), '>', 2, 'they stay for the next');
ok(eventually(sub { all_threads_sleep(cpu_pid()) }), 'asleep');

my $WORKERS = 'SET max_parallel_workers_per_gather = 4; SET parallel_setup_cost = 1;'
  . 'SET min_parallel_table_scan_size = 0; SET cpu_operator_cost = 1; SET parallel_tuple_cost = 0;';
my $HEAVY = 'SELECT a, sum((x::bigint + y) * z + x - y * 3 + z * 5), sum(x::bigint * x + z * 7 - y),'
  . ' sum(y::bigint * y + x * 9 - z), sum(z::bigint * z + y * 11 - x) FROM t GROUP BY a';
like(plan_of($node, $HEAVY, set => "$WORKERS SET gpubitmap.cpu_threads_per_query = 0;"),
	qr/Gather.*GpuBitmapAggregate/s, "the backend's engine gets parallel workers");
unlike(plan_of($node, $HEAVY, set => $WORKERS), qr/Gather/, 'and the threads need none');

sql('CREATE TABLE d AS SELECT g AS key, g % 11 AS class FROM generate_series(0, 1048575, 4) g;
	CREATE INDEX di ON d USING gpubitmap (key, class); CREATE INDEX other ON t USING gpubitmap (id);
	CREATE TABLE notes AS SELECT x, md5((id % 20000)::text) AS note FROM t;
	CREATE INDEX ON notes USING gpubitmap (x, note);
	VACUUM ANALYZE d, notes');
my %queries = (
	'groups' => $GROUPS,
	'filters' => 'SELECT count(*) FILTER (WHERE x < 5000), sum(z) FILTER (WHERE a = 2) FROM t WHERE y > 9',
	'a tally' => 'SELECT x, count(*), sum(y) FROM t GROUP BY x ORDER BY 2 DESC, 1 LIMIT 5',
	'rows' => 'SELECT x, y FROM t WHERE z BETWEEN 1000 AND 30000 AND y > 9',
	'two indexes' => 'SELECT count(*) FROM t WHERE x < 500000 AND y > 9 AND id BETWEEN 99 AND 500001',
	'a join and a pattern' =>
	  "SELECT class, count(*) FROM notes JOIN d ON key = x WHERE note LIKE '%a%b%' GROUP BY 1",
	'a join' => 'SELECT class, count(*), sum(y) FROM t JOIN d ON key = x WHERE class <> 3 GROUP BY 1');

for my $state ('frozen', 'changed')
{
	sql("$PREWARM; SELECT gpubitmap_prewarm('di'), gpubitmap_prewarm('other')");
	for my $name (sort keys %queries)
	{
		ok(eventually(sub { place_of($queries{$name}) eq 'threads' }), "$state, $name: on threads");
		matches_seqscan($node, $queries{$name}, "$state, $name");
	}
	like(plan_of($node, $queries{'a join and a pattern'}, analyze => 1),
		qr/GpuBitmapJoin.*Engine Calls: 1\s+Searched Values/s, "$state: one request searches and joins");
	sql('UPDATE t SET x = x + 4 WHERE id % 1000 = 1; DELETE FROM t WHERE id % 1000 = 2');
}
sql('DROP INDEX other; VACUUM t');
$expected = seqscan_rows($node, $COUNT);

# A wrong answer divides by zero.
my $nrequests = gpus($node, 'cpu_requests');
$node->pgbench('--no-vacuum --client=40 --jobs=2 --transactions=5',
	0, [qr{processed: 200/200}], [qr/^$/], 'many clients',
	{ crowd => "SELECT 1 / (($COUNT) = $expected)::int" });
is(gpus($node, "cpu_requests > $nrequests + 100, cpu_failures"), 't|0', 'share the threads');
ok(eventually(sub { gpus($node, 'cpu_scratch_bytes') == 0 }), 'and leave nothing behind');

my $pid = cpu_pid();
my $session = open_session($node);
freeze($pid);
start_query($node, $session, $COUNT, 'Extension');
sql("SELECT pg_cancel_backend($session->{backend_pid})");
like((finish_query($session))[1], qr/due to user request/, 'a query that waits can be cancelled');
kill 'CONT', $pid;
is($session->query_safe($COUNT), $expected, 'and the next is answered');

freeze($pid);
start_query($node, $session, $COUNT, 'Extension');
kill 'KILL', $pid;
is_deeply([ finish_query($session) ], [ $expected, '' ], 'killing the service costs no answer');
$session->quit;
ok(reaches_threads(), 'and another takes over');
is(gpus($node, 'cpu_failures'), 1, 'which the view counts');

my $cached = gpus($node, 'cpu_cached_bytes');
my $FAULT = 'SET gpubitmap.service_fault =';
is(place_of($COUNT, "$FAULT out_of_host_memory;"), 'the CPU service is out of memory', 'no memory');
is(sql("$FAULT out_of_host_memory; $COUNT"), $expected, 'no memory: the answer');
is(gpus($node, 'cpu_cached_bytes'), $cached, 'no memory: the cache stays');
is(place_of($COUNT, "$FAULT sticky;"), 'the CPU service failed', 'a fault');
ok(reaches_threads(), 'a fault: the threads return');
reconfigure($node, service_timeout => '1s');
is(sql("$FAULT hang; $COUNT"), $expected, 'a hang: the answer');
reconfigure($node, service_timeout => '5min');
ok(reaches_threads(), 'a hang: the threads return');

$pid = cpu_pid();
reconfigure($node, cpu_memory_limit => '2MB');
ok(eventually(sub { gpus($node, 'cpu_cached_bytes <= 1536 * 1024, cpu_evictions > 0') eq 't|t' }),
	'a lower limit empties the cache');
is(place_of($COUNT), 'the bitmaps exceed gpubitmap.cpu_memory_limit', 'and sends queries back');
is(sql($COUNT), $expected, 'with the right answer');
like(plan_of($node, $HEAVY, set => $WORKERS), qr/Gather/, 'and with parallel workers');
reconfigure($node, cpu_memory_limit => '64kB');
ok(eventually(sub { gpus($node, 'cpu_limit_bytes') == 65536 }), 'the view shows the limit');
like(error_of($node, $PREWARM), qr/53400: .*CPU service.*\nHINT: +Raise gpubitmap.cpu_memory_limit/,
	'which prewarming reports');

# The bitmaps fit in their three quarters, but a map of a million keys does not fit in the rest.
my $JOIN = 'SELECT class, count(*) FROM t JOIN d ON key = x GROUP BY class';
reconfigure($node, cpu_memory_limit => '4MB');
ok(eventually(sub { place_of($JOIN) eq 'the CPU service is out of memory' }),
	'scratch memory counts against the limit');
matches_seqscan($node, $JOIN, 'the backend steps in');

reconfigure($node, cpu_memory_limit => 0, cpu_threads => 0, gpus => '');
ok(reaches_threads($AUTO), 'under auto, the threads stand in for a GPU that cannot be used');
is( sql("$AUTO SELECT state, fallbacks_not_ready > 0, cpu_threads > 0, cpu_service_pid FROM gpubitmap_gpus"),
	"unavailable|t|t|$pid", 'on the same service');
like(error_of($node, "SET gpubitmap.device = gpu; $COUNT"), qr/55000/, 'but not under gpu');
never_restarted($node);
$node->stop;
ok(process_is_gone($pid), 'the service ends with the server');

$node->append_conf('postgresql.conf', 'max_worker_processes = 0');
$node->start;
is(place_of($COUNT), 'the CPU service is not ready', 'without a worker slot the backend does it');
like(gpus($node, 'cpu_state, cpu_reason'), qr/^unavailable\|no background worker slot/, 'as the view says');

done_testing();
