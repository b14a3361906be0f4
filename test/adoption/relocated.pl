# Every kind of process finds its files when they are only in a folder outside PostgreSQL's own.
use strict;
use warnings;

use GpuBitmapTest;
use GpuBitmapVerdicts;
use Test::More;

my $node = new_node('relocated', conf => $VERDICTS_CONF);
my $PARALLEL = join q{},
  map { "SET $_ = 0;" } qw(parallel_setup_cost parallel_tuple_cost min_parallel_table_scan_size);

is_deeply([ map { glob $node->config_data($_) . '/{,extension/}gpubitmap*' } qw(--pkglibdir --sharedir) ],
	[], "PostgreSQL's own folders have no file of gpubitmap");

make_table($node);
like(plan_of($node, count_sql(), analyze => 1), qr/Device: simulated gpu/, 'the supervisor starts the service');
is( readlink('/proc/' . $node->safe_psql('postgres', 'SELECT service_pid FROM gpubitmap_gpus') . '/exe'),
	"$ENV{GBM_TEST_FOLDER}/lib/gpubitmap-service",
	'which is the one beside the library');

$node->safe_psql('postgres', $DELETE);
is(count_of($node), $NLEFT, 'a count is right');
ok( eventually(
		sub {
			$node->safe_psql('postgres', 'SET gpubitmap.verdict_worker_threshold = 0;' . count_sql());
			status_of($node, 'worker_pid IS NOT NULL') eq 't';
		}),
	'the verdict worker starts');

my (undef, undef, $log) = $node->psql(
	'postgres', <<~'SQL');
	CREATE TABLE large WITH (parallel_workers = 2) AS SELECT g AS id, g % 7 AS a FROM generate_series(1, 150000) g;
	SET maintenance_work_mem = '256MB';
	SET client_min_messages = debug1;
	CREATE INDEX ON large USING gpubitmap (a);
	SQL
like($log, qr/with [12] workers/, 'parallel workers build an index');
index_is_sound($node, 'large_a_idx');

my $query = 'SELECT sum(id) FROM large WHERE a = 3';
my $settings = "$PARALLEL SET gpubitmap.enable_scan = on; SET parallel_leader_participation = off";

like(
	plan_of($node, $query, analyze => 1, set => $settings),
	qr/Workers Launched: [12].*GpuBitmapScan/s,
	'parallel workers scan it');
is($node->safe_psql('postgres', "$settings; $query"), seqscan_rows($node, $query), 'and find the right rows');

done_testing();
