# Cards work on a request together, and CPU threads take the segments for which they have no room.
use strict;
use warnings;

use GpuBitmapService;
use GpuBitmapTest;
use Test::More;

my $node = service_node(
	'spill',
	rows => 600_000,
	segmented => 1,
	conf => "gpubitmap.cpu_threads = 4\ngpubitmap.cpu_threads_per_query = 1024\n"
	  . "gpubitmap.service_timeout = 5min");
my $CARD = service_device();
my $BOTH = "$CARD and cpu (the bitmaps in use exceed gpubitmap.gpu_memory_limit)";
my $FAULT = 'SET gpubitmap.service_fault =';

sub sql
{
	my ($statements) = @_;
	return $node->safe_psql('postgres', $statements);
}

sql(q{CREATE TABLE d AS SELECT n * 3 AS k, n % 11 AS g FROM generate_series(1, 20000) n;
	SET gpubitmap.device = cpu;
	SET maintenance_work_mem = '1MB';
	CREATE INDEX ON d USING gpubitmap (k, g);
	CREATE INDEX ti_id ON t USING gpubitmap (id);
	DELETE FROM t WHERE id % 50 = 0;
	VACUUM ANALYZE t, d;});

# Each column alone would fit in the limit below, and so would displace the others in turn.
my %queries = (
	(map { ("count by $_" => "SELECT count(*) FROM t WHERE $_ BETWEEN 100001 AND 600001") } qw(x y z)),
	'rows' => 'SELECT id FROM t WHERE x < 9000 AND y > 500000 AND z > 1000',
	'groups' => 'SELECT a, count(*), sum(x), min(y), max(z) FROM t WHERE x > 1000 GROUP BY a',
	'masks and kept matches' => 'SELECT a, count(*), sum(z) FILTER (WHERE id > 300000),
		max(y) FILTER (WHERE z < 500000) FROM t WHERE x > 90000 OR id < 1000 GROUP BY ROLLUP (a)',
	'a join' => 'SELECT g, count(*), sum(y::bigint * a) FROM t JOIN d ON k = x WHERE g < 5 GROUP BY g');
my $ROUND = join ';', map { $queries{$_} } sort keys %queries;
my $expected = seqscan_rows($node, $COUNT);

# Repeats the queries until nothing more is loaded anywhere, and none is declined.
sub settles
{
	my $round = shift // "$ROUND; $COUNT";
	my $state = 'sum(uploaded_bytes), max(cpu_cached_bytes), max(fallbacks_not_resident)';

	return eventually(
		sub {
			my $before = gpus($node, $state);
			sql("$AUTO $round");
			gpus($node, $state) eq $before;
		});
}

# Repeats one query until it runs there.
sub comes_to
{
	my ($device, $query) = @_;
	return eventually(sub { device_of($node, $query, $AUTO) eq $device });
}

sql($ROUND);
is(gpus($node, 'cpu_requests, cpu_cached_bytes'), '0|0', 'with room on the card, nothing spills');
my $limit_kb = int(gpus($node, 'cached_bytes') / 1024 * 0.6);

reconfigure($node, gpu_memory_limit => "${limit_kb}kB");
eventually(sub { gpus($node, 'cached_bytes / 1024') <= $limit_kb });
is(device_of($node, $queries{groups}), $CARD, 'nor does it ever under gpu');
ok(settles(), 'under auto, uploads come to an end although the card is too small');

ok(comes_to($BOTH, $queries{groups}), 'card and threads share a query');
matches_seqscan($node, $queries{$_}, "spilled, $_", set => $AUTO) for sort keys %queries;
is( gpus($node, 'cached_bytes BETWEEN limit_bytes / 2 AND limit_bytes, pinned_bytes, '
		  . 'cpu_requests > 0, cpu_scratch_bytes, cpu_state'),
	't|0|t|0|off',
	'the card is well filled, and the GPU service has threads of its own');

ok(comes_to($CARD, $queries{"count by $_"}), "$_ is kept whole once it is read most") for qw(z y x);

ok(settles($queries{groups}), 'a query that is larger than the card settles too');

ok(comes_to($CARD, $queries{'count by y'}), 'the card is full of hot columns');
sql('DELETE FROM t WHERE id % 50 = 1; VACUUM t');
$expected = seqscan_rows($node, $COUNT);
unlike(device_of($node, $queries{'count by y'}, $AUTO), qr/exceed/,
	'and still has room for new bitmaps of dead rows');

# A tally needs all its segments in one place.
my $TOP = 'SELECT x, count(*), sum(y), max(z) FROM t GROUP BY x ORDER BY 2 DESC, 1 LIMIT 5';
my $NO_THREADS = 'SET gpubitmap.cpu_threads_per_query = 0;';
like(plan_of($node, $TOP, analyze => 1), qr/Tallied Groups: [1-9].*Device: cpu\n.*CPU Threads/s,
	'a tally that exceeds the card runs on the threads');
matches_seqscan($node, $TOP, 'a tally on the threads');
like(plan_of($node, $TOP, analyze => 1, set => $NO_THREADS), qr/Tally Abandoned.*Device: $CARD\n/s,
	'and without them gives way to cells');
matches_seqscan($node, $TOP, 'a tally that gives way', set => $NO_THREADS);

# A wrong answer divides by zero.
$node->pgbench('--no-vacuum --client=20 --jobs=2 --transactions=5',
	0, [qr{processed: 100/100}], [qr/^$/], 'many clients',
	{ crowd => "$AUTO SELECT 1 / (($COUNT) = $expected)::int" });

for my $fault (qw(short_of_memory out_of_memory out_of_host_memory sticky))
{
	settles() or die 'the queries never settled';
	is(sql("$AUTO $FAULT $fault; $COUNT"), $expected, "the answer survives $fault");
}
is(gpus($node, 'fallbacks_not_resident > 0, fallbacks_out_of_memory > 0, fallbacks_failed'),
	't|t|1', 'the view counts each kind of fallback');

reconfigure($node, cpu_memory_limit => '64kB');
ok(eventually(sub { device_of($node, $queries{groups}, $AUTO) =~ /^cpu .*bitmaps exceed/ }),
	'with no room for the rest either, the backend does it all');
is(gpus($node, 'fallbacks_too_large > 0'), 't', 'which is counted too');

my $pid = service_pid($node);
reconfigure($node, cpu_memory_limit => 0, gpu_memory_limit => int($limit_kb / 2) . 'kB', gpus => '0, 0');
$pid = service_pid($node, $pid);
ok(settles(), 'two small cards settle');
matches_seqscan($node, $queries{$_}, "two cards and threads, $_", set => $AUTO) for sort keys %queries;

# Work that never ends on the first card would keep it from a second that was visited afterwards.
reconfigure($node, gpu_memory_limit => 0);
eventually(sub { gpus($node, 'min(limit_bytes) / 1024') > $limit_kb });
sql($COUNT);
my @before = split /\n/, gpus($node, 'requests');
my $session = open_session($node, "$FAULT hang");
start_query($node, $session, $COUNT, 'Extension');
ok(eventually(sub { gpus($node, 'requests') eq join "\n", map { $_ + 1 } @before }),
	'two cards work on a request at the same time');
sql("SELECT pg_cancel_backend($session->{backend_pid})");
like((finish_query($session))[1], qr/due to user request/, 'which can be cancelled');
$session->quit;

# Tallies take turns, and the first of these never ends.
my ($first, $second) = (open_session($node, "$FAULT hang"), open_session($node));
sql($TOP);
my $nrequests = gpus($node, 'sum(requests)');
start_query($node, $first, $TOP, 'Extension');
eventually(sub { gpus($node, 'sum(requests)') == $nrequests + 1 }) or die 'no first tally';
start_query($node, $second, $TOP, 'Extension');
eventually(sub { gpus($node, 'sum(requests)') == $nrequests + 2 }) or die 'no second tally';
sql("SELECT pg_cancel_backend($_->{backend_pid})") for $first, $second;

# The view's own connection is left, and those of the two calls that hang.
ok(eventually(sub { gpus($node, 'max(clients)') == 3 }), 'a call that waits its turn can leave');
for my $each ($first, $second)
{
	finish_query($each);
	$each->quit;
}
kill 'KILL', $pid;
is(sql($COUNT), $expected, 'and the next service answers');

never_restarted($node);
done_testing();
