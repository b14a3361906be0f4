-- At DEBUG1 the planner says what it has declined to answer from the bitmaps, and why.
CREATE TABLE t AS SELECT g AS id, g % 10 AS a, g % 7 AS b, md5(g::text) AS name, g AS other
FROM generate_series(1, 30000) g;
CREATE INDEX ti ON t USING gpubitmap (a, b, name);
CREATE TABLE parts (a int) PARTITION BY LIST (a);
CREATE TABLE indexed PARTITION OF parts FOR VALUES IN (1);
CREATE TABLE bare PARTITION OF parts FOR VALUES IN (2);
CREATE INDEX ON indexed USING gpubitmap (a);
VACUUM ANALYZE t;

CREATE PROCEDURE plan(query text) LANGUAGE plpgsql SET client_min_messages = debug1
AS $$ BEGIN EXECUTE 'EXPLAIN ' || query; END $$;
\set SHOW_CONTEXT never

SET jit = off;

-- Clauses
SET enable_seqscan = off;
SET enable_bitmapscan = off;
CALL plan('SELECT id FROM t WHERE a = 1 AND b = 2');
CALL plan('SELECT id FROM t WHERE a = 1 AND (b = 2 OR other = 3)');
CALL plan('SELECT id FROM t WHERE a = 1 AND name = b::text');
CALL plan('SELECT id FROM t WHERE a = 1 AND sqrt(b) > 1');
CALL plan('SELECT id FROM t WHERE a = 1 AND b > random()');
CALL plan('SELECT id FROM t WHERE a = 1 AND coalesce(b, 1 / (SELECT 0)) = 1');
CALL plan('SELECT id FROM t WHERE a = 1 AND b = 2 AND lower(name) = $$x$$');

-- Keys and aggregates
CALL plan('SELECT a, count(*) FROM t GROUP BY 1');
CALL plan('SELECT other, count(*) FROM t GROUP BY 1');
CALL plan('SELECT sum(other) FROM t');
CALL plan('SELECT array_agg(a) FROM t');
CALL plan('SELECT count(*) FROM parts');

-- Costs
RESET enable_seqscan;
CALL plan('SELECT id, other FROM t WHERE a >= 0');
