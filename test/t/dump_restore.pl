# pg_dump and pg_restore carry indexes and added operator classes to a server without a GPU.
use strict;
use warnings;

use GpuBitmapTest;
use PostgreSQL::Test::Utils;
use SampleDatabase qw(create_sample check_sample index_definitions);
use Test::More;

local $ENV{CUDA_VISIBLE_DEVICES} = '';
my $node = new_node('dump', conf => "gpubitmap.device = auto\ngpubitmap.service_engine = cuda");
my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';

create_sample($node, 'postgres');
$node->safe_psql('postgres', 'CREATE DATABASE restored');
$node->command_ok([ 'pg_dump', '--format=custom', "--file=$dump", 'postgres' ], 'pg_dump');
$node->command_ok([ 'pg_restore', '--exit-on-error', '--jobs=2', '--dbname=restored', $dump ],
	'pg_restore');

is( index_definitions($node, 'restored'),
	index_definitions($node, 'postgres'),
	'the indexes keep their definitions');
check_sample($node, 'restored', 'restored');

done_testing();
