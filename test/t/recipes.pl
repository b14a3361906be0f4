# Each recipe runs as pasted, and with no setting changed the bitmaps answer all its queries.
use strict;
use warnings;

use GpuBitmapTest;
use Manual qw(section_sql);
use Test::More;

my $AGGREGATE = qr/GpuBitmapAggregate.*Heap Fetches: 0$/ms;
my $STAR = qr/GpuBitmapAggregate.*GpuBitmapJoin.*Heap Fetches: 0$/ms;
my %PLANS = (
	'A faceted listing' => [ qr/GpuBitmapOrder/, ($AGGREGATE) x 2 ],
	'A sales dashboard' => [ ($STAR) x 2 ],
	'Web analytics' => [ ($AGGREGATE) x 3 ]);

my $node = new_node('recipes');

foreach my $recipe (sort keys %PLANS)
{
	my ($setup, $queries) = section_sql('docs/recipes.md', $recipe);
	my @queries = split /;\n+/, $queries;

	$node->safe_psql('postgres', $setup);
	is(scalar @queries, scalar @{ $PLANS{$recipe} }, "$recipe: each query is checked");
	while (my ($number, $query) = each @queries)
	{
		my ($name) = $query =~ /^-- ([^.\n]*)/;
		my $expected = $node->safe_psql('postgres', "$FORCE_SEQSCAN $query");

		isnt($expected, q{}, "$name: has rows");

		# As a new user has it, and with the service in place of a GPU.
		foreach my $device (qw(auto gpu))
		{
			my $output = $node->safe_psql('postgres',
				"SET gpubitmap.device = $device; EXPLAIN ANALYZE $query;\n\\echo ====\n$query");
			my ($plan, $rows) = split /^====\n/m, $output;

			like($plan, $PLANS{$recipe}[$number], "$name: is served under $device");
			is($rows, $expected, "$name: equals a sequential scan under $device");
		}
	}
}

done_testing();
