# Random joins of a fact table and its dimensions against sequential scans.
use strict;
use warnings;

use Differential qw(differential_node joins_round bitmaps_did_the_work);
use GpuBitmapTest;
use Test::More;

my $node = differential_node();

joins_round($node, test_seed());
joins_round($node, test_seed() + 1, encoding => 'sliced', partitioning => 'list', varied => 1);
bitmaps_did_the_work();
done_testing();
