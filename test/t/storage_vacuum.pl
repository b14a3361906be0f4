# What VACUUM keeps, writes and frees, and maintenance that fails.
use strict;
use warnings;

use GpuBitmapStorage;
use GpuBitmapTest;
use Test::More;

my $node = new_node('vacuum', conf => "autovacuum = off\nfull_page_writes = off");

sub run { return $node->safe_psql('postgres', $_[0]) }

# Runs the statements with a test point that fails, and returns the errors.
sub run_failing
{
	my ($point, $sql) = @_;
	return ($node->psql('postgres', "SET gpubitmap.test_points = '$point:error'; $sql"))[2];
}

create_table($node, 80_000);
run('CREATE INDEX ti ON t USING gpubitmap (a, b, id) WITH (pending_limit = 16)');
run("UPDATE t SET note = 'hot' WHERE id % 9 = 0; VACUUM t");
answers_well($node, 'after HOT updates and VACUUM');

my $written = run(q{
	DELETE FROM t WHERE id IN (5, 50000);
	SELECT pg_current_wal_insert_lsn() AS start \gset
	VACUUM (INDEX_CLEANUP ON) t;
	SELECT pg_current_wal_insert_lsn() - :'start'});
is(run("SELECT sum(dead_rows) FROM gpubitmap_info('ti') WHERE column_name = 'a'"), 2, 'two rows die');
cmp_ok($written, '<', 20_000, 'and VACUUM writes little for them');

my (undef, undef, $log) = $node->psql(
	'postgres', q{
	CREATE INDEX second ON t USING gpubitmap (note);
	CREATE INDEX third ON t USING gpubitmap ((ARRAY[a, b]));
	UPDATE t SET b = 1 WHERE id % 5 = 0;
	SET min_parallel_index_scan_size = 0;
	VACUUM (PARALLEL 2, VERBOSE) t});
like($log, qr/launched 2 parallel vacuum workers for index vacuuming/, 'VACUUM runs in parallel');
index_is_sound($node, $_) for qw(second third);
answers_well($node, 'after a parallel VACUUM');

# Before PostgreSQL 17, no subtransaction may start in a parallel operation.
my $ADD_ROWS = add_rows(1, 9) . 'SET min_parallel_index_scan_size = 0;';
$log = run_failing('flush_written', "$ADD_ROWS DELETE FROM t WHERE id = 8; VACUUM (PARALLEL 2, VERBOSE, INDEX_CLEANUP ON) t");
like($log, qr/^(?!.*ERROR:).*launched 2 parallel vacuum workers/s, 'a parallel VACUUM outlasts failed flushes');
is(scalar(() = $log =~ /WARNING: .*"flush_written"/g), 3, 'and warns of each');
like(run_failing('vacuum_cleanup', "$ADD_ROWS VACUUM (PARALLEL 2) t"), qr/ERROR:/, 'another one fails');

# The leader gets no worker.  It cleans up ti, which has nothing to flush, before the others.
run("$ADD_ROWS SELECT gpubitmap_compact('ti')");
{
	my $release = hold_test_points($node);
	my $client = start_client($node, 'vacuum', "SET gpubitmap.test_points = 'flush_written:wait'",
		'SET min_parallel_index_scan_size = 0', 'SET max_parallel_workers = 0', 'VACUUM (PARALLEL 2) t');

	await_test_point($node);
	is(run('SELECT count(*) FROM pg_stat_progress_vacuum'), $node->pg_version >= 17 ? 1 : 0,
		'a parallel VACUUM reports its progress for as long as it is at work on the table');
	$release->();
	finish($client);
}

# A comparison function sees who it runs as.
run(q{
	CREATE ROLE table_owner;
	CREATE FUNCTION wary(a int, b int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
	BEGIN
		ASSERT current_user = 'table_owner', 'compared as ' || current_user;
		RETURN pg_catalog.btint4cmp(a, b);
	END $$;
	CREATE OPERATOR CLASS wary_ops FOR TYPE int USING gpubitmap AS FUNCTION 1 wary(int, int);
	ALTER TABLE t OWNER TO table_owner;
	CREATE INDEX wary_i ON t USING gpubitmap (a wary_ops)});
is(($node->psql('postgres', "$ADD_ROWS VACUUM (PARALLEL 2) t"))[2], '', "the next works as the table's owner");
is(run("SELECT sum(pending_pages) FROM pg_index, gpubitmap_space(indexrelid) WHERE indrelid = 't'::regclass"),
	0, 'and flushes every index');
run('DROP INDEX second, third, wary_i');

# The least memory that VACUUM takes makes it pass over the index several times.
(undef, undef, $log) = $node->psql(
	'postgres', q{
	CREATE TABLE narrow AS SELECT g AS a FROM generate_series(1, 200000) g;
	CREATE INDEX narrow_i ON narrow USING gpubitmap (a);
	DELETE FROM narrow WHERE a % 20 <> 0;
	SELECT set_config(name, min_val, false) FROM pg_settings WHERE name = 'maintenance_work_mem' \gset
	VACUUM VERBOSE narrow});
like($log, qr/index scans: [2-9]/, 'VACUUM makes several passes');
is(run("SELECT sum(rows), sum(dead_rows) FROM gpubitmap_info('narrow_i')"),
	'10000|0', 'and rewrites what is mostly dead');
index_is_sound($node, 'narrow_i');

sub only_warns
{
	my ($messages, $cause, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return like($messages,
		qr/^(?!.*ERROR:).*WARNING: +could not flush or merge index "ti": [^\n]*$cause/s, $name);
}

for my $point (qw(pages_allocated flush_written merge_written before_publish))
{
	create_table($node, 0);
	run('CREATE INDEX ti ON t USING gpubitmap (a, b, id) WITH (pending_limit = 64);' . add_rows(1, 7000));

	my $messages = run_failing($point, add_rows(7001, 9000));
	only_warns($messages, $point, "$point: the insert warns");
	is(scalar(() = $messages =~ /WARNING/g), 1, 'and does not try again at once');
	is(run('SELECT count(*) FROM t'), 9000, 'it keeps its rows');
	is(space_of($node, 'orphaned_pages'), 0, 'and frees the pages that were written in vain');
	answers_well($node, "$point, backed off");

	run(add_rows(9001, 14_000));
	is(space_of($node, 'pending_pages <= 8 AND segments <= 3'), 't', 'later inserts catch up');

	only_warns(run_failing($point, add_rows(1, 300) . 'VACUUM FREEZE t'), $point, 'VACUUM warns likewise');
	is(run("SELECT age(relfrozenxid) FROM pg_class WHERE relname = 't'"), 0, 'and freezes the table');
	cmp_ok(space_of($node, 'orphaned_pages'), '>', 0, 'but leaves pages behind');
	run('VACUUM t');
	is(space_of($node, 'pending_pages, orphaned_pages'), '0|0', 'the next one recovers');
	answers_well($node, "$point, recovered");
}

# A dead bitmap is no optional work, nor is a compaction, and a cancel is meant for the statement.
like(run_failing('pages_allocated', 'DELETE FROM t WHERE id % 4 <> 0; VACUUM t'),
	qr/ERROR: .*"pages_allocated" failed/, 'VACUUM fails if it cannot remove dead rows');
run('VACUUM t');
like(run_failing('flush_written', add_rows(1, 9) . "SELECT gpubitmap_compact('ti')"),
	qr/ERROR: .*"flush_written" failed/, 'a compaction raises its errors');
my $release = hold_test_points($node);
my $inserter = start_client($node, 'inserter', "SET gpubitmap.test_points = 'flush_written:wait'",
	add_rows(1, 3000));
await_test_point($node);
run("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE application_name = 'inserter'");
like(finish($inserter), qr/ERROR: +57014/, 'a cancel during a flush stops the insert');
$release->();
answers_well($node, 'cancelled');

# A check that began before a bulk delete must not find a removed TID again, as that of a new row.
create_table($node, 50);
run('CREATE INDEX ti ON t USING gpubitmap (a, b);' . add_rows(51, 60) . 'DELETE FROM t WHERE id = 7');
$release = hold_test_points($node);
my $checker = start_client($node, 'checker', "SET gpubitmap.test_points = 'view_meta_read:wait'",
	"SELECT 'sound' FROM gpubitmap_verify('ti', true)");
await_test_point($node);
like(run_failing('vacuum_cleanup', 'VACUUM t'), qr/"vacuum_cleanup" failed/, 'VACUUM stops before its flush');
is(run('INSERT INTO t VALUES (61, 3, 3) RETURNING ctid'), '(0,7)', 'a new row takes the freed TID');
$release->();
is(finish($checker), "sound\n", 'and the check does not see it twice');

# On a full disk, the pages of a failed flush are all the room that inserts have.
create_table($node, 0);
run('CREATE INDEX ti ON t USING gpubitmap (a, b, id) WITH (pending_limit = 128)');
run_failing('flush_written', add_rows(1, 2000) . "SELECT gpubitmap_compact('ti')");
is(space_of($node, 'free_pages = 0 AND orphaned_pages > 0'), 't', 'a flush has taken the last page');
is(run_failing('file_extending', add_rows(1, 100)), '', 'an insert takes it back');
like(run_failing('file_extending', add_rows(101, 3000)),
	qr/ERROR: .*"file_extending" failed/, 'until it is full');
answers_well($node, 'a full disk');

# A real shortage of space: the flush of a long list needs a temporary file.  Some rows span pages.
create_table($node, 0);
run(q{CREATE INDEX ti ON t USING gpubitmap (a, b, note) WITH (pending_limit = 8192);
	INSERT INTO t SELECT g, 3, 3, repeat('long', g * 1000) FROM generate_series(1, 9) g;}
	  . add_rows(1, 30_000));
my $LITTLE = "SET maintenance_work_mem = '1MB';";
(undef, undef, $log) = $node->psql('postgres',
	"$LITTLE SET temp_file_limit = 0; DELETE FROM t WHERE id % 3 = 0; VACUUM (VERBOSE) t");
only_warns($log, 'temp_file_limit', 'a flush runs out of temporary space');
like($log, qr/had 10003 dead item identifiers removed/, 'but VACUUM removes the dead rows');
run(add_rows(30_001, 40_000));
answers_well($node, 'their places are taken again');
run("$LITTLE VACUUM t");
is(space_of($node, 'pending_pages, orphaned_pages'), '0|0', 'with space it flushes, in batches');
answers_well($node, 'flushed in batches');

# Autovacuum goes on likewise, also when it runs to prevent wraparound.
create_table($node, 0);
run(q{CREATE INDEX ti ON t USING gpubitmap (a, b);
	ALTER TABLE t SET (autovacuum_freeze_max_age = 100000, autovacuum_freeze_min_age = 0);}
	  . add_rows(1, 1000)
	  . q{DELETE FROM t WHERE id % 3 = 0;
	SET synchronous_commit = off;
	DO $$ BEGIN FOR i IN 1 .. 100001 LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP; END $$});
$node->append_conf('postgresql.conf',
	"autovacuum = on\nautovacuum_naptime = 1\ngpubitmap.test_points = 'flush_written:error'");
$node->reload;
ok($node->poll_query_until('postgres', "SELECT age(relfrozenxid) < 100000 FROM pg_class WHERE relname = 't'"),
	'an anti-wraparound VACUUM freezes the table');
cmp_ok(space_of($node, 'pending_pages'), '>', 0, 'although its flush has failed');
answers_well($node, 'frozen');
$node->append_conf('postgresql.conf', "autovacuum = off\ngpubitmap.test_points = ''");

# Maintenance must not need the service, even where queries may not do without it.
$node->append_conf('postgresql.conf', 'max_worker_processes = 0');
$node->restart;
run(add_rows(1, 70_000) . 'DELETE FROM t WHERE id % 2 = 0; VACUUM t');
run("SELECT gpubitmap_compact('ti')");
is(space_of($node, 'segments, pending_pages'), '1|0', 'flushes and merges work without a GPU');
index_is_sound($node, 'ti');

SKIP:
{
	skip 'MAINTAIN came with version 17', 2 if $node->pg_version < 17;
	my $compact = "SET ROLE keeper; SELECT gpubitmap_compact('ti')";

	run('CREATE ROLE keeper; GRANT SELECT ON t TO keeper');
	like(($node->psql('postgres', $compact))[2], qr/must be owner/, 'a reader may not compact');
	run('GRANT MAINTAIN ON t TO keeper');
	is(($node->psql('postgres', $compact))[2], '', 'one who may REINDEX may');
}

done_testing();
