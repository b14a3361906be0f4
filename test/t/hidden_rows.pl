# Counts on changed tables, where the engines subtract the rows that verdicts hide.
#
# Until the end the tables are too small for a verdict worker, so each query settles what it can before it counts.
use strict;
use warnings;

use GpuBitmapStorage;
use GpuBitmapTest;
use PostgreSQL::Test::Utils;
use Processes qw(freeze);
use Test::More;

my $node = new_node('hidden_rows', conf => "autovacuum = off\nenable_bitmapscan = off\ngpubitmap.enable_scan = off");
my $COUNT = 'SELECT count(*), sum(id) FROM t WHERE a >= 0';
my $FACETS = 'SELECT a, b, count(*), sum(id), min(note), count(*) FILTER (WHERE b > 4) FROM t '
  . 'WHERE a <> 2 GROUP BY a, b';
my $NO_CLEANUP = 'VACUUM (INDEX_CLEANUP OFF, TRUNCATE OFF) t';
my $VACUUM = 'VACUUM (FREEZE, INDEX_CLEANUP ON, TRUNCATE OFF) t';

sub sql
{
	my ($statements) = @_;
	return $node->safe_psql('postgres', "$FORCE_INDEX $statements");
}

# A line for psql that runs statements in another session, and discards their rows.
sub meanwhile
{
	my ($statements) = @_;
	return "\n\\! psql -Xq -o /dev/null -d '@{[ $node->connstr ]} dbname=postgres' -c '$FORCE_INDEX' -c '$statements'\n";
}

sub prepare_table
{
	my ($nrows, @indexes) = @_;

	create_table($node, $nrows);
	sql('CREATE INDEX ti ON t USING gpubitmap (' . (shift(@indexes) // 'a, b, id, note') . ')');
	sql("CREATE INDEX ON t USING gpubitmap ($_)") for @indexes;
	sql('VACUUM (FREEZE, ANALYZE) t');
	return;
}

# The numbers that EXPLAIN ANALYZE shows, by label.  It leaves some out when they are 0.
sub figures
{
	my ($query, $settings) = @_;
	my $plan = sql(($settings // '') . "EXPLAIN (ANALYZE, COSTS OFF, TIMING OFF) $query");

	die "not an aggregate of bitmaps: $plan\n" if $plan !~ /GpuBitmapAggregate/;
	return { (map { ("$_ Pages" => 0) } qw(Settled Judged Unsettled)), $plan =~ /^ *([\w ]+): (\d+)/mg };
}

sub is_exact
{
	my ($name, %options) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)

	for my $device (qw(gpu cpu))
	{
		matches_seqscan(
			$node, $_, "$name, on the $device",
			plan => qr/GpuBitmapAggregate/,
			set => "SET gpubitmap.device = $device;" . ($options{set} // '')) for $COUNT, $FACETS;
	}
	return;
}

sub reconfigure
{
	my ($setting) = @_;
	$node->append_conf('postgresql.conf', $setting);
	$node->restart;
	return;
}

prepare_table(40_000);
sql('DELETE FROM t WHERE id % 400 = 0');
is_deeply(
	[ @{ figures($COUNT) }{ 'Settled Pages', 'Judged Pages', 'Hidden Rows', 'Heap Fetches' } ],
	[ 100, 0, 100, 0 ],
	'deleted rows are subtracted, and no page is read');
is_exact('a few changes');
is(figures($COUNT, 'SET gpubitmap.enable_verdicts = off;')->{'Unsettled Pages'},
	100, 'without verdicts their pages go to the heap');

# These are enough for a base, which the service then keeps.
sql('DELETE FROM t WHERE id % 2 = 0');
cmp_ok(figures($COUNT)->{Uploaded}, '>', 0, 'many changes become a blob');
sql('DELETE FROM t WHERE id % 400 = 1');
is_deeply(
	[ @{ figures($COUNT) }{ 'Uploaded', 'Hidden Rows', 'Heap Fetches' } ],
	[ 0, 20_100, 0 ],
	'another session sends only the later changes, and no row is hidden twice');
is_exact('a base and changes');

sql('UPDATE t SET a = a + 1 WHERE id % 100 = 3; BEGIN;' . add_rows(50_001, 50_100) . 'ROLLBACK');
is_deeply([ @{ figures($FACETS) }{ 'Pending Rows', 'Heap Fetches' } ],
	[ 500, 0 ], 'pending rows are counted from their stored values');
is_exact('pending rows, some of them aborted');
sql("SELECT gpubitmap_compact('ti')");
is_exact('the same rows, merged into a new segment');
sql($NO_CLEANUP);
is_exact('after pruning');
sql($VACUUM);
sql('DELETE FROM t WHERE id = 5;' . add_rows(60_001, 70_000));
is_exact('after VACUUM, with TIDs used again');
is_exact('in parallel',
	set => 'SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0;');

# Pages on which the index has no row need no verdict.
prepare_table(2000);
sql('DROP INDEX ti; DELETE FROM t WHERE (ctid::text::point)[0] IN (3, 4) OR (ctid::text::point)[0] >= 14');
sql('CREATE INDEX ti ON t USING gpubitmap (a, id)');
is_deeply([ @{ figures($COUNT) }{ 'Settled Pages', 'Judged Pages', 'Unsettled Pages' } ],
	[ 0, 0, 0 ], 'empty pages are passed over');
sql("DELETE FROM t WHERE ctid = '(5,1)'");
matches_seqscan($node, $COUNT, 'but not the page after them', plan => qr/GpuBitmapAggregate/);

# Pages with undecided rows get no verdict, so the query judges them under its own snapshot.
prepare_table(40_000);
my $WRITES = 'BEGIN; DELETE FROM t WHERE id % 4000 = 0; UPDATE t SET a = -1 WHERE id = 7;';
is_deeply(
	[ @{ figures($COUNT, $WRITES) }{ 'Judged Pages', 'Hidden Rows', 'Heap Fetches' } ],
	[ 11, 11, 0 ],
	'a transaction judges the pages that it has changed');
is_exact('with its own changes', set => $WRITES);
cmp_ok(figures($COUNT, 'BEGIN; DELETE FROM t WHERE id % 50 = 0;')->{'Unsettled Pages'},
	'>', 256, 'too many such pages go to the heap');
is_exact('with many of its own changes', set => 'BEGIN; DELETE FROM t WHERE id % 50 = 0;');

# A snapshot is older than some changes, which another session then settles.
sub count_under_old_snapshot
{
	my ($deleted, $points) = @_;

	prepare_table(20_000);
	sql("DELETE FROM t WHERE id = 20000; $COUNT");
	return sql("SET gpubitmap.test_points = '$points'; BEGIN ISOLATION LEVEL REPEATABLE READ;"
		  . "DECLARE c CURSOR FOR $COUNT;"
		  . meanwhile("DELETE FROM t WHERE $deleted")
		  . meanwhile($COUNT)
		  . 'FETCH c; COMMIT');
}

my $BEFORE = '19999|199990000';
is(count_under_old_snapshot('id < 100', ''), $BEFORE, 'changes of later rounds are left out');
is(count_under_old_snapshot('id < 5000', ''), $BEFORE, 'a base of a later round is not trusted');
isnt(count_under_old_snapshot('id < 5000', 'base_cover:skip'), $BEFORE, '... which would lose rows');

# The ledger is read, and then rows go, others take their TIDs, and the segment is replaced.
for my $action ('DELETE FROM t WHERE id < 5000', "$VACUUM;" . add_rows(30_001, 31_000),
	"$VACUUM;" . add_rows(30_001, 31_000) . "SELECT gpubitmap_compact('ti')")
{
	prepare_table(20_000);
	sql("DELETE FROM t WHERE id % 10 = 0; $COUNT");

	my $open_gate = hold_test_points($node);
	my $reader = start_client($node, 'reader', "$FORCE_INDEX SET gpubitmap.test_points = 'ledger_read:wait'", $COUNT);

	await_test_point($node);
	sql("$action; $COUNT");
	$open_gate->();
	is(finish($reader), "18000|180000000\n", "a count holds its ledger during: $action");
}

# Rows reach a segment while the WAL of their insertion is not flushed, so their page stays settled.
sub count_after_unflushed_insert
{
	my ($points) = @_;

	prepare_table(2000);
	sql("DELETE FROM t WHERE id = 2000; $COUNT; CHECKPOINT");

	my $writer = sql("SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'");

	freeze($writer);

	my (undef, $output) = $node->psql('postgres',
		    "$FORCE_INDEX BEGIN;"
		  . add_rows(2001, 2010)
		  . "SELECT FROM gpubitmap_compact('ti');"
		  . meanwhile("SET gpubitmap.test_points = \"$points\"; $COUNT")
		  . "COMMIT; $COUNT");

	kill 'CONT', $writer;
	return $output;
}

is(count_after_unflushed_insert('none:skip'), '2009|2019055', 'a verdict older than a row does not hide it');
is(count_after_unflushed_insert('segment_follow:skip'), '1999|1999000', '... as it would if the WAL were not followed');

# With two indexes, rows are pending in one and in a segment of the other, each way round.
for my $compacted (qw(ti t_b_idx))
{
	my $query = 'SELECT count(*), count(*) FILTER (WHERE b = 1) FROM t WHERE a = 3 OR b < 2';

	prepare_table(20_000, 'a', 'b');
	sql("DELETE FROM t WHERE id % 9 = 0; UPDATE t SET a = 3, b = b + 1 WHERE id % 500 = 1; "
		  . "SELECT gpubitmap_compact('$compacted')");
	matches_seqscan($node, $query, "two indexes, with $compacted compacted", plan => qr/GpuBitmapAggregate/);
	cmp_ok(figures($query)->{'Heap Fetches'}, '<=', 40, '... fetch the pending rows alone');
}

# The inputs of a pending row come from columns that are expressions, or of another type.
sql(<<~'SQL');
	CREATE TABLE e (name varchar(20), at timestamp, n int, tags text[]);
	CREATE INDEX ON e USING gpubitmap (name, at, (n % 5), tags);
	INSERT INTO e SELECT nullif('Name' || g % 3, 'Name0'), '2024-01-01'::timestamp + g * interval '1 hour', g,
		ARRAY['t' || g % 4] FROM generate_series(1, 300) g;
	DELETE FROM e WHERE n % 7 = 0;
	SQL
my $INPUTS = "SELECT lower(name), at::date, sum(n % 5), count(DISTINCT name), count(*) FILTER (WHERE tags && '{t1}') "
  . 'FROM e GROUP BY 1, 2';
matches_seqscan($node, $INPUTS, 'expressions of pending rows', plan => qr/GpuBitmapAggregate/);
is(figures($INPUTS)->{'Heap Fetches'}, 0, '... need no fetch');

prepare_table(40_000);
sql('DELETE FROM t WHERE id % 3 = 0');
reconfigure('gpubitmap.derived_memory = 0');
is_exact('without memory for derived blobs');
is(figures($COUNT)->{'Heap Fetches'}, 0, '... each query derives its own');
cmp_ok(figures($COUNT)->{Uploaded}, '>', 0, '... and uploads them');

# Each index leaves a base of 26 kB behind, so that the later ones must evict the earlier.
reconfigure('gpubitmap.derived_memory = 1MB');
sql('CREATE TABLE halved WITH (autovacuum_enabled = off) AS SELECT g % 2 AS odd FROM generate_series(1, 200000) g');

my $old_snapshot = start_client($node, 'old', 'BEGIN ISOLATION LEVEL REPEATABLE READ', 'SELECT pg_sleep(600)');
my $HALVED = 'SELECT count(*) FROM halved WHERE odd >= 0';
my $NEW_INDEX = 'DROP INDEX IF EXISTS hi; CREATE INDEX hi ON halved USING gpubitmap (odd);';

$node->poll_query_until('postgres', "SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'");
sql('DELETE FROM halved WHERE odd = 1');
is(sql('SET client_min_messages = warning;' . "$NEW_INDEX $HALVED;" x 45), join("\n", (100_000) x 45),
	'more bases than fit in memory');
is_deeply([ @{ figures($HALVED) }{ 'Hidden Rows', 'Uploaded' } ], [ 100_000, 0 ], '... and the last is shared');
end_client($node, $old_snapshot);

# With a worker, queries and the worker share one ledger.
reconfigure("gpubitmap.derived_memory = 16MB\ngpubitmap.verdict_worker_threshold = 0");
ok(eventually(sub { figures($COUNT)->{'Settled Pages'} == sql("SELECT relpages FROM pg_class WHERE relname = 't'") }),
	'a worker settles the table');
sql('UPDATE t SET b = -1 WHERE id % 3 = 1');
is_exact('while the worker catches up');
ok(eventually(sub { join('|', @{ figures($COUNT) }{ 'Hidden Rows', 'Judged Pages', 'Uploaded' }) eq '26667|0|0' }),
	'and then nothing is left to read or to upload');

# A worker that is out of time leaves all but one of the new segments, so the ledger is incomplete.
reconfigure("gpubitmap.test_points = 'ledger_time:skip'");
ok(eventually(sub { figures($COUNT); sql('SELECT count(worker_pid) FROM gpubitmap_verdicts') }),
	'a worker starts');
sql("ALTER INDEX ti SET (pending_limit = 64);" . add_rows(50_001, 60_000)
	  . 'DELETE FROM t WHERE id % 7 = 0');
is_exact('with segments that the worker has had no time for');
cmp_ok(figures($COUNT)->{Segments}, '>', 2, '... of which there are several');

done_testing();
