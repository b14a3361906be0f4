# What src/internals takes for granted of PostgreSQL's private layouts holds on this server.
use strict;
use warnings;

use GpuBitmapTest;
use Test::More;

# With these settings no other process writes WAL or pages, and a record holds no image of its page.
my $node = new_node('internals',
	conf => "autovacuum = off\nwal_level = minimal\nmax_wal_senders = 0\nfull_page_writes = off\n"
	  . "bgwriter_lru_maxpages = 0\ncheckpoint_timeout = 1d");

sub run { return $node->safe_psql('postgres', $_[0]) }

run("CREATE FUNCTION $_ RETURNS int LANGUAGE c AS 'internals'")
  for qw[check_visibility_map(regclass) check_buffer_table(regclass) check_wal_pages() overwrite_fragments(regclass)];

# Each row has a page to itself.  Some pages are frozen too, which sets their other bit.
run(q{
	CREATE TABLE t (id int, padding text) WITH (fillfactor = 10);
	INSERT INTO t SELECT g, repeat('x', 500) FROM generate_series(0, 49) g;
	VACUUM FREEZE t;
	INSERT INTO t SELECT g, repeat('x', 500) FROM generate_series(50, 99) g;
	VACUUM t;
	DELETE FROM t WHERE id IN (0, 3, 4, 31, 32, 63, 64) OR id % 11 = 5});
is(run("SELECT check_visibility_map('t')"), run('SELECT count(*) FROM t'), 'the visibility map');
is(run("SELECT check_buffer_table('t')"), 15, 'the buffer table');
cmp_ok(run('SELECT check_wal_pages()'), '>', 0, 'the pages of the WAL');

run("CREATE TABLE words AS SELECT 'old' AS word FROM generate_series(1, 5); CHECKPOINT");
is(run("SELECT overwrite_fragments('words')"), 5, 'a generic record is written');
$node->stop('immediate');
$node->start;
is(run("SELECT string_agg(word, ' ') FROM words"), 'new new new new new', 'and replayed');

done_testing();
