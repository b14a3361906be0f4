# Verdicts on a hot standby, on one that cascades from it, and through a promotion.
use strict;
use warnings;

use GpuBitmapTest;
use GpuBitmapVerdicts;
use Test::More;

my $WITH_WORKER = 'SET gpubitmap.verdict_worker_threshold = 0;';
my $primary = new_node('primary', allows_streaming => 1, conf => $VERDICTS_CONF);

# With no limit on the delay, replay would wait for ever for a worker that held it up.
my $standby = new_standby($primary, 'standby', conf => 'max_standby_streaming_delay = -1');
my $cascade = new_standby($standby, 'cascade', conf => 'wal_retrieve_retry_interval = 100ms');

sub replay
{
	my ($from, @nodes) = @_;
	my $lsn = $from->lsn('flush');

	for my $node (@nodes)
	{
		eventually(
			sub { $node->safe_psql('postgres', "SELECT pg_last_wal_replay_lsn() >= '$lsn'") eq 't' })
		  or die $node->name . " does not catch up\n";
	}
	return;
}

sub change
{
	my ($statements, $db) = @_;
	$primary->safe_psql($db // 'postgres', $statements);
	return replay($primary, $standby);
}

make_table($primary);
replay($primary, $standby);
is(settled_pages_used($standby), pages_of($standby), 'a standby has verdicts');

# Had the standby followed what it has only received, it would judge the pages before they change.
$standby->safe_psql('postgres', 'SELECT pg_wal_replay_pause()');
$standby->poll_query_until('postgres', "SELECT pg_get_wal_replay_pause_state() = 'paused'")
  or die "replay does not pause\n";
$primary->safe_psql('postgres', $DELETE);
$primary->wait_for_catchup($standby, 'flush', $primary->lsn('flush'));
is(count_of($standby), $NROWS, 'a change that has not been replayed is not seen');
$standby->safe_psql('postgres', 'SELECT pg_wal_replay_resume()');
replay($primary, $standby);
is(count_of($standby), $NLEFT, 'and is seen once it has been');

# A standby's snapshot lists running transactions elsewhere than a primary's does.
my $writer = $primary->background_psql('postgres');
my $reader = $standby->background_psql('postgres');

rule_holds(
	"a standby's old snapshot ignores later rounds", 'only_covered_rounds', $NROWS, $NLEFT,
	sub {
		make_table($primary);
		$writer->query_safe("BEGIN; SAVEPOINT s; $DELETE");
		change($COMMIT_ELSEWHERE);
		$reader->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT');
		$writer->query_safe('COMMIT');
		replay($primary, $standby);
		count_of($standby);
		return $reader->query_safe(count_sql(points => shift) . 'ROLLBACK');
	});
$writer->quit;

# The worker, and replay that needs what it holds.
change('CREATE DATABASE other');
change('CREATE EXTENSION gpubitmap', 'other');
make_table($primary, db => 'other');
replay($primary, $standby);
$standby->safe_psql('other', $WITH_WORKER . count_sql());
change($DELETE, 'other');
ok(await_settled($standby, db => 'other'), 'a worker keeps up on a standby');
is(count_of($standby, db => 'other'), $NLEFT, 'and its verdicts are right');
change('DROP TABLE t', 'other');
change('DROP DATABASE other');
is($standby->safe_psql('postgres', "SELECT count(*) FROM pg_database WHERE datname = 'other'"),
	0, 'it does not hold up the replay of DROP TABLE or DROP DATABASE');

# The delete is replayed, but not followed, before the timeline changes.
make_table($primary, table => $_) for qw(t u);
replay($primary, $standby, $cascade);
for my $node ($standby, $cascade)
{
	count_of($node, table => $_) for qw(t u);
}
$reader->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT');
change($DELETE);
$standby->promote;
is(count_of($standby), $NLEFT, 'a promoted standby counts right');
is(settled_pages_used($standby), pages_of($standby), 'and has verdicts again');
is($reader->query_safe(count_sql()), $NROWS, 'a snapshot from before the promotion counts right');
$reader->quit;

$standby->safe_psql('postgres', 'DELETE FROM u WHERE id % 50 = 0');
replay($standby, $cascade);
is(count_of($cascade, table => 'u'), $NLEFT, 'a cascading standby forgets at a change of timeline');
is(count_of($cascade), $NLEFT, 'all its tables');
is(settled_pages_used($cascade), pages_of($cascade), 'and has verdicts again');

done_testing();
