# When the service starts, why it may not, and that it ends with the server.
use strict;
use warnings;

use File::Basename;
use GpuBitmapService;
use GpuBitmapTest;
use IPC::Run;
use PostgreSQL::Test::Utils;
use Processes qw(freeze parent_of process_is_gone);
use Test::More;

my $node = service_node('lifetime', rows => 100_000, allows_streaming => 1,
	extra => ['--allow-group-access']);
my $expected = seqscan_rows($node, $COUNT);
my $socket = $node->data_dir . '/pg_stat_tmp/gpubitmap.sock';
my $SMALL = 'SELECT count(*) FROM small WHERE x < 9';

$node->safe_psql('postgres', 'SET gpubitmap.device = cpu;
	CREATE TABLE small AS SELECT generate_series(1, 1000) AS x;
	CREATE INDEX ON small USING gpubitmap (x)');

sub falls_back
{
	my ($name, $reason, $hint) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	like(gpus($node, 'state, reason, hint'), qr/^unavailable\|$reason.*\|$hint/, "$name: the view");
	like(device_of($node, $COUNT, $AUTO), qr/^cpu .*$reason/, "$name: EXPLAIN");
	like(device_of($node, $SMALL, $AUTO), qr/^cpu .*$reason/, "$name: also for a small query");
	is($node->safe_psql('postgres', "$AUTO $COUNT"), $expected, "$name: the answer under auto");
	like(
		error_of($node, $COUNT),
		qr/55000: could not use the GPU for index "ti": $reason.*\nHINT: +$hint/,
		"$name: the error under gpu");
	return;
}

is( $node->safe_psql('postgres',
		"SET gpubitmap.device = cpu; $COUNT; SELECT state, service_pid FROM gpubitmap_gpus"),
	"$expected\noff|",
	'under cpu no service starts');

my $pid = service_pid($node);
is((stat $socket)[2] & oct(77), 0, 'only the owner can open the socket');
my @inherited = grep { /\Q@{[ $node->data_dir ]}\E/ } map { readlink } glob "/proc/$pid/fd/*";
is("@inherited", '', 'the service has no file of the data directory open');
unlike(slurp_file('/proc/' . parent_of($pid) . '/maps'), qr/libcuda/, 'CUDA is not in the worker');

my $supervisor = "FROM pg_stat_activity WHERE backend_type = 'gpubitmap supervisor'";
is($node->safe_psql('postgres', "SELECT pid, pg_cancel_backend(pid) $supervisor"),
	parent_of($pid) . '|t', 'pg_stat_activity lists the supervisor');
$node->safe_psql('postgres', 'CREATE DATABASE passing; DROP DATABASE passing');
is(service_pid($node), $pid, 'which outlasts a cancel, and does not hold up DROP DATABASE');

my $standby = new_standby($node, 'standby');
is(device_of($standby, $COUNT), service_device(), 'a standby has a service of its own');
is($standby->safe_psql('postgres', $COUNT), $expected, 'and the answer');
my $standby_pid = service_pid($standby);
$standby->kill9;
ok(process_is_gone($standby_pid), 'the service ends if the postmaster is killed');

kill 'TERM', parent_of($pid);
ok(process_is_gone($pid), 'the service ends with its supervisor');
is($node->safe_psql('postgres', $COUNT), $expected, 'and the next query brings both back');

$pid = service_pid($node);
unlink $socket and rmdir dirname($socket) or die "could not remove the socket: $!";
is($node->safe_psql('postgres', $COUNT), $expected, 'a socket that is removed comes back');

$pid = service_pid($node, $pid);
reconfigure($node, gpus => '');
ok(process_is_gone($pid), 'an empty list of cards stops the service');
falls_back('no card listed', 'gpubitmap.gpus is empty', 'List a card');
reconfigure($node, gpus => '0');
is(device_of($node, $COUNT), service_device(), 'a reload that mends the cause acts at once');
never_restarted($node);

$pid = service_pid($node);
$node->stop('fast');
ok(!kill(0, $pid) && !-e $socket, 'a shutdown waits for the service, and removes its socket');

# Preloaded from here on.
$node->append_conf('postgresql.conf',
	"shared_preload_libraries = 'gpubitmap'\nrestart_after_crash = on");
$node->start;
is(device_of($node, $COUNT), service_device(), 'preloading works');
$pid = service_pid($node);
freeze($pid);
$node->stop('immediate');
ok(process_is_gone($pid), 'an immediate stop ends even a frozen service');

$node->start;
$pid = service_pid($node);
kill 'KILL', parent_of($pid);
ok(process_is_gone($pid), 'the service ends if its supervisor is killed');
my @count = ('psql', '-XAt', '-c', $COUNT, $node->connstr('postgres'));
ok(eventually(sub { (run_command(\@count))[0] eq $expected }), 'and returns after the crash');
$node->stop;

my $output;
IPC::Run::run(
	[ 'postgres', '--single', '-D', $node->data_dir, '-c', 'gpubitmap.device=auto', 'postgres' ],
	'<', \"$COUNT\nSELECT reason FROM gpubitmap_gpus\n", '>&', \$output);
like($output, qr/= "$expected".*reason = "[^"]*single-user/s, 'single-user mode');

my @pg_ctl = ('pg_ctl', '-D', $node->data_dir, '-l', $node->logfile);
system_or_bail(@pg_ctl, '-o', '-b', 'start');
is($node->safe_psql('postgres', "$AUTO $COUNT"), $expected, 'binary upgrade mode: the answer');
like(gpus($node, 'reason'), qr/binary upgrade/, 'binary upgrade mode: the reason');
system_or_bail(@pg_ctl, 'stop');

# The leader claims the only slot for the supervisor before its workers could take it.
$node->append_conf('postgresql.conf',
	"max_worker_processes = 1\nmax_logical_replication_workers = 0");
$node->start;
is( error_of(
		$node, "SET min_parallel_table_scan_size = 0; SET maintenance_work_mem = '256MB';
		REINDEX INDEX ti"),
	'',
	'a parallel build leaves the service a worker slot');
$node->stop;

$node->append_conf('postgresql.conf', 'max_worker_processes = 0');
$node->start;
falls_back('no worker slot', 'no background worker slot is free', 'Raise max_worker_processes');
$node->stop;

{
	local $ENV{CUDA_VISIBLE_DEVICES} = '';
	$node->append_conf('postgresql.conf',
		"max_worker_processes = 8\ngpubitmap.service_engine = cuda\nlog_min_messages = debug1");
	$node->start;
}
my $log_offset = -s $node->logfile;

# What is missing depends on the build and on the machine, and the hint must fit it.
my %remedies = (
	'gpubitmap was built without CUDA' => 'Install the CUDA toolkit',
	'could not find a GPU: there is no NVIDIA driver' => 'Install the NVIDIA driver',
	'could not find a GPU: the driver supports CUDA' => 'Upgrade the NVIDIA driver',
	'could not find a GPU: no CUDA-capable device' => 'Check .* CUDA_VISIBLE_DEVICES');
my $at_first = device_of($node, $SMALL, $AUTO);
my $given = gpus($node, 'reason');
my ($missing) = grep { $given =~ /^$_/ } keys %remedies or die "unexpected reason: $given";
like($at_first, $missing =~ /without CUDA/ ? qr/$missing/ : qr/too small/, 'before any try to start');
falls_back('no GPU', $missing, $remedies{$missing});
$node->safe_psql('postgres', $AUTO . "$COUNT;" x 200);
my $tries = () = slurp_file($node->logfile, $log_offset) =~ /gpubitmap uses no GPU/g;
ok($tries >= 1 && $tries <= 8, "200 queries do not mean 200 tries to start ($tries)");

done_testing();
