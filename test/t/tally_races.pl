# A tally is one attempt over all of its tables.  Whatever interrupts that, the answer is right.
use strict;
use warnings;

use GpuBitmapStorage;
use GpuBitmapTest;
use Test::More;

my $node = new_node('tally_races', conf => "autovacuum = off\njit = off\nenable_seqscan = off\ngpubitmap.enable_scan = off");
my $TALLY = q{SET gpubitmap.test_points = 'tally_costs:skip';};
my $QUERY = 'SELECT page, count(*), count(DISTINCT visitor) FROM hits WHERE ms < 80 GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 3';
my $REWRITE = "INSERT INTO recent SELECT 2, -g, 'page 0', 1 FROM generate_series(1, 9000) g; SELECT gpubitmap_compact('recent_index');" x 3;

sub create_hits
{
	$node->safe_psql('postgres', <<~'SQL');
		SET client_min_messages = warning;
		DROP TABLE IF EXISTS hits;
		CREATE TABLE hits (age int, visitor int8, page text, ms int) PARTITION BY LIST (age);
		CREATE TABLE recent PARTITION OF hits FOR VALUES IN (2);
		CREATE TABLE earlier PARTITION OF hits FOR VALUES IN (3);
		INSERT INTO hits SELECT 2 + g % 2, g % 999 * 5000000000, 'page ' || g % (1 + g % 701), g % 97 FROM generate_series(1, 12000) g;
		CREATE INDEX recent_index ON recent USING gpubitmap (visitor, page, ms);
		CREATE INDEX ON earlier USING gpubitmap (visitor, page, ms);
		VACUUM (FREEZE, ANALYZE) hits;
		INSERT INTO hits VALUES (2, 0, 'page 0', 0), (3, 7, 'page 1', 0);
		SQL
	return;
}

sub gates_waiting
{
	return $node->safe_psql('postgres', q{SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND mode = 'ExclusiveLock' AND NOT granted});
}

# Runs an action each time that the query has read a table's visibility, and returns what the query
# printed.  A next gate queues behind the query, so that it holds it again.  The service would keep
# the blobs, so the backend's own engine is used.
sub run_paused
{
	my ($query, @actions) = @_;
	my $release = hold_test_points($node);
	my $reader = start_client($node, 'reader', 'SET gpubitmap.device = cpu',
		"SET gpubitmap.test_points = 'tally_costs:skip, counter_checked:wait'", $query);

	for my $i (0 .. $#actions)
	{
		await_test_point($node);
		$node->safe_psql('postgres', $actions[$i]);

		my $open = $release;

		if ($i < $#actions)
		{
			my $gate = start_client($node, "gate$i", 'SELECT pg_advisory_lock(4242)', 'SELECT pg_sleep(600)');

			eventually(\&gates_waiting) or die 'the next gate did not queue';
			$release = sub { end_client($node, $gate) };
		}
		$open->();
		eventually(sub { !gates_waiting() }) or die 'the next gate did not close';
	}
	return finish($reader) =~ s/\n\z//r;
}

sub survives
{
	my ($name, $query, $plan, @actions) = @_;

	create_hits();

	my $expected = $node->safe_psql('postgres', "$FORCE_SEQSCAN $query");

	is(run_paused($query, @actions), $expected, "a tally survives $name");
	create_hits();
	like(run_paused("EXPLAIN ANALYZE $query", @actions), $plan, '... in the expected way');
	return;
}

my $OF_ONE = $QUERY =~ s/hits/recent/r;
my $AT_ONCE = qr/Tally: best groups\n\s*Tallied Groups: [1-9]\d?\n(?!.*(Abandoned|Restarts))/s;
my $AGAIN = qr/Tally: best groups(?!.*Abandoned).*Restarts: 1/s;

survives('changes to a table that it has gathered', $QUERY, $AT_ONCE, q{},
	"DELETE FROM recent WHERE ms < 9; UPDATE recent SET page = 'page 2' WHERE ms = 50;");
survives('the reuse of its pages', $OF_ONE, $AGAIN, $REWRITE);
survives('the reuse of the pages of an earlier partition', $QUERY, $AGAIN, q{}, $REWRITE);
survives('their reuse in each attempt', $OF_ONE, qr/Tally Abandoned: an index kept being rewritten/, ($REWRITE) x 3);

# An error or a timeout in the middle leaves no index open, which would draw a warning.
create_hits();

my $expected = $node->safe_psql('postgres', "$FORCE_SEQSCAN $QUERY");
my $ENDLESS = 'SELECT sum(n) FROM generate_series(1, 1000000) g, LATERAL (SELECT count(DISTINCT page) AS n FROM hits WHERE ms < g) q';

like(plan_of($node, $ENDLESS, set => $TALLY), qr/Tally/, 'a query makes tally after tally');
$node->psql('postgres', <<~"SQL", stdout => \my $output, stderr => \my $errors, on_error_stop => 0, timeout => 90);
	BEGIN;
	SAVEPOINT start;
	SET gpubitmap.test_points = 'tally_costs:skip, counter_checked:error';
	$QUERY;
	ROLLBACK TO start;
	$TALLY SET statement_timeout = '300ms';
	$ENDLESS;
	ROLLBACK TO start;
	$TALLY $QUERY;
	COMMIT;
	SQL
like($errors, qr/\A.*failed as requested\n.*statement timeout\z/, 'an error and a timeout end a tally');
is($output, $expected, '... and the next is right');

# The service makes tallies one at a time.
my $check = "SELECT 1 / (string_agg(concat_ws('|', page, count, visitors), E'\\n') = '$expected')::int FROM ($QUERY) q (page, count, visitors)";

like(plan_of($node, $check, set => $TALLY), qr/Tally: best groups/, 'the query of a crowd is tallied');
like(finish(start_pgbench($node, 'crowd', "$TALLY\n$check;", '-c', 8, '-t', 10)), qr{actually processed: 80/80}, '... and each gets the right answer');

# Where the backend stands in for the GPU, it does not make as many portions as that would.
$node->append_conf('postgresql.conf', "gpubitmap.gpu_memory_limit = 1MB");
$node->restart;
$node->safe_psql('postgres', <<~'SQL');
	CREATE TABLE ties AS SELECT g * 5000000000 AS k, g % 3 AS n FROM generate_series(1, 250000) g;
	CREATE INDEX ON ties USING gpubitmap (k, n);
	VACUUM ANALYZE ties;
	SQL
like(
	plan_of($node, 'SELECT k, sum(n / 9) FROM ties GROUP BY 1 ORDER BY 2 LIMIT 1',
		analyze => 1, set => "$TALLY SET gpubitmap.device = auto; SET work_mem = '64kB'"),
	qr/Tally Abandoned: the groups need too many portions/, 'a tally that falls to the CPU keeps to the limit there');

done_testing();
