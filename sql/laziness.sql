-- What CASE, COALESCE and FILTER keep from every row raises no error, whichever way the query runs.
CREATE TABLE t (id int, a int, b int, name text, day date, at timestamptz) WITH (autovacuum_enabled = off);
INSERT INTO t SELECT g, g % 7, nullif(g % 5, 0), nullif('n' || g % 3, 'n0'), nullif('2020-01-01'::date + g % 4, '2020-01-01'),
    nullif('2020-01-01 00:00+00'::timestamptz + g % 4 * interval '1 day', '2020-01-01 00:00+00')
FROM generate_series(1, 20000) g;
INSERT INTO t VALUES (0, NULL), (0, -1);
CREATE INDEX ON t USING gpubitmap (a, b, name, day, at);
VACUUM (FREEZE, ANALYZE) t;
CREATE FUNCTION boom() RETURNS int STABLE LANGUAGE plpgsql AS $$ BEGIN RAISE 'evaluated'; END $$;

-- The only rows that would reach the failing parts are dead, but their values are still in the index.
DELETE FROM t WHERE id = 0;
SELECT * FROM each_agrees('SELECT count(*) FROM t WHERE b = 1 AND %s', ARRAY[
    'COALESCE(a, 1 / (SELECT 0)) = 3',
    'COALESCE(a, (SELECT id FROM t)) = 3',
    'COALESCE((SELECT 1), a, 1 / (SELECT 0)) = 1',
    'CASE WHEN a < 0 THEN boom() = 1 ELSE a = 3 END',
    'CASE WHEN a >= 0 THEN a = 3 ELSE a = 1 / (SELECT 0) END',
    'CASE WHEN a >= 0 THEN a = 3 WHEN a = 1 / (SELECT 0) THEN true END',
    'CASE a / 7 WHEN 0 THEN a = 3 WHEN boom() THEN true END',
    'CASE WHEN a < 0 THEN now() + ''300000 years'' > now() ELSE a = 3 END',
    'CASE WHEN a < 0 THEN date_trunc(''eon'', now()) > now() ELSE a = 3 END',
    '(a = 2 OR COALESCE(a, boom()) = 3)'], 'filtered');

CREATE FUNCTION with_aggregate_on(query text) RETURNS text LANGUAGE sql
RETURN (answer(query, 'aggregate')).lines;
SELECT part, with_aggregate_on(format('SELECT %s', part)) FROM unnest(ARRAY[
    'count(DISTINCT a / (SELECT 0)) FILTER (WHERE a < 0) FROM t',
    'count(DISTINCT a / 0) FILTER (WHERE a < 0) FROM t',
    'count(a / (SELECT 0)) FILTER (WHERE b < 0) FROM t',
    'count(DISTINCT name LIKE ''%\'') FILTER (WHERE a < 0) FROM t',
    'count(boom()) FILTER (WHERE a < 0) FROM t',
    'count(CASE WHEN a = boom() THEN 1 END) FILTER (WHERE a < 0) FROM t',
    'count(DISTINCT CASE WHEN (SELECT 0) <> 0 THEN a / (SELECT 0) END) FROM t',
    'count(*) FILTER (WHERE COALESCE(a, boom()) = 3) FROM t',
    'count(*) FROM t GROUP BY COALESCE(a / 7, boom())',
    'DISTINCT CASE WHEN a < 0 THEN boom() ELSE 1 END FROM t']) part;

-- Nor does a pattern under a collation that refuses it, or that cannot be determined.
CALL create_case_blind_collation('lazy_blind');
CREATE TABLE words AS
SELECT 1 AS a, 'x'::text COLLATE lazy_blind AS blind, 'x'::text COLLATE "C" AS c, 'x'::text COLLATE "POSIX" AS posix;
CREATE INDEX ON words USING gpubitmap (a, blind, c, posix);
SELECT test, with_aggregate_on(format('SELECT count(*) FILTER (WHERE CASE WHEN a < 0 THEN %s END) FROM words', test)),
    agrees(format('SELECT count(*) FROM words WHERE a = 1 AND CASE WHEN a < 0 THEN %s END', test), 'filtered')
FROM unnest(ARRAY[$$blind ~ 'x'$$, $$blind !~* ALL ('{x,y}')$$, $$blind ILIKE 'x'$$, $$c || posix ~ 'x'$$]) test;

-- A row that does reach such a part raises its error.
\set VERBOSITY terse
SET enable_seqscan = off;
SELECT count(*) FROM t WHERE a = 1 AND COALESCE(b, boom()) = 3;
RESET enable_seqscan;

-- What cannot fail stays in the index, and so does what every row reaches.
VACUUM (FREEZE, INDEX_CLEANUP ON) t;
SELECT * FROM each_agrees('SELECT count(*) FROM t WHERE %s', ARRAY[
    'COALESCE(at, now()) > ''2020-01-03 00:00+00''',
    'COALESCE(at, date_trunc(''day'', now()) - interval ''1 month'') > ''2020-01-03 00:00+00''',
    'COALESCE(day, current_date + 1) > ''2020-01-03''',
    'COALESCE(name, current_user::text COLLATE "default") = ''n1''',
    'COALESCE(b, 0) = 4 / (SELECT 2)',
    'CASE WHEN a = 4 / (SELECT 2) THEN true ELSE a / 2 = 3 END'], 'scan', 'aggregate');
SELECT * FROM each_agrees('SELECT %s FROM t', ARRAY[
    'count(*) FILTER (WHERE a = 4 / (SELECT 2))',
    'sum(CASE WHEN a = 4 / (SELECT 2) THEN 1 ELSE 0 END)',
    'count(DISTINCT a / (SELECT 2))',
    'count(DISTINCT a / 2) FILTER (WHERE b = 1)'], 'aggregate');

-- The same with parameters: of a generic plan, and of an outer query.
SET plan_cache_mode = force_generic_plan;
SET enable_seqscan = off;
SET enable_bitmapscan = off;
PREPARE divided (int) AS SELECT count(*) FROM t WHERE b = 1 AND COALESCE(a, 1 / $1) = 3;
PREPARE distinct_parts (int) AS SELECT count(DISTINCT a / $1) FILTER (WHERE $1 <> 0) FROM t WHERE b = 1;
PREPARE defaulted (text) AS SELECT count(*) FROM t WHERE COALESCE(name, lower($1)) = 'n1';
EXECUTE divided (0);
EXECUTE distinct_parts (0);
EXECUTE defaulted ('N1');
SELECT plan_nodes('EXECUTE divided (0)'), plan_nodes('EXECUTE defaulted (''N1'')');
RESET ALL;
SELECT agrees('SELECT (SELECT count(*) FROM t WHERE COALESCE(b, n) = 1) FROM generate_series(0, 1) n', 'aggregate');
SELECT agrees('SELECT (SELECT count(*) FROM t WHERE b = 1 AND COALESCE(a, 1 / n) = 1) FROM generate_series(0, 1) n',
    'filtered');

-- A time too far off for its bucket is in a row that the guard keeps out.
CREATE TABLE far AS SELECT date '2020-01-01' AS day, true AS ok FROM generate_series(1, 1000);
INSERT INTO far VALUES ('5000000-01-01', false), ('5000000-01-01', NULL);
CREATE INDEX ON far USING gpubitmap (day, ok);
VACUUM ANALYZE far;
SELECT part, with_aggregate_on(format('SELECT %s FROM far', part)) FROM unnest(ARRAY[
    $$count(DISTINCT date_trunc('month', day::timestamp)) FILTER (WHERE ok)$$,
    $$count(DISTINCT CASE WHEN ok THEN date_trunc('month', day::timestamp) END)$$,
    $$count(day + interval '1 day') FILTER (WHERE ok)$$,
    $$count(CASE WHEN day + interval '1 day' > '2020-01-01' THEN 1 END) FILTER (WHERE ok)$$]) part;

-- Where nothing keeps that row out, even a test for NULL raises its error.
SELECT with_aggregate_on($$SELECT count(day + interval '1 day') FROM far$$);
SELECT (answer($$SELECT ok FROM far WHERE day + interval '1 day' IS NULL$$, 'scan')).lines;
DELETE FROM far WHERE ok IS NOT TRUE;
INSERT INTO far VALUES (NULL), ('4000-01-01 BC');
VACUUM far;
SELECT agrees($$SELECT count(day + interval '1 day') FROM far$$, 'aggregate');
SELECT agrees($$SELECT day FROM far WHERE day + interval '1 day' IS NULL$$);
