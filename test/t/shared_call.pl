# Partitions share one call, and each is still counted exactly when maintenance gets in its way.
use strict;
use warnings;

use GpuBitmapStorage;
use GpuBitmapTest;
use Test::More;

my $node = new_node('shared_call',
	conf => "autovacuum = off\nmax_parallel_workers_per_gather = 0\ngpubitmap.enable_scan = off");
my $QUERY = 'SELECT count(*), sum(b) FILTER (WHERE b > 4) FROM t WHERE a = 3';

sub run { return $node->safe_psql('postgres', $_[0]) }

# The deleted rows are still in the indexes, and the service's cache is cold.
sub prepare_table
{
	run(<<~'SQL');
		DROP TABLE IF EXISTS t;
		CREATE TABLE t (id int, a int, b int) PARTITION BY RANGE (id);
		CREATE TABLE t1 PARTITION OF t FOR VALUES FROM (MINVALUE) TO (5000);
		CREATE TABLE t2 PARTITION OF t FOR VALUES FROM (5000) TO (10000);
		CREATE TABLE t3 PARTITION OF t FOR VALUES FROM (10000) TO (MAXVALUE);
		INSERT INTO t SELECT g, g % 7, g % 11 FROM generate_series(1, 15000) g;
		CREATE INDEX ON t USING gpubitmap (a, b);
		VACUUM (FREEZE, ANALYZE) t;
		DELETE FROM t WHERE gcd(a, 0) = 3 AND id % 5000 > 3000;
		SQL
	return;
}

# Runs the query, and the action while the query waits at the point in its first partition.
sub run_paused
{
	my ($settings, $point, $query, $action) = @_;

	prepare_table();
	my $release = hold_test_points($node);
	my $reader = start_client($node, 'reader',
		"$FORCE_INDEX $settings SET gpubitmap.test_points = '$point:wait'", $query);

	await_test_point($node);
	run($action);
	$release->();
	return finish($reader);
}

prepare_table();
my $expected = run("$FORCE_SEQSCAN $QUERY");
like(plan_of($node, $QUERY, set => $FORCE_INDEX), qr/GpuBitmapAggregate.*Append/s, 'the plan');

for my $point (qw(view_fixed map_copied counter_checked))
{
	like(run_paused('', $point, $QUERY, 'VACUUM (FREEZE, INDEX_CLEANUP ON) t'),
		qr/^\Q$expected\E$/m, "VACUUM at $point");
}

# Once this has reused the first partition's pages, the shared call cannot read its blobs.
my $REWRITE = <<~'SQL' x 3;
	INSERT INTO t SELECT -g, 3, 5 FROM generate_series(1, 5000) g;
	SELECT gpubitmap_compact('t1_a_b_idx');
	SQL

for my $settings ('', 'SET gpubitmap.device = cpu;')
{
	my $output =
	  run_paused($settings, 'counter_checked', "EXPLAIN (ANALYZE) $QUERY", $REWRITE);

	like($output, qr/on t1 .*Engine Calls: [2-9].*Restarts: 1.*on t2 /s, "$settings a restart");
	like(run_paused($settings, 'counter_checked', $QUERY, $REWRITE),
		qr/^\Q$expected\E$/m, "$settings counts every partition once");
}

done_testing();
