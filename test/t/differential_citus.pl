# Random queries of a Citus cluster with two workers, against sequential scans of the same shards.
use strict;
use warnings;

use Citus qw(skip_without_citus with_citus add_worker);
use Differential qw(differential_node changes_round measures_round joins_round bitmaps_did_the_work);
use GpuBitmapTest;
use PostgreSQL::Test::Utils;
use Test::More;

skip_without_citus();

# Over several connections, Citus would refuse some queries after a transaction's own changes.
my $coordinator = with_citus(differential_node(), <<~'CONF');
	citus.multi_shard_modify_mode = sequential
	citus.explain_all_tasks = on
	citus.propagate_set_commands = local
	plan_cache_mode = auto
	CONF
my @workers = map { with_citus(differential_node("worker$_")) } 1, 2;

$_->safe_psql('postgres', 'GRANT SET ON PARAMETER gpubitmap.test_points TO PUBLIC') foreach @workers;

# The table t is distributed, and all others become reference tables.
sub distribute
{
	my ($state) = @_;

	return () if $state ne 'frozen';
	$_->safe_psql('postgres', 'CREATE DATABASE trials') foreach @workers;
	$coordinator->safe_psql('trials', slurp_file(input_path('test/lib/citus.sql')));
	$_->safe_psql('trials', 'CREATE EXTENSION citus') foreach $coordinator, @workers;
	add_worker('trials', $coordinator, $_) foreach @workers;
	return <<~'SQL';
		SELECT create_reference_table(oid) FROM pg_class
		WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' AND relname <> 't' AND NOT relispartition;
		SELECT create_distributed_table('t', 'id');
		SELECT truncate_local_data_after_distributing_table('t');
		VACUUM (FREEZE, ANALYZE);
		SQL
}

sub run_round
{
	my ($round, %options) = @_;

	$round->($coordinator, test_seed(), arrange => \&distribute, %options);
	is( $coordinator->safe_psql(
			'trials', q{
			SELECT count(*) > 0 AND bool_and(success) FROM run_command_on_placements('t', $$
				SELECT count(gpubitmap_verify(indexrelid, true)) FROM pg_index WHERE indrelid = '%s'::regclass$$)
			WHERE result <> '0'}),
		't',
		"the shards' indexes are sound");
	$_->safe_psql('postgres', 'DROP DATABASE trials WITH (FORCE); DROP ROLE IF EXISTS joiner') foreach @workers, $coordinator;
	return;
}

run_round(\&changes_round);
run_round(\&measures_round, varied => 1);
run_round(\&joins_round);
bitmaps_did_the_work();
done_testing();
