# Random tables and queries against a sequential scan, with encoding = sliced.
use strict;
use warnings;

use Differential qw(differential_node changes_round bitmaps_did_the_work);
use GpuBitmapTest;
use Test::More;

changes_round(differential_node(), test_seed() + 2000, encoding => 'sliced', strict => 1);
bitmaps_did_the_work();
done_testing();
