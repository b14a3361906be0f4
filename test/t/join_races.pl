# A dimension is read from its index twice: by the survey, and to fill its map.  Whatever happens to
# it in between, the join sees the rows of its snapshot.
use strict;
use warnings;

use GpuBitmapStorage;
use GpuBitmapTest;
use Test::More;

my $node = new_node('join_races', conf => "autovacuum = off\ncpu_tuple_cost = 10\nmax_parallel_workers_per_gather = 0");
my $QUERY = 'SELECT town, count(*), sum(grams) FROM parcels JOIN senders USING (sender) WHERE size < 7 GROUP BY 1 ORDER BY 1';

$node->safe_psql('postgres', <<~'SQL');
	CREATE TABLE parcels AS SELECT g * 7 % 3300 AS sender, g % 900 AS grams FROM generate_series(1, 9000) g;
	CREATE INDEX ON parcels USING gpubitmap (sender, grams);
	VACUUM ANALYZE parcels;
	SQL

# The service would keep the blobs of the survey, so the backend's own engine is used.
sub run_paused
{
	my ($query, $action) = @_;

	$node->safe_psql('postgres', <<~'SQL');
		SET client_min_messages = warning;
		DROP TABLE IF EXISTS senders;
		CREATE TABLE senders AS SELECT g AS sender, 't' || g % 4 AS town, g % 10 AS size FROM generate_series(1, 3000) g;
		CREATE INDEX senders_index ON senders USING gpubitmap (sender, town, size);
		VACUUM ANALYZE senders;
		SQL

	my $before = $node->safe_psql('postgres', "$FORCE_SEQSCAN $QUERY");
	my $release = hold_test_points($node);
	my $reader = start_client($node, 'reader', 'SET gpubitmap.device = cpu',
		"SET gpubitmap.test_points = 'dimension_surveyed:wait'", $query);

	await_test_point($node);
	$node->safe_psql('postgres', $action);
	$release->();
	return (finish($reader) =~ s/\n\z//r, $before);
}

my $CHANGE = "UPDATE senders SET town = 'moved' WHERE size = 1; DELETE FROM senders WHERE size = 2;"
  . "INSERT INTO senders VALUES (5, 'twin', 0), (3100, 'new', 0); VACUUM senders;";
my $REWRITE = "INSERT INTO senders SELECT -g, 'other', 1 FROM generate_series(1, 9000) g; SELECT gpubitmap_compact('senders_index');" x 3;
my ($got, $expected) = run_paused($QUERY, $CHANGE);

is($got, $expected, 'rows that change after the survey are not seen');
($got, $expected) = run_paused($QUERY, $CHANGE . $REWRITE);
is($got, $expected, 'the join survives the reuse of the pages of its dimension');
($got) = run_paused("EXPLAIN ANALYZE $QUERY", $REWRITE);
like($got, qr/Read From: index.* on parcels.*Heap Fetches: 0\n.* on senders.*Heap Fetches: [1-9]\d*\n\s*Restarts: 1/s,
	'... by fetching the rows of the dimension, and none of the fact table');

done_testing();
