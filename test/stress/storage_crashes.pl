# Immediate stops at random moments of inserts, builds, flushes, merges and VACUUM.
use strict;
use warnings;

use GpuBitmapStorage;
use GpuBitmapTest;
use Test::More;
use Time::HiRes qw(sleep);

my $NCRASHES = 50;
my $seed = test_seed();

# Few buffers, so that some pages reach the disk and others do not.
my $node = new_node('crashes', conf => "shared_buffers = 2MB\nautovacuum = off\njit = off");

my %scripts = (
	inserter => q{
		\set first random(1, 1000000)
		\set count random(1, 600)
		INSERT INTO t SELECT g, g % 7, nullif(g % 11, 0),
			CASE WHEN g % 997 = 0 THEN repeat(md5(g::text), 700) ELSE 'n' || g % 500 END
		FROM generate_series(:first, :first + :count) g;},
	vacuumer => q{
		\set class random(0, 10)
		DELETE FROM t WHERE b = :class AND id % 2 = :class % 2;
		UPDATE t SET a = 6 - a WHERE b = :class AND id % 50 = 0;
		VACUUM (INDEX_CLEANUP ON) t;},
	builder => q{
		\set choice random(1, 4)
		\if :choice = 1
		SELECT gpubitmap_compact('ti');
		\elif :choice = 2
		REINDEX INDEX ti;
		\else
		REINDEX INDEX copy_i;
		\endif
		\sleep 30 ms});

create_table($node, 70_000);
$node->safe_psql(
	'postgres', q{
	CREATE INDEX ti ON t USING gpubitmap (a, b, note) WITH (pending_limit = 16);
	CREATE TABLE copy WITH (parallel_workers = 2) AS TABLE t;
	CREATE INDEX copy_i ON copy USING gpubitmap (id, note)});

my $norphaned = 0;
for my $round (1 .. $NCRASHES)
{
	my @clients = map {
		start_pgbench($node, $_, $scripts{$_}, '-T', 60, '-c', $_ eq 'inserter' ? 2 : 1,
			'--random-seed', $seed * 1000 + $round)
	} sort keys %scripts;

	sleep 0.1 + rand 0.6;
	$node->safe_psql('postgres', 'CHECKPOINT') if rand() < 0.2;

	# A commit flushes the WAL of whatever is half done.
	$node->safe_psql('postgres', add_rows(0, 0));
	$node->stop('immediate');
	unlike(join('', map { finish($_) } @clients), qr/ERROR:/, "round $round: no statement failed");

	$node->start;
	$norphaned += space_of($node, 'orphaned_pages') > 0;
	answers_well($node, "round $round");
	index_is_sound($node, 'copy_i') if $round % 10 == 0;
}
note "$norphaned stops left orphaned pages";

$node->safe_psql('postgres', 'VACUUM t');
is(space_of($node, 'orphaned_pages'), 0, 'VACUUM has reclaimed every page');

done_testing();
