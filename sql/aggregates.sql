-- GpuBitmapAggregate: what it computes, when it reads the heap, and when it stands aside.
CREATE TABLE t (id int NOT NULL, a int, b int, big int8, word text, price numeric, note text)
    WITH (autovacuum_enabled = off);
INSERT INTO t SELECT g, g % 7, nullif(g % 11, 0), 9223372036854775807 - g % 3,
    (ARRAY['x', 'y', NULL])[g % 3 + 1], (ARRAY[1.0, 1.00, 2.5])[g % 3 + 1], 'x'
FROM generate_series(1, 70000) g;
SET maintenance_work_mem = '1MB';
CREATE INDEX ti ON t USING gpubitmap (id, a, b, big, word, price);
SELECT count(DISTINCT segment) > 1 AS several_segments FROM gpubitmap_info('ti');
VACUUM (FREEZE, ANALYZE) t;

-- The planner takes the node by itself, and a frozen table's heap is not read.
EXPLAIN (COSTS OFF) SELECT a, count(*) FROM t WHERE b <> 2 GROUP BY a HAVING sum(b) > 0;
EXPLAIN (COSTS OFF) SELECT a, word, count(*) FROM t GROUP BY GROUPING SETS (a, (a, word), ());
SELECT query, agrees(query, 'aggregate'), plan_nodes(query) LIKE 'GpuBitmapAggregate%' AS chosen,
    scan_count(query, 'Heap Fetches') AS fetches
FROM unnest(ARRAY[
    'SELECT count(*), count(1), count(id), count(t.*), count(b) FROM t',
    'SELECT count(*), sum(b), avg(b), min(word) FROM t WHERE word = ''x'' AND big < 9223372036854775807',
    'SELECT a, count(*) FROM t WHERE word = ''x'' AND big < 9223372036854775807 GROUP BY a',
    'SELECT sum(id), avg(b), min(id), max(id) FROM t WHERE a = 3',
    'SELECT sum(big), avg(big) FROM t',
    'SELECT pg_typeof(sum(a)), pg_typeof(sum(big)), pg_typeof(avg(a)) FROM t',
    'SELECT count(DISTINCT b), count(DISTINCT price), max(word) FROM t',
    'SELECT word, count(*) FROM t GROUP BY word',
    'SELECT trim_scale(price), count(*) FROM t GROUP BY price',
    'SELECT price::text, count(*) FROM t GROUP BY 1',
    'SELECT a, b, word, big, count(*) FROM t GROUP BY 1, 2, 3, 4',
    'SELECT DISTINCT word, a FROM t WHERE a < 2',
    'SELECT word, count(*) FILTER (WHERE a = 99), sum(b) FILTER (WHERE a = 99) FROM t GROUP BY 1',
    'SELECT a FROM t GROUP BY a HAVING min(id) > 5',
    'SELECT a, word, GROUPING(a, word), count(DISTINCT b) FROM t GROUP BY CUBE (a, word)',
    'SELECT count(*) FROM t WHERE word = ''x'' AND big < 9223372036854775807 GROUP BY GROUPING SETS ((), a, ())',
    'SELECT sum(CASE WHEN a = 1 THEN 1 ELSE 0 END), sum(CASE a WHEN 99 THEN 1 ELSE 0 END) FROM t',
    'SELECT sum(CASE WHEN a = 1 THEN 1 ELSE 0 END) FROM t WHERE word = ''y'' AND price = 2.5',
    'SELECT sum(CASE WHEN b IS NULL THEN b ELSE 0 END) FROM t WHERE b IS NULL',
    'SELECT count(CASE WHEN a = 1 THEN b END), count(DISTINCT CASE WHEN a = 1 THEN b END) FROM t'
]) query;

-- A condition that is the same for all rows still applies.
SELECT agrees('SELECT count(*) FROM t WHERE a = 1 AND now() < ''2000-01-01''', 'aggregate');

-- Anything else is an ordinary aggregate over the scan.
SELECT query, plan_nodes(query) ~ '^[A-Za-z]*Aggregate, (Sort, )?GpuBitmapScan$' AS ordinary, agrees(query)
FROM unnest(ARRAY[
    'SELECT max(note) FROM t WHERE id < 100',
    'SELECT corr(a, b) FROM t WHERE id < 100',
    'SELECT sum(a / b) FROM t WHERE id < 100',
    'SELECT bit_or(DISTINCT a) FROM t WHERE id < 100',
    'SELECT count(*) FROM t WHERE id < 100 GROUP BY id, a, b, big, word'
]) query;

-- So are too many groups; and if the planner is wrong about that, the node spills.
SET work_mem = '64kB';
SELECT plan_nodes('SELECT id, count(*) FROM t GROUP BY id') ~ 'GpuBitmapAggregate' AS chosen;
CREATE TABLE surprise AS SELECT g % 500 AS k, g % 7 AS v FROM generate_series(1, 40000) g;
CREATE INDEX ON surprise USING gpubitmap (k, v);
ALTER TABLE surprise ALTER k SET (n_distinct = 5);
VACUUM (FREEZE, ANALYZE) surprise;
SELECT agrees('SELECT k, sum(v), count(DISTINCT v) FROM surprise GROUP BY k', 'aggregate');
SELECT agrees('SELECT k, count(*) FROM surprise GROUP BY k', 'aggregate');
SELECT scan_count('SELECT k, count(*) FROM surprise GROUP BY k', 'Heap Fetches');
RESET work_mem;

-- One changed row costs no fetch.  Without verdicts it costs the matches on its page, if any.
DELETE FROM t WHERE id = 35000;
SELECT scan_count('SELECT count(*) FROM t WHERE a = 0', 'Heap Fetches');
SET gpubitmap.enable_verdicts = off;
SELECT scan_count('SELECT count(*) FROM t WHERE a = 0', 'Heap Fetches') BETWEEN 10 AND 20 AS one_page;
SELECT scan_count('SELECT count(*) FROM t WHERE id < 30000', 'Heap Fetches');
SELECT agrees('SELECT count(*), sum(id) FROM t WHERE a = 0', 'aggregate');
RESET gpubitmap.enable_verdicts;

-- SERIALIZABLE reads every match, unless its snapshot is safe.
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT scan_count('SELECT count(*) FROM t WHERE id < 30000', 'Heap Fetches');
COMMIT;
BEGIN ISOLATION LEVEL SERIALIZABLE READ ONLY DEFERRABLE;
SELECT scan_count('SELECT count(*) FROM t WHERE id < 30000', 'Heap Fetches');
COMMIT;

-- In parallel, over changed and unchanged pages.
UPDATE t SET b = b + 1 WHERE id % 300 = 0;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT plan_nodes('SELECT word, count(DISTINCT b), avg(big), max(price) FROM t GROUP BY ROLLUP (word)');
SELECT agrees('SELECT word, count(DISTINCT b), avg(big), max(word) FROM t GROUP BY ROLLUP (word)', 'aggregate');
RESET ALL;

-- Partitions, with columns in another order, keep their pruning.
CREATE TABLE p (part int, a int, word text) PARTITION BY LIST (part);
CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1);
CREATE TABLE p2 (word text, gone int, a int, part int);
ALTER TABLE p2 DROP gone;
ALTER TABLE p ATTACH PARTITION p2 FOR VALUES IN (2);
CREATE TABLE p3 PARTITION OF p DEFAULT PARTITION BY HASH (a);
CREATE TABLE p30 PARTITION OF p3 FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE p31 PARTITION OF p3 FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO p SELECT id % 4, b, word FROM t;
CREATE INDEX ON p USING gpubitmap (part, a, word);
VACUUM (FREEZE, ANALYZE) p;
SELECT agrees('SELECT word, sum(a), count(DISTINCT part) FROM p WHERE a > 2 GROUP BY ROLLUP (word)', 'aggregate');
SELECT agrees('SELECT * FROM p WHERE a = 2 AND word = ''x''', 'bitmap', 'scan');
SELECT scan_count('SELECT word, sum(a) FROM p GROUP BY word', 'Heap Fetches');
SELECT plan_nodes('SELECT count(*) FROM p WHERE part IN (1, 2) AND a > 2');
SET plan_cache_mode = force_generic_plan;
PREPARE one_part(int) AS SELECT count(*), sum(a) FROM p WHERE part = $1;
SELECT plan_nodes('EXECUTE one_part(2)');
EXECUTE one_part(2);
SELECT count(*), sum(a + 0) FROM p2;
SELECT agrees('SELECT (SELECT count(*) FROM p WHERE part = g) FROM generate_series(0, 4) g', 'aggregate');

-- WHERE fixes the key, so before version 18 no Sort puts the total last.
CREATE TABLE orders AS SELECT (ARRAY['de', 'fr', 'jp', 'us'])[1 + g % 4] AS country, g % 3 AS size
FROM generate_series(1, 10000) g;
CREATE INDEX ON orders USING gpubitmap (country, size);
VACUUM ANALYZE orders;
SELECT * FROM each_agrees($$SELECT %s LIMIT 1$$, ARRAY[
    $$country, count(*) FROM orders WHERE country = 'de' GROUP BY ROLLUP (country) ORDER BY country$$,
    $$size, count(*) FROM orders WHERE country = 'de' GROUP BY ROLLUP (size) ORDER BY size$$], 'chosen');
SELECT (answer($$SELECT country, rank() OVER (ORDER BY country), row_number() OVER (ORDER BY country) FROM orders
    WHERE country = 'de' GROUP BY ROLLUP (country)$$, 'aggregate')).lines ~ '^\(,.,2\) \(de,1,1\)$' AS total_is_last;
SELECT agrees($$SELECT country, size, count(*) FROM orders WHERE country = 'de' GROUP BY CUBE (1, 2) ORDER BY size$$,
    'aggregate');

-- Conditions that are true of all rows, of some, of none, and unknown of all.
INSERT INTO orders VALUES ('xx', NULL), ('de', NULL);
SELECT * FROM each_agrees('SELECT %s', ARRAY[
    'every(size < 3), every(size < 2), bool_and(size > 5), bool_or(size = 2), bool_or(size > 5) FROM orders',
    'every(size = 0), bool_or(size = 0) FROM orders WHERE country = ''xx''',
    'every(size = 0), bool_or(size = 0) FROM orders WHERE country = ''none''',
    'country, every(size < 2 OR country = ''de'') FROM orders GROUP BY 1',
    'every(size = 1) FILTER (WHERE size % 2 = 1), bool_or(CASE WHEN size = 0 THEN country < ''e'' END) FROM orders',
    'size FROM orders GROUP BY 1 HAVING every(country IN (''de'', ''xx''))'], 'aggregate');
