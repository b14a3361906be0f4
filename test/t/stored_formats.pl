# Indexes that earlier releases wrote, kept in test/fixtures, can be read and written.
use strict;
use warnings;

use File::Basename;
use Fixtures qw(restore_fixture path_of);
use GpuBitmapTest;
use PostgreSQL::Test::Utils;
use Test::More;

my @fixtures = glob input_path('test/fixtures/format*.tar.gz');
ok(scalar @fixtures, 'there are fixtures');

my $node = new_node('formats', conf => 'autovacuum = off');
my $NUMERIC_QUERY = 'SELECT count(*) FROM stored WHERE amount > 1';
my $NUMERIC_SUM = 'SELECT few, sum(amount), avg(amount * 2) FROM stored WHERE id > 100 GROUP BY few';
my $ADVICE = qr/REINDEX Would Help: stored_equality/;

sub for_each_index
{
	my ($copy, $call) = @_;
	return $node->psql($copy->{db},
		"SELECT $call FROM (SELECT indexname::text::regclass FROM pg_indexes WHERE schemaname = 'public') i (index)");
}

sub check
{
	my ($copy, $stage) = @_;
	my $name = "$copy->{db} $stage";

	matches_seqscan($node, $_, "$name: $_", db => $copy->{db}) foreach @{ $copy->{queries} }, $NUMERIC_SUM;
	return is((for_each_index($copy, 'gpubitmap_verify(index, true)'))[2], q{}, "$name: the indexes are sound");
}

sub change_and_merge
{
	my ($copy) = @_;

	$node->safe_psql($copy->{db}, $copy->{changes});
	return is((for_each_index($copy, 'gpubitmap_compact(index)'))[2], q{}, "$copy->{db} is merged");
}

# What a release finds in the metapage, and refuses if it is later than its own.
sub version_of
{
	my ($db, $index) = @_;

	$node->safe_psql($db, 'CHECKPOINT');
	return unpack 'x28 L', slurp_file(path_of($node, $db, $index));
}

sub numeric_plan
{
	my ($db) = @_;
	return plan_of($node, $NUMERIC_QUERY, db => $db, set => "$FORCE_INDEX SET enable_bitmapscan = off");
}

foreach my $format (map { basename($_, '.tar.gz') } @fixtures)
{
	my $copy = restore_fixture($node, $format, $format, $format eq 'format1' ? '0.1.0' : undef);

	check($copy, 'as stored');
	change_and_merge($copy);
	check($copy, 'changed');
}
is(version_of('format1', 'typed_all'), 1, 'an index without numerics stays in format 1');

# The extension is updated while the indexes are as format 1 left them, pending rows and all.
my $updated = restore_fixture($node, 'updated', 'format1', '0.1.0');
my $STORAGE = "SELECT string_agg(DISTINCT storage, ', ') FROM gpubitmap_scales('stored_equality')";

$node->safe_psql('updated', 'ALTER EXTENSION gpubitmap UPDATE; UPDATE stored SET amount = 0.005 WHERE id = 1');
is(version_of('updated', 'stored_equality'), 1, 'pending rows leave an index in format 1');
like(numeric_plan('updated'), $ADVICE, 'EXPLAIN says that REINDEX would help');

$node->safe_psql('updated', 'ALTER INDEX stored_equality SET (pending_limit = 1)');
$node->safe_psql('updated', 'INSERT INTO stored SELECT * FROM stored WHERE id <= 200');
is($node->safe_psql('updated', $STORAGE), 'format 1, scaled', 'a flush adds a segment of format 2');
is(version_of('updated', 'stored_equality'), 2, 'and the metapage says so');
check($updated, 'in both formats');

change_and_merge($updated);
is($node->safe_psql('updated', $STORAGE), 'scaled', 'a merge rewrites the segments in format 2');
unlike(numeric_plan('updated'), $ADVICE, 'and then EXPLAIN gives no advice');
check($updated, 'changed');

$node->safe_psql('updated', 'REINDEX INDEX typed_all');
is(version_of('updated', 'typed_all'), 2, 'a new index is in format 2');

done_testing();
