# An index stays within three times the size of a fresh one, plus 2 MB, with no help.
use strict;
use warnings;

use GpuBitmapStorage;
use GpuBitmapTest;
use Test::More;

my $node = new_node('bloat', conf => "autovacuum = off\nfsync = off\nmax_wal_size = 256MB");
my $COLUMNS = 'USING gpubitmap (id, a, b, note)';

sub run { return $node->safe_psql('postgres', $_[0]) }

sub is_compact
{
	my ($name) = @_;
	my ($size, $fresh) = split /\|/, run(qq{
		CREATE INDEX fresh ON t $COLUMNS;
		SELECT pg_relation_size('ti'), pg_relation_size('fresh');
		DROP INDEX fresh});

	note "$name: $size bytes in @{[ space_of($node, 'segments') ]} segments, fresh $fresh";
	cmp_ok($size, '<=', 3 * $fresh + 2 * 1024 * 1024, "$name: the index is not bloated");
	return answers_well($node, $name);
}

create_table($node, 400_000);
run("UPDATE t SET id = hashint4(id); VACUUM FULL t; CREATE INDEX ti ON t $COLUMNS");
run('UPDATE t SET a = (a + 1) % 7; VACUUM t') for 1 .. 10;
is_compact('ten updates of every row');

# The snapshot keeps any horizon from moving during the COPY.
create_table($node, 0);
run("CREATE INDEX ti ON t $COLUMNS");
my $old = start_client($node, 'old', 'BEGIN ISOLATION LEVEL REPEATABLE READ', 'SELECT pg_sleep(900)');
$node->poll_query_until('postgres',
	"SELECT backend_xmin IS NOT NULL FROM pg_stat_activity WHERE application_name = 'old'")
  or die 'no old snapshot';
run(q{COPY t FROM PROGRAM $$seq 5000000 | awk '{ print $1, $1 % 7, $1 % 11, "n" $1 % 500 }'$$
	WITH (DELIMITER ' ')});
end_client($node, $old);
is_compact('a long COPY');

run('VACUUM t');
cmp_ok(space_of($node, 'segments'), '<=', 8, 'one VACUUM leaves few segments');

done_testing();
