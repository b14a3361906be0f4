# Indexes that earlier releases wrote, kept in test/fixtures, can be read and written.
use strict;
use warnings;

use File::Basename;
use File::Copy;
use GpuBitmapTest;
use PostgreSQL::Test::Utils;
use Test::More;

my @fixtures = glob input_path('test/fixtures/format*.tar.gz');
ok(scalar @fixtures, 'there are fixtures');

foreach my $fixture (@fixtures)
{
	my $format = basename($fixture, '.tar.gz');
	my $folder = PostgreSQL::Test::Utils::tempdir();
	my $node = new_node($format, conf => 'autovacuum = off');

	system_or_bail('tar', '-C', $folder, '-xzf', $fixture);
	$node->safe_psql('postgres', slurp_file("$folder/schema.sql"));
	my @relations = map { basename($_, '.pages') } glob "$folder/*.pages";
	my %paths = map { $_ => $node->safe_psql('postgres', "SELECT pg_relation_filepath('$_')") } @relations;
	my @indexes = split /\n/,
	  $node->safe_psql('postgres', "SELECT indexname FROM pg_indexes WHERE schemaname = 'public'");
	my $has_checksums = $node->safe_psql('postgres', 'SHOW data_checksums') eq 'on';

	$node->stop;
	system_or_bail('pg_checksums', '--disable', '--no-sync', $node->data_dir) if $has_checksums;
	copy("$folder/$_.pages", $node->data_dir . "/$paths{$_}") || die "copy: $!" foreach @relations;
	$node->start;
	cmp_ok($node->safe_psql('postgres', 'ANALYZE stored, typed; SELECT count(*) FROM stored'),
		'>', 1000, "$format has rows");

	foreach my $stage ("$format as stored", "$format changed")
	{
		matches_seqscan($node, $_, "$stage: $_") foreach split /\n/, slurp_file("$folder/queries.sql");
		index_is_sound($node, $_, "$stage: $_ is sound") foreach @indexes;
		$node->safe_psql('postgres', slurp_file("$folder/changes.sql"));
	}
	$node->stop;
}

done_testing();
