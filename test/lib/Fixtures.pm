# Fixtures.pm
#	  Makes a database of the files that a release wrote, which test/fixtures keeps.
package Fixtures;

use strict;
use warnings;

use Exporter 'import';
use File::Basename;
use File::Copy;
use GpuBitmapTest;
use PostgreSQL::Test::Utils;
use Test::More;

our @EXPORT_OK = qw(restore_fixture path_of);

sub path_of
{
	my ($node, $db, $relation) = @_;
	return $node->data_dir . '/' . $node->safe_psql($db, "SELECT pg_relation_filepath('$relation')");
}

# restore_fixture(node, database, format, version of the extension): returns the database's name, and
# the fixture's queries and changes.  The cluster is left without checksums.
sub restore_fixture
{
	my ($node, $db, $format, $version) = @_;
	my $folder = PostgreSQL::Test::Utils::tempdir();

	system_or_bail('tar', '-C', $folder, '-xzf', input_path("test/fixtures/$format.tar.gz"));
	$node->safe_psql('postgres', "CREATE DATABASE $db");
	$node->safe_psql($db,
		'CREATE EXTENSION gpubitmap ' . ($version ? "VERSION '$version';" : ';') . slurp_file("$folder/schema.sql"));

	# As that release's control file named the library.
	$node->safe_psql($db, q{UPDATE pg_proc SET probin = '$libdir/gpubitmap' WHERE probin = 'gpubitmap'})
	  if ($version // q{}) eq '0.1.0';

	my %paths = map { $_ => path_of($node, $db, basename($_, '.pages')) } glob "$folder/*.pages";
	my $has_checksums = $node->safe_psql($db, 'SHOW data_checksums') eq 'on';

	$node->stop;
	system_or_bail($node->installed_command('pg_checksums'), '--disable', '--no-sync', $node->data_dir)
	  if $has_checksums;
	copy($_, $paths{$_}) || die "copy: $!" foreach keys %paths;
	$node->start;
	cmp_ok($node->safe_psql($db, 'ANALYZE stored, typed; SELECT count(*) FROM stored'), '>', 1000, "$db has rows");
	return {
		db => $db,
		queries => [ split /\n/, slurp_file("$folder/queries.sql") ],
		changes => slurp_file("$folder/changes.sql")
	};
}

1;
