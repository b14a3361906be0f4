-- Groups by the elements of an array.
CREATE TABLE t (id int, shop int, n int, tags text[], codes int[], amounts numeric[]) WITH (autovacuum_enabled = off);
INSERT INTO t SELECT g, g % 4, CASE WHEN g % 3 = 0 THEN 0 ELSE g % 7 + 1 END,
    CASE WHEN g % 6 = 0 THEN NULL WHEN g % 3 = 0 THEN '{}'
        ELSE ARRAY['a' || g % 5, 'b' || g % 70, CASE WHEN g % 10 <> 0 THEN '' END] END,
    ARRAY[[g % 3, 7], [8, g % 4 + 10]], ARRAY[1.0, 1.00, g % 2 + 2]
FROM generate_series(1, 2000) g;
CREATE INDEX ti ON t USING gpubitmap (shop, n, tags, cardinality(tags), codes, cardinality(codes), amounts, cardinality(amounts));
VACUUM (FREEZE, ANALYZE) t;
SET jit = off;
SET work_mem = '16MB';

-- Compares a query with a sequential scan, and tells how many rows it read from the heap.
CREATE FUNCTION faceted(VARIADIC queries text[]) RETURNS TABLE (groups text, fetches numeric)
LANGUAGE sql SET enable_seqscan = off SET enable_bitmapscan = off SET gpubitmap.enable_scan = off AS $$
    SELECT agrees(query, 'aggregate'), scan_count(query, 'Heap Fetches') FROM unnest(queries) query
$$;

CREATE VIEW usual AS SELECT * FROM faceted(
    'SELECT tag, count(*), count(tag) FROM t, unnest(tags) tag GROUP BY tag',
    'SELECT unnest(tags), count(*) FROM t WHERE shop = 1 GROUP BY 1',
    'SELECT DISTINCT unnest(codes) FROM t',
    'SELECT shop, code, sum(n), count(DISTINCT n), count(*) FILTER (WHERE n > 3)
     FROM t CROSS JOIN LATERAL unnest(codes) code GROUP BY code, ROLLUP (shop)',
    'SELECT tag, percentile_disc(0.5) WITHIN GROUP (ORDER BY n) FROM t, unnest(tags) tag GROUP BY 1 HAVING count(*) > 99',
    -- A condition on the row keeps its other elements, and one on the element does not.
    'SELECT tag, count(*) FROM t, unnest(tags) tag WHERE tags @> ''{b1}'' GROUP BY 1',
    'SELECT tag, count(*) FROM t, unnest(tags) tag WHERE tag = ''b1'' GROUP BY 1',
    'SELECT tag, count(*) FROM t, unnest(tags) tag WHERE tag IS NULL OR tag ~ ''^a[12]'' GROUP BY 1',
    -- Equal elements that are spelt differently count twice, and a condition may tell them apart.
    'SELECT amount::int, count(*) FROM t, unnest(amounts) amount GROUP BY amount',
    'SELECT amount, count(*) FROM t, unnest(amounts) amount WHERE scale(amount) = 2 GROUP BY amount');
SELECT * FROM usual;

EXPLAIN (COSTS OFF) SELECT tag, count(*) FROM t, unnest(tags) tag WHERE tag LIKE 'a%' AND shop = 1 GROUP BY 1;

-- A constant of the condition may also be a key.
SELECT groups FROM faceted(
    'SELECT code, length(version()) > 0, count(*) FROM t, unnest(codes) code
     WHERE (code < 2) = (length(version()) > 0) GROUP BY 1, 2',
    'SELECT q.* FROM generate_series(7, 8) wanted,
     LATERAL (SELECT code, wanted, count(*) FROM t, unnest(codes) code WHERE code = wanted GROUP BY 1, 2) q');

-- These are left to PostgreSQL.  In the first, only rows without an element would divide by zero.
SELECT (answer(query, 'aggregate')).plan ~ 'GpuBitmapAggregate' AS served, query FROM unnest(ARRAY[
    'SELECT tag, sum(100 / n) FROM t, unnest(tags) tag GROUP BY 1',
    'SELECT count(*) FROM t, unnest(tags) tag',
    'SELECT tag, count(*) FROM t, unnest(tags) tag GROUP BY ROLLUP (tag)',
    'SELECT upper(tag), count(*) FROM t, unnest(tags) tag GROUP BY 1',
    'SELECT code, count(*) FILTER (WHERE code > 1) FROM t, unnest(codes) code GROUP BY 1',
    'SELECT code, count(*) FROM t, unnest(codes) code WHERE code = n GROUP BY 1',
    'SELECT code, count(*) FROM t, unnest(codes) code WHERE random() < 2 + code GROUP BY 1',
    'SELECT tag, count(*) FROM t LEFT JOIN unnest(tags) tag ON true GROUP BY 1',
    'SELECT tag, count(*) FROM t, unnest(tags) WITH ORDINALITY u (tag, place) WHERE place = 1 GROUP BY 1',
    'SELECT unnest(tags) AS tag, unnest(codes), count(*) FROM t GROUP BY 1, 2',
    'SELECT tags, tag, count(*) FROM t, unnest(tags) tag GROUP BY 1, 2',
    'SELECT unnest(tags[1:1]), count(*) FROM t GROUP BY 1']) query;

-- Pending rows have their arrays whole.  A deleted row's element never reaches the condition.
INSERT INTO t VALUES (0, 1, 1, '{a1,a1,new,NULL,NULL}', '{7,7}', '{1.00}');
DELETE FROM t WHERE codes @> '{0}';
SELECT * FROM usual;
SELECT * FROM faceted('SELECT code, count(*) FROM t, unnest(codes) code WHERE 20 / code > 5 GROUP BY 1');

-- A segment in which a row repeats an element is read from the heap, unless repeats do not matter.
-- Once that is known of most rows, the planner leaves the query to PostgreSQL.
REINDEX INDEX ti;
VACUUM FREEZE t;
SELECT name, agrees(query, 'aggregate'), (answer(query, 'aggregate')).plan ~ 'GpuBitmapAggregate' AS served_again
FROM unnest('{tags,codes,amounts}'::text[]) name, format('SELECT unnest(%s) IS NULL, count(*) FROM t GROUP BY unnest(%1$s)', name) query;
SELECT * FROM faceted('SELECT unnest(codes), max(n), count(DISTINCT n) FROM t GROUP BY 1');

-- A large build needs no cardinality(), as it records how many elements it saw.  A merge forgets that.
CREATE TABLE large AS SELECT g % 2 AS shop, ARRAY[g % 3, 5] AS once, ARRAY[g % 3, CASE g WHEN 9 THEN 0 ELSE 5 END] AS twice,
    CASE g WHEN 9 THEN '{NULL,NULL}' ELSE ARRAY[1] END AS nulls
FROM generate_series(1, 66000) g;
CREATE INDEX li ON large USING gpubitmap (shop, once, twice, nulls);
VACUUM (FREEZE, ANALYZE) large;
SELECT name, agrees(query, 'aggregate'), (answer(query, 'aggregate')).plan ~ 'GpuBitmapAggregate' AS served_again
FROM unnest('{once,twice,nulls}'::text[]) name, format('SELECT unnest(%s), count(*) FROM large GROUP BY 1', name) query;
INSERT INTO large VALUES (1, '{5,5}'), (1, '{6}');
VACUUM FREEZE large;
SELECT * FROM faceted('SELECT unnest(once), count(*) FROM large GROUP BY 1');
DELETE FROM large WHERE shop = 0;
VACUUM large;
SELECT gpubitmap_compact('li');
SELECT (answer('SELECT unnest(twice), count(*) FROM large GROUP BY 1', 'aggregate')).lines;

-- Advice plans with an index that has no bitmaps to take a census of.
CREATE TABLE bare AS SELECT g % 5 AS k, ARRAY[g % 3, 7] AS codes FROM generate_series(1, 20000) g;
CREATE INDEX ON bare USING gpubitmap (codes, cardinality(codes));
VACUUM ANALYZE bare;
SELECT statement FROM gpubitmap_advise('SELECT k, unnest(codes), count(*) FROM bare GROUP BY 1, 2')
WHERE statement IS NOT NULL;

-- A partition without the index gives each row once, although its own plan has the unnest().
CREATE TABLE parted (id int, codes int[]) PARTITION BY RANGE (id);
CREATE TABLE parted_1 PARTITION OF parted FOR VALUES FROM (0) TO (10000);
CREATE TABLE parted_2 PARTITION OF parted DEFAULT;
INSERT INTO parted SELECT g, ARRAY[g % 2, 7] FROM generate_series(0, 10009) g;
CREATE INDEX ON parted_1 USING gpubitmap (codes, cardinality(codes));
VACUUM ANALYZE parted;
\set query 'SELECT unnest(codes), count(codes) FROM parted GROUP BY 1'
SELECT plan ~ 'GpuBitmapAggregate' AS served, lines FROM answer(:'query', 'chosen');

-- Workers test the condition, which may have a parameter.
SET gpubitmap.enable_verdicts = off;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET cpu_tuple_cost = 10;
CREATE TABLE blobs AS SELECT ARRAY[int4send(g % 3), '\x'] AS parts FROM generate_series(1, 20000) g;
CREATE INDEX ON blobs USING gpubitmap (parts, cardinality(parts));
ANALYZE blobs;
\set query 'SELECT length(part), count(*) FROM blobs, unnest(parts) part WHERE part <> (SELECT int4send(1)) GROUP BY part'
SELECT (answer(:'query', 'aggregate')).plan ~ 'Partial Mode' AS parallel, agrees(:'query', 'aggregate');

-- The node stands in for unnest(), so it needs the right to call it.
CREATE ROLE regress_facets;
GRANT SELECT ON t TO regress_facets;
REVOKE EXECUTE ON FUNCTION unnest(anyarray) FROM PUBLIC;
SELECT plan_nodes('SELECT DISTINCT tag FROM t, unnest(tags) tag') ~ 'GpuBitmapAggregate' AS served;
SET ROLE regress_facets;
SELECT DISTINCT tag FROM t, unnest(tags) tag;
RESET ROLE;
GRANT EXECUTE ON FUNCTION unnest(anyarray) TO PUBLIC;
DROP OWNED BY regress_facets;
DROP ROLE regress_facets;
