# The verdict worker keeps up between queries and holds nobody up.  Losing it, or running out of
# memory for verdicts, costs only speed.
use strict;
use warnings;

use GpuBitmapTest;
use GpuBitmapVerdicts;
use PostgreSQL::Test::Utils;
use Test::More;

my $WORKERS = "FROM pg_stat_activity WHERE backend_type = 'gpubitmap verdict worker'";
my $node = new_node('verdict_worker',
	conf => $VERDICTS_CONF . "gpubitmap.verdict_worker_threshold = 0\n"
	  . "lock_timeout = ${PostgreSQL::Test::Utils::timeout_default}s");

sub sql
{
	my ($statements, $db) = @_;
	return $node->safe_psql($db // 'postgres', $statements);
}

sub configure
{
	my ($name, $value) = @_;

	$node->append_conf('postgresql.conf', "$name = '$value'");
	$node->reload;
	eventually(sub { sql("SHOW $name") eq $value }) or die "$name did not change\n";
	return;
}

# Counts until the database has a worker, and returns its process id.
sub start_worker
{
	my (%options) = @_;
	my $pid;

	eventually(sub { count_of($node, %options); $pid = status_of($node, 'worker_pid', %options) })
	  or die "no worker started\n";
	return $pid;
}

make_table($node, table => $_) for qw(t u);
sql('VACUUM u');
count_of($node, table => 'u');
is(sql('SELECT count(*) FROM gpubitmap_verdicts'), 0, 'an all-visible table is not followed');

my $pid = start_worker();

sql("SET synchronous_commit = off; $DELETE INSERT INTO t SELECT 0, 0 FROM generate_series(1, 1000)");
sql($COMMIT_ELSEWHERE);
ok(await_settled($node), 'the worker settles changed and new pages with no query');
is(settled_pages_used($node), pages_of($node), 'a count uses its verdicts');
is(count_of($node), $NLEFT + 1000, 'and is right');

sql('CREATE TABLE flood AS SELECT g FROM generate_series(1, 300000) g; DELETE FROM t WHERE id = 0');
is(count_of($node), $NLEFT, 'a count is right in a flood of WAL from another table');
ok(await_settled($node), 'and the worker catches up');

# The worker waits for no table's lock.
my $session = $node->background_psql('postgres');

make_table($node, table => 'u');
count_of($node, table => 'u');
$session->query_safe('BEGIN; LOCK t; DELETE FROM t WHERE id = 1');
sql('DELETE FROM u WHERE id < 100');
ok(await_settled($node, table => 'u'), 'a locked table does not keep the worker from another');
$session->query_safe('ROLLBACK');

sql('VACUUM FULL u');
ok(eventually(sub { status_of($node, 'count(*)', table => 'u') == 0 }),
	'it drops the verdicts of a table that has been rewritten');

# Held in a round, the worker has a snapshot that is older than the delete.
$session->query_safe('SELECT pg_advisory_lock(4242)');
configure('gpubitmap.test_points', 'pages_judged:wait');
eventually(
	sub {
		sql('UPDATE t SET id = id WHERE id = 2');
		return sql("SELECT count(*) $WORKERS AND wait_event = 'advisory'");
	}) or die "the worker began no round\n";
sql('DELETE FROM t WHERE id BETWEEN 10 AND 19');
like(
	($node->psql('postgres', 'VACUUM (VERBOSE, TRUNCATE off) t'))[2],
	qr/ 0 are dead but not yet removable/,
	"the worker's snapshot does not keep VACUUM from removing rows");
is($node->psql('postgres', 'CREATE INDEX CONCURRENTLY ON t (id)'),
	0, 'nor CREATE INDEX CONCURRENTLY waiting');

# It dies in the middle of that round.
configure('gpubitmap.test_points', '');
sql("SELECT pg_terminate_backend($pid, 120000)");
$session->quit;
sql('UPDATE t SET id = id');
is(count_of($node), $NLEFT - 10, 'a count is right after the worker has died');
isnt(start_worker(), $pid, 'a query starts another worker');
ok(await_settled($node), 'which takes over the round');

sql('DROP TABLE t, u');
is(sql('SELECT count(*) FROM gpubitmap_verdicts'), 0, 'dropped tables leave the view');

# Each of these fails after five seconds if another session stays in the database.
sql('CREATE ROLE keeper LOGIN; CREATE DATABASE first OWNER keeper');
sql('CREATE EXTENSION gpubitmap', 'first');
make_table($node, db => 'first');
for my $case (
	[ 'first', 'CREATE DATABASE second TEMPLATE first' ],
	[ 'second', 'ALTER DATABASE second RENAME TO third' ],
	[ 'third', 'DROP DATABASE third' ],
	[ 'first', 'SET ROLE keeper; DROP DATABASE first WITH (FORCE)' ])
{
	my ($db, $statement) = @{$case};

	start_worker(db => $db);
	is(($node->psql('postgres', $statement))[2], '', "the worker gives way to $statement");
}

make_table($node);
start_worker();
configure('gpubitmap.verdict_worker_timeout', '50ms');
ok(eventually(sub { sql("SELECT count(*) $WORKERS") == 0 }), 'an idle worker leaves');
configure('gpubitmap.verdict_worker_timeout', '5min');
start_worker();
ok($node->stop('smart'), 'the worker does not hold up a smart shutdown');

# No slot for a worker, and room for the verdicts of some of the tables only.
my @tables = map { "t$_" } 1 .. 50;
my $COUNT_ALL = join '', map { count_sql(table => $_) } @tables;
my $ALL_RIGHT = join "\n", ('99') x @tables;

$node->append_conf('postgresql.conf',
	"max_worker_processes = 0\ngpubitmap.device = cpu\ngpubitmap.verdict_memory = 1MB");
$node->start;
sql($DELETE);
is(settled_pages_used($node), pages_of($node), 'with no slot for a worker, queries judge pages');

sql(join '', map { <<~"SQL" } @tables);
	CREATE TABLE $_ AS SELECT g AS a FROM generate_series(1, 100) g;
	CREATE INDEX ON $_ USING gpubitmap (a);
	DELETE FROM $_ WHERE a = 1;
	SQL
is(sql($COUNT_ALL), $ALL_RIGHT, 'counts are right when memory is full');
is(status_of($node, 'settled_pages, memory_full', table => 't1'), '1|f', 'tables in use keep theirs');
is(status_of($node, 'settled_pages, memory_full', table => 't50'), '0|t', 'and the last get none');
cmp_ok(sql('SELECT sum(memory_bytes) FROM gpubitmap_verdicts'), '<', 1024 * 1024, 'within the limit');

make_table($node, table => 'u');
count_of($node, table => 'u', points => 'verdicts_in_use:skip');
is(settled_pages_used($node, table => 'u'), pages_of($node, table => 'u'), 'idle tables make room');
is(sql($COUNT_ALL), $ALL_RIGHT, 'and still count right');

# The area has grown under a higher limit, so it has room that the lower one must keep unused.
my $OVER_LIMIT = 'SELECT sum(memory_bytes) > 1024 * 1024 FROM gpubitmap_verdicts';

$node->append_conf('postgresql.conf', 'gpubitmap.verdict_memory = 8MB');
$node->restart;
sql($COUNT_ALL);
is(sql($OVER_LIMIT), 't', 'a higher limit holds all the tables');
configure('gpubitmap.verdict_memory', '1MB');
is(sql($COUNT_ALL), $ALL_RIGHT, 'counts are right after the limit has been lowered');
is(sql($OVER_LIMIT), 'f', 'and it is kept');

unlike(slurp_file($node->logfile), qr/ERROR|WARNING|could not keep verdicts/, 'nothing has failed');

done_testing();
