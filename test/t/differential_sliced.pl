# Random tables and queries against a sequential scan, with encoding = sliced.
use strict;
use warnings;

use Differential qw(run_differential);
use Test::More;

run_differential('sliced');
done_testing();
