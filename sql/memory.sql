-- A query's memory grows neither with its rescans, nor with a list's length times the partitions.
CREATE TABLE items AS SELECT g % 1000 AS a, g % 50 AS b FROM generate_series(1, 5000) g;
CREATE INDEX ON items USING gpubitmap (a, b);
CREATE TABLE parts (day int, a int, name text, tags int[]) PARTITION BY LIST (day);
DO $$ BEGIN
    FOR day IN 0..39 LOOP
        EXECUTE format('CREATE TABLE parts_%s PARTITION OF parts FOR VALUES IN (%1$s)', day);
    END LOOP;
END $$;
INSERT INTO parts SELECT g % 40, g, g, ARRAY[g] FROM generate_series(1, 20000) g;
CREATE INDEX ON parts USING gpubitmap (a, name, tags);
VACUUM ANALYZE items, parts;
SET enable_seqscan = off;
SET enable_bitmapscan = off;
SET jit = off;

-- Reads all but the last row of a query, and tells whether it then holds under so many megabytes.
CREATE FUNCTION keeps_within(megabytes int, query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    rows refcursor;
    nrows int;
    taken numeric;
BEGIN
    ASSERT plan_nodes(query) ~ 'GpuBitmapScan';
    EXECUTE 'SELECT count(*) FROM (' || query || ') q' INTO nrows;
    SELECT -sum(total_bytes) INTO taken FROM pg_backend_memory_contexts;
    OPEN rows NO SCROLL FOR EXECUTE query;
    MOVE FORWARD nrows - 1 IN rows;
    SELECT (taken + sum(total_bytes)) / 1e6 INTO taken FROM pg_backend_memory_contexts;
    CLOSE rows;
    RETURN CASE WHEN taken < megabytes THEN nrows || ' rows' ELSE round(taken) || ' MB' END;
END $$;

SELECT keeps_within(5, format('SELECT n FROM generate_series(1, 2000) g,
    LATERAL (SELECT count(*) AS n FROM items WHERE a = g %% 1000 AND (g IN (%s) OR b = 1)) c',
    string_agg(g::text, ',')))
FROM generate_series(1, 500) g;

-- Each rescan reads a dimension anew.
\set joined 'SELECT n FROM generate_series(1, 500) g, LATERAL (SELECT count(*) AS n FROM items JOIN generate_series(g, g + 150) k ON k = a) c'
SELECT plan_nodes(:'joined') ~ 'GpuBitmapJoin' AS is_joined, keeps_within(2, :'joined');

-- Each rescan makes a tally.
\set tallied 'SELECT n FROM generate_series(2, 101) g, LATERAL (SELECT count(DISTINCT name) AS n FROM parts WHERE a < g GROUP BY a % 3 ORDER BY 1 LIMIT 1) c'
SET gpubitmap.test_points = 'tally_costs:skip';
SELECT (answer(:'tallied', 'chosen')).plan ~ 'Tally' AS is_tallied, keeps_within(4, :'tallied');
RESET gpubitmap.test_points;

-- Each rescan has a list of its own.
SELECT keeps_within(5, 'SELECT n FROM generate_series(1, 500) g,
    LATERAL (SELECT count(*) AS n FROM items WHERE a = ANY (array_fill(g, ''{5000}''))) c');

SELECT keeps_within(15, format('SELECT %s FROM parts WHERE %s GROUP BY %s', output, condition, output))
FROM unnest(ARRAY[
    'a = ANY (ARRAY(SELECT g * 17 FROM generate_series(1, 50000) g))',
    'name = ANY (ARRAY(SELECT (g * 17)::text FROM generate_series(1, 50000) g))',
    'tags && ARRAY(SELECT g * 17 FROM generate_series(1, 50000) g)']) condition,
    unnest(ARRAY['day', 'a']) output;

-- Scans share a list only where it means the same to them.
SELECT agrees($$SELECT count(*) FILTER (WHERE a = ANY ('{3, 7}')), count(*) FILTER (WHERE a < ANY ('{3, 7}')),
    count(*) FILTER (WHERE a <> ALL ('{3, 7}')), count(*) FILTER (WHERE b = ANY ('{3, 7}')) FROM items$$, 'aggregate');
SELECT agrees($$SELECT (SELECT count(*) FROM parts WHERE a = ANY (ARRAY[g, g * g, 4])) FROM generate_series(1, 4) g$$,
    'scan', 'aggregate');
