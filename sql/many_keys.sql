-- More keys, and parts of keys, than an engine has axes.
CREATE TABLE t (a int, b bool, c text, d smallint, e numeric, f bigint, nothing int, at timestamp, load float8, n int)
    WITH (autovacuum_enabled = off);
INSERT INTO t SELECT nullif(h % 3, 0), nullif(h % 7, 0) > 3, (ARRAY['x', 'y', NULL])[1 + h / 3 % 3], h / 9 % 2,
    nullif(h / 18 % 3, 1) * 0.5, h / 54 % 2 * 5000000000, NULL,
    CASE WHEN g % 50 <> 0 THEN timestamp '2024-01-01' + h % 2000 * interval '1 hour' END, h % 1000 / 10.0, g % 11
FROM generate_series(1, 3000) g, abs(hashint4(g)) h;
INSERT INTO t DEFAULT VALUES;
CREATE INDEX ON t USING gpubitmap (a, b, c, d, e, f, nothing, at, load, n);
CREATE TABLE names AS SELECT g AS n, nullif(g % 3, 1) AS name FROM generate_series(1, 9) g;
VACUUM (FREEZE, ANALYZE) t, names;
SET jit = off;
SET work_mem = '64MB';

CREATE FUNCTION grouped(OUT query text, OUT groups text, OUT fetches numeric) RETURNS SETOF record
LANGUAGE sql SET enable_seqscan = off SET enable_bitmapscan = off SET gpubitmap.enable_scan = off AS $$
    SELECT query, agrees(query, 'aggregate'), scan_count(query, 'Heap Fetches') FROM unnest(ARRAY[
        'SELECT a, b, c, d, e, count(*) FROM t GROUP BY 1, 2, 3, 4, 5',
        'SELECT a, b, c, d, e, f, sum(n), max(at) FROM t WHERE n > 1 GROUP BY 1, 2, 3, 4, 5, 6',
        'SELECT DISTINCT nothing, a, b, c, d, e, f, n FROM t',
        'SELECT a, b, c, d, e, count(DISTINCT n), mode() WITHIN GROUP (ORDER BY f) FROM t GROUP BY 1, 2, 3, 4, 5',
        'SELECT a, b, c, d, e, f, count(*) FILTER (WHERE n = 3) FROM t GROUP BY ROLLUP (1, 2, 3, 4, 5, 6)',
        'SELECT date_trunc(''month'', at), floor(load / 40), a, b, c, d, f, count(*) FROM t GROUP BY 1, 2, 3, 4, 5, 6, 7',
        'SELECT extract(dow FROM at), a, b, c, d, f, count(*) FROM t GROUP BY 1, 2, 3, 4, 5, 6',
        'SELECT concat(a, b, c, d, e, f), count(*) FROM t GROUP BY 1',
        'SELECT name, a, b, c, d, f, count(*) FROM t LEFT JOIN names USING (n) GROUP BY 1, 2, 3, 4, 5, 6']) query
$$;
SELECT * FROM grouped();

UPDATE t SET a = 7, c = 'z' WHERE n = 5 AND d = 1;
SELECT count(*) FROM grouped();

-- Sixteen keys need two computed axes.  With too many combinations, the aggregate is an ordinary one.
SELECT string_agg(format('nullif(g >> %s & 1, 1) AS k%1$s', i), ', ') AS columns, string_agg('k' || i, ', ') AS keys
FROM generate_series(0, 15) i \gset
CREATE TABLE flags AS SELECT :columns FROM generate_series(0, 65535, 85) g;
CREATE INDEX ON flags USING gpubitmap (:keys);
VACUUM ANALYZE flags;
\set query 'SELECT ' :keys ', count(*) FROM flags GROUP BY ' :keys
SELECT agrees(:'query', 'aggregate');
SET work_mem = '64kB';
SELECT (answer(:'query', 'aggregate')).plan ~ 'GpuBitmapAggregate' AS served;
