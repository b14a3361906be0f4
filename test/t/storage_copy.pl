# From PostgreSQL 17 on, COPY holds its rows back and writes them as segments.  Nobody may notice.
use strict;
use warnings;

use GpuBitmapStorage;
use GpuBitmapTest;
use Test::More;

my $node = new_node(
	'copy',
	allows_streaming => 1,
	conf => "autovacuum = off\nmax_prepared_transactions = 1\nenable_seqscan = off\njit = off");
my $standby = new_standby($node, 'standby');
my $COUNT = 'SELECT count(*) FROM t WHERE a >= 0';

sub run { return $node->safe_psql('postgres', $_[0]) }

# The statement that copies the rows 1 to n, from a file that it writes here.
sub copy_rows
{
	my ($nrows) = @_;
	my $file = $node->basedir . "/rows_$nrows";

	run("COPY (SELECT g, g % 7, nullif(g % 11, 0), 'n' || g % 500 FROM generate_series(1, $nrows) g) TO '$file'");
	return "COPY t FROM '$file'";
}

my ($FEW, $MANY) = map { copy_rows($_) } 100, 30_000;

sub start_afresh
{
	my ($statements) = @_;

	create_table($node, 0);
	run('CREATE INDEX ti ON t USING gpubitmap (a, b, id, note);' . ($statements // ''));
	return;
}

# Has a trigger run the body when that row comes.
sub trigger_at
{
	my ($when, $id, $body) = @_;
	return qq{
		CREATE OR REPLACE FUNCTION at_row() RETURNS trigger LANGUAGE plpgsql AS \$\$ BEGIN $body; RETURN NEW; END \$\$;
		CREATE TRIGGER at_row $when INSERT ON t FOR EACH ROW WHEN (NEW.id = $id) EXECUTE FUNCTION at_row();};
}

sub has_rows
{
	my ($nrows, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	is(run($COUNT), $nrows, "$name: the rows are counted");
	return answers_well($node, $name);
}

start_afresh($FEW);
is(space_of($node, 'segments, pending_pages'), '0|1', 'a few rows join the pending list');
run("BEGIN; $MANY; PREPARE TRANSACTION 'copied'; COMMIT PREPARED 'copied'");
has_rows(30_100, 'many rows');
$node->wait_for_catchup($standby);
answers_well($standby, 'on a standby');

# A row that is already in the table must be found.  A wrong count divides by zero.
like(plan_of($node, $COUNT), $USES_INDEX, "the triggers' query uses the index");
for my $when (qw(BEFORE AFTER))
{
	my $parallel = $node->pg_version >= 16 ? 'debug_parallel_query' : 'force_parallel_mode';
	my $expected = $when eq 'BEFORE' ? 20_000 : 30_000;

	start_afresh(trigger_at($when, 20_001, "PERFORM 1 / (($COUNT) = $expected)::int"));
	is(($node->psql('postgres', "SET $parallel = on; $MANY"))[2], '', "$when: a trigger's worker finds the rows so far");
	has_rows(30_000, "$when: afterwards");
}

start_afresh(qq{
	CREATE FUNCTION use_cursor() RETURNS trigger LANGUAGE plpgsql AS \$\$
	DECLARE c refcursor := 'c'; n int;
	BEGIN
		IF TG_WHEN = 'BEFORE' THEN OPEN c FOR $COUNT; ELSE FETCH c INTO n; RAISE NOTICE 'found %', n; END IF;
		RETURN NULL;
	END \$\$;
	CREATE TRIGGER opens BEFORE INSERT ON t EXECUTE FUNCTION use_cursor();
	CREATE TRIGGER fetches AFTER INSERT ON t EXECUTE FUNCTION use_cursor();});
like(($node->psql('postgres', $FEW))[2], qr/found 100$/, 'so does a cursor that was opened before them');

# PL/pgSQL evaluates this without the executor.
start_afresh(trigger_at('BEFORE', 20_001, q{NEW.note := gpubitmap_verify('ti', true)::text}) . $MANY);
has_rows(30_000, 'gpubitmap_verify in a trigger');

start_afresh('ALTER TABLE t ADD CHECK (id <> 29000)');
$node->psql(
	'postgres', qq{
	$MANY;
	BEGIN; $FEW; SAVEPOINT s; $MANY; ROLLBACK TO s; $FEW;
	DO \$\$ BEGIN $MANY; EXCEPTION WHEN check_violation THEN $FEW; END \$\$;
	COMMIT;}, on_error_stop => 0);
has_rows(300, 'rows of a failed COPY are dropped');

# An inner COPY fails, while the outer one has rows.
start_afresh("ALTER TABLE t ADD CHECK (note <> 'bad');"
	  . trigger_at('BEFORE', 20_001,
		q{BEGIN COPY t FROM PROGRAM 'echo 0,1,1,good; echo 0,1,1,bad' (FORMAT csv); EXCEPTION WHEN check_violation THEN END})
	  . $MANY);
has_rows(30_000, 'but not those of a COPY around it');

run(qq{
	DROP TABLE t;
	CREATE TABLE t (id int, a int, b int, note text) PARTITION BY LIST (a);
	CREATE TABLE t_few PARTITION OF t FOR VALUES IN (0);
	CREATE TABLE t_rest PARTITION OF t DEFAULT;
	CREATE INDEX ON t USING gpubitmap (a, id);
	CREATE INDEX ON t USING gpubitmap (b, note);
	SET maintenance_work_mem = '4MB';
	$MANY; $MANY;});
index_is_sound($node, $_, "partitions, with little memory: $_ is sound")
  for map { ("${_}_a_id_idx", "${_}_b_note_idx") } qw(t_few t_rest);
matches_seqscan($node, 'SELECT id FROM t WHERE a < 2 AND b = 3', 'partitions');

SKIP:
{
	skip 'COPY holds rows from PostgreSQL 17 on', 1 if $node->pg_version < 17;
	check_holding();
	check_interruptions();
}
done_testing();

# Runs statements until they wait at a test point or in a trigger.  The returned function lets them
# end, and gives their messages.
sub pause
{
	my (@statements) = @_;
	my $release = hold_test_points($node);
	my $client = start_client($node, 'paused', @statements);

	await_test_point($node);
	return sub { $release->(); return finish($client) };
}

# Has the index got any rows when the statements are at row 29,000?
sub shows_rows_early
{
	my (@statements) = @_;
	my $resume = pause(@statements);
	my $shows = space_of($node, 'segments + pending_pages > 0');

	is($resume->(), '', 'the statement ends');
	return $shows;
}

sub check_holding
{
	my $pause = 'ALTER TABLE t ADD CHECK (id <> 29000 OR pg_advisory_xact_lock_shared(4242) IS NOT NULL);';

	start_afresh($pause);
	is(shows_rows_early($MANY), 'f', 'COPY holds its rows');
	is(space_of($node, 'segments, pending_pages, free_pages'), '1|0|0', 'and writes each once');
	start_afresh($pause);
	is(shows_rows_early("SET maintenance_work_mem = '2MB'", $MANY), 't', 'within maintenance_work_mem');
	has_rows(30_000, 'in several parts');
	for my $second ('', 'CREATE INDEX ON t USING gpubitmap (b, a, id, note)')
	{
		start_afresh("$pause $second");
		is( shows_rows_early("SET maintenance_work_mem = '8MB'", $MANY),
			$second ? 't' : 'f',
			$second ? 'which two indexes share' : 'of which one index may take a quarter');
	}
	start_afresh($pause);
	is(shows_rows_early('BEGIN ISOLATION LEVEL SERIALIZABLE', $MANY), 't', 'but not under SERIALIZABLE');

	start_afresh($pause . q{
		CREATE TABLE feed (id int);
		CREATE FUNCTION upsert() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			INSERT INTO t SELECT g, 1, 1 FROM generate_series(28000, 29000) g ON CONFLICT DO NOTHING;
			RETURN NEW; END $$;
		CREATE TRIGGER upsert BEFORE INSERT ON feed FOR EACH ROW EXECUTE FUNCTION upsert();});
	is(shows_rows_early(q{COPY feed FROM PROGRAM 'echo 1'}), 't', 'nor those of an INSERT within it');

	# VACUUM frees TIDs among the held ones, and cleans the index without them.
	start_afresh(add_rows(1, 20_000) . "DELETE FROM t WHERE id % 2 = 0; VACUUM t; DELETE FROM t WHERE id % 3 = 0; $pause");

	my $before = run($COUNT);
	my $resume = pause($MANY);

	run('VACUUM (TRUNCATE OFF) t;' . add_rows(1, 9000));
	is(run($COUNT), $before + 9000, 'others count their own rows meanwhile');
	$resume->();
	has_rows($before + 39_000, 'with VACUUM and INSERT meanwhile');
	return;
}

sub check_interruptions
{
	my $wait = "SET gpubitmap.test_points = 'rows_written:wait'";

	start_afresh();
	like(($node->psql('postgres', "SET gpubitmap.test_points = 'rows_written:error'; $MANY"))[2],
		qr/WARNING: +could not flush or merge/, 'a failure to write segments is a warning');
	has_rows(30_000, 'and the pending list takes the rows');
	is(space_of($node, 'orphaned_pages'), 0, 'with the pages that were written');

	# The first COPY has the merge lock, and pages that nothing leads to yet.
	start_afresh();
	my $resume = pause($wait, $MANY);

	# If it waited anew at each of its 37 releases, this would take 111 seconds.
	run("ALTER INDEX ti SET (pending_limit = 8); SET maintenance_work_mem = '128kB'; SET deadlock_timeout = '3s';
		SET statement_timeout = '100s'; $MANY");
	is(run($COUNT), 30_000, 'a second COPY gets past one that is stuck');
	is($resume->(), '', 'which then ends');
	has_rows(60_000, 'two at once');

	start_afresh(trigger_at('BEFORE', 20_001,
		q{BEGIN PERFORM count(*) FROM t; EXCEPTION WHEN query_canceled THEN SET gpubitmap.test_points = ''; END}));
	$resume = pause($wait, $MANY);
	run("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE application_name = 'paused'");
	$node->poll_query_until('postgres', "SELECT ($COUNT) = 30000");
	is($resume->(), '', 'a trigger catches a cancel of the writing');
	has_rows(30_000, 'which is taken up again');

	start_afresh($FEW);
	$resume = pause($wait, $MANY);
	run('CHECKPOINT');
	$node->stop('immediate');
	$node->start;
	$resume->();
	run($MANY);
	has_rows(30_100, 'after a crash');
	is(space_of($node, 'orphaned_pages'), 0, 'no page is lost');
	return;
}
