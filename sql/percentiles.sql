-- Percentiles, mode, and sums of distinct values: what a group's list of values gives.
CREATE TABLE t (id int, kind text, shop int, n int, big bigint, price numeric, load float8, weight real,
    wait interval, word text, at timestamptz, cash money) WITH (autovacuum_enabled = off);
CREATE FUNCTION add_rows(first int, last int) RETURNS void LANGUAGE sql AS $$
    INSERT INTO t SELECT g, (ARRAY['a', 'b', '', NULL, 'silent'])[1 + g % 5], g % 3,
        CASE WHEN g % 5 <> 4 THEN 1000 / (1 + h % 97) - g / 1000 END, h % 50 * 100000000000000000,
        nullif(h % 700, 7) * 0.25, h % 301 / 8.0, h % 40 / 4.0, h % 90 * interval '7 minutes',
        (ARRAY['x', 'Y', 'z', 'É', NULL])[1 + h % 5] || h % 11,
        timestamptz '2024-03-01 00:00+00' + h % 900 * interval '1 hour', h % 13
    FROM generate_series(first, last) g, abs(hashint4(g)) h
$$;
SELECT add_rows(1, 2000);
CREATE INDEX ti ON t USING gpubitmap (kind, shop, n, big, price, load, weight, wait, word, at, cash)
    WITH (pending_limit = 64);
SELECT add_rows(2001, 3000);
VACUUM (FREEZE, ANALYZE) t;
SET jit = off;
SET work_mem = '16MB';
SET TimeZone = 'UTC';

CREATE TABLE calls (call text);
INSERT INTO calls VALUES
    ('percentile_disc(0.95) WITHIN GROUP (ORDER BY n)'),
    ('percentile_disc(0.3) WITHIN GROUP (ORDER BY price DESC)'),
    ('percentile_disc(''{1,0,NULL,0.5,0.5}''::float8[]) WITHIN GROUP (ORDER BY word COLLATE "C")'),
    ('percentile_disc(''[0:1][2:2]={{0.1},{0.9}}''::float8[]) WITHIN GROUP (ORDER BY big)'),
    ('percentile_disc(''{}''::float8[]) WITHIN GROUP (ORDER BY n)'),
    ('percentile_disc(NULL::float8) WITHIN GROUP (ORDER BY n)'),
    ('percentile_disc(0.5) WITHIN GROUP (ORDER BY at::date) - ''2024-03-01'''),
    ('percentile_cont(0.333) WITHIN GROUP (ORDER BY load)'),
    ('percentile_cont(0.777) WITHIN GROUP (ORDER BY price DESC) FILTER (WHERE shop = 1)'),
    ('percentile_cont(ARRAY[0.999, 0.001, 1]) WITHIN GROUP (ORDER BY n)'),
    ('percentile_cont(ARRAY[0.123, NULL]) WITHIN GROUP (ORDER BY wait)::text'),
    ('percentile_cont(0.5) WITHIN GROUP (ORDER BY CASE WHEN shop = 0 THEN weight END)'),
    ('percentile_disc(0.5) WITHIN GROUP (ORDER BY 100 / shop) FILTER (WHERE shop > 0)'),
    ('mode() WITHIN GROUP (ORDER BY word COLLATE "C")'),
    ('mode() WITHIN GROUP (ORDER BY shop), mode() WITHIN GROUP (ORDER BY shop DESC)'),
    ('count(DISTINCT n), sum(DISTINCT n), avg(DISTINCT n), mode() WITHIN GROUP (ORDER BY n), sum(n)'),
    ('sum(DISTINCT big), sum(DISTINCT price), sum(DISTINCT 1), sum(DISTINCT cash)::numeric'),
    ('sum(DISTINCT load), avg(DISTINCT weight), avg(DISTINCT wait)::text'),
    ('var_pop(DISTINCT price), stddev(DISTINCT n)'),
    ('sum(DISTINCT CASE WHEN shop = 1 THEN n ELSE 0 END), sum(DISTINCT n) FILTER (WHERE shop = 9)');

SELECT call, agrees(format('SELECT %s FROM t', call), 'aggregate') FROM calls;

CREATE FUNCTION all_agree(template text) RETURNS bigint LANGUAGE sql AS $$
    SELECT count(agrees(format(template, call), 'aggregate')) FROM calls
$$;
SELECT all_agree('SELECT kind, shop, %s FROM t WHERE big > 0 GROUP BY GROUPING SETS (kind, shop, ())');
SELECT all_agree('SELECT %s FROM t WHERE shop > 5');

SET enable_seqscan = off;
SELECT max(scan_count(format('SELECT kind, %s FROM t GROUP BY 1', call), 'Heap Fetches')) AS fetches,
    max(scan_count(format('SELECT kind, %s FROM t GROUP BY 1', call), 'Engine Calls')) AS calls
FROM calls;
RESET enable_seqscan;

-- A fraction may come from a key, a subquery or an outer query.  A guard may be spelt like another input.
SELECT agrees(query, 'aggregate') FROM unnest(ARRAY[
    'SELECT shop, percentile_disc(shop / 2.0) WITHIN GROUP (ORDER BY n) FROM t GROUP BY ROLLUP (shop)',
    'SELECT percentile_cont((SELECT 0.25)) WITHIN GROUP (ORDER BY n) FROM t',
    'SELECT (SELECT percentile_disc(f) WITHIN GROUP (ORDER BY n) AS p FROM t ORDER BY p, count(*))
     FROM unnest(''{0.1,0.9}''::float8[]) f',
    'SELECT kind FROM t GROUP BY 1 HAVING percentile_disc(0.5) WITHIN GROUP (ORDER BY n) > 0',
    'SELECT CASE WHEN shop = 1 THEN n + 1 END, mode() WITHIN GROUP (ORDER BY n + 1) FILTER (WHERE shop = 1)
     FROM t GROUP BY 1',
    'SELECT mode() WITHIN GROUP (ORDER BY n % 50) FILTER (WHERE shop = 7),
         count(DISTINCT CASE WHEN kind = ''a'' THEN CASE WHEN shop = 7 THEN n % 50 END END) FROM t']) query;

-- These are left to PostgreSQL.
SELECT (answer(format('SELECT %s FROM t', call), 'aggregate')).plan ~ 'GpuBitmapAggregate' AS served, call
FROM unnest(ARRAY['percentile_disc(random()) WITHIN GROUP (ORDER BY n)', 'rank(3) WITHIN GROUP (ORDER BY n)',
    'percentile_disc(0.5) WITHIN GROUP (ORDER BY id)']) call;

-- One wrong fraction is an error even without a row, and one in an array only with a row.
SET enable_seqscan = off;
SET enable_bitmapscan = off;
SET gpubitmap.enable_scan = off;
SET plan_cache_mode = force_generic_plan;
PREPARE one (float8, int) AS SELECT percentile_cont($1) WITHIN GROUP (ORDER BY n) FROM t WHERE shop = $2;
PREPARE many (float8[], int) AS SELECT percentile_disc($1) WITHIN GROUP (ORDER BY n) FROM t WHERE shop = $2;
SELECT plan_nodes('EXECUTE one (0, 0)'), plan_nodes('EXECUTE many (NULL, 0)');
EXECUTE one (1, 1);
EXECUTE one (NULL, 1);
EXECUTE one (1.5, 9);
EXECUTE one ('NaN', 1);
EXECUTE many ('{0,1}', 1);
EXECUTE many (NULL, 1);
EXECUTE many ('{-1}', 9);
EXECUTE many ('{0.5,-1}', 1);
RESET enable_seqscan;
RESET enable_bitmapscan;
RESET gpubitmap.enable_scan;

-- Pending rows and changed pages bring values that the segments lack, and take others away.
SELECT add_rows(7001, 7100);
DELETE FROM t WHERE n > 300;
UPDATE t SET n = -5, word = 'new' WHERE id % 9 = 0;
SELECT all_agree('SELECT kind, %s FROM t GROUP BY 1');
SET gpubitmap.enable_verdicts = off;
SELECT all_agree('SELECT kind, %s FROM t GROUP BY 1');
RESET gpubitmap.enable_verdicts;

CREATE TABLE shops AS SELECT g AS shop, 'area ' || g % 2 AS area, g * 1.5 AS rent FROM generate_series(0, 2) g;
ANALYZE shops;
SET cpu_tuple_cost = 10;
SELECT * FROM each_agrees('SELECT area, %s FROM t JOIN shops USING (shop) GROUP BY 1', ARRAY[
    'percentile_cont(0.9) WITHIN GROUP (ORDER BY n)', 'mode() WITHIN GROUP (ORDER BY rent), sum(DISTINCT rent)',
    'percentile_disc(0.5) WITHIN GROUP (ORDER BY 90 / n) FILTER (WHERE rent > 0)'], 'aggregate');
RESET cpu_tuple_cost;

-- Equal values count as one however they are spelt, and two infinities interpolate to NaN.
CREATE TABLE odd (x numeric, f float8);
INSERT INTO odd VALUES (1.0, 'Infinity'), (1.00, 'Infinity'), (1, 0), (2, '-0'), (2, 'NaN');
CREATE INDEX ON odd USING gpubitmap (x, f);
VACUUM ANALYZE odd;
SELECT agrees('SELECT mode() WITHIN GROUP (ORDER BY x DESC)::int, sum(DISTINCT x)::int,
    percentile_cont(ARRAY[0.4, 0.5, 0.6]) WITHIN GROUP (ORDER BY f) FROM odd', 'aggregate');

-- A column with many values takes rounds, each of which cuts up the pieces that held a percentile.
CREATE TABLE wide (part int, k int, i int, big bigint, f float8, r real, at timestamptz) PARTITION BY LIST (part);
CREATE TABLE wide0 PARTITION OF wide FOR VALUES IN (0);
CREATE TABLE wide1 PARTITION OF wide FOR VALUES IN (1);
INSERT INTO wide SELECT g / 3001, g % 3, nullif(g * (1 + g % 3 * 100), 3),
    CASE g WHEN 1 THEN -9223372036854775808 WHEN 2 THEN 9223372036854775807 ELSE g * 3 END,
    CASE WHEN g % 100 = 0 THEN 'NaN' WHEN g % 100 = 1 THEN '-Infinity' WHEN g % 5 = 2 THEN '-0' ELSE (g - 3000.5) * 1e-300::float8 END,
    sqrt(g), to_timestamp(g * 77.7)
FROM generate_series(1, 6000) g;
CREATE INDEX ON wide USING gpubitmap (k, i, big, f, r, at);
VACUUM (FREEZE, ANALYZE) wide;
CREATE FUNCTION focused(VARIADIC lists text[]) RETURNS TABLE (result text, rounds numeric)
LANGUAGE sql SET enable_seqscan = off SET enable_bitmapscan = off SET gpubitmap.enable_scan = off AS $$
    SELECT agrees(query, 'aggregate'), scan_count(query, 'Actual Loops')::int / 2
    FROM unnest(lists) list, concat('SELECT ', list) query
$$;
CREATE VIEW rounds AS SELECT * FROM focused(
    'k, percentile_cont(0.9) WITHIN GROUP (ORDER BY i), count(*) FROM wide GROUP BY ROLLUP (k)',
    'percentile_disc(0.4) WITHIN GROUP (ORDER BY big) FROM wide',
    'percentile_disc(''{0,1}''::float8[]) WITHIN GROUP (ORDER BY big DESC) FROM wide',
    'percentile_disc(''{0,0.2,0.5,1}''::float8[]) WITHIN GROUP (ORDER BY f) FROM wide',
    'percentile_cont(0.33) WITHIN GROUP (ORDER BY r), percentile_cont(0.33) WITHIN GROUP (ORDER BY r DESC) FILTER (WHERE k = 1),
     percentile_disc(0.5) WITHIN GROUP (ORDER BY at) - to_timestamp(0) FROM wide',
    'percentile_disc(0.5) WITHIN GROUP (ORDER BY i) FILTER (WHERE k > 5) FROM wide',
    -- Whatever else reads the values needs them all.
    'percentile_disc(0.5) WITHIN GROUP (ORDER BY big), count(DISTINCT big) FROM wide');
SELECT * FROM rounds;
CREATE TABLE serial AS SELECT generate_series(1, 1100) AS n;
CREATE INDEX ON serial USING gpubitmap (n);
VACUUM ANALYZE serial;
SELECT agrees('SELECT n, percentile_disc(0.5) WITHIN GROUP (ORDER BY n) FROM serial GROUP BY n', 'aggregate');
SELECT agrees('SELECT (SELECT percentile_disc(x / 2.1) WITHIN GROUP (ORDER BY i) FROM wide WHERE k = x)
    FROM generate_series(0, 2) x', 'aggregate');
INSERT INTO wide SELECT 0, 1, -g, g, g, -g, to_timestamp(-g) FROM generate_series(1, 300) g;
UPDATE wide SET i = i + 1, big = 5 WHERE i BETWEEN 500000 AND 600000;
SET gpubitmap.enable_verdicts = off;
SELECT * FROM rounds;
RESET gpubitmap.enable_verdicts;

-- Segments share cells where they have the same keys and much the same values.  The later ones here lack some
-- of both, and bring others.  With little memory, only some of the groups get an array of counts.
CREATE TABLE loads (device text, few int, most float8, tags int[]) WITH (autovacuum_enabled = off);
INSERT INTO loads SELECT 'model ' || CASE WHEN g > 70000 THEN h % 9 + 1 ELSE h % 9 END, nullif(h / 9 % 300 + g / 30000, 7) * 1000,
    (h / 9 % (1500 + g / 100)) / 8.0 + h % 9, ARRAY[h % 2, 2 + h % 3]
FROM generate_series(1, 90000) g, abs(hashint4(g)) h;
SET maintenance_work_mem = '1MB';
CREATE INDEX ON loads USING gpubitmap (device, few, most, tags);
RESET maintenance_work_mem;
VACUUM (FREEZE, ANALYZE) loads;
SELECT scan_count('SELECT count(*) FROM loads WHERE few > 5', 'Segments') > 4 AS several_segments;
CREATE VIEW shared_cells AS SELECT * FROM each_agrees('SELECT %s', ARRAY[
    'device, count(*), sum(few), min(most) FROM loads GROUP BY 1',
    'device, percentile_disc(0.95) WITHIN GROUP (ORDER BY most), percentile_cont(0.5) WITHIN GROUP (ORDER BY few) FROM loads GROUP BY 1',
    'device, percentile_cont(ARRAY[0, 0.3, 1]) WITHIN GROUP (ORDER BY most DESC) FILTER (WHERE few > 9000) FROM loads GROUP BY ROLLUP (1)',
    'length(device), percentile_disc(''{0.01,0.99}''::float8[]) WITHIN GROUP (ORDER BY few DESC) FROM loads GROUP BY 1',
    'tag, percentile_disc(0.6) WITHIN GROUP (ORDER BY most) FROM loads, unnest(tags) tag WHERE tag <> 3 GROUP BY 1'], 'aggregate');
SELECT result FROM shared_cells;
INSERT INTO loads SELECT 'model ' || g % 11, g * 777, g / 3.0, '{0,9}' FROM generate_series(1, 900) g;
SELECT result FROM shared_cells;
SET hash_mem_multiplier = 500;
SET work_mem = '64kB';
SELECT result FROM shared_cells;
SET work_mem = '16MB';
RESET hash_mem_multiplier;

-- The planner lists values where they are few or can have a focus, and else leaves the sort to PostgreSQL.
CREATE TABLE many AS SELECT g % 100 AS few, hashint4(g) % 20000 AS most, md5(g::text) AS words FROM generate_series(1, 20000) g;
CREATE INDEX ON many USING gpubitmap (few, most, words);
VACUUM ANALYZE many;
SELECT name, plan_nodes(format('SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY %s) FROM many', name))
    ~ 'GpuBitmapAggregate' AS served
FROM unnest('{few,most,words}'::text[]) name;

-- A plan that was made for three groups meets thousands, and gives up its focus after one round.
CREATE TABLE grown (k int, v bigint) WITH (autovacuum_enabled = off);
INSERT INTO grown SELECT g % 3, hashint8extended(g, 0) FROM generate_series(1, 20000) g;
CREATE INDEX ON grown USING gpubitmap (k, v);
VACUUM ANALYZE grown;
\set query 'SELECT sum(m) FROM (SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY v) m FROM grown GROUP BY k) q'
PREPARE medians AS :query;
SELECT plan_nodes('EXECUTE medians');
INSERT INTO grown SELECT g, hashint8extended(g, 1) FROM generate_series(1, 9000) g;
SELECT scan_count('EXECUTE medians', 'Actual Loops') AS rounds;
EXECUTE medians;
SELECT lines FROM answer(:'query', 'seqscan');

-- One partition indexes a column, and the other the cast that percentile_cont adds to it.
CREATE TABLE mixed (part int, v int) PARTITION BY LIST (part);
CREATE TABLE mixed_0 PARTITION OF mixed FOR VALUES IN (0);
CREATE TABLE mixed_1 PARTITION OF mixed FOR VALUES IN (1);
INSERT INTO mixed SELECT g % 2, g FROM generate_series(1, 6000) g;
CREATE INDEX ON mixed_0 USING gpubitmap (v);
CREATE INDEX ON mixed_1 USING gpubitmap ((v::float8));
VACUUM ANALYZE mixed;
SELECT agrees('SELECT percentile_cont(ARRAY[0.1, 0.5]) WITHIN GROUP (ORDER BY v) FROM mixed', 'aggregate');

-- Far more values than the planner expects go to temporary files, from partitions and from workers.
CREATE TABLE p (part int, k int, v int) PARTITION BY LIST (part);
CREATE TABLE p0 PARTITION OF p FOR VALUES IN (0);
CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1);
INSERT INTO p SELECT g % 2, g % 3 / 2, g / 3 % 1500 + g % 2 * 1000 FROM generate_series(1, 12000) g;
CREATE INDEX ON p USING gpubitmap (k, v);
ALTER TABLE p ALTER v SET (n_distinct_inherited = 3);
VACUUM ANALYZE p;
SET work_mem = '64kB';
\set query 'SELECT k, percentile_disc(ARRAY[0.9, 0.1]) WITHIN GROUP (ORDER BY v), mode() WITHIN GROUP (ORDER BY v), sum(DISTINCT v) FROM p GROUP BY 1'
SELECT agrees(:'query', 'aggregate');
SET gpubitmap.enable_verdicts = off;
UPDATE p SET v = v + 1;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET cpu_tuple_cost = 10;
SELECT (answer(:'query', 'aggregate')).plan ~ 'Partial Mode' AS parallel, agrees(:'query', 'aggregate');
