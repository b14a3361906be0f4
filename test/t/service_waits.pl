# Every wait for the service can be cancelled, and a backend that stalls or dies harms no other.
use strict;
use warnings;

use GpuBitmapService;
use GpuBitmapTest;
use Processes qw(freeze parent_of);
use Test::More;

my $node = service_node('waits');
my $expected = seqscan_rows($node, $COUNT);
my $pid = service_pid($node);
my $named = $node->safe_psql('postgres', "SELECT current_setting('server_version_num')") >= 170000;
my $session = open_session($node);
my $BUILD = 'CREATE INDEX built ON t USING gpubitmap (x)';

is(device_of($node, $COUNT), service_device(), 'the query runs on the service');

sub can_be_cancelled
{
	my ($query, $event) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	start_query($node, $session, $query, $named ? $event : 'Extension');
	$node->safe_psql('postgres', "SELECT pg_cancel_backend($session->{backend_pid})");
	like((finish_query($session))[1], qr/due to user request/, "cancel in $event");

	my $hurried = "BEGIN; SET LOCAL statement_timeout = 300; $query; ROLLBACK";
	like((finish_query($session, $hurried))[1], qr/due to statement timeout/, "timeout in $event");
	return;
}

sub holds_nothing
{
	my ($nclients, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return ok(
		eventually(sub { gpus($node, 'pinned_bytes, staging_bytes, clients') eq "0|0|$nclients" }),
		$name);
}

# The second query's lists overfill any socket buffer.
reconfigure($node, service_timeout => '5min');
my $LARGE = 'SELECT count(*) FROM t WHERE x = ANY (:0) OR y = ANY (:1) OR z = ANY (:2)' =~
  s/:(\d)/ARRAY(SELECT generate_series($1, 1 << 20, 2))/gr;
freeze($pid);
can_be_cancelled($COUNT, 'GpuBitmapServiceReply');
can_be_cancelled($LARGE, 'GpuBitmapServiceSend');
kill 'CONT', $pid;
is($session->query_safe($COUNT), $expected, 'the session recovers');
is( $session->query_safe($LARGE),
	seqscan_rows($node, 'SELECT count(*) FROM t WHERE x % 2 = 0 OR y % 2 = 1 OR z % 2 = 0 AND z > 0'),
	'and can send megabytes');
holds_nothing(2, 'abandoned calls hold nothing');

# With its supervisor frozen, a killed service is not replaced.
my $supervisor = parent_of($pid);
freeze($supervisor);
kill 'KILL', $pid;
can_be_cancelled($COUNT, 'GpuBitmapServiceStart');
is($node->safe_psql('postgres', "$AUTO $COUNT"), $expected, 'auto does not wait for the service');
reconfigure($node, service_timeout => '100ms');
like(error_of($node, $COUNT), qr/could not use the GPU for index "ti"/, 'gpu waits only so long');
reconfigure($node, service_timeout => '5min');
kill 'CONT', $supervisor;
$pid = service_pid($node, $pid);

# An error while the service waits for blobs, or for codes.
$session->query_safe("SET gpubitmap.test_points = 'service_wants_data:error'");
for my $statement ($COUNT, $BUILD)
{
	like((finish_query($session, $statement))[1], qr/service_wants_data/, 'an error in mid-call');
	holds_nothing(1, 'the idle session holds nothing');
}

# A backend stalls with a lease, and with pins on the blobs that another wants.
my $holder = open_session($node, 'SELECT pg_advisory_lock(4242)');
$session->query_safe("SET gpubitmap.test_points = 'service_wants_data:wait'");
start_query($node, $session, $COUNT, 'Lock');
cmp_ok(gpus($node, 'staging_bytes'), '>', 0, 'the stalled backend has a lease');
ok(eventually(sub { gpus($node, 'pinned_bytes') == 0 }), 'it loses its pins');
is($node->safe_psql('postgres', $COUNT), $expected, 'another backend gets past it');
$holder->query_safe('SELECT pg_advisory_unlock(4242)');
is_deeply([ finish_query($session) ], [ $expected, '' ], 'and it then finishes');

# It dies there instead.
$holder->query_safe('SELECT pg_advisory_lock(4242)');
start_query($node, $session, $BUILD, 'Lock');
cmp_ok(gpus($node, 'staging_bytes'), '>', 0, 'a build has a lease');
$node->safe_psql('postgres', "SELECT pg_terminate_backend($session->{backend_pid})");
holds_nothing(1, 'a dead backend leaks nothing');
$session->{run}->kill_kill;
$holder->quit;

is(gpus($node, 'service_pid'), $pid, 'the service outlasted it all');
never_restarted($node);
done_testing();
