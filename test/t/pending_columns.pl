# The shared columns of a pending list: queries use them, and never once they are out of date.
use strict;
use warnings;

use GpuBitmapTest;
use Test::More;

my $node = new_node('pending_columns', conf => "autovacuum = off\nallow_in_place_tablespaces = on");
my $COUNT = 'SELECT count(*), sum(id) FROM t WHERE a BETWEEN -3 AND 2';
my @QUERIES = (
	$COUNT,
	'SELECT a, count(*), min(length(note)), sum(price) FROM t WHERE a IN (-5, 0, 4) AND f < 0.5 GROUP BY a',
	'SELECT count(*), count(price) FROM t WHERE a IS NULL OR NOT f >= 0',
	"SELECT id, a, md5(note), price FROM t WHERE note < 'n2' AND a <> 1",
	'SELECT kind, count(*), sum(price) FROM t JOIN d USING (a) WHERE kind > 0 AND f > -1 GROUP BY kind');

sub sql
{
	my ($statements) = @_;
	return $node->safe_psql('postgres', "$FORCE_INDEX $statements");
}

sub insertion
{
	my ($first, $last) = @_;
	return "INSERT INTO t SELECT g, nullif(g % 13 - 6, 6), nullif(g % 7 - 3, 3) / 2.0,
		'n' || nullif(g % 31, 0), nullif(g % 5, 0) * 1.25 FROM generate_series($first, $last) g;";
}

sub are_exact
{
	my ($name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)

	matches_seqscan($node, $QUERIES[$_], "$name: query $_") for 0 .. $#QUERIES;
	return;
}

# How many pages of the index a count reads, in a new session, once another has run it.
sub pages_read
{
	sql($COUNT);
	my @lines = split /\n/,
	  sql("BEGIN; $COUNT; SELECT pg_stat_get_xact_blocks_fetched('ti'::regclass); COMMIT");
	return $lines[-1];
}

sql("CREATE TABLE t (id int, a smallint, f float8, note text, price numeric);
	CREATE INDEX ti ON t USING gpubitmap (id, a, f, note, price) WITH (pending_limit = 8192);
	CREATE TABLE d AS SELECT a::smallint, a % 3 AS kind FROM generate_series(-6, 5) a;
	ALTER TABLE d ADD PRIMARY KEY (a);" . insertion(1, 6000) . 'ANALYZE');
cmp_ok(pages_read(), '<', 10, 'a query does not read the full pages');
are_exact('a long list');

sql(insertion(6001, 6300));
are_exact('a few more pages');
sql(insertion(6301, 9000));
are_exact('many more pages');
cmp_ok(pages_read(), '<', 10, 'the columns follow the list');

sql("INSERT INTO t SELECT g, 0, 0, 'n1' || repeat('x', 20000), 1 FROM generate_series(9001, 9005) g");
are_exact('a last row that reaches into the tail');
sql(insertion(9006, 9500));
are_exact('rows of several pages');

# The list keeps its pages and its length, but the deleted rows' pages become all-visible.
sql('DELETE FROM t WHERE id % 3 = 0');
are_exact('deleted rows');
like(($node->psql('postgres', "SET gpubitmap.test_points = 'vacuum_cleanup:error'; VACUUM (INDEX_CLEANUP ON) t"))[2],
	qr/vacuum_cleanup/, 'VACUUM stops before it flushes the list');
are_exact('vacuumed rows');
sql(insertion(10_001, 14_000));
are_exact('their TIDs in use again');

sql("CREATE TABLESPACE other LOCATION ''");
sql('BEGIN; ALTER INDEX ti SET TABLESPACE other;' . insertion(20_001, 24_000) . "$COUNT; ROLLBACK");
sql(insertion(30_004, 34_100));
are_exact('after a copy of the file was given up');

sql("SELECT gpubitmap_compact('ti');" . insertion(40_001, 52_000));
are_exact('after a flush');

$node->append_conf('postgresql.conf', 'gpubitmap.derived_memory = 0');
$node->restart;
cmp_ok(pages_read(), '>', 60, 'without shared memory a query reads the whole list');
are_exact('without shared memory');

done_testing();
