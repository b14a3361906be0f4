# The README's example runs as pasted into an empty database, and is served by its index.
use strict;
use warnings;

use GpuBitmapTest;
use Test::More;

my ($example) = sql_blocks('README.md');
my $node = new_node('readme');

# As a new user has it, and with the service in place of a GPU.
foreach my $device (qw(auto gpu))
{
	$node->safe_psql('postgres', "CREATE DATABASE on_$device");
	my ($status, $output, $errors) =
	  $node->psql("on_$device", "SET gpubitmap.device = $device;\n$example");
	is($status, 0, "the example runs under $device") or diag $errors;
	isnt($output, '', 'it prints an answer');

	ok( $node->poll_query_until(
			"on_$device", q{
				SELECT sum(idx_scan) > 0
				FROM pg_stat_user_indexes JOIN pg_class c ON c.oid = indexrelid
				WHERE relam = (SELECT oid FROM pg_am WHERE amname = 'gpubitmap')}),
		'the planner chose the index');
}

done_testing();
