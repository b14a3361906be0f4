# Runs the tests of python_clients.py against a server.
use strict;
use warnings;

use GpuBitmapTest;
use Test::More;

my $node = new_node('clients');

$node->command_ok([ $ENV{GBM_TEST_PYTHON}, '-B', input_path('test/adoption/python_clients.py'), $_ ], $_)
  foreach qw(Psycopg SQLAlchemy);

done_testing();
