# A timeout ends a sweep of a dictionary between two values.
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

done_testing();
