# Random queries of a partitioned table against a sequential scan, with little memory and in parallel.
use strict;
use warnings;

use Differential qw(differential_node changes_round bitmaps_did_the_work);
use GpuBitmapTest;
use Test::More;

changes_round(differential_node(), test_seed(), partitioning => 'range', varied => 1);
bitmaps_did_the_work();
done_testing();
