# WAL replay after a crash and on a standby, and the other ways in which an index outlives a session.
use strict;
use warnings;

use GpuBitmapStorage;
use GpuBitmapTest;
use Test::More;

my $node = new_node(
	'primary',
	allows_streaming => 1,
	conf => "wal_consistency_checking = generic\nmax_prepared_transactions = 2");
my $standby = new_standby($node, 'standby', conf => 'max_standby_streaming_delay = -1');

sub run { return $node->safe_psql('postgres', $_[0]) }

sub crash
{
	$node->stop('immediate');
	$node->start;
	return;
}

create_table($node, 20_000);
run(q{CREATE INDEX ti ON t USING gpubitmap (a, b, note) WITH (pending_limit = 8);}
	  . add_rows(20_001, 22_000)
	  . q{INSERT INTO t SELECT 0, 3, 3, string_agg(md5(g::text), '') FROM generate_series(1, 3000) g;
		DELETE FROM t WHERE id % 5 = 1;
		VACUUM t;}
	  . add_rows(22_001, 22_100));
$node->wait_for_catchup($standby);
answers_well($standby, 'standby');
like(($standby->psql('postgres', "SELECT gpubitmap_compact('ti')"))[2],
	qr/cannot execute gpubitmap_compact\(\) during recovery/, 'a standby cannot compact');

# VACUUM marks pending rows dead in place, and here fails to flush them afterwards.
$node->psql(
	'postgres', q{
	DELETE FROM t WHERE id > 22000 AND id % 2 = 0;
	SET gpubitmap.test_points = 'flush_written:error';
	VACUUM (INDEX_CLEANUP ON) t;} . add_rows(22_101, 22_110));
$node->wait_for_catchup($standby);
answers_well($standby, 'dead pending rows');

# Replay reuses the pages that a reader on the standby is about to read.
my $COUNT = 'SELECT count(*) FROM t WHERE a = 3';
my $expected = seqscan_rows($standby, $COUNT);
my $release = hold_test_points($standby);
my $reader = start_client($standby, 'reader', $FORCE_INDEX,
	"SET gpubitmap.test_points = 'view_meta_read:wait'", $COUNT);
await_test_point($standby);
run(add_rows(22_101, 23_500));
$node->wait_for_catchup($standby);
$release->();
is(finish($reader), "$expected\n", 'the reader starts again');

run('BEGIN;' . add_rows(30_001, 30_700) . "PREPARE TRANSACTION 'kept'");
run('BEGIN;' . add_rows(31_001, 31_700) . "PREPARE TRANSACTION 'dropped'");
run(q{
	CREATE UNLOGGED TABLE fleeting AS TABLE t;
	CREATE INDEX fleeting_i ON fleeting USING gpubitmap (a);
	CREATE TABLE changed AS TABLE t;
	CREATE INDEX changed_i ON changed USING gpubitmap (a);
	ALTER TABLE changed SET UNLOGGED});
$node->wait_for_catchup($standby);
like(($standby->psql('postgres', "SELECT gpubitmap_verify('fleeting_i')"))[2],
	qr/unlogged index "fleeting_i" cannot be read during recovery/, 'nor read an unlogged index');

crash();
is(run("SELECT count(*) FROM pg_locks WHERE locktype = 'tuple'"),
	0, 'a prepared transaction that flushed keeps no maintenance lock');
run("COMMIT PREPARED 'kept'; ROLLBACK PREPARED 'dropped'");
answers_well($node, 'after a crash');
for my $table (qw(fleeting changed))
{
	run("INSERT INTO $table SELECT * FROM t WHERE id < 100");
	matches_seqscan($node, "SELECT id FROM $table WHERE a = 3");
	index_is_sound($node, "${table}_i");
}

$node->wait_for_catchup($standby);
$standby->promote;
$standby->safe_psql('postgres', add_rows(40_001, 42_000) . 'VACUUM t');
answers_well($standby, 'promoted');
$standby->stop;

# A copy shares its template's blob ids, and then goes its own way.
$node->safe_psql('template1', 'CREATE DATABASE copied TEMPLATE postgres');
$node->safe_psql('copied', 'DELETE FROM t WHERE id % 2 = 0;' . add_rows(50_001, 51_000) . 'VACUUM t');
answers_well($node, 'the copy', db => 'copied');
answers_well($node, 'its template');

# With minimal WAL a build logs nothing, and the commit must make its pages last.
$node->append_conf('postgresql.conf', "wal_level = minimal\nmax_wal_senders = 0\nwal_skip_threshold = 0");
$node->restart;
run(q{
	ALTER TABLE t SET (parallel_workers = 2);
	BEGIN;
	REINDEX INDEX ti;} . add_rows(60_001, 61_000) . 'COMMIT');
crash();
answers_well($node, 'minimal WAL');

done_testing();
