# Random tables and queries against a sequential scan, with encoding = equality.
use strict;
use warnings;

use Differential qw(run_differential);
use Test::More;

run_differential('equality');
done_testing();
