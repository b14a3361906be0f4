# What stays in GPU memory, what streams through it, and how segments spread over cards.
use strict;
use warnings;

use GpuBitmapService;
use GpuBitmapTest;
use PostgreSQL::Test::Utils;
use Processes qw(freeze parent_of);
use Test::More;

my $node =
  service_node('cache', rows => 600_000, segmented => 1, conf => 'gpubitmap.service_timeout = 5min');
my $expected = seqscan_rows($node, $COUNT);

# Rows, cells, a mask from a second index, and passes that start from kept matches with masks.
my @queries = (
	$COUNT,
	'SELECT id FROM t WHERE x < 9000 AND y > 500000 AND z > 1000',
	'SELECT a, count(*), sum(x), min(y), max(z) FROM t WHERE x > 1000 GROUP BY a',
	'SELECT count(*) FROM t WHERE (x < 90000 OR id < 1000 OR id > 590000) AND y > 5 AND z > 5',
	'SELECT a, count(*), sum(z) FILTER (WHERE id > 300000), max(y) FILTER (WHERE z < 500000) FROM t
	 WHERE x > 90000 OR id < 1000 GROUP BY ROLLUP (a)');
$node->safe_psql(
	'postgres', q{
	SET gpubitmap.device = cpu;
	SET maintenance_work_mem = '1MB';
	CREATE INDEX ti_id ON t USING gpubitmap (id);});

# A join whose dimension fills a map from several segments, in each part and on each card.
my $JOIN = 'SELECT g, count(*), sum(y::bigint * a) FROM t JOIN d ON k = x WHERE g < 5 GROUP BY g';
my $JOINED = qr/GpuBitmapAggregate.*GpuBitmapJoin.*Read From: index/s;
$node->safe_psql(
	'postgres', q{
	CREATE TABLE d AS SELECT n * 3 AS k, n % 11 AS g FROM generate_series(1, 100000) n;
	SET gpubitmap.device = cpu;
	SET maintenance_work_mem = '1MB';
	CREATE INDEX ON d USING gpubitmap (k, g);
	VACUUM ANALYZE d;});
my $nsegments =
  $node->safe_psql('postgres', "SELECT count(DISTINCT segment) FROM gpubitmap_info('ti')");
cmp_ok($nsegments, '>=', 8, 'the index has many segments');

# No service can start while the postmaster is frozen, so a wait for one would time out.
my $session = open_session($node, "$AUTO SET statement_timeout = '30s'");
my $postmaster = parent_of($session->{backend_pid});
freeze($postmaster);
my $plan = eval { $session->query_safe("EXPLAIN ANALYZE $COUNT") } // $@;
kill 'CONT', $postmaster;
$session->quit;
like($plan, qr/Device: cpu.*CPU Reason: .*service is starting/s, 'auto does not wait for a service');
ok(eventually(sub { slurp_file($node->logfile) =~ /service started/ }), 'but starts one');

my $pid = service_pid($node);
like(device_of($node, $COUNT, $AUTO), qr/^cpu .*not in GPU memory yet/, 'a cold GPU is not used');
is(gpus($node, 'uploaded_bytes'), 0, 'and nothing is uploaded');
is((map { device_of($node, $COUNT, $AUTO) } 1 .. 8)[-1], service_device(), 'repeats warm it');

my ($uploaded, $hits) = split /\|/, gpus($node, 'uploaded_bytes, cache_hits');
is($node->safe_psql('postgres', "$AUTO $COUNT"), $expected, 'the warm answer');
is(gpus($node, "uploaded_bytes, cache_hits > $hits"), "$uploaded|t", 'comes from the cache');

$node->safe_psql(
	'postgres', q{
	CREATE TABLE small AS SELECT g AS x FROM generate_series(1, 1000) g;
	SET gpubitmap.device = auto;
	CREATE INDEX ON small USING gpubitmap (x);});
is(gpus($node, 'build_steps'), 0, 'a small build stays on the CPU');
my $SMALL = 'SELECT count(*) FROM small WHERE x < 9';
like(device_of($node, $SMALL, $AUTO), qr/^cpu .*too small/, 'and so does a small query');
my $WHY = 'SELECT session_cpu_reason FROM gpubitmap_gpus';
is($node->safe_psql('postgres', "$AUTO $SMALL; $WHY; $COUNT; $WHY"),
	"8\nthe work is too small for the GPU\n$expected\n",
	"the view tells why a session's latest work ran on the CPU");

$node->safe_psql('postgres', "SELECT gpubitmap_prewarm('ti')");
my ($misses, $index_bytes) = split /\|/, gpus($node, 'cache_misses, cached_bytes');
is(device_of($node, $queries[2], $AUTO), service_device(), 'a prewarmed index is used at once');
is(gpus($node, 'cache_misses'), $misses, 'and lacks nothing');

# A limit of under half the index.
my $WITHIN = 'cached_bytes <= limit_bytes';
my $limit_kb = int($index_bytes / 1024 * 0.45);
reconfigure($node, gpu_memory_limit => "${limit_kb}kB");
ok(eventually(sub { gpus($node, "limit_bytes / 1024, $WITHIN") eq "$limit_kb|t" }),
	'a reload lowers the limit, and the cache shrinks');
matches_seqscan($node, $_, "streamed: $_") for @queries;
matches_seqscan($node, $JOIN, 'streamed: a join', plan => $JOINED);
is(gpus($node, "service_pid, $WITHIN, pinned_bytes, evictions > 0"),
	"$pid|t|0|t", 'the same service stayed within the limit');

my $HOT = 'SELECT count(*) FROM t WHERE a > 2 AND a < 6';
$node->safe_psql('postgres', "$HOT; $HOT; $queries[2]; $queries[2]; $HOT; $queries[2]");
$misses = gpus($node, 'cache_misses');
$node->safe_psql('postgres', $HOT);
is(gpus($node, 'cache_misses'), $misses, 'streaming does not evict what is in frequent use');

reconfigure($node, gpu_memory_limit => '16kB');
eventually(sub { gpus($node, 'limit_bytes') == 16384 });
like(
	error_of($node, $COUNT),
	qr/53400: .*"ti": one segment needs .*\nHINT: +Raise gpubitmap.gpu_memory_limit/,
	'a limit below one segment is an error under gpu');
like(device_of($node, $COUNT, $AUTO), qr/^cpu .*gpu_memory_limit/, 'and a reason under auto');
like(gpus($node, 'reason, hint'), qr/exceed .*\|Raise gpubitmap.gpu_memory_limit/, 'and the view');

# One card listed twice, and dead rows in every segment.
reconfigure($node, gpu_memory_limit => 0, gpus => '0, 0');
service_pid($node, $pid);
$node->safe_psql('postgres', 'DELETE FROM t WHERE id % 50 = 0; VACUUM t');
matches_seqscan($node, $_, "two cards: $_") for @queries;
matches_seqscan($node, $JOIN, 'two cards: a join', plan => $JOINED);
is(gpus($node, 'count(*), bool_and(requests > 0 AND cached_blobs > 0), max(failures)'),
	'2|t|0', 'both cards did a share');
$misses = gpus($node, 'sum(cache_misses)');
$node->safe_psql('postgres', join ';', @queries);
is(gpus($node, 'sum(cache_misses)'), $misses, 'segments stay on their cards');

for my $list ('0,', 'all', '-1', '0 1', '99999999999999999999', join ',', (0) x 17)
{
	like(
		error_of($node, "LOAD 'gpubitmap'; ALTER SYSTEM SET gpubitmap.gpus = '$list'"),
		qr/22023: invalid value/,
		"gpubitmap.gpus refuses '$list'");
}

done_testing();
