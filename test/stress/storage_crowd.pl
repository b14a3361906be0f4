# 32 writers, with VACUUM, compaction and checks going on: no error, no lost row, and a short list.
use strict;
use warnings;

use GpuBitmapStorage;
use GpuBitmapTest;
use Test::More;

my $SECONDS = 30;
my $seed = test_seed();

# Writers must not give up on a flush just because the machine is busy.
my $node = new_node('crowd', conf => "autovacuum = off\nfsync = off\njit = off\ndeadlock_timeout = 10s");

my %scripts = (
	inserter => q{
		\set first random(1, 1000000)
		\set count random(1, 2000)
		INSERT INTO t SELECT g, g % 7, nullif(g % 11, 0), 'n' || g % 500
		FROM generate_series(:first, :first + :count) g;
		INSERT INTO lengths SELECT pending_pages FROM gpubitmap_space('ti');},
	vacuumer => q{
		\set class random(0, 10)
		DELETE FROM t WHERE b = :class AND id % 2 = :class % 2;
		VACUUM (INDEX_CLEANUP ON, TRUNCATE OFF) t;},
	compactor => q{
		SELECT gpubitmap_compact('ti');
		\sleep 2 s},
	checker => "SELECT gpubitmap_verify('ti', true);");

create_table($node, 70_000);
$node->safe_psql('postgres', 'CREATE INDEX ti ON t USING gpubitmap (a, b, note); CREATE TABLE lengths (pages bigint)');

my %clients = map {
	$_ => start_pgbench($node, $_, $scripts{$_}, '-T', $SECONDS, '-c', $_ eq 'inserter' ? 32 : 1, '--random-seed', $seed)
} keys %scripts;

like(finish($clients{$_}), qr/^(?!.*(?:ERROR|WARNING):).*actually processed: [1-9]/s, "the $_ works without a fault")
  for sort keys %clients;

my ($longest, $nrows) = split /\|/, $node->safe_psql('postgres', 'SELECT max(pages), (SELECT count(*) FROM t) FROM lengths');
note "$nrows rows; at most $longest pending pages";
cmp_ok($longest, '<=', 256, 'the pending list stays within 2 MB');
answers_well($node, 'afterwards');

done_testing();
