# GpuBitmapStorage.pm
#	  What the tests of storage share: a standard table, and clients that run in the background.
package GpuBitmapStorage;

use strict;
use warnings;

use Exporter 'import';
use GpuBitmapTest;
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

## no critic (ProhibitAutomaticExportation)
our @EXPORT = qw(
  create_table add_rows space_of answers_well
  start_command start_client start_pgbench finish end_client hold_test_points await_test_point
);

my $QUERY = 'SELECT id FROM t WHERE a = 3 AND b <> 2';

# The statement that adds the rows first to last to the table t.
sub add_rows
{
	my ($first, $last) = @_;
	return "INSERT INTO t SELECT g, g % 7, nullif(g % 11, 0), 'n' || g % 500 "
	  . "FROM generate_series($first, $last) g;";
}

# create_table(node, rows): makes t anew, without an index.
sub create_table
{
	my ($node, $nrows) = @_;
	$node->safe_psql(
		'postgres', q{
		SET client_min_messages = warning;
		DROP TABLE IF EXISTS t;
		CREATE TABLE t (id int, a int, b int, note text)
			WITH (fillfactor = 70, autovacuum_enabled = off);} . add_rows(1, $nrows));
	return;
}

# space_of(node, expression): an expression over the columns of gpubitmap_space('ti').
sub space_of
{
	my ($node, $expression) = @_;
	return $node->safe_psql('postgres', "SELECT $expression FROM gpubitmap_space('ti')");
}

# answers_well(node, name, options): the index ti is sound, and a query through it is right.
sub answers_well
{
	my ($node, $name, %options) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	index_is_sound($node, 'ti', "$name: the index is sound", %options);
	return matches_seqscan($node, $QUERY, $name, %options);
}

# start_command(program, argument, ...): a client for finish().
sub start_command
{
	my @command = @_;
	my $client = { output => '' };

	$client->{harness} =
	  IPC::Run::start(\@command, '<', \undef, '>', \$client->{output}, '2>&1');
	return $client;
}

# start_client(node, application name, statement, ...): a psql that runs them one by one.
sub start_client
{
	my ($node, $name, @statements) = @_;
	my $client = start_command(
		'psql', '-XAtq', '-v', 'ON_ERROR_STOP=1', '-v', 'VERBOSITY=verbose',
		'-d', $node->connstr('postgres') . " application_name=$name",
		map { ('-c', $_) } @statements);

	$client->{name} = $name;
	return $client;
}

# start_pgbench(node, name, script, option, ...)
sub start_pgbench
{
	my ($node, $name, $script, @options) = @_;
	my $file = $node->basedir . "/$name.sql";

	unlink $file;
	append_to_file($file, $script);
	return start_command('pgbench', '-n', '-f', $file, @options, $node->connstr('postgres'));
}

# finish(client): waits for it, and returns what it printed.
sub finish
{
	my ($client) = @_;
	$client->{harness}->finish;
	return $client->{output};
}

# end_client(node, client): terminates its backend, whose locks and snapshot outlast psql a little.
sub end_client
{
	my ($node, $client) = @_;
	my $backends = "FROM pg_stat_activity WHERE application_name = '$client->{name}'";

	$node->safe_psql('postgres', "SELECT pg_terminate_backend(pid) $backends");
	finish($client);
	$node->poll_query_until('postgres', "SELECT count(*) = 0 $backends")
	  or die "the backend of $client->{name} did not end";
	return;
}

# Makes test points wait, until the returned function is called.
sub hold_test_points
{
	my ($node) = @_;
	my $gate =
	  start_client($node, 'gate', 'SELECT pg_advisory_lock(4242)', 'SELECT pg_sleep(600)');

	$node->poll_query_until('postgres',
		"SELECT count(*) = 1 FROM pg_locks WHERE locktype = 'advisory' AND granted")
	  or die 'the gate did not close';
	return sub { end_client($node, $gate) };
}

# Returns once this many backends wait at a test point.
sub await_test_point
{
	my ($node, $nbackends) = @_;
	$nbackends //= 1;
	$node->poll_query_until('postgres',
		"SELECT count(*) = $nbackends FROM pg_locks WHERE locktype = 'advisory' AND NOT granted")
	  or die 'no backend reached the test point';
	return;
}

1;
