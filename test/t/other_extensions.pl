# No row is lost when another extension keeps some of a table's rows outside its heap.
use strict;
use warnings;

use GpuBitmapTest;
use Test::More;

my $node = new_node('extensions', conf => 'jit = off');

sub ask
{
	my ($sql) = @_;
	return $node->safe_psql('postgres', "SET enable_seqscan = off; SET enable_bitmapscan = off; $sql");
}

ask(q{
	CREATE TABLE whole (half int, sensor int) PARTITION BY LIST (half);
	CREATE TABLE plain PARTITION OF whole FOR VALUES IN (0);
	CREATE TABLE split PARTITION OF whole FOR VALUES IN (1);
	INSERT INTO whole SELECT g / 5000, g % 100 FROM generate_series(0, 9999) g;
	CREATE TABLE cold AS SELECT 1 AS half, g % 100 AS sensor FROM generate_series(1, 10000) g;
	CREATE INDEX ON whole USING gpubitmap (sensor);
	VACUUM ANALYZE whole;
});

foreach my $order ([qw(gpubitmap cold_rows)], [qw(cold_rows gpubitmap)])
{
	my $load = join ' ', map { "LOAD '$_';" } @$order;
	my $rows = 'SELECT count(*) FROM (SELECT * FROM split WHERE sensor = 7 OFFSET 0) r';
	my $delete = 'DELETE FROM split WHERE sensor = 7';

	is(ask("$load $rows"), 150, "@$order: a scan sees the rows outside the heap");
	is(ask("$load SELECT count(*) FROM split WHERE sensor = 7"), 150, 'so does a count');
	is(ask("$load SELECT count(*) FROM whole WHERE sensor = 7"), 200, 'and one of the parent');
	like(
		ask("$load EXPLAIN SELECT * FROM whole WHERE sensor = 7"),
		qr/GpuBitmapScan\) on plain/,
		'the other partition still uses its index');
	like(ask("$load EXPLAIN SELECT count(*) FROM plain WHERE sensor = 7"),
		qr/GpuBitmapAggregate/, 'also to count');

	my $counted = "$load SET gpubitmap.enable_scan = off;";
	my $sum = 'SELECT count(*), sum(sensor) FROM whole WHERE sensor = 7';

	like(ask("$counted EXPLAIN $sum"), qr/GpuBitmapAggregate.*GpuBitmapScan\) on plain.*BothTables/s,
		'the parent is aggregated from one index and from the other extension');
	is(ask("$counted $sum"), '200|1400', 'with all its rows');

	like(ask("$load EXPLAIN $delete"), qr/GpuBitmapScan/, 'DELETE reads from the index');
	is(ask("$load BEGIN; $delete; $rows; ROLLBACK"), 0, 'and under the replaced snapshot');
	ask('VACUUM split');

	my $update = ask("$load EXPLAIN UPDATE whole SET sensor = 0 WHERE sensor = 7");

	is_deeply([ $update =~ /GpuBitmapScan\) on (\w+)/g ], ['plain'], 'a marked table is left alone');
}

SKIP:
{
	skip 'TimescaleDB is not installed', 5 unless preload_timescale($node);

	ask(q{
		CREATE EXTENSION timescaledb;
		CREATE TABLE readings (at timestamptz NOT NULL, sensor int, level int);
		SELECT FROM create_hypertable('readings', 'at', chunk_time_interval => interval '10 years');
		CREATE PROCEDURE add_readings(start timestamptz, count int) BEGIN ATOMIC
			INSERT INTO readings
			SELECT start + g * interval '1 s', g % 100, g FROM generate_series(1, count) g;
		END;
		CALL add_readings('2025-01-01', 10000);
		CREATE INDEX ON readings USING gpubitmap (sensor, level);
		VACUUM ANALYZE readings;
	});
	my $count = 'SELECT count(*) FROM readings WHERE sensor = 7';
	my $rows = 'SELECT count(*) FROM (SELECT * FROM readings WHERE sensor = 7 OFFSET 0) r';

	like(ask("EXPLAIN $count"), qr/GpuBitmapAggregate/, 'a plain chunk is counted from the bitmaps');
	ask(q{
		ALTER TABLE readings SET (timescaledb.compress);
		SELECT FROM show_chunks('readings') c, compress_chunk(c);
		CALL add_readings('2025-02-01', 5000);
		VACUUM ANALYZE readings;
	});
	is(ask($rows), 150, 'a compressed chunk with later inserts gives all its rows');
	is(ask($count), 150, 'and counts them');

	my $delete = 'DELETE FROM readings WHERE sensor = 7';

	my $bitmaps = 'SET enable_bitmapscan = on;';

	like(ask("$bitmaps EXPLAIN $delete"), qr/Bitmap Index Scan/, 'DELETE reads from the index');
	is(ask("$bitmaps WITH gone AS ($delete RETURNING 1) SELECT count(*) FROM gone"),
		150, 'and finds them');
}

done_testing();
