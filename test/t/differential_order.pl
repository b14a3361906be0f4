# Random queries with ORDER BY, LIMIT and keyset conditions against a sequential scan.
use strict;
use warnings;

use Differential qw(differential_node);
use GpuBitmapTest;
use RandomOrder qw(order_round);
use Test::More;

my $node = differential_node();

order_round($node, test_seed());
order_round($node, test_seed() + 1, encoding => 'sliced', partitioning => 'range', nrows => 2000);
done_testing();
