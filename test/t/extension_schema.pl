# The extension works from a schema off the search path, and can be dropped and created again.
use strict;
use warnings;

use GpuBitmapTest;
use Test::More;

my $node = new_node('schema');
my $count_objects = join ' + ',
  map { "(SELECT count(*) FROM pg_$_)" } qw(am amop amproc opclass opfamily operator proc type);

$node->safe_psql(
	'postgres', q{
	DROP EXTENSION gpubitmap;
	CREATE EXTENSION citext;
	CREATE SCHEMA "Odd ""name";
	CREATE TABLE t AS SELECT g AS id, g % 7 AS a, ('Key' || g % 5)::citext AS b
		FROM generate_series(1, 10000) g;
	VACUUM ANALYZE t;
});
my $objects_before = $node->safe_psql('postgres', "SELECT $count_objects");

foreach my $schema ('"Odd ""name"', 'public')
{
	$node->safe_psql(
		'postgres', qq{
		CREATE EXTENSION gpubitmap SCHEMA $schema;
		SELECT $schema.gpubitmap_add_opclass('citext');
		CREATE INDEX ti ON t USING gpubitmap (a, b);
		SELECT $schema.gpubitmap_compact('ti'), $schema.gpubitmap_verify('ti', true);
		TABLE $schema.gpubitmap_gpus;
	});
	matches_seqscan($node, "SELECT id FROM t WHERE a = 3 AND b = 'KEY2'", "in $schema");

	$node->safe_psql('postgres', 'DROP EXTENSION gpubitmap CASCADE');
	is($node->safe_psql('postgres', "SELECT $count_objects"),
		$objects_before, "dropping it from $schema leaves nothing behind");
}

# A backend that has the library loaded meets an access method with a new OID.
my $round = q{
	CREATE EXTENSION gpubitmap;
	CREATE INDEX ON t USING gpubitmap (a);
	EXPLAIN (COSTS OFF) SELECT count(*) FROM t WHERE a <> 3;
	SELECT count(*) FROM t WHERE a <> 3;
	DROP EXTENSION gpubitmap CASCADE;
	SELECT count(*) FROM t WHERE a <> 3;
};
like(
	$node->safe_psql('postgres', $FORCE_INDEX . $round x 2),
	qr/(?:GpuBitmap.*?^8571\n8571$ .*?){2}/msx,
	'it can be dropped and created again in one connection');

done_testing();
