# SampleDatabase.pm
#	  Indexes of many kinds, for tests that move a database and expect all of them to work after.
package SampleDatabase;

use strict;
use warnings;

use Exporter 'import';
use GpuBitmapTest;
use Test::More;

our @EXPORT_OK = qw(create_sample check_sample index_definitions);

# Leaves segments, dead rows and pending rows.
sub create_sample
{
	my ($node, $db) = @_;
	$node->safe_psql(
		$db, q{
		CREATE EXTENSION IF NOT EXISTS gpubitmap;
		CREATE EXTENSION citext;
		SELECT gpubitmap_add_opclass('citext');
		CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad');

		CREATE TABLE things (id int, a int, name text, email citext, mood mood, day date, tags int[]);
		CREATE VIEW fresh_things (id, a, name, email, mood, day, tags) AS
			SELECT g, nullif(g % 13, 0), 'name ' || g % 101, ('User' || g % 17)::citext,
				(enum_range(NULL::mood))[1 + g % 3], date '2020-01-01' + g / 20, ARRAY[g % 5, g % 7]
			FROM generate_series(1, 20000) g;
		INSERT INTO things TABLE fresh_things;

		CREATE INDEX things_all ON things USING gpubitmap (a, name, email, mood, tags)
			WITH (encoding = equality, pending_limit = 512);
		CREATE INDEX things_day ON things USING gpubitmap (day) WITH (encoding = sliced);
		CREATE INDEX things_some ON things USING gpubitmap ((id % 50)) WHERE id > 100;

		CREATE TABLE parts (id int, a int) PARTITION BY HASH (id);
		CREATE TABLE part0 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 0);
		CREATE TABLE part1 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 1);
		CREATE INDEX ON parts USING gpubitmap (a);
		INSERT INTO parts SELECT id, a FROM things;

		DELETE FROM things WHERE id % 19 = 0;
		VACUUM ANALYZE;
		INSERT INTO things SELECT * FROM fresh_things LIMIT 200;
	});
	return;
}

sub index_definitions
{
	my ($node, $db) = @_;
	return $node->safe_psql($db,
		"SELECT indexdef FROM pg_indexes WHERE indexdef ~ 'USING gpubitmap' ORDER BY 1");
}

# Reads by every index, writes, and reads again.
sub check_sample
{
	my ($node, $db, $name) = @_;
	my @queries = (
		"SELECT id FROM things WHERE a = 3 AND name = 'name 7'",
		"SELECT id FROM things WHERE email = 'USER5' AND mood > 'sad'",
		"SELECT id FROM things WHERE tags @> ARRAY[1, 6] AND day < '2020-06-01'",
		'SELECT id FROM things WHERE id % 50 = 9 AND id > 100',
		'SELECT a, count(*) FROM parts WHERE a > 9 GROUP BY a');

	foreach my $stage ($name, "$name, then changed")
	{
		matches_seqscan($node, $_, "$stage: $_", db => $db) foreach @queries;
		index_is_sound($node, $_, "$stage: $_ is sound", db => $db)
		  foreach qw(things_all things_day things_some part0_a_idx);
		$node->safe_psql($db, 'UPDATE things SET a = a + 1 WHERE id % 4 = 0; VACUUM things');
	}
	return;
}

1;
