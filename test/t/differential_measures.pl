# Random sums, statistics and comparisons of expressions against a sequential scan.
use strict;
use warnings;

use Differential qw(differential_node measures_round bitmaps_did_the_work);
use GpuBitmapTest;
use Test::More;

my $node = differential_node();

measures_round($node, test_seed(), strict => 1);
measures_round($node, test_seed() + 1, encoding => 'sliced', partitioning => 'list', varied => 1);
bitmaps_did_the_work();
done_testing();
