-- Long lists of integers, dates and times become keys without the comparison function.
CREATE TABLE keyed AS
SELECT (g * 37 % 65536 - 32768)::int2 AS small, (g - 1000) * 2000003 AS medium, (g - 1000) * 9000000000000001 AS large,
    date '2000-01-01' + g - 1000 AS day, timestamptz '2000-01-01 UTC' + (g - 1000) * interval '1.5 s' AS at,
    (g * 2000003::int8)::oid AS object, g % 3 = 0 AS flag
FROM generate_series(0, 2000) g;
INSERT INTO keyed VALUES (32767, 2147483647, 9223372036854775807, 'infinity', 'infinity', 4294967295, NULL),
    (-1, -1, -1, NULL, NULL, NULL, NULL), (NULL, -2147483648, -9223372036854775808, '-infinity', '-infinity', 0, NULL);
CREATE INDEX ON keyed USING gpubitmap (small, medium, large, day, at, object, flag);
VACUUM ANALYZE keyed;

-- The list is a query's array.  "= ANY" and "<> ALL" are counted by the index and by a plain filter.
CREATE FUNCTION try_list(name text, query text, OUT counts text, OUT is_right bool, OUT is_served bool)
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    list text;
    test text;
    got bigint;
    expected bigint;
    plan text;
BEGIN
    EXECUTE format('SELECT format(''%%L::%%s'', a, pg_typeof(a)) FROM (SELECT ARRAY(%s) a) s', query) INTO list;
    SELECT true, true INTO is_right, is_served;
    FOREACH test IN ARRAY ARRAY[format('%I = ANY (%s)', name, list), format('%I <> ALL (%s)', name, list)] LOOP
        EXECUTE 'SELECT count(*) FROM keyed WHERE ' || test INTO got;
        EXECUTE 'SELECT count(*) FROM (SELECT * FROM keyed OFFSET 0) s WHERE ' || test INTO expected;
        EXECUTE 'EXPLAIN (FORMAT JSON) SELECT count(*) FROM keyed WHERE ' || test INTO plan;
        counts := concat_ws(' ', counts, got);
        is_right := is_right AND got = expected;
        is_served := is_served AND plan ~ 'Index Cond';
    END LOOP;
END $$;

SELECT name, t.* FROM unnest('{small,medium,large,day,at,object,flag}'::text[]) name,
    try_list(name, format('SELECT %I FROM keyed WHERE %1$I IS NOT NULL AND (flag OR flag IS NULL) ORDER BY md5(large::text)', name)) t;

-- Other sizes of integer, values that the column cannot hold, repeats and NULLs
SELECT name, t.* FROM (VALUES
    ('small', 'SELECT small + g * 65536 FROM keyed, generate_series(-1, 1) g WHERE flag = (g = 0)'),
    ('small', 'SELECT large FROM keyed WHERE large <> 0'),
    ('medium', 'SELECT medium + g * 4294967296 FROM keyed, generate_series(-1, 1) g WHERE flag = (g = 0)'),
    ('medium', 'SELECT g::int2 FROM generate_series(-50, 50) g'),
    ('large', 'SELECT 0 FROM generate_series(1, 100)'),
    ('medium', 'SELECT CASE WHEN flag THEN medium END FROM keyed'),
    ('medium', 'SELECT NULL::int FROM keyed'),
    ('small', 'SELECT small FROM keyed WHERE small < 0'),
    ('large', 'SELECT -g FROM generate_series(-50, 50) g'),
    ('small', 'SELECT CASE WHEN flag THEN small END FROM keyed'),
    ('medium', 'SELECT ARRAY[medium, -medium] FROM keyed WHERE flag AND medium > 0')) v (name, query),
    try_list(name, query) t;

-- A long list is one map for all segments: of a column's offsets or of its dictionary's keys, dense or sparse.
CREATE TABLE listed (id int, near int, far bigint, day date, object oid) WITH (autovacuum_enabled = off);
INSERT INTO listed SELECT g, nullif(h % 9000 - 4000, 2), (h % 3000 - 1500) * 6000000000000000,
    date '1999-01-01' + h % 5000, 4294960000 + h % 7000
FROM generate_series(1, 40000) g, abs(hashint4(g)) h;
SET maintenance_work_mem = '1MB';
CREATE INDEX ON listed USING gpubitmap (id, near, far, day);
CREATE INDEX ON listed USING gpubitmap (object);
RESET maintenance_work_mem;
VACUUM (FREEZE, ANALYZE) listed;
INSERT INTO listed VALUES (0, 5, 0, NULL, 4294960003), (-1, NULL, NULL, '1999-01-04', NULL);
SELECT scan_count('SELECT count(*) FROM listed WHERE near > 5', 'Segments') > 1 AS several_segments;
SET jit = off;
SET cpu_tuple_cost = 10;
SELECT name, agrees(format('SELECT count(*), sum(id) FROM listed WHERE id > -5 AND ' || test, name, list), 'aggregate'),
    agrees(format('SELECT id FROM listed WHERE ' || test, name, list)) AS scanned
FROM (SELECT array_agg(g * 3 - 4501) AS near, array_agg((g - 750) * 12000000000000000) AS far,
        array_agg(date '1999-01-01' + g * 3) AS day, array_agg((4294960000 + g * 3)::oid) AS object
    FROM generate_series(0, 1500) g) lists,
    LATERAL (VALUES ('near', near::text), ('far', far::text), ('day', day::text), ('object', object::text)) v (name, list),
    unnest(ARRAY['%s = ANY (%L)', '%s <> ALL (%L)', '(%s = ANY (%L)) IS NOT TRUE', '(%s <> ALL (%L)) IS NOT TRUE']) test;
