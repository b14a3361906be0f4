# Random queries must give the same rows and errors whatever a policy hides or a DELETE has removed.
use strict;
use warnings;

use Differential qw(differential_node hidden_round bitmaps_did_the_work);
use GpuBitmapTest;
use Test::More;

hidden_round(differential_node(), test_seed());
bitmaps_did_the_work();
done_testing();
