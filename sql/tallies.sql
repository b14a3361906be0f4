-- Groups that an engine merges: their keys, their distinct counts, and the rows that it does not have.
CALL create_case_blind_collation('blind');
CREATE TYPE mood AS ENUM ('sad', 'glad');
ALTER TYPE mood ADD VALUE 'calm' BEFORE 'glad';
CREATE DOMAIN label AS text;
CREATE TABLE t (id int, small int2, dense int, wide int8, flag bool, day date, at timestamptz, cash money, mood mood,
    uid uuid, name text, long text, vc varchar(9), dom label, bytes bytea, ip inet, padded char(6), loose bpchar,
    price numeric(6,2), num numeric, load float8, zero float4, span interval, cased text, nothing int)
    WITH (autovacuum_enabled = off);
CREATE FUNCTION fill(first int, count int) RETURNS void LANGUAGE sql AS $$
    INSERT INTO t SELECT g, nullif(g % 5, 4) - 2, nullif(v, 7),
        CASE v WHEN first THEN NULL WHEN 100 THEN -9223372036854775808 WHEN 101 THEN 9223372036854775807 WHEN 102 THEN 0
            ELSE v * 4294967311 END,
        nullif(g % 3, 2) = 0, CASE v % 50 WHEN 0 THEN 'infinity' ELSE date '2000-01-01' + v - 100 END,
        timestamptz '2024-03-01 00:00+00' + nullif(v, 9) * interval '5 hours', v::money, (enum_range(NULL::mood))[g % 4],
        md5(v::text)::uuid, CASE v % 40 WHEN 0 THEN '' WHEN 1 THEN NULL ELSE 'name ' || v END, repeat('long ', 130) || v % 20,
        v, v, int4send(v), inet '10.0.0.0' + v, v, v % 9 || repeat(' ', g % 2), v / 4.0, round(v % 9, g % 2),
        CASE v % 30 WHEN 0 THEN 'NaN' WHEN 1 THEN '-Infinity' ELSE v / 8.0::float8 END, (ARRAY['0', '-0', '1'])[1 + g % 3]::float4,
        v * interval '1 hour', (ARRAY['a', 'A', 'b'])[1 + g % 3]
    FROM generate_series(first, first + count - 1) g, LATERAL (SELECT first / 20 + abs(hashint4(g)) % 200) s (v)
$$;
SELECT fill(1, 1200), fill(2001, 600);
VACUUM (FREEZE, ANALYZE) t;
SET maintenance_work_mem = '1MB';
CREATE INDEX t_index ON t USING gpubitmap (small, dense, wide, flag, day, at, cash, mood, uid, name, long, vc, dom, bytes,
    ip, padded, loose, price, num, load, zero, span, cased, nothing);
RESET maintenance_work_mem;
SELECT segments > 1 AS several_segments FROM gpubitmap_space('t_index');
SET work_mem = '64MB';
SET TimeZone = 'Europe/Berlin';

-- The segments have different dictionaries, which share some values.
CREATE VIEW by_each_key AS
SELECT * FROM each_tallied('SELECT %s, count(*), sum(small), min(name), count(DISTINCT flag) FROM t GROUP BY 1',
    'small', 'dense', 'wide', 'flag', 'day', 'at', 'cash', 'mood', 'uid', 'name', 'long', 'vc', 'dom', 'bytes', 'ip', 'nothing',
    'padded', 'price', 'load', 'span', 'date_trunc(''week'', at)', 'extract(hour FROM at)', 'floor(load)', 'dense % 10',
    'coalesce(dense, -1)', 'nullif(small, 0)', 'upper(name)', 'name COLLATE "C"');
SELECT * FROM by_each_key;

-- Equal values are one value of an argument, however they are spelt.
CREATE VIEW of_each_argument AS
SELECT * FROM each_tallied('SELECT flag, count(DISTINCT %s) FROM t GROUP BY 1',
    'dense', 'wide', 'uid', 'name', 'long', 'nothing', 'loose', 'num', 'load', 'at::date', 'CASE WHEN small > 0 THEN name END')
UNION ALL SELECT * FROM each_tallied('SELECT count(DISTINCT %s) FROM t', 'wide', 'name', 'zero');
SELECT * FROM of_each_argument;
SELECT tally FROM tallied('SELECT small, count(DISTINCT cased COLLATE blind) FROM t GROUP BY 1');

-- A key must be spelt as a row of its group has it, which a label does not tell.
CREATE TABLE spelt AS SELECT g % 2 AS odd, round(1, g % 2) AS num, (ARRAY['0', '-0'])[1 + g % 2]::float8 AS zero,
    ('a' || repeat(' ', g % 2))::bpchar AS loose, (ARRAY['1 day', '24 hours'])[1 + g % 2]::interval AS span
FROM generate_series(1, 1000) g;
CREATE INDEX ON spelt USING gpubitmap (odd, num, zero, loose, span);
VACUUM ANALYZE spelt;
SELECT * FROM each_tallied('SELECT %s, count(*) FROM spelt WHERE odd = 0 GROUP BY 1', 'num', 'zero', 'loose', 'span')
UNION ALL SELECT * FROM each_tallied('SELECT %s, count(*) FROM spelt WHERE odd = 1 GROUP BY 1', 'num', 'zero', 'loose', 'span');

CREATE VIEW of_each_shape AS SELECT * FROM each_tallied('SELECT %s',
    'wide, uid, name, day, at, cash, ip, vc, bytes, price, count(*) FROM t GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10',
    'DISTINCT name, flag FROM t WHERE small > -2',
    'name, count(DISTINCT name), count(DISTINCT wide), count(DISTINCT small) FROM t GROUP BY 1',
    'mood, count(DISTINCT name) FILTER (WHERE flag), count(DISTINCT name), sum(dense) FILTER (WHERE small = 9) FROM t GROUP BY 1',
    'mood, flag, grouping(mood, flag), count(DISTINCT wide), avg(price) FROM t GROUP BY CUBE (1, 2)',
    'mood, count(DISTINCT wide), count(*) FROM t WHERE small + dense < -5 GROUP BY ROLLUP (1)',
    'name, stddev(dense), sum(span), avg(load), max(at), bool_or(flag), sum(price * small) FROM t GROUP BY 1');
SELECT result, tally FROM of_each_shape;

-- What a tally cannot do
SELECT * FROM each_tallied('SELECT %s FROM t GROUP BY 1',
    'flag, sum(DISTINCT dense)', 'flag, mode() WITHIN GROUP (ORDER BY name)', 'small + dense, count(*)', '1000000 / (dense + 1), count(*)');

-- No row reaches these constants, so they must not fail.
SELECT * FROM each_tallied('SELECT %s GROUP BY 1', 'coalesce(small, 1 / (SELECT 0)), count(*) FROM t WHERE small = 1',
    'CASE WHEN small > 9 THEN 1 / (SELECT 0) END, count(*) FROM t');

-- Rows that are pending or in the heap have some of the engine's groups and values, and some new ones.
SELECT fill(3001, 60);
UPDATE t SET name = 'changed', wide = wide / 2, dense = -dense, flag = NOT flag WHERE id % 97 = 0;
DELETE FROM t WHERE id < 300 AND id % 3 = 0;
CREATE VIEW everything AS
SELECT regexp_replace(tally, '[1-9]\d*', 'some') AS tally, count(*)
FROM (TABLE by_each_key UNION ALL TABLE of_each_argument UNION ALL TABLE of_each_shape) q GROUP BY 1 ORDER BY 2, 1;
TABLE everything;

-- The dictionaries keep values that no row has any more.
DELETE FROM t WHERE dense BETWEEN 20 AND 120;
VACUUM (FREEZE, INDEX_CLEANUP ON) t;
TABLE everything;

BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT * FROM tallied('SELECT mood, count(DISTINCT name) FROM t GROUP BY 1');
COMMIT;

-- Under a policy, no expression is computed for values that only hidden rows have.
CREATE ROLE regress_tallier;
GRANT SELECT ON t TO regress_tallier;
GRANT SET ON PARAMETER gpubitmap.test_points TO regress_tallier;
ALTER TABLE t ENABLE ROW LEVEL SECURITY;
CREATE POLICY some_rows ON t USING (dense < 15);
SET ROLE regress_tallier;
SELECT * FROM each_tallied('SELECT %s, count(*), count(DISTINCT wide) FROM t GROUP BY 1', 'name', 'price', 'upper(name)');
RESET ROLE;
DROP OWNED BY regress_tallier;
DROP ROLE regress_tallier;

-- Partitions share groups and values.  One is empty, one has its columns in another order, and one no index.
CREATE TABLE parts (part int, visitor int8, page text, price numeric, ms int) PARTITION BY LIST (part);
SELECT format('CREATE TABLE p%s PARTITION OF parts FOR VALUES IN (%1$s) WITH (autovacuum_enabled = off)', g)
FROM generate_series(0, 2) g \gexec
CREATE TABLE p3 (ms int, price numeric, page text, visitor int8, part int) WITH (autovacuum_enabled = off);
ALTER TABLE parts ATTACH PARTITION p3 FOR VALUES IN (3);
INSERT INTO parts SELECT p, (g % 300 + 100 * p) * 5000000000, 'page ' || g % (20 * p), round(g % 7, p), g % 90 - 30 * p
FROM generate_series(1, 3) p, generate_series(1, 3000) g;
CREATE INDEX ON parts USING gpubitmap (part, visitor, page, price, ms);
VACUUM (FREEZE, ANALYZE) parts;
CREATE VIEW of_partitions AS SELECT result, tally FROM each_tallied('SELECT %s',
    'page, count(DISTINCT visitor), count(DISTINCT price), sum(ms), avg(price), max(page) FROM parts GROUP BY 1',
    'visitor, sum(ms) FROM parts GROUP BY 1 ORDER BY 2, 1 LIMIT 2',
    'page, sum(price) FROM parts WHERE ms > -50 GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 2',
    '(SELECT count(DISTINCT page) FROM parts WHERE part IN (g, 1)) FROM generate_series(0, 3) g');
TABLE of_partitions;
INSERT INTO parts VALUES (0, 1, 'page 1', 9.99, -9000), (2, 500000000000, 'new page', 9999, 0);
TABLE of_partitions;
CREATE TABLE p4 (LIKE parts);
INSERT INTO p4 SELECT 4, g * 50000000000, 'page ' || g, g, g - 200 FROM generate_series(1, 70) g;
DROP INDEX parts_part_visitor_page_price_ms_idx;
SELECT format('CREATE INDEX ON p%s USING gpubitmap (part, visitor, page, price, ms)', g) FROM generate_series(0, 3) g \gexec
ALTER TABLE parts ATTACH PARTITION p4 FOR VALUES IN (4);
VACUUM (FREEZE, ANALYZE) parts;
TABLE of_partitions;

-- Joined columns are labelled.  A dimension that keeps its rows also has groups without facts.
CREATE TABLE sales WITH (autovacuum_enabled = off) AS
SELECT nullif(abs(hashint4(g)) % 600, 5) AS shop, g % 700 * 5000000000 AS buyer, g % 13 AS qty FROM generate_series(1, 20000) g;
CREATE INDEX ON sales USING gpubitmap (shop, buyer, qty);
CREATE TABLE shops AS SELECT g AS shop, 'town ' || nullif(g / 2, 9) AS town, g % 4 AS size FROM generate_series(3, 620) g;
VACUUM (FREEZE, ANALYZE) sales, shops;
CREATE VIEW of_joins AS SELECT result, tally FROM each_tallied('SELECT %s',
    'size, count(DISTINCT buyer), count(DISTINCT town) FROM sales JOIN shops USING (shop) WHERE size > 1 GROUP BY 1',
    'town, sum(qty * size) FROM sales JOIN shops USING (shop) GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 2',
    'buyer, sum(qty) FROM sales JOIN shops USING (shop) WHERE size = 1 GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 2',
    'town, count(*) FROM sales LEFT JOIN shops USING (shop) GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 2',
    'town, count(qty) FROM shops LEFT JOIN sales USING (shop) GROUP BY 1 ORDER BY 2, 1 LIMIT 3',
    'town, sum(qty) FROM shops LEFT JOIN sales USING (shop) GROUP BY 1 HAVING count(qty) < 45');
SET cpu_tuple_cost = 10;
TABLE of_joins;
INSERT INTO sales SELECT 610, 0, 12 FROM generate_series(1, 70);
TABLE of_joins;
INSERT INTO shops VALUES (9, 'twin', 1);
TABLE of_joins;
RESET cpu_tuple_cost;

-- Groups that outgrow work_mem come in portions.
CREATE TABLE hits WITH (autovacuum_enabled = off) AS
SELECT g % 3 AS site, g % 2000 * 5000000000 AS visitor, 'page ' || g % 1500 AS page, g * 5000000000 AS hit FROM generate_series(1, 250000) g;
CREATE INDEX ON hits USING gpubitmap (site, visitor, page, hit);
VACUUM (FREEZE, ANALYZE) hits;
SET work_mem = '64kB';
SELECT * FROM tallied('SELECT page, visitor, count(*), count(DISTINCT site) FROM hits WHERE site < 2 GROUP BY 1, 2');

-- In the backend's own engine, work_mem limits the tables too.  A few groups have their values divided.
SET gpubitmap.device = cpu;
SELECT result, tally FROM each_tallied('SELECT %s',
    'site, count(DISTINCT hit), sum(visitor) FROM hits GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 1',
    'hit, sum(visitor) FROM hits GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 1',
    'hit, sum(site / 9) FROM hits GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 1');
RESET gpubitmap.device;

-- Labels and seeds that outgrow the memory end the attempt too.
SET work_mem = '2MB';
CREATE TABLE sparse (part int, n int, name text) PARTITION BY LIST (part);
DO $$ BEGIN
    FOR part IN 0..39 LOOP
        EXECUTE format('CREATE TABLE sparse_%s PARTITION OF sparse FOR VALUES IN (%1$s)', part);
    END LOOP;
END $$;
INSERT INTO sparse SELECT g % 40, g / 40 * 3, g % 40 FROM generate_series(0, 399999) g;
CREATE INDEX ON sparse USING gpubitmap (n, name);
VACUUM (FREEZE, ANALYZE) sparse;
SELECT * FROM tallied('SELECT CASE WHEN n < 7 THEN n END, count(*) FROM sparse GROUP BY 1');
CREATE TABLE more_hits () INHERITS (hits);
INSERT INTO more_hits SELECT * FROM ONLY hits WHERE site < 2;
ANALYZE hits, more_hits;
SELECT * FROM tallied('SELECT site, count(DISTINCT hit) FROM hits GROUP BY 1');

-- The extreme of a string widens each group by its number of segments, which the planner knows.
SELECT tally FROM each_tallied('SELECT name, %s FROM sparse WHERE n < 30 GROUP BY 1', 'max(name)',
    (SELECT 'max(name), ' || string_agg(format('sum(n %% %s)', g), ', ') FROM generate_series(2, 22) g));
