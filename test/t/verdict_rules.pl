# The rules of docs/visibility.md that concern judging and rounds.  Each race is run twice: as it is,
# and with its rule skipped, when it must count wrong.  The tables are too small to get a worker.
use strict;
use warnings;

use GpuBitmapStorage qw(start_client finish hold_test_points await_test_point);
use GpuBitmapTest;
use GpuBitmapVerdicts;
use Test::More;

my $node = new_node('verdict_rules', conf => $VERDICTS_CONF . 'max_prepared_transactions = 1');
my $writer = $node->background_psql('postgres');
my $reader = $node->background_psql('postgres');

sub sql
{
	my ($statements) = @_;
	return $node->safe_psql('postgres', $statements);
}

# A transaction that has an id follows the WAL, but publishes no verdict.
sub count_without_judging
{
	return sql('BEGIN; DO $$ BEGIN PERFORM txid_current(); END $$;' . count_sql() . 'COMMIT');
}

make_table($node);
is(settled_pages_used($node), pages_of($node), 'the first count settles a small table');
is(settled_pages_used($node, set => 'SET gpubitmap.enable_verdicts = off'),
	0, 'enable_verdicts turns it off');

# Judge only what is decided.
my %undecided = (
	'a delete' => [ $DELETE, 'COMMIT', $NLEFT ],
	'an insert' => [ 'INSERT INTO t VALUES (0, 0);', 'COMMIT', $NROWS + 1 ],
	'a delete in a subtransaction' => [ "SAVEPOINT s; $DELETE RELEASE s;", 'COMMIT', $NLEFT ],
	'a delete in a multixact' => [
		"DO \$\$ BEGIN PERFORM FROM t FOR KEY SHARE; END \$\$; SAVEPOINT s; $DELETE",
		'COMMIT', $NLEFT
	],
	'a prepared delete' => [ "$DELETE PREPARE TRANSACTION 'p';", "COMMIT PREPARED 'p'", $NLEFT ]);

for my $name (sort keys %undecided)
{
	my ($change, $commit, $right) = @{ $undecided{$name} };

	rule_holds(
		"a page waits for $name", 'only_decided_pages', $right, $NROWS,
		sub {
			make_table($node);
			$writer->query_safe("BEGIN; $change");
			sql($COMMIT_ELSEWHERE);
			count_of($node, points => shift);
			$writer->query_safe($commit);
			return count_of($node);
		});
}

make_table($node);
$writer->query_safe('BEGIN; SELECT FROM t FOR SHARE; SAVEPOINT s; SELECT FROM t WHERE id < 9 FOR UPDATE');
sql($COMMIT_ELSEWHERE);
is(settled_pages_used($node), pages_of($node), 'a page does not wait for those who only lock its rows');
$writer->query_safe('DELETE FROM t WHERE id = 1');
sql($COMMIT_ELSEWHERE);
is(settled_pages_used($node), pages_of($node) - 1, 'only the page of a running delete waits');
$writer->query_safe('ROLLBACK');
is(settled_pages_used($node), pages_of($node), 'it is settled once the transaction has ended');

rule_holds(
	'a transaction that has written publishes nothing', 'only_readers_judge', $NROWS, $NLEFT,
	sub {
		make_table($node);
		$writer->query_safe("BEGIN; $DELETE");
		sql($COMMIT_ELSEWHERE);
		$writer->query_safe(count_sql(points => shift) . 'ROLLBACK');
		return count_of($node);
	});

# Follow before you trust.
rule_holds(
	'a change unsettles its page', 'follow_to_horizon', $NLEFT, $NROWS,
	sub {
		make_table($node);
		count_of($node);
		sql($DELETE);
		return count_of($node, points => shift);
	});

# Use only covered rounds.
my $OLD_SNAPSHOT = 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT;';

sub count_as_reader
{
	my ($points) = @_;
	return $reader->query_safe(count_sql(points => $points) . 'ROLLBACK');
}

rule_holds(
	'a snapshot ignores rounds that saw a later transaction', 'only_covered_rounds', $NROWS, $NLEFT,
	sub {
		make_table($node);
		$reader->query_safe($OLD_SNAPSHOT);
		sql($DELETE);
		count_of($node);
		return count_as_reader(shift);
	});

rule_holds(
	'and those that saw the end of one that it lists', 'only_covered_rounds', $NROWS, $NLEFT,
	sub {
		make_table($node);
		$writer->query_safe("BEGIN; $DELETE");
		sql($COMMIT_ELSEWHERE);
		$reader->query_safe($OLD_SNAPSHOT);
		$writer->query_safe('COMMIT');
		count_of($node);
		return count_as_reader(shift);
	});

rule_holds(
	'an old snapshot starts no round', 'rounds_in_order', $NROWS, $NROWS - 100,
	sub {
		make_table($node);
		$reader->query_safe($OLD_SNAPSHOT);
		sql('DELETE FROM t WHERE id <= 100');
		count_of($node);
		sql("SELECT FROM t WHERE id = $NROWS FOR SHARE");
		return count_as_reader(shift);
	});

make_table($node);
count_of($node);
$reader->query_safe($OLD_SNAPSHOT);
sql(join '', map { "DELETE FROM t WHERE id = $_;" . count_sql() } 1 .. 2);
like(
	$reader->query_safe('EXPLAIN ANALYZE ' . count_sql()),
	qr/Settled Pages: @{[ pages_of($node) - 1 ]}\b/,
	'an old snapshot still uses the rounds that it covers');
$reader->query_safe('ROLLBACK');

# Lose no record between judging and publishing.  The action runs between the two.
sub count_after_held_round
{
	my ($points, $action) = @_;

	make_table($node);

	my $release = hold_test_points($node);
	my $judge = start_client($node, 'judge', count_sql(points => "pages_judged:wait, $points"));

	await_test_point($node);
	sql($DELETE);
	$action->();
	$release->();
	finish($judge);
	return count_without_judging();
}

rule_holds('a page that changes while it is judged gets no verdict',
	'only_untouched_pages', $NLEFT, $NROWS,
	sub { count_after_held_round(shift, \&count_without_judging) });

# The second round claims the pages again, so that they no longer look touched, and then fails.
sub take_over_and_fail
{
	my $offset = -s $node->logfile;

	eventually(
		sub {
			count_of($node, points => 'pages_judged:error') == $NLEFT or die "a failed round miscounts\n";
			return $node->log_contains(qr/could not keep verdicts.*pages_judged/, $offset);
		}) or die "no round took over\n";
	return;
}

rule_holds('a round that has been taken over publishes nothing',
	'only_latest_ticket', $NLEFT, $NROWS,
	sub { count_after_held_round(shift, \&take_over_and_fail) });

# So much WAL makes the follower start afresh, and the delete's records are never read.  A round of
# the new epoch then has the same ticket as the held one.
sub begin_new_epoch
{
	sql("SELECT pg_logical_emit_message(true, '', repeat('x', 4000000))");
	return take_over_and_fail();
}

is(count_after_held_round('', \&begin_new_epoch), $NLEFT, 'a round publishes only in its own epoch');
ok(eventually(sub { settled_pages_used($node) == pages_of($node) }),
	'the pages of a round that failed are settled later');

# A query judges pages in a subtransaction, which must not disturb the statement around it.
make_table($node);
is(sql('BEGIN; DECLARE c CURSOR WITH HOLD FOR ' . count_sql() . 'COMMIT; FETCH c'),
	$NROWS, 'pages can be judged while a transaction commits');
is(status_of($node, 'settled_pages'), pages_of($node), 'and are settled');
make_table($node);
is(sql('INSERT INTO t SELECT count(*), 0 FROM t WHERE a >= 0 RETURNING id'),
	$NROWS, 'or for a statement that is about to write');

# Tables whose changes the WAL does not show.
make_table($node);
sql('ALTER TABLE t SET UNLOGGED');
is(settled_pages_used($node), 0, 'an unlogged table has no verdicts');
sql($DELETE);
is(count_of($node), $NLEFT, 'and counts right');

$_->quit for $writer, $reader;
done_testing();
