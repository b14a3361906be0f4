# Partitions of one shape are counted without their scans being started.  EXPLAIN starts them all, so
# each query here also runs by itself.
use strict;
use warnings;

use GpuBitmapTest;
use Test::More;

my $node = new_node('partitions', conf => "jit = off\nautovacuum = off\nplan_cache_mode = force_generic_plan\ngpubitmap.enable_scan = off");

# In "swapped" the same column numbers have other types.  "nested" has partitions of its own.
$node->safe_psql('postgres', q{
	CREATE TABLE whole (part int, level int, name text, at date) PARTITION BY LIST (part);
	SELECT format('CREATE TABLE p%s PARTITION OF whole FOR VALUES IN (%1$s)', g) FROM generate_series(0, 39) g \gexec
	CREATE TABLE swapped (part int, level int, at date, name text);
	ALTER TABLE whole ATTACH PARTITION swapped FOR VALUES IN (40);
	CREATE TABLE nested PARTITION OF whole FOR VALUES IN (41, 42) PARTITION BY LIST (part);
	CREATE TABLE p41 PARTITION OF nested FOR VALUES IN (41);
	CREATE TABLE p42 PARTITION OF nested FOR VALUES IN (42);
	INSERT INTO whole SELECT g / 1000, g % 1000 + g / 1000, 'n' || g % (5 + g / 1000), date '2020-01-01' + g / 70
	FROM generate_series(1000, 42999) g;
	CREATE INDEX ON whole USING gpubitmap (part, level, name, at);
	VACUUM ANALYZE whole;
});

my %served = (plan => qr/GpuBitmapAggregate/);
my $grouped = q{SELECT name, date_trunc('month', at), count(*), sum(level) FILTER (WHERE name > 'n3'), max(at)
	FROM whole WHERE level BETWEEN 30 AND 900 AND name <> 'n1' GROUP BY 1, 2};
my $rescanned = 'SELECT p, (SELECT sum(level) FROM whole WHERE part IN (p, 41) AND level > p) FROM generate_series(0, 44, 4) p';

sub check_queries
{
	my ($state) = @_;

	matches_seqscan($node, $grouped, "$state: groups", %served);
	matches_seqscan($node, $rescanned, "$state: pruned anew for each outer row", %served);
	return;
}

# The indexes that a statement locks, and those that it reads.
sub locked_and_read
{
	my ($statement) = @_;

	return $node->safe_psql('postgres', qq{
		$FORCE_INDEX PREPARE q(int) AS $statement; EXECUTE q(0) \\g /dev/null
		SELECT pg_stat_force_next_flush() \\g /dev/null
		BEGIN; EXECUTE q(7) \\g /dev/null
		SELECT count(*), sum(pg_stat_get_xact_numscans(relation)) FROM pg_locks JOIN pg_class c ON c.oid = relation
		WHERE pid = pg_backend_pid() AND relkind = 'i' AND relnamespace = 'public'::regnamespace;
	});
}

check_queries('frozen');
is(locked_and_read('SELECT count(*) FROM whole WHERE level > $1'), '43|43', 'each index is locked, and counts one scan');
is(locked_and_read('SELECT count(*) FROM whole WHERE part IN ($1, 9)'), '2|2', 'but none that is pruned at the start');
is(locked_and_read('SELECT count(*) FROM whole WHERE part = (SELECT $1)'), '43|1', 'one that is pruned later is not read');
matches_seqscan($node, 'SELECT count(*) FROM whole WHERE part = (SELECT 99)', 'all are pruned', %served);
matches_seqscan($node, 'SELECT count(*) FROM whole WHERE level = (SELECT NULL::int)', 'no row can match', %served);

my $cursor = "$FORCE_INDEX BEGIN; DECLARE c CURSOR FOR SELECT count(*) FROM whole";

like($node->safe_psql('postgres', $cursor =~ s/DECLARE/EXPLAIN DECLARE/r), $served{plan}, 'a cursor is served');
like(($node->psql('postgres', "$cursor; $_"))[2], qr/being used by active queries/, "and refuses $_")
  for 'TRUNCATE p20', 'REINDEX INDEX p20_part_level_name_at_idx';
$node->safe_psql('postgres', q{
	CREATE TABLE loose (part int, level int) PARTITION BY LIST (part);
	CREATE TABLE loose0 PARTITION OF loose FOR VALUES IN (0);
	CREATE TABLE loose1 PARTITION OF loose FOR VALUES IN (1);
	INSERT INTO loose SELECT g % 2, g FROM generate_series(1, 1000) g;
	CREATE INDEX ON loose0 USING gpubitmap (level);
	CREATE INDEX own ON loose1 USING gpubitmap (level);
	VACUUM ANALYZE loose;
});
$cursor =~ s/whole/loose WHERE level > 5/;
like($node->safe_psql('postgres', $cursor =~ s/DECLARE/EXPLAIN DECLARE/r), $served{plan}, 'so is one on indexes of the partitions alone');
like(($node->psql('postgres', "$cursor; DROP INDEX own"))[2], qr/being used by active queries/, 'which cannot be dropped under it');

like(
	plan_of($node, 'SELECT count(*) FROM whole WHERE level > 900',
		set => 'SET gpubitmap.enable_scan = on; SET parallel_setup_cost = 1; SET max_parallel_workers_per_gather = 8'),
	qr/^Custom Scan \(GpuBitmapAggregate\)\n  ->  Append/, 'small partitions are not worth workers');

my @calls = plan_of($node, $grouped, analyze => 1, set => $FORCE_INDEX) =~ /Engine Calls: ([1-9]\d*)/g;

is("@calls", 1, 'all shapes share one call');
matches_seqscan($node, $grouped, 'with little memory', %served, set => q{SET work_mem = '100kB'; SET hash_mem_multiplier = 100});
matches_seqscan($node, $grouped, 'serializable', %served, set => q{SET default_transaction_isolation = serializable});

$node->safe_psql('postgres', q{
	DELETE FROM whole WHERE part IN (3, 40) AND level % 3 = 0;
	UPDATE whole SET name = 'new' WHERE part IN (5, 42) AND level % 50 = 0;
	INSERT INTO whole VALUES (0, 50, 'first', '2020-02-02'), (8, 50, 'far', '200000-01-01');
});
check_queries('changed');
matches_seqscan($node, $grouped, 'without verdicts', %served, set => 'SET gpubitmap.enable_verdicts = off');

# The segments of these two still cover the pages that are cut off.
$node->safe_psql('postgres', q{
	DELETE FROM whole WHERE part IN (11, 12) AND level > 800;
	VACUUM (INDEX_CLEANUP ON) p11, p12;
	DELETE FROM p12 WHERE level = 100;
});
is($node->safe_psql('postgres', q{SELECT pg_relation_size('p11') < pg_relation_size('p10')}), 't', 'VACUUM has truncated a partition');
check_queries('truncated');
is($node->safe_psql('postgres', "$FORCE_INDEX SELECT count(*) FROM whole WHERE part IN (11, 12)"),
	seqscan_rows($node, 'SELECT count(*) FROM whole WHERE part IN (11, 12)'), 'its removed rows are not counted');

done_testing();
