# pg_upgrade keeps the indexes' files as they are, and they work on the new version without a GPU.
# So do those that release 0.1.0 wrote, before and after the extension is updated.
use strict;
use warnings;

use Fixtures qw(restore_fixture);
use GpuBitmapTest;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use SampleDatabase qw(create_sample check_sample index_definitions);
use Test::More;

local $ENV{CUDA_VISIBLE_DEVICES} = '';
my $conf = "gpubitmap.device = auto\ngpubitmap.service_engine = cuda";
my $relation_files =
  "SELECT relname, relfilenode FROM pg_class WHERE relname ~ '^things_' ORDER BY 1";

my $old = new_node('old', conf => $conf, install_path => $ENV{GBM_TEST_OLD_INSTALL});
my $released = restore_fixture($old, 'released', 'format1', '0.1.0');
my @answers = map { seqscan_rows($old, $_, db => 'released') } @{ $released->{queries} };

# pg_upgrade looks for 0.1.0's library only in PostgreSQL's own folder.
my @versions = $ENV{GBM_TEST_FOLDER} ? qw(0.2.0) : qw(0.1.0 0.2.0);
$old->safe_psql('released', "ALTER EXTENSION gpubitmap UPDATE TO '$versions[0]'");

create_sample($old, 'postgres');
my $definitions = index_definitions($old, 'postgres');
my $files = $old->safe_psql('postgres', $relation_files);

# PostgreSQL 15.20 gives every column the option pg_attver, which earlier minor releases of any major
# version reject.  It has no bearing on indexes.
$old->safe_psql($_, "UPDATE pg_attribute SET attoptions = NULL WHERE attoptions::text ~ 'pg_attver'")
  foreach qw(postgres released);
$old->stop;
system_or_bail($old->installed_command('pg_checksums'), '--enable', '--no-sync', $old->data_dir);

my $new = PostgreSQL::Test::Cluster->new('new', install_path => $ENV{GBM_TEST_NEW_INSTALL});
$new->init(extra => [ '--locale=C', '--encoding=UTF8', '--data-checksums' ]);
$new->append_conf('postgresql.conf', $conf);
cmp_ok($new->pg_version, '>', $old->pg_version, 'the new version is newer');

command_ok(
	[
		$new->installed_command('pg_upgrade'), '--no-sync',
		'--old-bindir' => $old->config_data('--bindir'),
		'--new-bindir' => "$ENV{GBM_TEST_NEW_INSTALL}/bin",
		'--old-datadir' => $old->data_dir,
		'--new-datadir' => $new->data_dir,
		'--old-port' => $old->port,
		'--new-port' => $new->port,
		'--socketdir' => $new->host
	],
	'pg_upgrade');
diag slurp_file($_) =~ /^(pg_restore: error: .*)/ms
  foreach glob $new->data_dir . '/pg_upgrade_output.d/*/log/pg_upgrade_dump_*.log';

$new->start;
is(index_definitions($new, 'postgres'), $definitions, 'the indexes keep their definitions');
is($new->safe_psql('postgres', $relation_files), $files, 'and were not rebuilt');
check_sample($new, 'postgres', 'upgraded');

foreach my $version (@versions)
{
	is($new->safe_psql('released', "SELECT extversion FROM pg_extension WHERE extname = 'gpubitmap'"),
		$version, "the extension is at $version");
	while (my ($number, $query) = each @{ $released->{queries} })
	{
		my ($plan, $rows) = index_rows($new, $query, db => 'released');

		like($plan, $USES_INDEX, "$version: $query: uses the index");
		is($rows, $answers[$number], "$version: $query: gives the old server's answer");
	}
	$new->safe_psql('released', 'ALTER EXTENSION gpubitmap UPDATE');
}
$new->safe_psql('released', $released->{changes});
index_is_sound($new, $_, "$_ is sound after changes", db => 'released')
  foreach qw(stored_equality stored_sliced typed_all typed_guided);

done_testing();
