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
run('DROP INDEX second, third');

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

for my $point (qw(pages_allocated flush_written merge_written before_publish))
{
	create_table($node, 0);
	run('CREATE INDEX ti ON t USING gpubitmap (a, b, id) WITH (pending_limit = 64);' . add_rows(1, 7000));

	like(run_failing($point, add_rows(7001, 9000)), qr/"$point" failed/, "$point: the insert fails");
	cmp_ok(space_of($node, 'orphaned_pages'), '>', 0, 'and leaves pages behind');
	is(run_failing($point, add_rows(7001, 8000)), '', 'the next insert does not try again');
	is(space_of($node, 'orphaned_pages'), 0, 'but frees those pages');
	answers_well($node, "$point, backed off");

	run(add_rows(8001, 14_000));
	is(space_of($node, 'pending_pages <= 8 AND segments <= 3'), 't', 'later inserts catch up');

	like(run_failing($point, add_rows(1, 300) . 'DELETE FROM t WHERE id % 4 <> 0; VACUUM t'),
		qr/"$point" failed/, 'VACUUM fails likewise');
	run('VACUUM t');
	is(space_of($node, 'pending_pages, orphaned_pages'), '0|0', 'and the next one recovers');
	answers_well($node, "$point, recovered");
}

# On a full disk, the pages of a failed flush are all the room that inserts have.
create_table($node, 0);
run('CREATE INDEX ti ON t USING gpubitmap (a, b, id) WITH (pending_limit = 64)');
run_failing('flush_written', add_rows(1, 3000));
is(space_of($node, 'free_pages = 0 AND orphaned_pages > 0'), 't', 'a flush has taken the last page');
is(run_failing('file_extending', add_rows(1, 100)), '', 'an insert takes it back');
like(run_failing('file_extending', add_rows(101, 3000)), qr/"file_extending" failed/, 'until it is full');
answers_well($node, 'a full disk');

# A real shortage of space: the flush of a long list needs a temporary file.
create_table($node, 0);
run('CREATE INDEX ti ON t USING gpubitmap (a, b, note) WITH (pending_limit = 8192);'
	  . add_rows(1, 30_000));
my $LITTLE = "SET maintenance_work_mem = '1MB';";
like(($node->psql('postgres', "$LITTLE SET temp_file_limit = 0; VACUUM t"))[2],
	qr/temp_file_limit/, 'a flush runs out of temporary space');
answers_well($node, 'out of space');
run("$LITTLE VACUUM t");
is(space_of($node, 'pending_pages, orphaned_pages'), '0|0', 'with space it flushes, in batches');
answers_well($node, 'flushed in batches');

# Maintenance must not need the service, even where queries may not do without it.
$node->append_conf('postgresql.conf', 'max_worker_processes = 0');
$node->restart;
run(add_rows(1, 70_000) . 'DELETE FROM t WHERE id % 2 = 0; VACUUM t');
run("SELECT gpubitmap_compact('ti')");
is(space_of($node, 'segments, pending_pages'), '1|0', 'flushes and merges work without a GPU');
index_is_sound($node, 'ti');

done_testing();
