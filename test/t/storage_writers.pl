# Many writers keep the pending list short: they flush, or wait for whoever does, but not for ever.
use strict;
use warnings;

use GpuBitmapStorage;
use GpuBitmapTest;
use Test::More;

# An inserter waits for up to five times deadlock_timeout, which here is as good as for ever.
my $node = new_node('writers',
	conf => "autovacuum = off\nfsync = off\ndeadlock_timeout = 1h\ngpubitmap.device = cpu");

# Inserters wait once the list has more pages than this, and 100,000 rows take three times as many.
my $OVERLONG = 128;
my $MANY_ROWS = add_rows(1, 100_000);

# Two writers also wait for each other to extend the heap, so a much shorter timeout would fail them.
my $SET_LOCK_TIMEOUT = "SET lock_timeout = '2s'";

sub run { return $node->safe_psql('postgres', $_[0]) }

sub outlast_lock_timeout { return run('SELECT pg_sleep(2.5)') }

sub start_afresh
{
	create_table($node, 0);
	run('CREATE INDEX ti ON t USING gpubitmap (a, b, id)');
	return;
}

# Starts a client, and returns once it waits for a flush or has added all its rows.
sub start_writer
{
	my ($name, @settings) = @_;
	my $before = run('SELECT count(*) FROM t');
	my $client = start_client($node, $name, @settings, $MANY_ROWS);

	$node->poll_query_until(
		'postgres', qq{
		SELECT count(*) > $before OR EXISTS (
			SELECT FROM pg_stat_activity
			WHERE application_name = '$name' AND wait_event IN ('Extension', 'GpuBitmapFlush'))
		FROM t}) or die "$name neither waits nor ends";
	return $client;
}

# Runs a statement up to a test point.  The returned function lets it end, and gives its messages.
sub hold_at
{
	my ($point, $statement, @settings) = @_;
	my $release = hold_test_points($node);
	my $client =
	  start_client($node, 'held', "SET gpubitmap.test_points = '$point:wait'", @settings, $statement);

	await_test_point($node);
	return sub { $release->(); return finish($client) };
}

start_afresh();
my $resume = hold_at('flush_written', add_rows(1, 9000));
my $patient = start_writer('patient', $SET_LOCK_TIMEOUT);
my $cancelled = start_writer('cancelled');
is(space_of($node, 'pending_pages'), $OVERLONG + 2, 'each writer adds a page to an overlong list, and waits');
run("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE application_name = 'cancelled'");
like(finish($cancelled), qr/ERROR: +57014/, 'the wait heeds a cancel');

# If it waited anew for each of its 400 pages, this would take 400 seconds.
run("SET deadlock_timeout = '200ms'; SET statement_timeout = '150s'; $MANY_ROWS");
cmp_ok(space_of($node, 'pending_pages'), '>', 3 * $OVERLONG, 'a writer gives up on a flush that is stuck');
outlast_lock_timeout();
is($resume->() . finish($patient), '', 'another outlasts it, in spite of lock_timeout');
cmp_ok(space_of($node, 'pending_pages'), '<=', 32, 'and then flushes the backlog');
answers_well($node, 'after a stuck flush');

# Only a flush holds up a flush.  Nor does VACUUM go on to merge all that is flushed meanwhile.
for my $case (
	[ "an inserter's merge", 'merge_written', add_rows(1, 40_000) ],
	[ "VACUUM's merge", 'merge_written', 'VACUUM t' ],
	[ "VACUUM's bulk delete", 'young_segments_cleaned', 'VACUUM (INDEX_CLEANUP ON) t' ],
	[ 'a compaction', 'merge_written', "SELECT FROM gpubitmap_compact('ti')" ])
{
	my ($name, $point, $statement) = @$case;

	start_afresh();
	run(add_rows(1, 12_000) . 'DELETE FROM t WHERE id % 10 = 0');
	$resume = hold_at($point, $statement);

	my $writer = start_writer('writer');

	cmp_ok(space_of($node, 'pending_pages'), '<=', 64, "flushes go on during $name");
	is($resume->() . finish($writer), '', 'both succeed');
	cmp_ok(space_of($node, 'segments'), '>', 10, 'it leaves new segments alone') if $name =~ /compaction/;
	answers_well($node, $name);
}

# An inserter has merged, and must wait for another's flush before it can publish.
start_afresh();
my $release = hold_test_points($node);
my $merger = start_client($node, 'merger', "$SET_LOCK_TIMEOUT; SET gpubitmap.test_points = 'merge_written:wait'",
	add_rows(1, 34_000));
await_test_point($node);
my $merger_pid = run("SELECT pid FROM pg_stat_activity WHERE application_name = 'merger'");

# This client queues for the gate behind the merger, and so holds the flusher for longer.
my $second_gate = start_client($node, 'second_gate', 'SELECT pg_advisory_lock(4242)', 'SELECT pg_sleep(600)');
await_test_point($node, 2);
my $flusher = start_client($node, 'flusher', "SET gpubitmap.test_points = 'flush_written:wait'", add_rows(1, 20_000));
await_test_point($node, 3);
$release->();
ok( $node->poll_query_until('postgres',
		"SELECT count(*) = 1 FROM pg_locks WHERE pid = $merger_pid AND locktype = 'tuple' AND NOT granted"),
	'a merge waits for a flush');
outlast_lock_timeout();
end_client($node, $second_gate);
is(finish($merger) . finish($flusher), '', 'in spite of lock_timeout');
answers_well($node, 'a merge and a flush at once');

# The free list is rebuilt, and pending pages are added after most of the list has been followed.
for my $nrows (1, 2000)
{
	start_afresh();
	run(add_rows(1, $nrows));
	$node->psql('postgres', "SET gpubitmap.test_points = 'flush_written:error'; SELECT gpubitmap_compact('ti')");
	$resume = hold_at('reclaim_list_followed', "SELECT FROM gpubitmap_compact('ti')");
	run(add_rows(1, 1000));
	is($resume->(), '', "reclaiming after $nrows rows succeeds");
	answers_well($node, 'and frees no new page');
}

# Nobody waits for a flush that keeps failing, and the tries grow rarer.
start_afresh();
my (undef, undef, $messages) =
  $node->psql('postgres', "SET gpubitmap.test_points = 'flush_written:error'; $MANY_ROWS");
is(scalar(() = $messages =~ /WARNING/g), 4, 'a failing flush is tried each time the list has doubled');
is(run('SELECT count(*) FROM t'), 100_000, 'and the rows go in');

# Each client looks at the list after each of its inserts.  It may be a page too long for each.
start_afresh();
run('CREATE TABLE lengths (pages bigint)');
like(
	finish(
		start_pgbench(
			$node, 'crowd',
			add_rows(1, 4000) . "\nINSERT INTO lengths SELECT pending_pages FROM gpubitmap_space('ti');",
			qw(-c 32 -t 3))),
	qr{processed: 96/96},
	'32 clients insert at once');
cmp_ok(run('SELECT max(pages) FROM lengths'), '<=', 2 * $OVERLONG, 'and the list stays within 2 MB');
answers_well($node, 'a crowd');

done_testing();
