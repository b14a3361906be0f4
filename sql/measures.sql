-- Sums and statistics of numerics, floats, intervals and expressions, and conditions between columns.
SET jit = off;

-- The answer, as a sequential scan gives it too, and how many rows came from the heap.
CREATE FUNCTION served(query text, OUT result text, OUT fetches numeric) LANGUAGE sql
SET enable_seqscan = off SET enable_bitmapscan = off SET gpubitmap.enable_scan = off AS $$
    SELECT agrees(query, 'aggregate'), scan_count(query, 'Heap Fetches')
$$;

-- The error that both a sequential scan and the bitmaps raise.
CREATE FUNCTION fails_alike(query text, way text DEFAULT 'aggregate') RETURNS text LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET gpubitmap.enable_scan = on AS $$
DECLARE
    errors text[];
    tried text;
BEGIN
    FOREACH tried IN ARRAY ARRAY['seqscan', way] LOOP
        BEGIN
            PERFORM answer(query, tried);
            RAISE 'no error as %', tried;
        EXCEPTION WHEN data_exception THEN
            errors := errors || (SQLSTATE || ' ' || SQLERRM);
        END;
    END LOOP;
    ASSERT errors[1] = errors[2], errors::text;
    PERFORM set_config('gpubitmap.enable_scan', (way = 'scan')::text, true);
    ASSERT plan_nodes(query) ~ ('GpuBitmap' || initcap(way)), 'not served';
    RETURN errors[1];
END $$;

CREATE TABLE sales (id int, shop int, qty int, price numeric(12, 2), discount numeric(3, 2), fee money,
    weight float8, volume real, ordered timestamptz, shipped timestamptz, due date, day date, wait interval)
    WITH (autovacuum_enabled = off);
INSERT INTO sales SELECT g, g % 5, nullif(g % 9, 0), g % 977 * 1.37, g % 11 / 100.0, (g % 40 / 4.0)::money,
    g % 100 / 8.0 - 3, g % 16 / 4.0, to_timestamp(1.7e9 + g * 600), to_timestamp(1.7e9 + g * 600 + g % 13 * 20000),
    date '2024-01-01' + g % 30, date '2024-01-01' + g % 37, make_interval(0, g % 2, 0, g % 3, g % 50)
FROM generate_series(1, 6000) g;
CREATE INDEX sales_index ON sales USING gpubitmap (id, shop, qty, price, discount, fee, weight, volume, ordered, shipped, due, day, wait);
INSERT INTO sales SELECT id + 6000, shop, qty, price * 3, discount, fee, weight * 4, volume, ordered, shipped, due, day, wait
FROM sales WHERE id <= 1500;
VACUUM (FREEZE, ANALYZE) sales;
SELECT segments FROM gpubitmap_space('sales_index');

-- The planner takes the node by itself.
EXPLAIN (COSTS OFF) SELECT shop, sum(price * (1 - discount)) FROM sales WHERE day > due GROUP BY shop;

-- None of these reads the heap.
CREATE TABLE forms AS SELECT unnest(ARRAY[
    'sum(price), avg(price)', 'sum(fee)::numeric, avg(fee::numeric)', 'sum(wait), avg(wait)',
    'sum(weight), avg(weight), sum(volume), avg(volume)',
    'variance(qty), stddev_pop(qty)', 'var_pop(price), stddev(price)', 'stddev(id::int8 * 1000000000000)',
    'var_samp(weight)::real, stddev_pop(volume)::real',
    'sum(price * (1 - discount))', 'sum(qty::bigint), sum(coalesce(qty, 0)), avg(nullif(qty, 1))',
    'sum(CASE WHEN shop = 1 THEN price ELSE 0 END)', 'avg(CASE WHEN qty > shop THEN 1.0 ELSE 0 END)',
    'sum(CASE shop WHEN 1 THEN price WHEN 2 THEN -qty END)', 'avg((qty > 4)::int), count(qty + shop)',
    'sum(qty / 3), sum(-qty % 3), sum(abs(qty - 5))', 'sum(price / 100), sum(qty / 8.0)', 'sum(price / 3), avg(qty / -3600.0)',
    'sum(round(price * discount, 2)), sum(price::int)', 'sum(weight * volume - 1), avg(qty::float8 / 4)',
    'avg(shipped - ordered), max(shipped - ordered)', 'avg(day - due), min(price * qty), max(weight + qty)',
    'count(*) FILTER (WHERE shipped > ordered + interval ''1 hour'')', 'count(*) FILTER (WHERE qty + shop < 10)',
    'sum(weight::int), max((-volume)::bigint), sum(abs(weight)), sum(abs(volume - 2)), sum(mod(qty, 4))',
    'sum(fee * discount), sum(fee / 2.0), sum((price / 8)::money), sum(coalesce(qty::money, 1::money))',
    'avg(extract(epoch FROM shipped - ordered) / 3600), sum(extract(epoch FROM wait + interval ''11 months''))',
    'count(*) FILTER (WHERE qty IS DISTINCT FROM shop)', 'count(*) FILTER (WHERE qty + shop IN (1, 3))'
]) AS form;
SELECT form, result, fetches FROM forms, served(format('SELECT %s FROM sales', form));
SELECT sum((served(format('SELECT id %% 4, %s FROM sales WHERE price > qty GROUP BY 1', form))).fetches) AS fetches FROM forms;

-- Nor do they with pending rows.  Deleted ones count for nothing.
INSERT INTO sales SELECT id + 8000, shop, qty, price + 0.01, discount, fee, weight, volume, ordered, shipped, due, day, wait
FROM sales WHERE id <= 100;
DELETE FROM sales WHERE id % 500 = 7;
SELECT count(agrees(format('SELECT %s FROM sales WHERE day >= due', form), 'aggregate')) FROM forms;
SELECT * FROM each_agrees('SELECT id FROM sales WHERE %s', ARRAY[
    'day > due', 'qty + shop < 3', 'NOT (price * discount >= qty)', 'shipped - ordered > interval ''2 days''',
    'weight = volume', 'day < due + 2 AND (qty = shop) IS NOT FALSE']);

-- Cells that segments share, although their least values differ.
VACUUM (FREEZE) sales;
SELECT * FROM served('SELECT qty, day, sum(id), sum(price), avg(id - 3000), sum(weight) FROM sales GROUP BY 1, 2');

-- Hundreds of aggregates are one call, with or without a FILTER each, and with more measures than
-- one task takes.  Past the limit they are PostgreSQL's.
CREATE FUNCTION many(template text, count int) RETURNS text LANGUAGE sql AS $$
    SELECT format('SELECT shop, %s FROM sales WHERE id BETWEEN 5900 AND 6100 GROUP BY shop', string_agg(replace(template, '#', g::text), ', '))
    FROM generate_series(1, count) g
$$;
SET enable_seqscan = off;
SET enable_bitmapscan = off;
SET gpubitmap.enable_scan = off;
SELECT template, result, fetches, scan_count(many(template, count), 'Engine Calls') AS calls
FROM (VALUES ('sum(qty + #)', 300), ('avg(price * (qty + #))', 150), ('sum(price) FILTER (WHERE id > 5900 + #)', 150),
    ('count(*), variance(id * (# + 1000000000000))', 350)) v (template, count),
    served(many(template, count));
SELECT scan_count(many('sum(qty + #)', 1023), 'Heap Fetches') AS fetches, plan_nodes(many('sum(qty + #)', 1024)) ~ 'GpuBitmapAggregate' AS served;
RESET gpubitmap.enable_scan;
RESET enable_bitmapscan;
RESET enable_seqscan;

-- A sum shows the largest scale among the rows that it has added, although 3 and 3.00 are equal.
CREATE TABLE fees (desk int, fixed numeric(12, 3), coarse numeric(8, -2), loose numeric);
INSERT INTO fees SELECT g % 6, CASE WHEN g % 6 <> 5 THEN (g % 2001 - 1000) / 8.0 END, g % 977 * 37, round((g % 7)::numeric, g % 6)
FROM generate_series(1, 3000) g;
CREATE INDEX ON fees USING gpubitmap (desk, fixed, coarse, loose);
INSERT INTO fees VALUES (1, 0.001, -150, 3.000000000), (7, 2.5, 50, 1.50), (7, -2.5, -50, -1.5);
VACUUM (FREEZE, ANALYZE) fees;
SELECT result, fetches FROM unnest(ARRAY[
    'SELECT desk, sum(fixed), avg(fixed), sum(loose), avg(loose), stddev(loose) FROM fees GROUP BY desk',
    'SELECT sum(loose), sum(loose) FILTER (WHERE desk = 0), sum(loose) FILTER (WHERE desk = 2), sum(loose) FILTER (WHERE desk = 9) FROM fees WHERE loose = 3',
    'SELECT sum(coarse), sum(fixed * fixed), sum(fixed * 1.10), sum(fixed::numeric(12, 1)) FROM fees WHERE desk IN (1, 2, 7)',
    'SELECT sum(loose), sum(coalesce(fixed, 0)), sum(CASE WHEN desk = 5 THEN fixed ELSE 0.0 END) FROM fees WHERE desk IN (5, 7)',
    'SELECT desk, sum(coalesce(fixed, loose) + 0.5), sum(loose / 1000), sum(loose / 7) FROM fees GROUP BY desk'
]) query, served(query);

-- A segment whose numerics have too many digits to be scaled is read from the heap.  If most are, the
-- plan is an ordinary one.
INSERT INTO fees (desk, loose) SELECT 8, g + 1 / 3.0 FROM generate_series(1000, 1200) g;
VACUUM (FREEZE) fees;
SELECT * FROM served('SELECT sum(loose), count(*) FILTER (WHERE loose > desk) FROM fees WHERE desk IN (0, 8)');
CREATE TABLE thirds AS SELECT g AS id, 1 / 3.0 / g AS share FROM generate_series(1, 1000) g;
CREATE INDEX ON thirds USING gpubitmap (id, share);
SELECT (answer('SELECT sum(share) FROM thirds', 'aggregate')).plan ~ 'GpuBitmapAggregate' AS served,
    agrees('SELECT id FROM thirds WHERE id < 9 AND share < id', 'filtered');

-- Wide sums pass neither through a double nor through 64 or 128 bits.
CREATE TABLE wide AS SELECT 9223372036854775807 - g AS big, 99999999999999.999 - g AS long FROM generate_series(1, 2000) g;
CREATE INDEX ON wide USING gpubitmap (big, long);
VACUUM (FREEZE, ANALYZE) wide;
SELECT result, fetches FROM unnest(ARRAY[
    'SELECT sum(big), avg(big) FROM wide', 'SELECT var_samp(big), stddev(big) FROM wide',
    'SELECT sum(long), var_pop(long) FROM wide']) query, served(query);

-- A stray costs the matches on its own page, and nothing to a query that leaves it out.
CREATE TABLE probes (rig int, f float8, n numeric, b numeric(9, 2));
INSERT INTO probes SELECT g % 6, g % 40 * 0.25, g % 40 * 0.25, g % 40 * 0.25 FROM generate_series(1, 6000) g;
INSERT INTO probes VALUES (1, 'NaN', 'NaN', 'NaN'), (2, 'Infinity', 'Infinity', NULL), (3, '-Infinity', '-Infinity', NULL),
    (4, 'Infinity', 'Infinity', NULL), (4, '-Infinity', '-Infinity', NULL), (5, 1e40, 1e40, NULL), (6, 1e-300, 1e-30, 1), (7, NULL, NULL, NULL);
CREATE INDEX ON probes USING gpubitmap (rig, f, n, b);
VACUUM (FREEZE, ANALYZE) probes;
SELECT result, fetches BETWEEN 1 AND 300 AS few_fetches FROM unnest(ARRAY[
    'SELECT rig, sum(n), avg(n), sum(b), stddev(n), sum(f), avg(f), var_pop(f)::real FROM probes WHERE rig <> 5 GROUP BY rig',
    'SELECT sum(f), sum(n) FROM probes WHERE rig = 5',
    'SELECT sum(n * 0) FILTER (WHERE rig = 2), sum(n * 0) FILTER (WHERE rig = 0) FROM probes',
    'SELECT count(*) FROM probes WHERE n > b'
]) query, served(query);
SELECT result, fetches FROM unnest(ARRAY[
    'SELECT sum(f), sum(n), sum(b) FROM probes WHERE rig = 0',
    'SELECT sum(n) FILTER (WHERE n BETWEEN 0.01 AND 99), sum(b) FILTER (WHERE b <> ''NaN'') FROM probes'
]) query, served(query);

-- A float sum is the exact sum, rounded once: for tiny values beside huge ones too, and from the heap.
CREATE TABLE readings (kind int, f float8, exact numeric) WITH (autovacuum_enabled = off);
INSERT INTO readings SELECT g % 3, m * 2::float8 ^ e, m * 5::numeric ^ 100 * 2::numeric ^ (e + 100) * 1e-100
FROM generate_series(1, 3000) g,
    LATERAL (SELECT hashint8extended(g, 0) >> 11 AS m, (ARRAY[-90, -40, 0])[g % 3 + 1] - g % 7 AS e) parts;
CREATE INDEX ON readings USING gpubitmap (kind, f);
VACUUM (FREEZE, ANALYZE) readings;
SET enable_seqscan = off;
SET gpubitmap.enable_scan = off;
CREATE VIEW accuracy AS SELECT kind, ours.sum = theirs.sum::float8 AS is_exact, abs(ours.variance / theirs.variance::float8 - 1) < 4e-16 AS is_close
FROM (SELECT kind, sum(f), variance(f) FROM readings GROUP BY 1) ours
    JOIN (SELECT kind, sum(exact), variance(exact) FROM readings GROUP BY 1) theirs USING (kind) ORDER BY 1;
SELECT * FROM served('SELECT kind, sum(f) < 1e99, variance(f) > 0 FROM readings GROUP BY 1');
SELECT * FROM accuracy;
INSERT INTO readings SELECT kind, f, exact FROM readings WHERE f > 0 LIMIT 200;
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT * FROM accuracy;
COMMIT;
SELECT * FROM accuracy;
RESET gpubitmap.enable_scan;
RESET enable_seqscan;

-- Minus zero survives, and floats overflow with PostgreSQL's error.
CREATE TABLE edges (kind int, f float8, r real);
INSERT INTO edges SELECT kind, f, r FROM generate_series(1, 500),
    (VALUES (0, '-0'::float8, '-0'::real), (1, '-0', '-0'), (1, 0, 0), (2, -1, -1), (2, 1, 1), (3, 1e308, 3e38), (4, 1e200, 1), (4, 1, 1)) v (kind, f, r);
CREATE INDEX ON edges USING gpubitmap (kind, f, r);
VACUUM (FREEZE, ANALYZE) edges;
SELECT * FROM served('SELECT sum(f), avg(f), sum(r), sum(-f), sum(f * 0), sum(abs(f)) FROM edges WHERE kind < 3 GROUP BY kind');
SELECT query, fails_alike(query) FROM unnest(ARRAY[
    'SELECT sum(f) FROM edges WHERE kind = 3', 'SELECT sum(r) FROM edges WHERE kind = 3', 'SELECT avg(f) FROM edges WHERE kind = 4',
    'SELECT stddev(f) FROM edges WHERE kind = 4', 'SELECT sum(f * f) FROM edges WHERE kind = 4', 'SELECT sum(r * r) FROM edges',
    'SELECT sum(f::bigint) FROM edges', 'SELECT sum((r * 40000)::int2) FROM edges WHERE kind = 2']) query;

-- An expression is not split into sums of its columns.  It fails for the rows that reach it, and no others.
CREATE TABLE lines (shop int, qty int, price int, rebate smallint, owner int) WITH (autovacuum_enabled = off);
INSERT INTO lines SELECT g % 4, CASE WHEN g % 7 <> 0 THEN g % 9 - 4 END, CASE WHEN g % 11 <> 0 THEN g % 503 END,
    CASE WHEN g % 3 <> 0 THEN g % 20 END, 1 FROM generate_series(1, 3000) g;
INSERT INTO lines VALUES (4, 3, 2000000000, 1, 2), (5, 1, 2000000000, 1, 1);
CREATE INDEX ON lines USING gpubitmap (shop, qty, price, rebate, owner);
VACUUM (FREEZE, ANALYZE) lines;
SELECT result, fetches FROM unnest(ARRAY[
    'SELECT sum(qty + 10), sum(price - rebate), count(qty + price), sum(qty * price * (100 - rebate)) FROM lines WHERE shop < 4',
    'SELECT sum(price * qty) FILTER (WHERE shop <> 4), sum(price::bigint * qty) FROM lines',
    'SELECT sum(CASE WHEN shop = 4 THEN -1 ELSE price * qty END) FROM lines']) query, served(query);
SELECT query, fails_alike(query) FROM unnest(ARRAY[
    'SELECT sum(price * qty) FROM lines', 'SELECT count(price * qty) FROM lines WHERE shop = 4', 'SELECT sum(price::int2) FROM lines',
    'SELECT sum(price * qty + rebate * NULLIF(owner, 2)) FROM lines', 'SELECT sum(qty / 0) FROM lines', 'SELECT sum(price::numeric(5, 1)) FROM lines',
    'SELECT count(*) FROM lines WHERE price * qty < 0', 'SELECT count(*) FILTER (WHERE NOT price * qty < 0) FROM lines']) query;
SELECT fails_alike('SELECT shop FROM lines WHERE price * qty < 0', 'scan');

-- A cheaper condition that the index lacks still keeps rows from the arithmetic.
ALTER TABLE lines ADD is_large bool;
UPDATE lines SET is_large = true WHERE shop = 4;
SELECT agrees('SELECT shop FROM lines WHERE shop >= 4 AND price * qty > 0 AND is_large IS NULL', 'filtered');

-- The same for rows that are pending, or on pages that must be read; hidden by a policy; or deleted.
INSERT INTO lines VALUES (4, 2, 2000000000, NULL, 2), (NULL, 2, 2000000000, 1, 2);
CREATE TABLE risks AS SELECT unnest(ARRAY[
    'SELECT sum(price * qty) FILTER (WHERE shop <> 4) FROM lines',
    'SELECT sum(CASE WHEN price * qty > 0 THEN qty END) FILTER (WHERE shop <> 4) FROM lines']) AS query;
SELECT agrees(query, 'aggregate') FROM risks;
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT agrees(query, 'aggregate') FROM risks;
COMMIT;
CREATE ROLE regress_gpubitmap_owner;
GRANT SELECT ON lines TO regress_gpubitmap_owner;
ALTER TABLE lines ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON lines USING (owner = 1);
SET ROLE regress_gpubitmap_owner;
SELECT agrees('SELECT sum(price * qty) FROM lines', 'aggregate'), agrees('SELECT shop FROM lines WHERE price * qty > 2000', 'filtered');
SELECT (answer('SELECT avg(CASE WHEN shop::text LIKE ''4%'' THEN 1 ELSE 0 END) FROM lines', 'aggregate')).plan ~ 'GpuBitmapAggregate' AS served;
RESET ROLE;
DROP OWNED BY regress_gpubitmap_owner;
DROP ROLE regress_gpubitmap_owner;
DELETE FROM lines WHERE owner = 2;
SELECT agrees('SELECT sum(price * qty) FROM lines', 'aggregate'), agrees('SELECT shop FROM lines WHERE price * qty > 2000');

-- What an engine cannot compute is left to an ordinary plan.
SELECT form, (answer(format('SELECT %s FROM sales', form), 'aggregate')).plan ~ 'GpuBitmapAggregate' AS served FROM unnest(ARRAY[
    'sum(price / qty)', 'sum(price / 3 + 1)', 'stddev(price / 3)', 'sum(sqrt(volume))', 'corr(price, qty)',
    'count(*) FILTER (WHERE shipped > ordered + interval ''1 day'')', 'count(*) FILTER (WHERE shipped > due)']) form;

-- Whether a segment's intervals fit in memory is decided once, however often they are used.  Those
-- of the second segment do not.
CREATE TABLE waits AS SELECT g % 3 AS queue, g % 800 * interval '1 minute' AS wait FROM generate_series(1, 12000) g;
CREATE INDEX ON waits USING gpubitmap (queue, wait);
INSERT INTO waits SELECT 3, g * interval '1 second' FROM generate_series(1, 5000) g;
VACUUM (FREEZE, ANALYZE) waits;
SET work_mem = '64kB';
SELECT * FROM served('SELECT count(*) FROM waits WHERE queue < 3 AND
    (-wait = ''-1 min'' OR -wait = ''-2 min'' OR -wait = ''-3 min'' OR -wait = ''-4 min'')');
SELECT result, fetches > 0 AS reads_heap FROM served('SELECT count(*), sum(wait) FROM waits WHERE wait + wait > ''2 hours''');
RESET work_mem;

-- The CPU engine reads a large dictionary at random, which a variance's many sums do not repay.
CREATE TABLE samples AS SELECT g % 1000 / 7.0::float8 AS coarse, g / 7.0::float8 AS fine FROM generate_series(1, 70000) g;
CREATE INDEX ON samples USING gpubitmap (coarse, fine);
VACUUM (FREEZE, ANALYZE) samples;
SET gpubitmap.device = cpu;
SET max_parallel_workers_per_gather = 0;
SELECT name, plan_nodes(format('SELECT stddev(%s) FROM samples', name)) FROM unnest(ARRAY['coarse', 'fine']) name;
