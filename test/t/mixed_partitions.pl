# A partition that the index cannot serve gives its rows to the same aggregate by its ordinary plan.
use strict;
use warnings;

use GpuBitmapTest;
use Test::More;

my $node = new_node('mixed', conf => 'jit = off');
my ($host, $port) = ($node->host, $node->port);

$node->safe_psql('postgres', qq{
	CREATE EXTENSION postgres_fdw;
	CREATE SERVER here FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '$host', port '$port', dbname 'postgres');
	CREATE USER MAPPING FOR PUBLIC SERVER here;
	CREATE TABLE remote AS SELECT 4 AS part, g % 10 AS sensor, g % 7 AS level FROM generate_series(1, 300) g;
	CREATE TABLE whole (part int, sensor int, level int) PARTITION BY LIST (part);
	CREATE TABLE bare PARTITION OF whole FOR VALUES IN (0);
	CREATE TABLE first PARTITION OF whole FOR VALUES IN (1);
	CREATE TABLE thin PARTITION OF whole FOR VALUES IN (2);
	CREATE TABLE second PARTITION OF whole FOR VALUES IN (3);
	CREATE FOREIGN TABLE far PARTITION OF whole FOR VALUES IN (4) SERVER here OPTIONS (table_name 'remote');
	INSERT INTO whole SELECT part, g % 10, g % 7
	FROM generate_series(0, 3) part, generate_series(1, CASE WHEN part IN (1, 3) THEN 30000 ELSE 3000 END) g;
	CREATE INDEX ON first USING gpubitmap (part, sensor, level);
	CREATE INDEX ON second USING gpubitmap (part, sensor, level);
	CREATE INDEX ON thin USING gpubitmap (sensor);
	CREATE TABLE sensors AS SELECT g AS sensor, g % 2 AS kind FROM generate_series(0, 8) g;
	ALTER TABLE sensors ADD PRIMARY KEY (sensor);
	VACUUM ANALYZE;
	ANALYZE far;
});

my $grouped = 'SELECT level, count(*), sum(sensor) FILTER (WHERE level > 2) FROM whole WHERE sensor < 4 GROUP BY 1';
my $mixed = qr/GpuBitmapAggregate .* Seq\ Scan\ on\ bare .* GpuBitmapScan\)\ on\ first .* on\ thin .* Foreign\ Scan\ on\ far/sx;

matches_seqscan($node, $grouped, 'no index, a thinner one and a foreign table', force => 0, plan => $mixed);
like(plan_of($node, $grouped, analyze => 1), qr/on\ first .*? Heap\ Fetches:\ 0\n .* on\ second .*? Heap\ Fetches:\ 0\n/sx,
	'the others are counted from the bitmaps');
matches_seqscan($node, 'SELECT kind, sum(level) FROM whole JOIN sensors USING (sensor) GROUP BY 1',
	'under a join', force => 0, plan => qr/GpuBitmapAggregate.*GpuBitmapJoin.*Foreign Scan/s);
matches_seqscan($node, 'SELECT level, count(*) FROM whole WHERE part = (SELECT 4) GROUP BY 1',
	'pruned to the foreign table', force => 0, plan => qr/GpuBitmapAggregate/);
matches_seqscan(
	$node, 'SELECT s, (SELECT sum(level) FROM whole WHERE sensor = s) FROM generate_series(1, 3) s',
	'rescanned', plan => qr/GpuBitmapAggregate/);
unlike(plan_of($node, 'SELECT count(*) FROM whole WHERE part IN (0, 4)'),
	qr/GpuBitmap/, 'without a partition to serve, the plan is ordinary');

$node->safe_psql('postgres', q{
	CREATE TABLE tagged (part int, tags int[]) PARTITION BY LIST (part);
	CREATE TABLE tagged_bare PARTITION OF tagged FOR VALUES IN (0);
	CREATE TABLE tagged_served PARTITION OF tagged FOR VALUES IN (1);
	INSERT INTO tagged SELECT (g > 100)::int, ARRAY[g % 3, 3 + g % 2] FROM generate_series(1, 30000) g;
	CREATE INDEX ON tagged_served USING gpubitmap (tags, cardinality(tags));
	VACUUM ANALYZE tagged;
});
matches_seqscan($node, "SELECT unnest(tags), $_ FROM tagged GROUP BY 1", "$_ by element, which the ordinary plan must not unnest",
	force => 0, plan => qr/GpuBitmapAggregate.*Seq Scan on tagged_bare/s) for 'count(*)', 'count(tags)';

$node->safe_psql('postgres', q{ALTER SERVER here OPTIONS (async_capable 'true')});
matches_seqscan($node, $grouped, 'an asynchronous foreign table', force => 0,
	plan => qr/GpuBitmapAggregate.*Async Foreign Scan/s);

$node->safe_psql('postgres', 'DROP FOREIGN TABLE far');
matches_seqscan($node, $grouped, 'in parallel', force => 0, plan => qr/Partial Mode: Partial.*Parallel Seq Scan on bare/s,
	set => 'SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0');

done_testing();
