# A hot standby is queried while the primary keeps reusing pages, and is then promoted.
use strict;
use warnings;

use GpuBitmapStorage;
use GpuBitmapTest;
use Test::More;

my $SECONDS = 20;
my $seed = test_seed();
my $node = new_node(
	'primary',
	allows_streaming => 1,
	conf => "wal_consistency_checking = all\nautovacuum = off\nfsync = off\njit = off");

# Replay waits for snapshots, since PostgreSQL may end the connection of a reader that it cancels.
# It does not wait before it reuses the index's pages.
my $standby = new_standby($node, 'standby', conf => 'max_standby_streaming_delay = -1');

create_table($node, 3000);
$node->safe_psql('postgres',
	'CREATE INDEX ti ON t USING gpubitmap (a, b, note) WITH (pending_limit = 8); VACUUM t');
$node->wait_for_catchup($standby);

# Writers change b, and add and remove rows with negative ids, so these answers never move.
my $COUNT = 'SELECT count(*) FROM t WHERE a = 3';
my $SUM = 'SELECT sum(id) FROM t WHERE a IN (2, 4) AND id > 0';
my ($count, $sum) = map { seqscan_rows($standby, $_) } $COUNT, $SUM;
matches_seqscan($standby, $_) for $COUNT, $SUM;

my @options = ('-T', $SECONDS, '--random-seed', $seed);
my $writer = start_pgbench(
	$node, 'writer', q{
	\set class random(0, 39)
	UPDATE t SET b = (b + 1) % 11 WHERE id % 40 = :class AND id > 0;
	INSERT INTO t SELECT -g, 2, 1, 'new' FROM generate_series(1, 200) g;
	DELETE FROM t WHERE id < 0;
	\if :class % 3 = 0
	VACUUM (INDEX_CLEANUP ON, TRUNCATE OFF) t;
	\elif :class % 7 = 0
	SELECT gpubitmap_compact('ti');
	\endif}, @options, '-R', 10);

# pgbench counts SQLSTATE 40001 as a failed transaction, and stops at any other error.
my @readers = map {
	start_pgbench(
		$standby, "reader_$_", qq{
		$FORCE_INDEX
		SET gpubitmap.device = $_;
		SELECT 1 / (($COUNT) IS NOT DISTINCT FROM $count)::int;
		SELECT 1 / (($SUM) IS NOT DISTINCT FROM $sum)::int;}, @options)
} qw(cpu gpu);

for my $output (map { finish($_) } $writer, @readers)
{
	like($output, qr/actually processed: [1-9]\d/, 'a client got work done');
	unlike($output, qr/aborted/, 'with no wrong answer, and no error but 40001');
	note $output =~ /^(number of (?:transactions actually|failed).*\n)/mg;
}

$node->wait_for_catchup($standby);
answers_well($standby, 'standby');
$node->stop('immediate');
$standby->promote;
$standby->safe_psql('postgres', add_rows(3001, 6000) . 'DELETE FROM t WHERE id % 2 = 0; VACUUM t');
answers_well($standby, 'promoted');
is(space_of($standby, 'orphaned_pages'), 0, 'no page is lost');

done_testing();
