# Damaged pages give an error that names the index and hints at REINDEX, and never a crash.
use strict;
use warnings;

use GpuBitmapStorage;
use GpuBitmapTest;
use PostgreSQL::Test::Utils;
use Test::More;

test_seed();

my $node = new_node('damage', conf => "autovacuum = off\nfsync = off\njit = off");

# Data checksums would catch all of this before the index could.
if ($node->safe_psql('postgres', 'SHOW data_checksums') eq 'on')
{
	$node->stop;
	system_or_bail('pg_checksums', '--disable', '--no-sync', $node->data_dir);
	$node->start;
}

my ($PAGE, $HEADER) = (8192, 24);
my $CORRUPTED = qr/XX00[12](?=.*index "ti").*REINDEX/s;
my $QUERY = "SELECT count(*), sum(id) FROM t WHERE a < 6 AND b > 1 AND note > 'n1' AND (tags && '{3,4}' OR a = 1)"
  . ' AND (price < 8 OR price IS NULL)';
my $NFORGERIES = 40;

sub run { return $node->safe_psql('postgres', $_[0]) }

# The errors of statements on one trial's copy of the table.
sub attempt
{
	my ($number, $sql) = @_;
	my (undef, undef, $errors) = $node->psql(
		'postgres', "\\set VERBOSITY verbose\nSET search_path = trial$number, public; $FORCE_INDEX $sql",
		on_error_stop => 0,
		timeout => 60);
	return $errors;
}

my @crc_table = map {
	my $crc = $_;
	$crc = ($crc >> 1) ^ ($crc & 1 ? 0x82F63B78 : 0) for 1 .. 8;
	$crc;
} 0 .. 255;

sub payload_bytes { return unpack('S', substr $_[0], 12, 2) - $HEADER }

# Makes a page's checksum fit its payload, so that only the decoders stand in the way.
sub reseal
{
	my ($page) = @_;
	my $crc = 0xFFFFFFFF;

	$crc = $crc_table[ ($crc ^ $_) & 0xFF ] ^ ($crc >> 8)
	  for unpack 'C*', substr $page, $HEADER, payload_bytes($page);
	substr($page, $PAGE - 8, 4) = pack 'L', $crc;
	return $page;
}

# A segment with dictionaries and dead rows, and a pending list, once for each trial.  Pending rows
# have no arrays: only the checksum guards the inside of a value, which its type's code trusts.
my $NTABLES = 13 + 9 + 4 + $NFORGERIES + 1;
create_table($node, 3000);
run(q{
	ALTER TABLE t ADD tags int[], ADD price numeric;
	ALTER TABLE t ALTER tags TYPE int[] USING ARRAY[a, b],
		ALTER price TYPE numeric USING coalesce(('{-Infinity,NaN}'::numeric[])[id], id % 900 * 0.01);
	CREATE INDEX ti ON t USING gpubitmap (a, b, note, tags, (id / 9 * 1e9::int8), price);
	DELETE FROM t WHERE id % 10 = 0;
	VACUUM t;} . add_rows(3001, 3300));
like(plan_of($node, $QUERY, set => $FORCE_INDEX), $USES_INDEX, 'the query uses the index');

my @files = split /\n/, run(join '', map { qq{
	CREATE SCHEMA trial$_;
	CREATE TABLE trial$_.t (LIKE t);
	CREATE INDEX ti ON trial$_.t USING gpubitmap (a, b, note, tags, (id / 9 * 1e9::int8), price);
	SELECT pg_relation_filepath('trial$_.t') || ' ' || pg_relation_filepath('trial$_.ti');} } 0 .. $NTABLES - 1);
my ($heap_file, $index_file) = split /\|/, run("SELECT pg_relation_filepath('t'), pg_relation_filepath('ti')");

$node->stop;
my $heap = slurp_file($node->data_dir . "/$heap_file");
my @sound = unpack "(a$PAGE)*", slurp_file($node->data_dir . "/$index_file");
my ($directory) = unpack 'L', substr $sound[0], $HEADER + 36, 4;
my ($head, $tail) = unpack 'LL', substr $sound[0], $HEADER + 56, 8;

sub write_pages
{
	my ($path, @pages) = @_;
	open my $handle, '>:raw', $path or die "$path: $!";
	print $handle @pages;
	close $handle or die "$path: $!";
	return;
}

sub with_bytes
{
	my ($page, $offset, $bytes) = @_;
	substr($page, $offset, length $bytes) = $bytes;
	return $page;
}

sub with_bit_flipped
{
	my ($page, $offset) = @_;
	return with_bytes($page, $offset, substr($page, $offset, 1) ^ "\x10");
}

# Each is a name, a block, and its new contents.
my @trials = (
	[ 'a future format', 0, with_bytes($sound[0], $HEADER + 4, pack 'L', 3) ],
	[ 'a zeroed metapage', 0, "\0" x $PAGE ],
	[ 'a bit of the metapage', 0, with_bit_flipped($sound[0], $HEADER + 36) ],
	[ 'a bit of the directory', $directory, with_bit_flipped($sound[$directory], $HEADER + 80) ],
	[ 'a zeroed page', 1, "\0" x $PAGE ],
	[ 'a garbled page', 1, "\xA5" x $PAGE ],
	[ 'a misplaced page', 1, $sound[2] ],
	[ 'a bit of a bitmap', 1, with_bit_flipped($sound[1], 3000) ],
	[ 'a bit of a pending row', $tail, with_bit_flipped($sound[$tail], $HEADER + 20) ],
	[ 'a pending list in a loop', $head, with_bytes($sound[$head], $PAGE - 12, pack 'L', $head) ],
	[ 'a pending list cut short', $head, with_bytes($sound[$head], $PAGE - 12, "\xFF" x 4) ],
	[ 'a link far past the end', $head, with_bytes($sound[$head], $PAGE - 12, pack 'L', 1 << 28) ],
	[ 'a short file', $#sound, '' ]);

# The numeric column's scaling follows the segment's entry and those of its six columns.
sub with_scaling
{
	my ($name, $offset, $bytes) = @_;
	return [ $name, $directory, reseal(with_bytes($sound[$directory], $HEADER + 72 + 6 * 48 + $offset, $bytes)) ];
}

push @trials,
  with_scaling('integers out of order', 0, pack 'q', 1000),
  with_scaling('an integer of 19 digits', 8, pack 'q', 1e18),
  with_scaling('too few bytes of strays', 20, pack 'L', 20),
  with_scaling('too few strays for the keys', 24, pack 'S', 0),
  with_scaling('the scale of no column', 26, pack 'C', 6),
  with_scaling('an unknown scaling', 27, pack 'C', 3),
  with_scaling('a scale of 19', 28, pack 'C', 19),
  with_scaling('a tag of 64 bits', 29, pack 'C', 64),
  with_scaling('more display scales than tags', 31, pack 'C', 3);

# The strays are two keys, three starts, and the images of -Infinity and NaN.
sub with_strays
{
	my ($name, $offset, $bytes) = @_;
	my $ending = pack 'LLLSS', 0, 2, 4, 0xF000, 0xC000;
	my ($block) = grep { index($sound[$_], $ending) >= 0 } 1 .. $#sound or die 'the strays are not on one page';

	return [ $name, $block, reseal(with_bytes($sound[$block], index($sound[$block], $ending) - 16 + $offset, $bytes)) ];
}

# A query need not meet these.  Each is followed by a call that does, and by what that reports.
my @deep_trials = (
	[ @{ with_strays('strays out of order', 28, pack 'SS', 0xC000, 0xF000) }, 'verify', qr/out of order/ ],
	[ @{ with_strays('a stray with a usual key', 0, pack 'Q', 1 << 63) }, 'verify', qr/impossible key/ ],
	[ @{ with_strays('a stray of no length', 20, pack 'L', 0) }, 'compact', qr/impossible length/ ],
	[ @{ with_scaling('too little room for a merge', 16, pack 'L', 9) }, 'compact', qr/longer than the directory says/ ]);

# A forgery overwrites a word of some page and mends the checksum.  Half of them hit the directory.
my @forgeries = map {
	my $block = $_ % 2 ? $directory : 1 + int rand $#sound;
	my $offset = $HEADER + 4 * int rand payload_bytes($sound[$block]) / 4;
	my $old = unpack 'L', substr $sound[$block], $offset, 4;
	my $word = (0, 0xFFFFFFFF, $old + 1, $old ^ 1 << rand 32, rand 2**32)[ rand 5 ];

	[ "block $block at $offset", $block, reseal(with_bytes($sound[$block], $offset, pack 'L', $word)) ];
} 1 .. $NFORGERIES;

# Only an engine notices this one: the first page's bitmaps are nonsense, and its checksum fits.
my $nonsense = [ 'nonsense', 1, reseal(with_bytes($sound[1], $HEADER, "\xFF" x payload_bytes($sound[1]))) ];

my @all = (@trials, @deep_trials, @forgeries, $nonsense);
for my $number (0 .. $#all)
{
	my (undef, $block, $page) = @{ $all[$number] };
	my ($heap_path, $index_path) = map { $node->data_dir . "/$_" } split / /, $files[$number];
	my @pages = @sound;

	$pages[$block] = $page;
	write_pages($heap_path, $heap);
	write_pages($index_path, @pages);
}
$node->start;

for my $number (0 .. $#trials)
{
	my $name = $trials[$number][0];

	like(attempt($number, "SELECT gpubitmap_verify('ti')"), $CORRUPTED, "$name: verification");
	like(attempt($number, $QUERY), $CORRUPTED, "$name: a query");
	like(attempt($number, "SELECT gpubitmap_compact('ti')"), $CORRUPTED, "$name: maintenance");
}
like(attempt(0, 'INSERT INTO t VALUES (0)'),
	qr/"ti" has format version 3, but this gpubitmap reads versions 1 to 2/, 'the versions are named');
is(attempt($_, "REINDEX INDEX ti; SELECT gpubitmap_verify('ti', true)"),
	'', "$trials[$_][0]: REINDEX cures it")
  for 0 .. $#trials;

for my $number (@trials .. $#trials + @deep_trials)
{
	my ($name, undef, undef, $call, $report) = @{ $all[$number] };

	like(attempt($number, "SELECT gpubitmap_$call('ti')"), qr/XX002.*$report/s, "$name: $call");
}

# A forgery may pass for data, or point outside the heap.  It may not do worse.
my $nnoticed = 0;
for my $number (@trials + @deep_trials .. $#all - 1)
{
	my $errors = attempt(
		$number, qq{
		SELECT gpubitmap_verify('ti', true); $QUERY; SET gpubitmap.device = cpu; $QUERY;
		SELECT gpubitmap_compact('ti'); DELETE FROM t WHERE id % 3 = 0; VACUUM t});

	$nnoticed += $errors =~ $CORRUPTED;
	unlike($errors, qr/connection|ERROR:  XX000/, "a forgery of $all[$number][0] is survived");
}
cmp_ok($nnoticed, '>', $NFORGERIES / 2, 'most forgeries are noticed');

# Several tables share one call, and the error must still name the index that is at fault.
# The service would not read the page: it has the sound blobs, whose ids are the same.
run(qq{
	CREATE TABLE parent (LIKE t);
	INSERT INTO parent SELECT * FROM t;
	CREATE INDEX innocent ON parent USING gpubitmap (a);
	ALTER TABLE trial$#all.t INHERIT parent;
	UPDATE pg_class SET relfrozenxid = (SELECT relfrozenxid FROM pg_class WHERE oid = 't'::regclass)
	WHERE oid = 'trial$#all.t'::regclass; -- its rows were copied from t
	VACUUM (INDEX_CLEANUP OFF) parent, trial$#all.t});
like(
	attempt($#all, 'SET gpubitmap.enable_scan = off; SET enable_bitmapscan = off;
		SET gpubitmap.device = cpu; SELECT count(*) FROM parent WHERE a < 6'),
	qr/XX002.*index "ti".*The engine reports/s,
	'damage in a shared call is laid to the right index');

# Pages that a session has checked are damaged on disk, evicted, and read back by it or by another.
$node->append_conf('postgresql.conf', 'shared_buffers = 1MB');
$node->restart;
for my $loader ('itself', 'another')
{
	run('REINDEX INDEX ti; CHECKPOINT');

	my $path = $node->data_dir . '/' . run("SELECT pg_relation_filepath('ti')");
	my $release = hold_test_points($node);
	my $reader = start_client($node, 'reader', "$FORCE_INDEX SET gpubitmap.device = cpu",
		$QUERY, 'SELECT pg_advisory_lock_shared(4242)', $QUERY);

	await_test_point($node);
	my ($metapage, @pages) = unpack "(a$PAGE)*", slurp_file($path);
	write_pages($path, $metapage, map { with_bit_flipped($_, $HEADER + 4) } @pages);
	run('CREATE UNLOGGED TABLE filler (n int) WITH (fillfactor = 10);
		INSERT INTO filler SELECT generate_series(1, 50000); DROP TABLE filler');
	$node->psql('postgres', "$FORCE_INDEX $QUERY") if $loader eq 'another';
	$release->();
	like(finish($reader), qr/XX002.*fails its checksum/s, "a page that $loader has read again is checked again");
}

unlike(slurp_file($node->logfile), qr/terminated by signal/, 'no process crashed');

done_testing();
