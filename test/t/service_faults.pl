# A service that is killed, fails, hangs or runs out of memory costs no answer and no restart.
use strict;
use warnings;

use GpuBitmapService;
use GpuBitmapTest;
use Processes qw(freeze process_is_gone);
use Test::More;

my $node = service_node('faults');
my $expected = seqscan_rows($node, $COUNT);
my $pid = service_pid($node);
my $BUILD = 'CREATE INDEX built ON t USING gpubitmap (id, (x::text COLLATE "C"))';

sub count_under
{
	my ($settings) = @_;
	return $node->safe_psql('postgres', "$settings $COUNT");
}

# Leaves the blobs resident in a new service, so that "auto" will send the next query there.
sub recovers
{
	my ($name, $failure) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	is(count_under($AUTO), $expected, "$name: the next statement succeeds");
	ok(process_is_gone($pid), "$name: the old service is gone");
	reconfigure($node, service_timeout => '10s');
	$pid = service_pid($node, $pid);
	like(gpus($node, 'last_failure'), $failure, "$name: the view shows the failure");
	ok(reaches_gpu($node, $COUNT), "$name: queries return to the GPU");
	return;
}

is(device_of($node, $COUNT), service_device(), 'the query runs on the service');

# Killed while a backend keeps its connection.
my $session = open_session($node);
is($session->query_safe($COUNT), $expected, 'a session connects');
kill 'KILL', $pid;
is($session->query_safe($COUNT), $expected, 'under gpu it waits for the next service');
recovers('kill', qr/ended unexpectedly/);

# Killed during a request.
for my $device (qw(auto gpu))
{
	$session->query_safe("SET gpubitmap.device = $device");
	freeze($pid);
	start_query($node, $session, $COUNT, 'Extension');
	kill 'KILL', $pid;
	is_deeply([ finish_query($session) ], [ $expected, '' ], "kill in a request under $device");
	recovers("kill under $device", qr/ended unexpectedly/);
}
$session->quit;

my $STICKY = 'SET gpubitmap.service_fault = sticky;';
like(
	device_of($node, $COUNT, "$AUTO $STICKY"),
	qr/^cpu .*the GPU failed: injected fault/,
	'a sticky fault sends the query to the CPU, with the reason');
recovers('sticky fault', qr/the GPU failed/);
is(count_under("$AUTO $STICKY"), $expected, 'the answer survives a sticky fault');
$pid = service_pid($node, $pid);
my $failures = gpus($node, 'failures');
like(
	error_of($node, "$STICKY $COUNT"),
	qr/58000: could not use the GPU for index "ti": the GPU failed: injected fault\nHINT: .*auto/,
	'under gpu a fault that recurs is an error');
is(count_under(''), $expected, 'and the next statement succeeds');

# A service tells the backend of its fault before it exits, so the last may have lived until now.
ok(eventually(sub { gpus($node, 'failures') == $failures + 3 }), 'three services were tried');
$pid = service_pid($node);
ok(reaches_gpu($node, $COUNT), 'and a new one takes over');

my $FULL = 'SET gpubitmap.service_fault = out_of_memory;';
like(device_of($node, $COUNT, "$AUTO $FULL"), qr/^cpu .*out of memory/, 'a full GPU: the CPU');
is(count_under("$AUTO $FULL"), $expected, 'a full GPU: the answer');
like(gpus($node, 'reason, hint'), qr/out of memory.*other programs/, 'a full GPU: the view');
like(error_of($node, "$FULL $COUNT"), qr/53200: .*index "ti".*out of memory.*\nHINT: .*nvidia-smi/,
	'a query under gpu');
like(error_of($node, "$FULL $BUILD"), qr/53200: .*index "built"/, 'a build under gpu');
is(error_of($node, "$AUTO $FULL $BUILD"), '', 'a build under auto');
index_is_sound($node, 'built');
is(error_of($node, "$FULL INSERT INTO t SELECT -g FROM generate_series(1, 70000) g;
	SELECT gpubitmap_compact('built'); DROP INDEX built; VACUUM t"), '', 'maintenance under gpu');
is(count_under(''), $expected, 'once there is memory, the query runs');
is(gpus($node, 'service_pid, reason, pinned_bytes'), "$pid||0", 'on the same service');

my $NO_HOST = 'SET gpubitmap.service_fault = out_of_host_memory;';
like(device_of($node, $COUNT, "$AUTO $NO_HOST"), qr/^cpu .*out of host memory/, 'a full host: the CPU');
is(gpus($node, 'reason'), '', 'a full host: the card is not blamed');
like(
	error_of($node, "$NO_HOST $_"),
	qr/53200: .*out of host memory\nHINT: +Free memory on the server's machine/,
	'a full host under gpu: the hint is about the host') for $COUNT, $BUILD;

my $SHORT = 'SET gpubitmap.service_fault = short_of_memory;';
my $evictions = gpus($node, 'evictions');
is(count_under($SHORT), $expected, 'a query that runs short of memory starts over');
cmp_ok(gpus($node, 'evictions'), '>', $evictions, 'after making room');
is(error_of($node, "$SHORT $BUILD"), '', 'and so does a build');
index_is_sound($node, 'built');
my $PREWARM = "SELECT gpubitmap_prewarm('built')";
like(error_of($node, "$FULL $PREWARM"), qr/53200: .*index "built"/, 'prewarming a full GPU fails');
is(error_of($node, "$SHORT $PREWARM"), '', 'but makes room if it can');
$node->safe_psql('postgres', 'DROP INDEX built');

# These columns take several batches, and the load of one fails while the next is being filled.
my @wide = map { "c$_" } 1 .. 16;
my $WIDE = 'SELECT count(*) FROM wide WHERE ' . join ' OR ', map { "$_ > 2000000000" } @wide;
$node->safe_psql('postgres',
	    'CREATE TABLE wide AS SELECT '
	  . join(', ', map { "hashint4(g * 16 + $_) AS c$_" } 1 .. 16)
	  . ' FROM generate_series(1, 400000) g; SET gpubitmap.device = cpu;'
	  . "CREATE INDEX ON wide USING gpubitmap (@{[ join ', ', @wide ]}); VACUUM ANALYZE wide");
$session = open_session($node, $FULL);
like((finish_query($session, $WIDE))[1], qr/out of memory/, 'an upload fails halfway');
$session->query_safe('RESET gpubitmap.service_fault');
is($session->query_safe('SELECT clients, staging_bytes, pinned_bytes FROM gpubitmap_gpus'),
	'1|0|0', 'and leaves nothing behind');
$session->quit;
matches_seqscan($node, $WIDE, 'an upload in several batches');

# Lost when part of a bitmap set has been written: the CPU engine writes only the rest.
my $HALFWAY = 'SET max_parallel_maintenance_workers = 0; '
  . "SET gpubitmap.test_points = 'service_answer_continues:%s';";
like(error_of($node, $AUTO . sprintf($HALFWAY, 'error') . $BUILD),
	qr/service_answer_continues/, 'a build takes an answer in several pieces');
for my $memory ('64MB', '4MB')
{
	my $settings = "$AUTO SET maintenance_work_mem = '$memory';" . sprintf($HALFWAY, 'skip');
	is(error_of($node, $settings . $BUILD),
		'', "and can lose the service between them, in $memory");
	index_is_sound($node, 'built');
	$node->safe_psql('postgres', 'DROP INDEX built');
}

# More builds than there are engines for them, none of which ends.
reconfigure($node, service_timeout => '5min');
my $steps = gpus($node, 'build_steps');
my $HANG = 'SET gpubitmap.service_fault = hang; SET max_parallel_maintenance_workers = 0;';
my @builders = map { open_session($node, "$AUTO $HANG") } 1 .. 5;
start_query($node, $_, 'CREATE INDEX built_' . $_->{backend_pid} . ' ON t USING gpubitmap (z)',
	'Extension')
  for @builders;
ok(eventually(sub { gpus($node, 'build_steps') == $steps + 5 }), 'builds occupy the service');
is(count_under(''), $expected, 'and do not starve a query');
for my $builder (@builders)
{
	$node->safe_psql('postgres', "SELECT pg_cancel_backend($builder->{backend_pid})");
	like((finish_query($builder))[1], qr/due to user request/, 'a waiting build is cancelled');
	$builder->quit;
}
kill 'KILL', $pid;
recovers('hung builds', qr/ended unexpectedly/);

reconfigure($node, service_timeout => '1s');
is(count_under("$AUTO $HANG"), $expected, 'a hung GPU: the answer');
recovers('hung GPU', qr/the GPU stopped responding/);

reconfigure($node, service_timeout => '1s');
freeze($pid);
is(count_under($AUTO), $expected, 'a frozen service: the answer');
recovers('frozen service', qr/the process stopped responding/);

$node->safe_psql('postgres', 'CREATE ROLE visitor');
like(
	error_of($node, "LOAD 'gpubitmap'; SET ROLE visitor; $STICKY"),
	qr/42501: permission denied/,
	'only a superuser injects faults');

never_restarted($node);
done_testing();
