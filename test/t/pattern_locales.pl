# Searches for patterns agree with PostgreSQL in other encodings, and where case is not as in English.
use strict;
use warnings;

use GpuBitmapTest;
use Test::More;

my $node = new_node('pattern_locales');

# Each string of up to four of these is a value, and each of up to two is in some patterns.
sub compare
{
	my ($database, $collation, @letters) = @_;
	my $letter = 'unnest(ARRAY[' . join(', ', q{''}, @letters) . '])';
	my $patterns = qq{SELECT DISTINCT format(shape, a, b) FROM $letter a, $letter b,
		unnest('{%%%s%s%%, %s_%s%%, %%%s%s}'::text[]) shape};

	$node->safe_psql($database, qq{
		DROP TABLE IF EXISTS words;
		CREATE TABLE words AS SELECT (a || b || c || d) COLLATE "$collation" AS word
			FROM $letter a, $letter b, $letter c, $letter d;
		CREATE INDEX ON words USING gpubitmap (word);
		VACUUM (FREEZE, ANALYZE) words});
	for my $condition ('word LIKE', 'word ILIKE', 'lower(word) LIKE', 'upper(word) LIKE')
	{
		my $query = $node->safe_psql($database, qq{
			SELECT 'SELECT ' || string_agg(format('count(*) FILTER (WHERE $condition %L)', p), ', ') || ' FROM words'
			FROM ($patterns) s (p)});

		matches_seqscan($node, $query, "$condition in $database under $collation",
			db => $database, set => 'SET gpubitmap.enable_scan = off', plan => qr/GpuBitmapAggregate/);
	}
	cmp_ok($node->safe_psql($database, 'SELECT count(DISTINCT word) FROM words'),
		'>=', 1024, 'there are enough values for a search');
	return;
}

for my $encoding (qw(LATIN1 EUC_JP))
{
	$node->safe_psql('postgres', "CREATE DATABASE \"$encoding\" ENCODING '$encoding' TEMPLATE template0");
	$node->safe_psql($encoding, 'CREATE EXTENSION gpubitmap');
}

# These bytes would continue a character in UTF-8.
compare('LATIN1', 'C', q{'a'}, q{'A'}, q{'b'}, map { "chr($_)" } 0xA9, 0xC9, 0xE9);

# The bytes of the last letter lie astride two of the one before.
compare('EUC_JP', 'C', q{'a'}, q{'A'}, q{'b'}, map { "convert_from('\\x$_', 'EUC_JP')" } qw(a4a4 b0a4 a4b0));

SKIP:
{
	skip 'PostgreSQL was built without ICU', 1
	  if !$node->safe_psql('postgres', q{SELECT count(*) FROM pg_collation WHERE collname = 'tr-x-icu'});

	# The dotless i, the dotted I, the I with a grave, and the combining dot above
	compare('postgres', "$_-x-icu", q{'i'}, q{'I'}, map { "chr($_)" } 0x131, 0x130, 0xCC, 0x307) for qw(tr lt en);
}

done_testing();
