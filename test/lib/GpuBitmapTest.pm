# GpuBitmapTest.pm
#	  What the TAP tests share: servers with the extension, and a sequential scan as the oracle.
#
# The harness gives every node gpubitmap.device = gpu and the engine of this run.
package GpuBitmapTest;

use strict;
use warnings;

use Exporter 'import';
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep time);

## no critic (ProhibitAutomaticExportation)
our @EXPORT = qw(
  new_node new_standby preload_timescale on_real_gpu service_device test_seed input_path sql_blocks eventually
  plan_of seqscan_rows index_rows matches_seqscan index_is_sound
  $USES_INDEX $FORCE_INDEX $FORCE_SEQSCAN
);

our $USES_INDEX = qr/GpuBitmapScan|GpuBitmapAggregate|Bitmap Index Scan/;

# The penalty on a plan that needs a disabled scan would set off JIT compilation, which is slow.
our $FORCE_INDEX = 'SET enable_seqscan = off; SET jit = off;';
our $FORCE_SEQSCAN = join ' ',
  map { "SET $_ = off;" }
  qw(gpubitmap.enable_scan gpubitmap.enable_aggregate
  enable_bitmapscan enable_indexscan enable_indexonlyscan);

# True if the service runs the CUDA engine.
sub on_real_gpu
{
	return $ENV{GBM_TEST_ENGINE} eq 'cuda';
}

# What EXPLAIN ANALYZE prints after "Device: " for work that the service did.
sub service_device
{
	return on_real_gpu() ? 'gpu' : 'simulated gpu';
}

# Seeds rand() from SEED in the environment, or with 1, and returns the seed.
sub test_seed
{
	my $seed = $ENV{SEED} // 1;
	srand($seed);
	note "SEED=$seed";
	return $seed;
}

# Where to read a file of the checkout: README.md, or one under docs, sql or test.
sub input_path
{
	my ($path) = @_;
	return "$ENV{GBM_TEST_INPUTS}/$path";
}

# The contents of a Markdown file's blocks of SQL, in order.
sub sql_blocks
{
	my ($path) = @_;
	return slurp_file(input_path($path)) =~ /^```sql\n(.*?)^```$/msg;
}

# True once the function returns true, false if it has not within the default timeout.
sub eventually
{
	my ($condition) = @_;
	my $end = time() + $PostgreSQL::Test::Utils::timeout_default;

	until ($condition->())
	{
		return 0 if time() > $end;
		sleep 0.02;
	}
	return 1;
}

# new_node(name, conf => 'more settings', allows_streaming => 1, ...)
#
# A running server with the extension in the database postgres.  Other options go to init().
sub new_node
{
	my ($name, %options) = @_;
	my $conf = delete $options{conf} // '';
	my $node = PostgreSQL::Test::Cluster->new($name, install_path => delete $options{install_path});

	$node->init(%options, extra => [ '--locale=C', '--encoding=UTF8', @{ $options{extra} // [] } ]);
	$node->append_conf('postgresql.conf',
		"shared_buffers = 64MB\nmax_connections = 40\nlog_statement = none\n$conf");
	$node->start;
	$node->safe_psql('postgres', 'CREATE EXTENSION gpubitmap');
	return $node;
}

# new_standby(primary, name, conf => 'more settings'): a running, streaming hot standby.
sub new_standby
{
	my ($primary, $name, %options) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name);

	$primary->backup($name);
	$node->init_from_backup($primary, $name, has_streaming => 1);
	$node->append_conf('postgresql.conf', $options{conf} // '');
	$node->start;
	return $node;
}

# preload_timescale(node, more libraries): restarts the server with TimescaleDB, if that is installed.
sub preload_timescale
{
	my ($node, @libraries) = @_;

	return 0 unless $node->safe_psql('postgres', q{SELECT 1 FROM pg_available_extensions WHERE name = 'timescaledb'});
	$node->append_conf('postgresql.conf',
		"shared_preload_libraries = '" . join(', ', 'timescaledb', @libraries) . "'\ntimescaledb.max_background_workers = 0");
	$node->restart;
	return 1;
}

# The functions below take these options:
#   set => 'SET ...;'    statements to run first, in the same connection
#   db => 'name'         a database other than postgres
sub _run
{
	my ($node, $settings, $sql, %options) = @_;
	return $node->safe_psql($options{db} // 'postgres',
		$settings . ($options{set} // '') . ";\n$sql");
}

sub _sorted
{
	my ($rows) = @_;
	return join "\n", sort split /\n/, $rows, -1;
}

# plan_of(node, query, analyze => 1): the plan as text, with no setting changed.
sub plan_of
{
	my ($node, $query, %options) = @_;
	my $analyze = $options{analyze} ? 'ANALYZE, TIMING OFF, ' : '';
	return _run($node, '', "EXPLAIN (${analyze}COSTS OFF) $query", %options);
}

# seqscan_rows(node, query): the answer without any index, as sorted lines.
sub seqscan_rows
{
	my ($node, $query, %options) = @_;
	return _sorted(
		_run($node, '', "$FORCE_SEQSCAN SET enable_seqscan = on; $query", %options));
}

# index_rows(node, query): the plan and the sorted answer, with sequential scans discouraged.
# force => 0 leaves the choice to the planner.
sub index_rows
{
	my ($node, $query, %options) = @_;
	my $force = ($options{force} // 1) ? $FORCE_INDEX : '';
	my $output =
	  _run($node, $force, "EXPLAIN (COSTS OFF) $query;\n\\echo ====\n$query", %options);
	my ($plan, $rows) = split /^====\n?/m, $output, 2;
	return ($plan, _sorted($rows));
}

# matches_seqscan(node, query, test name, plan => qr/.../)
#
# Two tests: the plan uses the index, or matches the given pattern; and the rows are right.
sub matches_seqscan
{
	my ($node, $query, $name, %options) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	$name //= $query;

	my ($plan, $rows) = index_rows($node, $query, %options);
	my $used = like($plan, $options{plan} // $USES_INDEX, "$name: uses the index");
	my $expected = seqscan_rows($node, $query, %options);

	# Unlike is(), this shows only the first line that differs.
	return is_deeply([ split /\n/, $rows ], [ split /\n/, $expected ],
		"$name: equals a sequential scan")
	  && $used;
}

# index_is_sound(node, index, test name): one test, of the index's structure and against the heap.
sub index_is_sound
{
	my ($node, $index, $name, %options) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	my (undef, undef, $errors) =
	  $node->psql($options{db} // 'postgres', "SELECT gpubitmap_verify('$index', true)");
	return is($errors, '', $name // "$index is sound");
}

1;
