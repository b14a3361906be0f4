# Random queries of tables with partitions that the index does not serve, against a sequential scan.
use strict;
use warnings;

use Differential qw(differential_node changes_round joins_round groups_round bitmaps_did_the_work);
use GpuBitmapTest;
use RandomPartitions qw(unindexed_children hypertable time_buckets);
use RandomQuery;
use Test::More;

my $node = differential_node();
my $seed = test_seed();
my %kinds = ('aggregates' => 2, 'prepared queries' => 1, 'risky queries' => 1);

changes_round($node, $seed, unindexed_children('i2'), nrows => 1000, varied => 1, kinds => \%kinds);
joins_round($node, $seed, unindexed_children('qty'), nrows => 1000, varied => 1,
	kinds => { 'any joins' => 1.5, 'joined rows' => 0.5 });

SKIP:
{
	skip 'TimescaleDB is not installed', 1 unless preload_timescale($node);

	local $RandomQuery::MORE_BUCKETS = \&time_buckets;
	changes_round($node, $seed, hypertable(), varied => 1);
	groups_round($node, $seed, hypertable(), nrows => 2000, varied => 1);
}
bitmaps_did_the_work();
done_testing();
