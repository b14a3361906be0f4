# Random tables and queries against a sequential scan, with encoding = auto.
use strict;
use warnings;

use Differential qw(differential_node changes_round bitmaps_did_the_work);
use GpuBitmapTest;
use Test::More;

changes_round(differential_node(), test_seed(), encoding => 'auto', strict => 1);
bitmaps_did_the_work();
done_testing();
