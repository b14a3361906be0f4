# Random tables and queries against a sequential scan, with encoding = auto.
use strict;
use warnings;

use Differential qw(run_differential);
use Test::More;

run_differential('auto');
done_testing();
