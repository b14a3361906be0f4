# Rounds of random queries against a sequential scan, on tables of every size and shape, until
# DURATION seconds have passed or a round fails.  Each round's seed is one more than the last, and
# repeats that round alone: make test-differential SEED=... DURATION=0
use strict;
use warnings;

use Differential qw(differential_node changes_round hidden_round measures_round joins_round groups_round bitmaps_did_the_work);
use GpuBitmapTest;
use RandomOrder qw(order_round);
use RandomPartitions qw(unindexed_children);
use RandomTable qw(pick);
use Test::More;

my $end = time() + ($ENV{DURATION} // 0);
my $seed = test_seed();
my $node = differential_node();

do
{
	srand $seed;

	my $nrows = pick((1000, 3000, 10_000) x 4, (30_000) x 3, 100_000);
	my %shape = (
		encoding => pick(qw(auto auto equality sliced)),
		nrows => $nrows,
		partitioning => pick(undef, undef, undef, qw(hash list range)),
		segmented => $nrows >= 100_000,
		varied => 1);

	note "SEED=$seed: $nrows rows, encoding $shape{encoding}, partitioning ", $shape{partitioning} // 'none';
	changes_round($node, $seed, %shape);
	hidden_round($node, $seed, %shape);
	measures_round($node, $seed, %shape);
	joins_round($node, $seed, %shape);
	groups_round($node, $seed, %shape);
	order_round($node, $seed, %shape);
	changes_round($node, $seed, %shape, unindexed_children('i2')) if $seed % 4 == 0;
	$seed++;
} while (time() < $end && Test::More->builder->is_passing);

bitmaps_did_the_work();
done_testing();
