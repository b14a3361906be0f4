# The README's example runs as pasted into an empty database, and is served by its index.
use strict;
use warnings;

use GpuBitmapTest;
use Test::More;

my ($example) = sql_blocks('README.md');
my ($query) = $example =~ /.*^(SELECT .*);/ms;
my $node = new_node('readme');

# As a new user has it, and with the service in place of a GPU.
foreach my $device (qw(auto gpu))
{
	$node->safe_psql('postgres', "CREATE DATABASE on_$device");
	my ($status, $output, $errors) =
	  $node->psql("on_$device", "SET gpubitmap.device = $device;\n$example");
	is($status, 0, "the example runs under $device") or diag $errors;
	is($output =~ tr/\n//, 11, 'it prints twelve months');
	is($output, $node->safe_psql("on_$device", "$FORCE_SEQSCAN $query"), 'as a sequential scan does');
	like(
		$node->safe_psql("on_$device", "SET gpubitmap.device = $device; EXPLAIN ANALYZE $query"),
		qr/GpuBitmapAggregate.*GpuBitmapJoin.*Device: /s,
		'the planner chose the index, and EXPLAIN names the device');
}

done_testing();
