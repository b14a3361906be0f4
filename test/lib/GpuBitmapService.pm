# GpuBitmapService.pm
#	  What the tests of the GPU service share: a table worth sending to it, and ways to watch it.
package GpuBitmapService;

use strict;
use warnings;

use Exporter 'import';
use GpuBitmapTest;
use PostgreSQL::Test::Utils;
use Test::More;

## no critic (ProhibitAutomaticExportation)
our @EXPORT = qw(
  service_node gpus service_pid reconfigure device_of error_of reaches_gpu
  open_session start_query finish_query never_restarted
  $COUNT $AUTO $FORCE_CUSTOM_SCAN
);

# Reads two sliced columns whole, which is enough work for "auto" to offer it to the service.
our $COUNT = 'SELECT count(*) FROM t WHERE x BETWEEN 100001 AND 600001 AND y > 300001';
our $AUTO = 'SET gpubitmap.device = auto;';

# Only the custom scans say where they ran.
our $FORCE_CUSTOM_SCAN = "enable_seqscan = off\nenable_bitmapscan = off\n";

# service_node(name, rows => n, segmented => 1, conf => ...): a server with t and its index ti.
sub service_node
{
	my ($name, %options) = @_;
	my $rows = delete $options{rows} // 200_000;
	my $memory = delete $options{segmented} ? '1MB' : '64MB';
	my $conf = delete $options{conf} // '';
	my $node = new_node($name, %options,
		conf => "autovacuum = off\nmax_parallel_workers_per_gather = 0\n$FORCE_CUSTOM_SCAN$conf");

	$node->safe_psql(
		'postgres', qq{
		CREATE TABLE t AS
		SELECT g AS id, g % 7 AS a, hashint4(g) & 1048575 AS x, hashint4(-g) & 1048575 AS y,
		       hashint4(g + 9999999) & 1048575 AS z
		FROM generate_series(1, $rows) g;
		SET gpubitmap.device = cpu;
		SET maintenance_work_mem = '$memory';
		CREATE INDEX ti ON t USING gpubitmap (a, x, y, z) WITH (encoding = sliced);
		VACUUM ANALYZE t;});
	return $node;
}

# gpus(node, select list): from gpubitmap_gpus, which starts the service and waits for it.
sub gpus
{
	my ($node, $list) = @_;
	return $node->safe_psql('postgres', "SELECT $list FROM gpubitmap_gpus");
}

# service_pid(node, old pid): waits for a ready service other than the old one.
sub service_pid
{
	my ($node, $old) = @_;
	my $pid;

	eventually(
		sub {
			$pid = gpus($node, "max(service_pid) FILTER (WHERE state = 'ready')");
			$pid ne '' && $pid != ($old // 0);
		}) or die 'no service became ready: ' . gpus($node, 'reason');
	return $pid;
}

# reconfigure(node, name => value, ...): reloads, and waits until new connections have the values.
sub reconfigure
{
	my ($node, %settings) = @_;
	my $loaded = 'SELECT pg_conf_load_time()';
	my $before = $node->safe_psql('postgres', $loaded);

	$node->append_conf('postgresql.conf', "gpubitmap.$_ = '$settings{$_}'") for keys %settings;
	$node->reload;
	eventually(sub { $node->safe_psql('postgres', $loaded) ne $before }) or die 'no reload';
	return;
}

# device_of(node, query, settings): what EXPLAIN ANALYZE says of the device, with any reason.
sub device_of
{
	my ($node, $query, $settings) = @_;
	my $plan = plan_of($node, $query, analyze => 1, set => $settings);
	my ($device) = $plan =~ /^\s*Device: (.*)$/m or die "the plan names no device:\n$plan";
	return $plan =~ /^\s*CPU Reason: (.*)$/m ? "$device ($1)" : $device;
}

# error_of(node, statements): the error, with its SQLSTATE and hint, or nothing.
sub error_of
{
	my ($node, $sql) = @_;
	my (undef, undef, $errors) = $node->psql('postgres', "\\set VERBOSITY verbose\n$sql");
	return $errors;
}

# Does the query, repeated under "auto", come to run on the service?
sub reaches_gpu
{
	my ($node, $query) = @_;
	return eventually(sub { device_of($node, $query, $AUTO) eq service_device() });
}

# A connection that outlives errors.  Its backend is $session->{backend_pid}.
sub open_session
{
	my ($node, $settings) = @_;
	my $session = $node->background_psql('postgres', on_error_stop => 0);

	$session->query_safe("LOAD 'gpubitmap'; " . ($settings // ''));
	$session->{backend_pid} = $session->query_safe('SELECT pg_backend_pid()');
	return $session;
}

# start_query(node, session, statement, wait event or its type): returns once it waits so.
sub start_query
{
	my ($node, $session, $sql, $wait) = @_;
	my $activity = "SELECT state, wait_event_type, wait_event FROM pg_stat_activity
		WHERE pid = $session->{backend_pid}";
	my $seen;

	$session->query_until(qr/started\n/, "\\echo started\n$sql;\n");
	eventually(sub { ($seen = $node->safe_psql('postgres', $activity)) =~ /\|$wait\b/ })
	  or die "the statement never waited in $wait, and its backend shows $seen: $sql";
	return;
}

# The output and the errors of the started statement, or of a new one.
sub finish_query
{
	my ($session, $sql) = @_;
	my ($output) = $session->query($sql // '');
	my $errors = $session->{stderr};

	$session->{stderr} = '';
	chomp $output;
	return ($output, $errors);
}

# One test.
sub never_restarted
{
	my ($node) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return unlike(
		slurp_file($node->logfile),
		qr/terminating any other active server processes|PANIC/,
		'the server never restarted');
}

1;
