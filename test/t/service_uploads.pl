# One backend's uploads fit in the smallest staging pool, and a small card keeps its hot columns.
use strict;
use warnings;

use GpuBitmapService;
use GpuBitmapTest;
use Test::More;

my $node = service_node('uploads', rows => 1000, conf => "gpubitmap.cpu_threads_threshold = 64kB\n"
	  . "gpubitmap.cpu_threads = 2\ngpubitmap.cpu_threads_per_query = 1024");

sub sql
{
	my ($statements) = @_;
	return $node->safe_psql('postgres', $statements);
}

# One segment of random columns c0, c1 and so on, of so many bits.
sub create_table
{
	my ($name, $bits, $ncolumns, $nrows) = @_;
	my @numbers = 0 .. $ncolumns - 1;

	return sql("CREATE UNLOGGED TABLE $name AS SELECT "
		  . join(', ', map { "hashint4extended(g, $_) & ((1::bigint << $bits) - 1) AS c$_" } @numbers)
		  . " FROM generate_series(1, $nrows) g;
		SET gpubitmap.device = cpu;
		SET maintenance_work_mem = '1GB';
		SET max_parallel_maintenance_workers = 0;
		CREATE INDEX ON $name USING gpubitmap (@{[ join ', ', map { qq{c$_} } @numbers ]});
		VACUUM ANALYZE $name");
}

sub count_by
{
	my ($table, @numbers) = @_;
	return "SELECT count(*) FROM $table WHERE " . join ' AND ', map { "c$_ > 500001" } @numbers;
}

# The pool's first slab has room for one of these columns, and not for two.
create_table('large', 32, 2, 4_150_000);
my $pid = service_pid($node);
sql(count_by('large', 0, 1));
matches_seqscan($node, count_by('large', 0, 1), 'columns of over 16 MB');
my ($pool) = grep { readlink($_) =~ /gpubitmap-staging/ } glob "/proc/$pid/fd/*";
is(gpus($node, 'cached_blobs, uploaded_bytes > 2 ^ 25'), '2|t', 'both were uploaded');
sleep 1;    # The pool would grow in the background.
is(-s $pool, 32 << 20, 'and the pool has not grown');

# The card gets room for one column.  c1 is named most, but mostly by tasks that spill in any case.
create_table('small', 20, 8, 400_000);
my $before = gpus($node, 'cached_bytes');
sql(count_by('small', 0));
my $limit_kb = int((gpus($node, 'cached_bytes') - $before) * 1.5 / 1024);
reconfigure($node, gpu_memory_limit => "${limit_kb}kB");
eventually(sub { gpus($node, 'cached_bytes / 1024') <= $limit_kb });

my $ROUND = join '', map { count_by('small', @$_) . ';' } ([0]) x 3, [1], map { [ 1, $_ ] } 2 .. 7;
sql($AUTO . $ROUND x 50);
$before = gpus($node, 'uploaded_bytes');
sql($AUTO . $ROUND x 150);
cmp_ok(gpus($node, 'cpu_requests'), '>', 1000, 'most of the queries spill');
is(gpus($node, 'uploaded_bytes'), $before, 'and columns do not take turns on the card');

# Each VACUUM replaces the bitmap of dead rows.  Together, the old ones exceed the card.
my $HOT = count_by('small', 0);
sql("DELETE FROM small WHERE c2 % 100 = $_; VACUUM (INDEX_CLEANUP on) small; $AUTO" . "$HOT;" x 20) for 1 .. 30;
is(device_of($node, $HOT, $AUTO), service_device(), 'replaced bitmaps do not push out a hot column');

never_restarted($node);
done_testing();
