-- GpuBitmapScan wherever a scan can stand: with parameters, under joins, cursors, DML and policies.
CREATE TABLE t (id int, a int, b int, note text) WITH (fillfactor = 70, autovacuum_enabled = off);
INSERT INTO t SELECT g, g % 7, nullif(g % 11, 0), 'x' FROM generate_series(1, 40000) g;
CREATE INDEX ti ON t USING gpubitmap (a, b, id);
VACUUM ANALYZE t;

-- Generic plans, also when the result is empty.
SET plan_cache_mode = force_generic_plan;
PREPARE any_of(int[]) AS SELECT count(note) FROM t WHERE a = ANY ($1) AND id < 1000;
SELECT plan_nodes($$EXECUTE any_of('{1}')$$);
EXECUTE any_of('{99,1}');
EXECUTE any_of('{}');
EXECUTE any_of(NULL);
EXECUTE any_of('{NULL}');
EXECUTE any_of('{1,1}');
PREPARE optional(int, int) AS
    SELECT count(note) FROM t WHERE ($1 IS NULL OR a = $1) AND ($2 = 0 OR id = 1000 / $2);
EXPLAIN (COSTS OFF) EXECUTE optional(1, 1);
EXECUTE optional(NULL, 0);
EXECUTE optional(3, 0);
EXECUTE optional(3, 100);
RESET plan_cache_mode;

-- The inner side of a nested loop, and subplans that run again for each row.
CREATE TABLE wanted (id int, a int);
INSERT INTO wanted VALUES (5, 5), (700, 0), (NULL, 1), (701, 5);
ANALYZE wanted;
SELECT plan_nodes('SELECT t.note FROM wanted w JOIN t ON t.id = w.id AND t.a = w.a');
SELECT agrees('SELECT w.id, t.b FROM wanted w LEFT JOIN t ON t.id = w.id AND t.a = w.a', 'chosen');
SELECT agrees('SELECT t.id FROM wanted w JOIN t ON t.id BETWEEN w.id AND w.id + 1', 'chosen');
SELECT agrees('SELECT (SELECT count(*) FROM t WHERE t.a = w.a) FROM wanted w', 'aggregate');
SELECT agrees('SELECT s.* FROM wanted w, LATERAL (SELECT id FROM t WHERE b = w.a ORDER BY id + 0 LIMIT 1) s');
SELECT agrees('SELECT id FROM t WHERE id = ANY (ARRAY(SELECT id FROM wanted))', 'bitmap', 'scan');
SELECT agrees('SELECT ctid, tableoid::regclass, t FROM t WHERE id = 9');

-- LIMIT stops early.
SET enable_seqscan = off;
SELECT scan_count('SELECT * FROM t WHERE a = 3 LIMIT 5', 'Heap Fetches') BETWEEN 5 AND 50 AS few;

-- A cursor keeps its place while the index is rewritten under it.
BEGIN;
SET LOCAL work_mem = '64kB';
EXPLAIN (COSTS OFF) DECLARE c CURSOR FOR SELECT id FROM t WHERE a = 3;
DECLARE c CURSOR FOR SELECT id FROM t WHERE a = 3;
FETCH 2 FROM c;
INSERT INTO t SELECT -g, 3, 1, 'new' FROM generate_series(1, 40000) g;
MOVE 5000 IN c;
FETCH 2 FROM c;
MOVE ALL IN c;
FETCH 1 FROM c;
DECLARE back SCROLL CURSOR FOR SELECT id FROM t WHERE a = 4 AND id < 30;
FETCH LAST FROM back;
FETCH PRIOR FROM back;
DECLARE edit CURSOR FOR SELECT id FROM t WHERE a = 5 FOR UPDATE;
FETCH edit;
UPDATE t SET note = 'edited' WHERE CURRENT OF edit RETURNING id;
ROLLBACK;

-- UPDATE and DELETE find their rows by the index, and each row once.
SELECT plan_nodes('UPDATE t SET a = a + 1 WHERE a IN (1, 2) AND id < 100');
WITH changed AS (UPDATE t SET a = a + 1 WHERE a IN (1, 2) AND id < 100 RETURNING 1)
SELECT count(*) FROM changed;
WITH gone AS (DELETE FROM t WHERE b = 4 AND a <> 0 RETURNING 1) SELECT count(*) FROM gone;
RESET enable_seqscan;

-- Rows stay findable through HOT updates and VACUUM, and NOT brings back no dead one.
UPDATE t SET note = 'hot' WHERE id % 9 = 0;
SELECT agrees('SELECT * FROM t WHERE a = 3', 'bitmap', 'scan');
DELETE FROM t WHERE id > 30000;
VACUUM t;
SELECT agrees('SELECT * FROM t WHERE a = 3', 'bitmap', 'scan');
SELECT agrees('SELECT * FROM t WHERE (b = 1) IS NOT TRUE');

-- Little memory makes the windows small, and never makes the scan lossy.
SET work_mem = '64kB';
SELECT agrees('SELECT id FROM t WHERE a <> 3');
SET enable_seqscan = off;
SELECT scan_count('SELECT * FROM t WHERE a <> 3', 'Rows Removed by Index Recheck');
RESET work_mem;
RESET enable_seqscan;

-- Materialized views and temporary tables.
CREATE MATERIALIZED VIEW m AS SELECT * FROM t WHERE id < 5000;
CREATE INDEX ON m USING gpubitmap (a, b);
REFRESH MATERIALIZED VIEW m;
SELECT agrees('SELECT id FROM m WHERE a = 1 AND b = 2', 'bitmap', 'scan');
CREATE TEMP TABLE scratch AS SELECT * FROM m;
CREATE INDEX ON scratch USING gpubitmap (a, b);
INSERT INTO scratch SELECT * FROM m;
SELECT agrees('SELECT id FROM scratch WHERE a = 1 AND b = 2', 'bitmap', 'scan');

-- Parallel scans.
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT plan_nodes('SELECT max(note) FROM t WHERE a = 3');
SELECT agrees('SELECT id FROM t WHERE a = 3 OR b = 1');
SELECT scan_count('SELECT max(note) FROM t WHERE a = 3', 'Heap Fetches') = count(note) AS fetched_once
FROM t WHERE a + 0 = 3;
RESET ALL;

-- The index counts as used.
SELECT pg_stat_force_next_flush();
SELECT pg_stat_reset_single_table_counters('ti'::regclass);
SELECT count(note) FROM t WHERE id <= 3;
SELECT pg_stat_force_next_flush();
SELECT idx_scan, idx_tup_read, idx_tup_fetch FROM pg_stat_user_indexes WHERE indexrelname = 'ti';

-- EXPLAIN ANALYZE names the device, and plain EXPLAIN does no work.
SET gpubitmap.device = cpu;
CREATE FUNCTION explain_json(query text, options text) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    plan json;
BEGIN
    EXECUTE format('EXPLAIN (%s FORMAT JSON) %s', options, query) INTO plan;
    RETURN plan -> 0 -> 'Plan';
END $$;
SELECT key, value FROM jsonb_each(explain_json('SELECT * FROM t WHERE id <= 3', 'ANALYZE,'))
WHERE key IN ('Indexes', 'Index Cond', 'Device', 'CPU Reason', 'Pending Rows', 'Uploaded', 'Heap Fetches')
ORDER BY key;
SELECT explain_json('SELECT * FROM t WHERE id <= 3', '') ?| '{Device,Segments}' AS ran;
RESET gpubitmap.device;
SELECT explain_json('SELECT * FROM t WHERE id <= 3', 'ANALYZE,') ->> 'Device' LIKE '%gpu' AS on_service;
