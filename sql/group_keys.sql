-- Fields of a time, bins of a number, and any expression of those and of columns, as keys.
CREATE TABLE t (id int, a int, b smallint, name text, day date, stamp timestamp, at timestamptz,
    price numeric, load float8, weight real, big bigint) WITH (autovacuum_enabled = off);
INSERT INTO t SELECT g, nullif(g % 7, 0), g % 3, 'n' || g % 4, date '2023-12-20' + g % 400,
    timestamp '2024-01-01' + h % 500000 * interval '1 minute',
    nullif(timestamptz '2024-03-01 00:00+00' + h % 22000000 * interval '1 s', '2024-03-01 00:00+00'),
    (h % 900000 - 200000) / 100.0, (h % 90001 - 20000) / 7.0::float8, h % 5003 / 3.0, h * 1000::bigint
FROM generate_series(1, 6000) g, abs(hashint4(g)) h;
UPDATE t SET price = round(price, 2);
INSERT INTO t (id) VALUES (0);
VACUUM FULL t;
CREATE INDEX ti ON t USING gpubitmap (a, b, name, day, stamp, at, price, load, weight, big);
VACUUM (FREEZE, ANALYZE) t;
SET jit = off;
SET work_mem = '16MB';

-- Compares a grouping with a sequential scan, and tells whether the heap was left alone.
CREATE FUNCTION grouped(keys text[], OUT key text, OUT groups text, OUT from_bitmaps bool) RETURNS SETOF record
LANGUAGE sql SET enable_seqscan = off SET enable_bitmapscan = off SET gpubitmap.enable_scan = off AS $$
    SELECT key, left(agrees(query, 'aggregate'), 40), scan_count(query, 'Heap Fetches') = 0
    FROM unnest(keys) key, format('SELECT %s, count(*) FROM t GROUP BY 1', key) query
$$;

-- The clocks change twice in these months, in Lord Howe by half an hour.
SET TimeZone = 'Australia/Lord_Howe';
SELECT * FROM grouped(ARRAY[
    'extract(hour FROM at)', 'extract(dow FROM at)', 'date_part(''isodow'', at)', 'extract(day FROM at)',
    'extract(week FROM at)', 'extract(month FROM at)', 'extract(quarter FROM at)', 'extract(doy FROM at)',
    'extract(hour FROM at AT TIME ZONE ''America/Havana'')::int', 'extract(dow FROM stamp) + 1',
    'extract(week FROM day)', 'date_part(''month'', day)',
    'to_char(at, ''YYYY-MM'')', 'to_char(at, ''Dy HH24'')', 'to_char(at, ''IYYY-IW OF'')',
    'to_char(stamp, ''FMMonth'')', 'to_char(day, ''DD.MM.YYYY'')', 'to_char(date_trunc(''week'', at), ''J'')']);
SELECT agrees('SELECT extract(dow FROM at), extract(hour FROM at), sum(a) FROM t WHERE b < 2 GROUP BY 1, 2', 'aggregate');

-- Writers that load side by side make segments whose times overlap, each with a dictionary.
CREATE TABLE log AS SELECT timestamptz '2024-03-20 00:00+00' + (g / 1600 * 400 + g % 4 * 1500 + g % 1600 / 16 * 4) * interval '1 minute' AS at
FROM generate_series(1, 120000) g;
SET maintenance_work_mem = '1MB';
CREATE INDEX log_at ON log USING gpubitmap (at);
VACUUM ANALYZE log;
SELECT count(*) > 2 AS several, min(coding), max(coding) FROM gpubitmap_info('log_at') WHERE rows > 10000;
SELECT * FROM each_agrees('SELECT %s, count(*) FROM log GROUP BY 1, 2',
    ARRAY['extract(dow FROM at), extract(hour FROM at)', 'to_char(at, ''MM-DD HH24''), at::date',
        'extract(minute FROM at), extract(isodow FROM at AT TIME ZONE ''Europe/Paris'')'], 'aggregate');
SELECT * FROM each_agrees('SELECT count(*) FROM t WHERE %s', ARRAY[
    'extract(hour FROM at) BETWEEN 1 AND 2', 'extract(dow FROM at) IN (0, 6)', 'NOT extract(month FROM day) = 2',
    'extract(dow FROM at AT TIME ZONE ''UTC'') + 1 = 2', 'to_char(stamp, ''Dy'') LIKE ''T%''',
    'extract(hour FROM at) IS NULL', 'extract(day FROM at) = extract(hour FROM at)',
    'CASE WHEN extract(isodow FROM at) > 5 THEN extract(hour FROM at) > 9 END'], 'scan', 'aggregate');

SELECT * FROM grouped(ARRAY[
    'floor(price / 500.0) * 500', 'floor((price - 0.5) / 125.5) * 125.5 + 0.5', 'round(price / 1000)',
    'ceil(load / 1000)', 'trunc(load * 0.001)', 'floor(weight / 100)', 'floor(big / 1e11)', 'big / 100000000000',
    'width_bucket(price, -100, 3000, 7)', 'width_bucket(load, 0, 5000, 10)']);

SELECT * FROM grouped(ARRAY[
    'a + b', 'concat(name, ''-'', a)', 'sqrt(a)', 'regexp_replace(name, ''[12]'', ''x'')', 'ARRAY[a, b]',
    'CASE WHEN a > 3 THEN date_trunc(''quarter'', at) END', 'extract(dow FROM at) * 24 + extract(hour FROM at)',
    '''all''::text', '(SELECT max(id) FROM t WHERE id < 5) + b', 'CASE WHEN b > 0 THEN 6 / b END']);
SELECT agrees($$SELECT 'x', count(*) FROM t WHERE a = 100 GROUP BY 1$$, 'aggregate');
SELECT (answer($$SELECT 'x'::text, count(*) FROM t GROUP BY ROLLUP (1)$$, 'aggregate')).lines;
SELECT agrees('SELECT b, count(DISTINCT a * b), count(DISTINCT extract(hour FROM at)) FROM t GROUP BY 1', 'aggregate');

-- A key fails for a row that matches, and for no other.
SELECT agrees('SELECT 6 / b, count(*) FROM t WHERE b > 0 GROUP BY 1', 'aggregate');
\set SHOW_CONTEXT never
SELECT answer('SELECT 6 / b, count(*) FROM t GROUP BY 1', 'aggregate');
SELECT (answer('SELECT count(DISTINCT 6 / b) FILTER (WHERE b > 0) FROM t', 'aggregate')).lines;

-- Values at which a field or a bin is NULL or fails, or with more digits than a quotient keeps.
INSERT INTO t (id, day, stamp, at, price, load) VALUES
    (-1, 'infinity', '-infinity', 'infinity', 'NaN', 'NaN'),
    (-2, '4000-01-01 BC', '200000-01-01', '1900-01-01', 499.99999999999999999999, '-0'),
    (-3, NULL, NULL, NULL, 499.999999999999999999990001, 1e300),
    (-4, NULL, NULL, NULL, 1e40, 5e-324);
\set awkward 'ARRAY[''extract(dow FROM day)'', ''extract(hour FROM at)'', ''to_char(stamp, ''''Mon'''')'', ''floor(price / 500)'', ''floor(load / 1000) + 0'']'
DELETE FROM t WHERE id = -4;
SELECT key, groups FROM grouped(:awkward);
SELECT agrees('SELECT id FROM t WHERE extract(dow FROM stamp) = 3 OR extract(hour FROM at) IS NULL');
BEGIN ISOLATION LEVEL REPEATABLE READ;
INSERT INTO t (id, load) VALUES (-5, 5e-324);
DELETE FROM t WHERE id = -5;
REINDEX INDEX ti;
COMMIT;
SELECT key, groups FROM grouped(:awkward);
SELECT agrees('SELECT id FROM t WHERE extract(dow FROM stamp) = 3 OR extract(hour FROM at) IS NULL');

-- An infinite time does not make a field's pieces look as many as the values, too many to sweep.
CREATE TABLE leases AS SELECT g % 100 AS site, timestamp '2024-01-01' + g * interval '1 minute' AS ends FROM generate_series(1, 12000) g;
INSERT INTO leases VALUES (1, 'infinity');
CREATE INDEX ON leases USING gpubitmap (site, ends);
VACUUM (FREEZE, ANALYZE) leases;
SELECT agrees('SELECT count(*) FROM leases WHERE site = 1 AND extract(dow FROM ends) = 1', 'aggregate');
