# A backend skips the visibility map of a table that it found all-visible only while nothing is logged.
use strict;
use warnings;

use GpuBitmapTest;
use Test::More;

# With these settings no other process writes WAL.
my $node = new_node('quiet_tables',
	conf => "autovacuum = off\nwal_level = minimal\nmax_wal_senders = 0\ncheckpoint_timeout = 1d\n");

# Each row has a page to itself.
$node->safe_psql('postgres', qq{
	CREATE $_->[1] TABLE $_->[0] (id int, padding text) WITH (fillfactor = 10);
	INSERT INTO $_->[0] SELECT g, repeat('x', 700) FROM generate_series(1, 4200) g;
	CREATE INDEX ON $_->[0] USING gpubitmap (id);
	VACUUM (FREEZE, ANALYZE) $_->[0]}) for [ 'logged', q{} ], [ 'unlogged', 'UNLOGGED' ];

# The counts before and after each of some changes, all from one backend.
sub counts
{
	my ($table, @changes) = @_;
	my $count = "SELECT count(*) FROM $table WHERE id > 0;\n";

	return join q{ }, split /\n/,
	  $node->safe_psql('postgres', $FORCE_INDEX . join q{}, map { "$_\n$count$count" } q{}, @changes);
}

# The buffers that each of two runs reads, after a first that loads the backend's caches.
sub buffers
{
	my ($table, $between) = @_;
	my $explain = "EXPLAIN (ANALYZE, BUFFERS, FORMAT YAML) SELECT count(*) FROM $table WHERE id > 0;\n";
	my $plans = $node->safe_psql('postgres', "$FORCE_INDEX $explain $explain $between; $explain");

	return ($plans =~ /"GpuBitmapAggregate".*?Shared Hit Blocks: (\d+)/gs)[ 1, 2 ];
}

my $log = q{SELECT pg_logical_emit_message(false, 'test', '')};

ok(eventually(sub { my ($quiet, $busy) = buffers('logged', $log); $quiet < $busy }),
	'the map is read again once anything has been logged');

my ($first, $later) = buffers('unlogged', $log);
is($first, $later, 'that of an unlogged table is always read');

for my $table (qw(logged unlogged))
{
	my $other = '\! psql -Xq "' . $node->connstr('postgres') . qq{" -c "DELETE FROM $table WHERE id = 9"};

	is( counts($table, $other, "VACUUM $table;", "BEGIN; DELETE FROM $table WHERE id < 3;", 'ROLLBACK;'),
		'4200 4200 4199 4199 4199 4199 4197 4197 4199 4199',
		"$table: changes show, from another session and from the same");
}

# A changed page is passed over only while it has no row of the index.
$node->safe_psql('postgres', q{
	CREATE TABLE sparse (id int) WITH (fillfactor = 10);
	CREATE INDEX ON sparse USING gpubitmap (id) WHERE id > 0;
	INSERT INTO sparse SELECT generate_series(1, 1000);
	VACUUM (FREEZE, ANALYZE) sparse;
	INSERT INTO sparse SELECT -generate_series(1, 100)});
is(counts('sparse', 'BEGIN; INSERT INTO sparse VALUES (7); ROLLBACK;', 'INSERT INTO sparse VALUES (8);'),
	'1000 1000 1000 1000 1001 1001', 'rows that come to a page which had none are judged');

done_testing();
