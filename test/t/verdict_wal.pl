# The rules of docs/visibility.md that concern the WAL: how far it is flushed and followed, and when
# verdicts are forgotten.  The tables are too small to get a worker.
use strict;
use warnings;

use GpuBitmapTest;
use GpuBitmapVerdicts;
use PostgreSQL::Test::Utils;
use Processes qw(freeze);
use Test::More;

my $XIDS_PER_CLOG_FILE = 1024 * 1024;
my $node = new_node(
	'verdict_wal',
	extra => ['--wal-segsize=1'],
	conf => $VERDICTS_CONF . <<~'CONF');
		wal_level = replica
		wal_buffers = 64kB
		wal_writer_delay = 10s
		bgwriter_lru_maxpages = 0
		checkpoint_timeout = 1h
		max_wal_size = 1GB
		CONF

sub sql
{
	my ($statements, $db) = @_;
	return $node->safe_psql($db // 'postgres', $statements);
}

sub make_settled_table
{
	make_table($node);
	settled_pages_used($node) == pages_of($node) or die "the table was not settled\n";
	return;
}

# Stops the WAL writer where it holds no lock, so that nothing is flushed unless someone asks.
my $FROM_WAL_WRITER = "FROM pg_stat_activity WHERE backend_type = 'walwriter'";
my $wal_writer = sql("SELECT pid $FROM_WAL_WRITER");

END { kill 'CONT', $wal_writer if $wal_writer }
eventually(
	sub {
		kill 'CONT', $wal_writer;
		freeze($wal_writer);
		return lc sql("SELECT wait_event $FROM_WAL_WRITER") eq 'walwritermain';
	}) or die "the WAL writer never slept\n";

my $ASYNC = 'SET synchronous_commit = off;';
my $writer = $node->background_psql('postgres');

# A file that is filled is flushed, so each race begins a new one.
sub prepare_race
{
	sql('SELECT pg_switch_wal()');
	return make_settled_table();
}

rule_holds(
	'an asynchronous commit is flushed', 'flush_commits', $NLEFT, $NROWS,
	sub {
		prepare_race();
		sql("$ASYNC $DELETE");
		return count_of($node, points => shift);
	});

rule_holds(
	"a transaction's own writes are flushed", 'flush_own_writes', $NLEFT, $NROWS,
	sub {
		prepare_race();
		return sql("BEGIN; $DELETE" . count_sql(points => shift) . 'ROLLBACK');
	});

my $IN_WORKER = q{DO $$ BEGIN PERFORM set_config(name, 'on', false) FROM pg_settings
	WHERE name IN ('force_parallel_mode', 'debug_parallel_query'); END $$;};

rule_holds(
	'also for its parallel worker', 'flush_own_writes', $NLEFT, $NROWS,
	sub {
		prepare_race();
		return sql("BEGIN; $DELETE $IN_WORKER" . count_sql(points => shift) . 'ROLLBACK');
	});
like(plan_of($node, count_sql(), set => $IN_WORKER, analyze => 1),
	qr/Workers Launched: 1.*GpuBitmapAggregate/s, 'that count runs in a parallel worker');

rule_holds(
	"a writer's snapshot does not hide its commit", 'baseline_from_readers', $NLEFT, $NROWS,
	sub {
		prepare_race();
		$writer->query_safe("$ASYNC BEGIN; SELECT txid_current()");
		sql($COMMIT_ELSEWHERE);
		$writer->query_safe(count_sql(points => shift) . "$DELETE COMMIT");
		return count_of($node);
	});
$writer->quit;

prepare_race();
sql("SELECT pg_logical_emit_message(false, '', 'unflushed')");
count_of($node);
is(sql('SELECT pg_current_wal_flush_lsn() < pg_current_wal_insert_lsn()'),
	't', 'a count flushes nothing that it does not need');

# The end of a file is flushed when the WAL buffers run out, and here that is inside a record.
my $INSIDE_RECORD = "SELECT (pg_current_wal_flush_lsn() - '0/0') % (1024 * 1024) = 0";
my $nmessages = 0;

prepare_race();
sql('DELETE FROM t WHERE id = 1');
count_of($node);
while (sql($INSIDE_RECORD) ne 't')
{
	die "the flush position was never inside a record\n" if ++$nmessages > 20;
	sql("SELECT pg_logical_emit_message(false, '', repeat('x', 200000));" . count_sql());
}
sql($DELETE);
is(count_of($node), $NLEFT - 1, 'a record that is half flushed is read once it is whole');
is(status_of($node, 'rounds'), 3, 'and costs no verdict');

sql("SELECT pg_logical_emit_message(false, '', repeat('x', 4000000))");
sql($INSIDE_RECORD) eq 't' or die "the flush position is not inside the record\n";
is(settled_pages_used($node), pages_of($node), 'the follower does not start afresh inside a record');

# After a switch, the insert position stands behind the header of a page that does not exist yet.
# The first count does whatever else would write WAL.
make_table($node);
like(
	sql("BEGIN; $DELETE $IN_WORKER" . count_sql() . 'SELECT pg_switch_wal();' . count_sql()),
	qr/\n$NLEFT$/, 'the WAL can be flushed when its last record ends a page');
kill 'CONT', $wal_writer;

# When in doubt, forget.
rule_holds(
	'WAL that is gone ends the verdicts', 'forget_at_restart', $NLEFT, $NROWS,
	sub {
		prepare_race();

		my $file = sql("$DELETE SELECT pg_walfile_name(pg_switch_wal()); CHECKPOINT");

		die "$file is still there\n" if -e $node->data_dir . "/pg_wal/$file";
		return count_of($node, points => shift);
	});

rule_holds(
	'so does more WAL than they are worth', 'forget_at_restart', $NLEFT, $NROWS,
	sub {
		prepare_race();
		sql("$DELETE SELECT FROM pg_logical_emit_message(true, '', repeat('x', 4000000))");
		return count_of($node, points => shift);
	});

prepare_race();
sql('DELETE FROM t WHERE id > 500');
count_of($node);
is(status_of($node, 'rounds'), 2, 'a second round follows a delete');
sql('VACUUM t; DELETE FROM t WHERE id = 1');
is(count_of($node), 499, 'a table counts right after VACUUM has truncated it');
is(status_of($node, 'rounds'), 1, 'and the truncation has begun a new epoch');

# The second database has the OID of the first, and its table the same OID and file.
make_table($node);
rule_holds(
	'a database that is made again has no verdicts', 'forget_database', $NROWS, $NLEFT,
	sub {
		my $create = 'CREATE DATABASE copy TEMPLATE postgres STRATEGY file_copy OID 50000;';

		sql("DROP DATABASE IF EXISTS copy; $create SELECT pg_switch_wal()", 'template1');
		sql($DELETE . count_sql(), 'copy');
		sql("DROP DATABASE copy; $create", 'template1');
		return count_of($node, db => 'copy', points => shift);
	});
sql('DROP DATABASE copy');

# The transactions after the baseline are removed from the commit log before anyone looks them up.
my $clog = $node->data_dir . '/pg_xact/0000';

$node->stop;
truncate $clog, $XIDS_PER_CLOG_FILE / 4 or die "could not extend $clog: $!\n";
system_or_bail('pg_resetwal', '--next-transaction-id', $XIDS_PER_CLOG_FILE - 50, $node->data_dir);
$node->start;
sql('ALTER DATABASE template0 ALLOW_CONNECTIONS true');
make_settled_table();
sql('SELECT txid_current();' x 100);
sql('VACUUM FREEZE', $_) for qw(template0 template1 postgres);
ok(!-e $clog, 'the commit log has been truncated');

sql($DELETE);
is(count_of($node), $NLEFT, 'transactions that have left the commit log are not looked up');

done_testing();
