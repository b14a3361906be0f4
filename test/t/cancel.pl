# A timeout ends a sweep of a dictionary between two values, and a join between two matches.
use strict;
use warnings;

use GpuBitmapTest;
use Test::More;

my $node = new_node('cancel');

$node->safe_psql(
	'postgres', q{
	CREATE TABLE pages AS SELECT repeat('a', 110) || g AS title FROM generate_series(1, 1000) g;
	CREATE INDEX ON pages USING gpubitmap (title);
	VACUUM ANALYZE pages;
});

# Each value takes most of a second, and the dictionary is read in one piece.
my $matches = q{title LIKE ANY ((SELECT array_fill('%' || repeat('a', 50) || 'b%', '{200000}'))::text[])};

foreach my $query ("SELECT * FROM pages WHERE $matches",
	"SELECT count(*) FILTER (WHERE $matches) FROM pages WHERE title > 'a'")
{
	like(
		$node->safe_psql('postgres', "$FORCE_INDEX SET cpu_operator_cost = 0; EXPLAIN $query"),
		qr/Cond: .*~~|GpuBitmapAggregate/,
		'the index evaluates the patterns');
	$node->psql(
		'postgres', "$FORCE_INDEX SET cpu_operator_cost = 0; SET statement_timeout = '500ms'; $query",
		stderr => \my $error,
		timeout => 90);
	like($error, qr/statement timeout/, 'and stops when the time is up');
}

# Unknown to the planner, the first row has 27 billion matches, which a filter then drops.
$node->safe_psql(
	'postgres', q{
	CREATE TABLE triples AS SELECT g % 10 AS a, g % 10 AS b, g % 10 AS c FROM generate_series(1, 20000) g;
	CREATE INDEX ON triples USING gpubitmap (a, b, c);
	CREATE TABLE twins WITH (autovacuum_enabled = off) AS SELECT g AS k, 1 AS n FROM generate_series(0, 9) g;
	VACUUM ANALYZE triples, twins;
	INSERT INTO twins SELECT 1, g FROM generate_series(1, 3000) g;
});

my $join = 'SELECT count(*) FROM triples JOIN twins x ON x.k = a JOIN twins y ON y.k = b JOIN twins z ON z.k = c '
  . 'WHERE x.n + y.n + z.n = 0';
my $dear_rows = 'SET cpu_tuple_cost = 10; SET jit = off;';

like($node->safe_psql('postgres', "$dear_rows EXPLAIN $join"), qr/GpuBitmapJoin(.*\n\s+Dimension Key){3}/s, 'the index serves a join');
$node->psql('postgres', "$dear_rows SET statement_timeout = '500ms'; $join", stderr => \my $error, timeout => 90);
like($error, qr/statement timeout/, 'which stops when the time is up');

done_testing();
