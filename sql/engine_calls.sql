-- An aggregate's partitions, grouping sets and FILTERs go to the engine in one call.
CREATE TABLE sales (day int, shop int, item int, price int, code int) PARTITION BY LIST (day);
DO $$ BEGIN
    FOR day IN 0..11 LOOP
        EXECUTE format('CREATE TABLE sales_%s PARTITION OF sales FOR VALUES IN (%1$s)
            WITH (autovacuum_enabled = off)', day);
    END LOOP;
END $$;
INSERT INTO sales SELECT g % 12, g % 7, nullif(g % 53, 0), g % 101, g % 499
FROM generate_series(1, 24000) g;
CREATE INDEX ON sales USING gpubitmap (day, shop, item, price);
CREATE INDEX ON sales USING gpubitmap (code);
VACUUM (FREEZE, ANALYZE) sales;
SET enable_seqscan = off;
SET enable_bitmapscan = off;
SET max_parallel_workers_per_gather = 0;
SET gpubitmap.enable_scan = off;
SET jit = off;

-- Checks the answer, and then counts the calls.  Pages left to the heap would add calls for rows.
CREATE FUNCTION calls(query text) RETURNS numeric LANGUAGE plpgsql AS $$
BEGIN
    PERFORM agrees(query, 'aggregate');
    ASSERT plan_nodes(query) ~ 'GpuBitmapAggregate';
    RETURN scan_count(query, 'Engine Calls');
END $$;

CREATE TABLE queries (name text, query text);
INSERT INTO queries VALUES
    ('one table', 'SELECT count(*) FROM sales_3 WHERE shop = 2'),
    ('partitions', 'SELECT count(*) FROM sales WHERE shop = 2'),
    ('grouping sets', 'SELECT shop, item, count(*), sum(price) FROM sales_3 WHERE price > 9
        GROUP BY CUBE (shop, item)'),
    ('filters', 'SELECT count(*) FILTER (WHERE shop = 1), max(price) FILTER (WHERE item < 9),
        count(DISTINCT item) FILTER (WHERE shop > 4) FROM sales_3 WHERE price > 9'),
    ('no condition', 'SELECT shop, count(*) FILTER (WHERE item = 1), min(item) FROM sales
        GROUP BY ROLLUP (shop)'),
    ('filters that pick partitions', 'SELECT count(*) FILTER (WHERE day = 1),
        sum(price) FILTER (WHERE day = 2) FROM sales WHERE item > 3'),
    ('two indexes', 'SELECT shop, count(*) FILTER (WHERE code < 50 OR item = 3),
        sum(price) FILTER (WHERE code > 400) FROM sales WHERE code > 20 OR price < 30
        GROUP BY ROLLUP (shop)'),
    ('all of it', 'SELECT day, shop, count(DISTINCT item), sum(price) FILTER (WHERE item > 40)
        FROM sales WHERE price BETWEEN 5 AND 90 GROUP BY GROUPING SETS ((day), (shop), ())');
SELECT name, calls(query) FROM queries;

-- Cells, and scans that wait for the call, keep within the memory settings.
SET work_mem = '256kB';
SELECT calls('SELECT price, item, count(*) FILTER (WHERE shop = 1), max(shop) FILTER (WHERE shop < 5)
    FROM sales_3 WHERE price = 7 AND item < 20 GROUP BY price, item') AS too_many_cells;
SET work_mem = '64kB';
SELECT calls('SELECT count(*) FROM sales WHERE shop = 2') > 1 AS too_many_scans;
RESET work_mem;

-- Partitions that are pruned as the plan runs take no part, and each rescan makes one call.
SELECT calls('SELECT count(*) FROM sales WHERE day IN ((SELECT 2), (SELECT 5)) AND shop = 1');
SELECT scan_count('SELECT count(*) FROM sales WHERE day IN ((SELECT 2), (SELECT 5)) AND shop = 1',
    'Segments');
SELECT calls('SELECT (SELECT count(*) FROM sales WHERE day > g AND shop = 1)
    FROM generate_series(7, 11) g');
SELECT calls('SELECT (SELECT count(*) FROM sales WHERE g > 2 AND shop = 1)
    FROM generate_series(1, 4) g');

-- Changed and pending rows join those of the one call, and the Append still shows their number.
DELETE FROM sales WHERE day IN (2, 7) AND price = 50;
VACUUM sales_2;
UPDATE sales SET item = 1 WHERE day IN (4, 11) AND price = 60;
INSERT INTO sales SELECT 9, 2, g, g, g FROM generate_series(1, 40) g;
SELECT count(agrees(query, 'aggregate')) FROM queries;

CREATE FUNCTION rows_add_up(query text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    plan json;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
    RETURN (plan #>> '{0,Plan,Plans,0,Actual Rows}')::numeric = scan_count(query, 'Actual Rows');
END $$;
SELECT rows_add_up('SELECT count(*) FROM sales WHERE shop = 2');

-- A FILTER that proves false leaves no trace in the request, although it had asked for a dictionary.
CREATE TABLE sparse AS
SELECT ((g % 5) ^ 9)::int AS a, 7 + ((g % 5) ^ 8)::int AS b, g % 3 AS c
FROM generate_series(1, 9000) g;
CREATE INDEX ON sparse USING gpubitmap (a, b, c);
VACUUM ANALYZE sparse;
SELECT * FROM each_agrees('SELECT %s FROM sparse WHERE a > 1 AND b > 8', ARRAY[
    'count(*) FILTER (WHERE a + a NOT IN (3, NULL)), count(*) FILTER (WHERE b + c > 1000 AND a + c < 19000)',
    'count(*) FILTER (WHERE a + a NOT IN (3, NULL)), count(*) FILTER (WHERE c = 1)'], 'aggregate');

DROP TABLE sales, queries, sparse;
DROP FUNCTION calls, rows_add_up;
