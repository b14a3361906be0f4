# Advice where it needs a server of its own: pg_stat_statements, the GPU's memory, new sessions,
# waits for locks, a standby, and an index of release 0.1.0.
use strict;
use warnings;

use Fixtures qw(restore_fixture);
use GpuBitmapTest;
use Test::More;

my $node = new_node(
	'advice',
	allows_streaming => 1,
	conf => "shared_preload_libraries = 'pg_stat_statements'\ngpubitmap.gpu_memory_limit = 64MB\n"
	  . "max_prepared_transactions = 1\nautovacuum = off\n");

sub sql
{
	my ($statements) = @_;
	return $node->safe_psql('postgres', $statements);
}

my $STATEMENTS = 'SELECT statement FROM gpubitmap_advise() WHERE statement IS NOT NULL';
my $BY_DAY = q{SELECT date_trunc('day', at), sum(CASE WHEN a > 3 THEN 1 ELSE 0 END) FROM t
	WHERE at > timestamptz '2025-02-01' - interval '30 days' GROUP BY date_trunc('day', at)};

sql(q{
	CREATE SCHEMA "Kept Apart";
	CREATE EXTENSION pg_stat_statements SCHEMA "Kept Apart";
	CREATE TABLE t AS SELECT g AS id, g % 10 AS a, g % 7 AS b, g % 3 AS c,
		timestamptz '2025-01-01' + g * interval '5 minutes' AS at FROM generate_series(1, 20000) g;
	ALTER TABLE t ADD PRIMARY KEY (id);
	CREATE TABLE tiny AS SELECT 1 AS a;
	VACUUM ANALYZE;
	CREATE ROLE reader;
	GRANT SELECT ON t TO reader;
	GRANT USAGE ON SCHEMA "Kept Apart" TO reader;
	SELECT "Kept Apart".pg_stat_statements_reset()});
sql("$BY_DAY; SELECT * FROM t WHERE id = 7; SELECT count(*) FROM tiny WHERE a = 1");
sql('SET ROLE reader; SELECT sum(b) FROM t');

is( sql("SET ROLE reader; $STATEMENTS"),
	'CREATE INDEX ON public.t USING gpubitmap (b)',
	'a role gets advice on its own statements only');
is( sql($STATEMENTS),
	'CREATE INDEX ON public.t USING gpubitmap (at, a, b)',
	'a superuser gets it on all, and none for a lookup by key or a tiny table');
sql("$STATEMENTS \\gexec");
like(plan_of($node, $BY_DAY), qr/GpuBitmapAggregate/, 'the query that was normalised is then served');
is(sql($STATEMENTS), '', 'and nothing more is advised');

# Each of these statements is the first of its session, and loads the library while it is planned.
my $REASON = qr/Reason: the aggregate on t is not served: the column c is in no gpubitmap index/;

like(sql('EXPLAIN VERBOSE SELECT sum(c) FROM t'), $REASON, 'the first EXPLAIN of a session has reasons');
like(sql('PREPARE p AS SELECT sum(c) FROM t; EXPLAIN (ANALYZE, VERBOSE) EXECUTE p'),
	$REASON, 'so has that of a prepared statement');
like(
	sql(q{SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0;
		EXPLAIN (ANALYZE, VERBOSE) SELECT sum(c) FROM t}),
	qr/Workers Launched.*$REASON/s,
	'and a parallel plan');

# The statistics of a billion rows
my $FITS = q{SELECT finding FROM gpubitmap_advise('SELECT sum(c) FROM t') WHERE finding ~ 'GPU'};

is(sql($FITS), '', 'nothing is said of an index that fits the GPU');
like(
	sql("BEGIN; UPDATE pg_class SET reltuples = 1e9 WHERE relname = 't'; $FITS; ROLLBACK"),
	qr/would not fit the GPU, since they need about \d+ MB and gpubitmap may use 64 MB/,
	'one that would not is reported');

# A lock that is not granted costs one query its advice, but a cancel ends the call.
sql('BEGIN; LOCK tiny; PREPARE TRANSACTION \'holder\'');

my $TWO = q{SELECT finding FROM gpubitmap_advise('SELECT a FROM tiny', 'SELECT sum(a) FROM t')};

is( sql("SET lock_timeout = '1s'; $TWO"),
	"Query 1 cannot be planned: canceling statement due to lock timeout.\nQuery 2: it is served.",
	'lock_timeout is a finding');
like(
	($node->psql('postgres', "SET statement_timeout = '100ms'; $TWO"))[2],
	qr/ERROR: +canceling statement due to statement timeout/,
	'statement_timeout is an error');
sql("ROLLBACK PREPARED 'holder'");

my $standby = new_standby($node, 'standby');

like(
	$standby->safe_psql('postgres', "SELECT statement FROM gpubitmap_advise('SELECT sum(c) FROM t')"),
	qr/USING gpubitmap \(c\)/,
	'a standby gives advice');

my $OLD_SUM = 'SELECT few, sum(amount) FROM stored GROUP BY few';
my $ON_OLD = "SELECT statement FROM gpubitmap_advise('$OLD_SUM') WHERE statement IS NOT NULL";

restore_fixture($node, 'old', 'format1', '0.1.0');
like(
	$node->safe_psql('old', "ANALYZE; EXPLAIN VERBOSE $OLD_SUM"),
	qr/Reason: .* in an old format; REINDEX stored_/,
	'EXPLAIN blames the old format, also before the extension is updated');
$node->safe_psql('old', 'ALTER EXTENSION gpubitmap UPDATE');
like($node->safe_psql('old', $ON_OLD), qr/\A(REINDEX INDEX public\.\w+\n?)+\z/, 'REINDEX alone is advised');
is($node->safe_psql('old', "$ON_OLD \\gexec\n$ON_OLD"), '', 'and then nothing more');

SKIP:
{
	skip 'TimescaleDB is not installed', 4 unless preload_timescale($node);

	my $query = q{SELECT time_bucket('1 day', at), sum(b) FROM hyper WHERE a = 1 GROUP BY 1};
	my $ask = "SELECT statement FROM gpubitmap_advise(\$\$$query\$\$) WHERE statement IS NOT NULL";

	sql(q{
		DROP EXTENSION pg_stat_statements;
		CREATE EXTENSION timescaledb;
		CREATE TABLE hyper (LIKE t);
		SELECT FROM create_hypertable('hyper', 'at', chunk_time_interval => interval '14 days');
		INSERT INTO hyper SELECT t.* FROM t, generate_series(1, 10);
		ALTER TABLE hyper SET (timescaledb.compress, timescaledb.compress_segmentby = '');
		SELECT FROM (SELECT show_chunks('hyper') c ORDER BY 1 LIMIT 1) s, compress_chunk(c);
		VACUUM ANALYZE});
	is(sql($ask), 'CREATE INDEX ON public.hyper USING gpubitmap (at, b, a)', 'a hypertable gets one index');
	sql("$ask \\gexec");
	like(plan_of($node, $query), qr/GpuBitmapAggregate/, 'which serves its query');
	is(sql($ask), '', 'and is the last');
	like(sql("EXPLAIN VERBOSE $query"), qr/Reason: .* another extension supplies its rows/, 'EXPLAIN tells of the compressed chunk');
}

done_testing();
