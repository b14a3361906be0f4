-- A tally keeps back groups that HAVING, or ORDER BY with LIMIT, is sure to drop.
CREATE TABLE t (k int8, site int, n int, big int8, price numeric(8,2), loose numeric, load float8, light float4, cash money,
    day date, at timestamp, name text) WITH (autovacuum_enabled = off);

-- Low keys have most rows.  Three groups have no values, and each load has other scales and ranges.
CREATE FUNCTION fill(first int, count int, shift int) RETURNS void LANGUAGE sql AS $$
    INSERT INTO t SELECT nullif(k, 2) * 5000000000, g % 7, v, v * 9000000000000, v / 100.0, round(v / 8.0, shift), v / 1024.0::float8,
        v % 5000, v, date '2000-01-01' + v, timestamp '2000-01-01' + v * interval '1 minute', rpad('name ' || v, 90)
    FROM generate_series(first, first + count - 1) g,
        LATERAL (SELECT abs(hashint4(g)) % (1 + abs(hashint4(-g)) % 1000)) keys (k),
        LATERAL (SELECT CASE WHEN k NOT IN (50, 60, 70) AND g % 11 <> 0 THEN hashint8(g) % (20000 * shift) END) s (v)
$$;
SELECT fill(1, 8000, 1), fill(8001, 4000, 3);
VACUUM (FREEZE, ANALYZE) t;
SET maintenance_work_mem = '1MB';
CREATE INDEX t_index ON t USING gpubitmap (k, site, n, big, price, loose, load, light, cash, day, at, name);
RESET maintenance_work_mem;
SELECT segments > 1 AS several_segments FROM gpubitmap_space('t_index');
SET work_mem = '64MB';

CREATE VIEW rankings AS
SELECT part, count(*) FILTER (WHERE tally ~ '^best groups: few') AS few, count(*) FILTER (WHERE tally ~ '^best groups: many') AS many,
    count(*) FILTER (WHERE tally ~ 'seeds') AS seeded
FROM unnest('{DESC, DESC NULLS LAST, ASC, ASC NULLS FIRST}'::text[]) direction,
    each_tallied('SELECT k, %s FROM t GROUP BY k ORDER BY 2 ' || direction || ', k LIMIT 5',
        'count(*)', 'count(n)', 'count(DISTINCT name)', 'count(*) FILTER (WHERE site < 3)', 'sum(n)', 'sum(big)', 'sum(price)', 'sum(loose)',
        'sum(load)', 'sum(light)', 'sum(cash)', 'sum(-2 * n + 7)', 'sum(price * site)', 'sum(-3)', 'sum(n) FILTER (WHERE site < 6)',
        'sum(CASE WHEN site < 6 THEN n ELSE 0 END)', 'avg(n)', 'avg(loose)', 'avg(load)', 'avg(light)', 'min(n)', 'max(big)', 'min(price)',
        'max(load)', 'min(light)', 'max(cash)', 'min(day)', 'max(at)', 'max(-n)', 'sum(price / 3)', 'max(name)', 'stddev(n)')
GROUP BY 1 ORDER BY part COLLATE "C";
TABLE rankings;

CREATE VIEW conditions AS SELECT * FROM each_tallied('SELECT k FROM t GROUP BY k HAVING %s',
    'count(*) > 50', 'count(*) >= 50', 'count(*) = 50', 'count(*) < 2', '2 >= count(*)', 'count(n) = 0', 'count(*) BETWEEN 40 AND 45',
    'count(DISTINCT site) < 2', 'sum(n) > 200000', 'sum(site) = 100', 'sum(price) <= -2000.005', 'sum(load) > 200', 'sum(light) < -30000',
    'sum(cash) > ''200000''', 'avg(loose) > 2400', 'min(n) > 19000', 'max(big) < -170000000000000000', 'min(day) > ''2052-01-01''',
    'max(at) < ''1999-12-19''', 'sum(load) < ''NaN''', 'sum(price) > ''Infinity''', 'max(load) < -18', 'count(*) <> 1',
    'count(*) > 50 AND max(name) > ''name 98''', 'count(*) > 80 OR count(*) < 0');
TABLE conditions;

-- All that tie with the last come back, and those that the OFFSET skips.
CREATE VIEW limits AS SELECT * FROM each_tallied('SELECT k / 5000000000, count(*) FROM t GROUP BY k %s',
    'ORDER BY 2 DESC, 1 DESC LIMIT 2 OFFSET 40', 'ORDER BY 2 DESC FETCH FIRST 30 ROWS WITH TIES',
    'ORDER BY 2 FETCH FIRST ROW WITH TIES', 'ORDER BY 2 DESC, 1 LIMIT 3 OFFSET 900', 'ORDER BY 2 DESC, 1 LIMIT (SELECT NULL::int)',
    'ORDER BY 2 DESC, 1 LIMIT 9223372036854775807 OFFSET 5', 'ORDER BY 2 DESC, 1 LIMIT (SELECT 2) OFFSET (SELECT NULL::int)',
    'ORDER BY sum(n) USING >, 1 LIMIT 4', 'HAVING count(*) < 30 ORDER BY 2 DESC, 1 LIMIT 3',
    'HAVING sum(n) < 0 AND min(price) > -190 ORDER BY 2 DESC, 1 LIMIT 3',
    'ORDER BY 1 DESC LIMIT 3', 'ORDER BY -count(*), 1 LIMIT 3', 'HAVING count(*) % 7 = 0 ORDER BY 2 DESC, 1 LIMIT 3',
    'HAVING max(name) < ''name 5'' ORDER BY 2 DESC, 1 LIMIT 3', 'HAVING sum(price / 3) < -500 ORDER BY 2 DESC, 1 LIMIT 3');
TABLE limits;

-- The first groups by a key that is an integer or a time are picked too, and so are the first distinct values.
CREATE VIEW first_keys AS
SELECT part, count(*) FILTER (WHERE tally ~ '^best groups: few') AS few, count(*) AS directions
FROM unnest('{DESC, DESC NULLS LAST, ASC, ASC NULLS FIRST}'::text[]) direction,
    each_tallied('SELECT %s ORDER BY 1 ' || direction || ', 2 LIMIT 5',
        'k, count(*) FROM t GROUP BY k', 'k, min(k) FROM t GROUP BY k', 'k, site, sum(price) FROM t GROUP BY site, k',
        'k, count(DISTINCT site) FROM t GROUP BY k HAVING count(*) > 40', 'k::numeric, count(*) FROM t GROUP BY k',
        'day, count(*) FROM t WHERE day IS NOT NULL GROUP BY day', 'at, max(k) FROM t GROUP BY at', 'DISTINCT k, site FROM t',
        '* FROM (SELECT DISTINCT k, site FROM t) s', 'DISTINCT k, count(*) FROM t GROUP BY k, site',
        'k / 50000000000, count(*) FROM t GROUP BY k', 'coalesce(k, 0), count(*) FROM t GROUP BY k', 'name, count(*) FROM t GROUP BY name')
GROUP BY 1 ORDER BY part COLLATE "C";
TABLE first_keys;

-- A sort key may be made from an aggregate.  One that makes new ties serves only where any of them will do.
CREATE VIEW spellings AS
SELECT part, alone.result, alone.tally AS alone, keyed.result AS keyed_result, keyed.tally AS keyed
FROM each_tallied('SELECT %s FROM t GROUP BY k ORDER BY 1 DESC NULLS LAST LIMIT 5',
        'count(*)::int', 'count(n)::numeric', 'count(*)::float8', 'sum(n) / 100000', 'count(*) / 7::int8', 'sum(n) / 100.0', 'round(avg(price), -1)',
        'round(avg(load))', 'round(avg(load)::numeric, 1)', 'coalesce(sum(price), 0)', 'coalesce(sum(-abs(n)) FILTER (WHERE site < 6), 0)',
        'coalesce(sum(-site - 1 + 0 * n), 0)', 'round(coalesce(sum(load), 0))', 'coalesce(sum(cash), ''0'')',
        'coalesce(sum(n), 9999999)', 'coalesce(avg(n), 0)', 'coalesce(max(day), ''2000-01-01'')', 'sum(n) / -3', 'sum(n)::int',
        'round(avg(price), count(*)::int % 3 - 3)') alone,
    tallied(format('SELECT %s, k FROM t GROUP BY k ORDER BY 1 DESC NULLS LAST, k LIMIT 5', part)) keyed;
TABLE spellings;
SELECT * FROM each_tallied('SELECT count(*)%s',
    ' / 100 FROM t GROUP BY k ORDER BY 1 DESC FETCH FIRST 3 ROWS WITH TIES', '::int FROM t GROUP BY k ORDER BY 1 LIMIT 3');

-- The LIMIT may stand in a query that reads only the groups, unless that drops some or looks at others.
CREATE VIEW totals AS SELECT k, count(*) AS c, sum(price) AS total FROM t GROUP BY k;
SELECT * FROM each_tallied('SELECT %s',
    '* FROM totals ORDER BY c DESC, k LIMIT 3 OFFSET 2', 'k FROM totals WHERE c < 30 ORDER BY coalesce(total, 0) DESC, k LIMIT 3',
    'c FROM (SELECT * FROM totals ORDER BY k) s ORDER BY c DESC LIMIT 3', 'c FROM (TABLE totals LIMIT 5000) s ORDER BY c DESC LIMIT 3',
    'c FROM (SELECT count(*) c FROM t GROUP BY k ORDER BY 1 DESC OFFSET 5) s ORDER BY c DESC LIMIT 3',
    'c FROM totals WHERE c < 30 + 0 * random() ORDER BY c DESC LIMIT 3', 'DISTINCT c / 40 FROM totals ORDER BY 1 DESC LIMIT 3',
    'c, count(*) OVER () FROM totals ORDER BY c DESC LIMIT 3', 'c, count(*) FROM totals GROUP BY c ORDER BY c DESC LIMIT 30',
    'c FROM totals, generate_series(1, 20) g WHERE c = g ORDER BY c DESC LIMIT 3', 'c FROM totals ORDER BY k DESC LIMIT 3',
    'c FROM totals ORDER BY totals DESC LIMIT 3', 'c FROM totals ORDER BY c DESC LIMIT (SELECT 3)',
    'c FROM (SELECT 0, c FROM totals UNION ALL SELECT c, 0 FROM totals) s ORDER BY c DESC LIMIT 3',
    'c FROM (SELECT 1, g FROM generate_series(1, 9) g OFFSET 0) s (k, c) WHERE c IN (SELECT count(*) FROM t GROUP BY k) ORDER BY k, c LIMIT 3');

-- Other groups matter to whatever stands between them and the LIMIT.
SELECT * FROM each_tallied('SELECT %s ORDER BY count(*) DESC, 1 LIMIT 3',
    'count(*) OVER (), count(*) FROM t GROUP BY k', 'DISTINCT count(*) / 40, count(*) FROM t GROUP BY k',
    'generate_series(1, 40 - count(*)), count(*) FROM t GROUP BY k', 'site, count(*) FROM t GROUP BY ROLLUP (site, k)',
    'count(*) OVER (), count(*) FROM t GROUP BY k HAVING count(*) > 50');
SELECT * FROM tallied('SELECT site, k, count(*) FROM t GROUP BY CUBE (site, k) HAVING count(*) BETWEEN 70 AND 1714');
CREATE SEQUENCE calls;
SELECT tally FROM tallied('SELECT count(*), nextval(''calls'') > 0 FROM t GROUP BY k ORDER BY 1 DESC LIMIT 1');

-- Bounds and limits that change with each run
SELECT * FROM each_tallied('SELECT g, k / 5000000000 FROM generate_series(0, 2) g, LATERAL (SELECT k FROM t %s) q',
    'GROUP BY k ORDER BY count(*) DESC, k LIMIT g', 'GROUP BY k ORDER BY count(*) DESC, k LIMIT 1 OFFSET g * 20',
    'WHERE site = g GROUP BY k ORDER BY sum(n), k LIMIT 1', 'GROUP BY k HAVING count(n) <= g');
SET gpubitmap.test_points = 'tally_costs:skip';
SET plan_cache_mode = force_generic_plan;
PREPARE best(int, numeric, int) AS
SELECT k / 5000000000 AS k, count(*) FROM t GROUP BY t.k HAVING count(*) < $1 AND sum(price) < $2 ORDER BY 2 DESC, 1 LIMIT $3;
CREATE FUNCTION tally_lines(query text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    line text;
BEGIN
    FOR line IN EXECUTE 'EXPLAIN ' || query LOOP
        RETURN QUERY SELECT trim(line) WHERE line ~ 'Tall';
    END LOOP;
END $$;
SELECT tally_lines('EXECUTE best(0, 0, 0)');
EXECUTE best(1000, 'Infinity', 2);
EXECUTE best(30, 'NaN', 2);
EXECUTE best(30, -1000, 2);
EXECUTE best(NULL, 0, 2);
EXECUTE best(30, 0, -1);
PREPARE of_view(int) AS SELECT k / 5000000000 AS k, c FROM totals ORDER BY c DESC, 1 LIMIT $1;
SELECT tally_lines('EXECUTE of_view(0)');
EXECUTE of_view(2);

-- SQL evaluates a bound only for a group, so one that may fail is not evaluated ahead.
PREPARE share(int) AS SELECT k FROM t WHERE site < $1 GROUP BY k HAVING count(*) > 1000 / $1;
SELECT tally_lines('EXECUTE share(0)');
EXECUTE share(0);
RESET gpubitmap.test_points;
SELECT * FROM tallied('SELECT k FROM t WHERE site = 9 GROUP BY k HAVING count(*) > (SELECT 1 / count(*) FROM t WHERE site = 9)');

-- Rows that the engine lacks lift one group from the bottom to the top, sink the best, and make a new one.
INSERT INTO t (k, site, n, big, price, loose, load, light, cash, day, at, name)
SELECT k * 5000000000, 1, v, v, v, v, v, v, v, date '2000-01-01' + v, timestamp '2000-01-01' + v * interval '1 day', g
FROM (VALUES (950, 900), (0, -9000), (5000, 70000)) s (k, v), generate_series(1, 100) g;
INSERT INTO t (k, price, loose, load) VALUES (4000000000000, 'NaN', 'Infinity', 'NaN'), (4005000000000, 0, '-Infinity', '-Infinity');
CREATE VIEW everything AS
SELECT (SELECT count(*) FROM rankings WHERE few > 0) AS rankings, (SELECT count(*) FROM rankings WHERE seeded > 0) AS seeded,
    (SELECT count(*) FROM conditions WHERE tally ~ '^passing') AS conditions, (SELECT count(*) FROM limits WHERE tally ~ 'few') AS limits,
    (SELECT count(*) FROM spellings WHERE alone ~ 'few') AS spellings, (SELECT sum(few) FROM first_keys) AS first_keys;
TABLE everything;

-- Once those rows are in a segment, the special values are strays.
DELETE FROM t WHERE k = 5000000000 AND site > 0;
VACUUM (FREEZE, INDEX_CLEANUP ON) t;
TABLE everything;
