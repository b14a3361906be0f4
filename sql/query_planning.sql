-- Queries whose shape, not whose data, could lead the planner or the executor astray.
CREATE TABLE t (id int NOT NULL, a int, b bigint, s varchar(10));
INSERT INTO t SELECT i, i % 10, nullif(i % 7, 0), 'S' || i % 3 FROM generate_series(1, 6000) i;
CREATE INDEX ON t USING gpubitmap (a, b, s);
VACUUM ANALYZE t;

-- The index is no use for these, and must not be used.
SELECT query, (answer(query, 'aggregate')).lines = (answer(query, 'seqscan')).lines AS agrees
FROM unnest(ARRAY[
    'SELECT DISTINCT a & generate_series(1, 2) FROM t',
    'SELECT a & generate_series(1, 2), count(*) FROM t GROUP BY 1',
    'SELECT a x, a y, count(*) FROM t GROUP BY GROUPING SETS (x, y)',
    'SELECT x, y, count(*) FROM (SELECT a x, a y FROM t) v GROUP BY GROUPING SETS (x, y)',
    'SELECT sum(CASE WHEN a = 1 THEN 1.0 ELSE 0 END) FROM t',
    'SELECT sum(CASE WHEN a = 1 THEN 1 ELSE 0.5 END) FROM t',
    'SELECT sum(CASE WHEN a = 1 THEN 1e30 ELSE ''NaN'' END) FROM t']) query;

-- Under grouping sets, a view's columns are wrapped in placeholders.
CREATE VIEW v AS SELECT id, a, b, lower(s) AS name FROM t;
SELECT agrees($$SELECT name, a, count(id), sum(b), count(*) FILTER (WHERE b > 2) FROM v
    WHERE name <> 's1' AND a > 2 GROUP BY GROUPING SETS (name, a, ())$$, 'aggregate');

-- One function as two axes of a tally.
SELECT agrees('SELECT lower(s), count(DISTINCT lower(s)) FROM t GROUP BY 1', 'aggregate');

-- What a parameter's value rules out is not evaluated.
SELECT * FROM each_agrees('SELECT count(*) FROM t WHERE %s', ARRAY[
    'CASE WHEN (SELECT 0) = 0 THEN a = 1 ELSE a = 10 / (SELECT 0) END',
    'CASE WHEN (SELECT 0) <> 0 THEN a = 10 / (SELECT 0) WHEN a < 2 THEN true END',
    'CASE (SELECT 0) WHEN 1 THEN a = 10 / (SELECT 0) WHEN 0 THEN a < 3 END',
    'CASE a WHEN (SELECT 4) THEN true ELSE false END',
    'CASE WHEN (SELECT 0) = 0 OR a = 10 / (SELECT 0) THEN a < 4 END',
    'CASE WHEN (SELECT 0) > 0 AND a = 10 / (SELECT 0) THEN true ELSE a < 5 END'],
    'scan', 'aggregate');

-- ELSE 0.0 makes a sum numeric, and gives it a decimal if some row takes that arm.
SELECT * FROM each_agrees('SELECT %s', ARRAY[
    'sum(CASE WHEN a = 1 THEN 1 ELSE 0.0 END) FROM t',
    'sum(CASE WHEN a = 1 THEN 1 ELSE 0.0 END) FROM t WHERE a = 1',
    'sum(CASE WHEN a = 1 THEN -3 ELSE 0.00 END) FROM t WHERE a = 2',
    'sum(CASE WHEN a = 1 THEN 1 ELSE 0.0 END) FROM t WHERE a = 20',
    'sum(CASE WHEN a = 1 THEN b ELSE 0.0 END) FROM t',
    'sum(a::numeric) FROM t'], 'aggregate');

-- A clause that a partial index implies is rechecked, but never on a row that a policy hides.
CREATE TABLE notes (a int, b int, is_live boolean, owner text) WITH (autovacuum_enabled = off);
INSERT INTO notes SELECT i, i, true, 'nobody' FROM generate_series(1, 20000) i;
CREATE INDEX notes_a ON notes USING gpubitmap (a) WHERE is_live;
CREATE INDEX notes_b ON notes USING gpubitmap (b) WHERE is_live;
ANALYZE notes;
INSERT INTO notes VALUES (0, 0, true, 'hidden'), (0, 0, true, 'reader');
ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON notes USING (owner = 'reader');
CREATE FUNCTION peek(text) RETURNS boolean IMMUTABLE LANGUAGE plpgsql
    AS $$ BEGIN RAISE NOTICE 'saw %', $1; RETURN true; END $$;
CREATE ROLE regress_planning_reader;
GRANT SELECT ON notes TO regress_planning_reader;
SET ROLE regress_planning_reader;
SET enable_seqscan = off;
SET enable_bitmapscan = off;
\set query 'SELECT owner FROM notes WHERE is_live AND (peek(owner) OR is_live) AND (a = 0 OR b = 0)'
SELECT plan_nodes(:'query');
:query;
RESET ALL;
RESET ROLE;
DROP TABLE notes;
DROP ROLE regress_planning_reader;
