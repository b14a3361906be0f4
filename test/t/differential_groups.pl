# Random percentiles, sums of distinct values, facets and groups by many keys against a sequential scan.
use strict;
use warnings;

use Differential qw(differential_node groups_round bitmaps_did_the_work);
use GpuBitmapTest;
use Test::More;

my $node = differential_node();

groups_round($node, test_seed(), nrows => 2000, strict => 1);
groups_round($node, test_seed() + 1, nrows => 1000, encoding => 'sliced', partitioning => 'list', varied => 1);
bitmaps_did_the_work();
done_testing();
