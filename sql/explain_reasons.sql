-- EXPLAIN VERBOSE says why an aggregate, a join, an order or a condition was not served.
SET jit = off;
SET max_parallel_workers_per_gather = 0;
\pset format unaligned
\pset tuples_only on

CREATE TABLE t AS SELECT g AS id, g % 10 AS a, g % 7 AS b, g % 13 AS c, g % 3 AS other, md5(g::text) AS note
FROM generate_series(1, 20000) g;
CREATE INDEX t_ab ON t USING gpubitmap (a, b);
CREATE INDEX t_c ON t USING gpubitmap (c);
CREATE TABLE d AS SELECT g AS id, g % 2 AS kind FROM generate_series(0, 9) g;
ALTER TABLE d ADD PRIMARY KEY (id);
CREATE TABLE parts (a int, b int) PARTITION BY LIST (a);
CREATE TABLE part_1 PARTITION OF parts FOR VALUES IN (1);
CREATE TABLE part_2 PARTITION OF parts FOR VALUES IN (2);
CREATE INDEX ON parts USING gpubitmap (a);
INSERT INTO parts SELECT a, b FROM t WHERE a IN (1, 2);
CREATE TABLE some_rows AS SELECT a, b FROM t;
CREATE INDEX ON some_rows USING gpubitmap (a) WHERE b = 1;
VACUUM ANALYZE t, d, parts, some_rows;

CREATE FUNCTION reasons(query text, options text DEFAULT 'VERBOSE') RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE format('EXPLAIN (FORMAT JSON, %s) %s', options, query) INTO plan;
    RETURN QUERY SELECT jsonb_path_query(plan, 'strict $.**.Reasons[*]', silent => true) #>> '{}';
END $$;

-- Nothing is said of what is served, of a table without an index, or without VERBOSE.
SELECT reasons('SELECT a, count(*) FROM t WHERE c = 1 GROUP BY 1');
SELECT reasons('SELECT kind, sum(b) FROM t JOIN d ON d.id = a GROUP BY 1');
SELECT reasons('SELECT array_agg(id) FROM d');
SELECT reasons('SELECT * FROM t');
SELECT reasons('SELECT sum(other) FROM t', 'VERBOSE off');

-- Aggregates
SELECT reasons('SELECT sum(other) FROM t');
SELECT reasons('SELECT a, sum(c) FROM t GROUP BY 1');
SELECT reasons('SELECT array_agg(a) FROM t');
SELECT reasons('SELECT count(*) FROM t WHERE sqrt(b) > 1');
SELECT reasons('SELECT count(*) FROM t WHERE regexp_like(b::text, ''1'')');
SELECT reasons('SELECT DISTINCT ON (a) a, b FROM t');
SELECT reasons('SELECT count(*) FROM (SELECT a FROM t OFFSET 0) s');
SELECT reasons('SELECT count(*) FROM (SELECT a FROM t UNION ALL SELECT b FROM t) s');
SELECT reasons('SELECT (SELECT sum(a) FROM t), (SELECT sum(id) FROM t)');
SELECT reasons('WITH s AS MATERIALIZED (SELECT a FROM t) SELECT count(*) FROM s');
SELECT reasons('SELECT count(*) FROM t TABLESAMPLE SYSTEM (10)');
SELECT reasons('SELECT max(ctid) FROM t');
SELECT reasons('SELECT sum(b) FROM parts');
SELECT reasons('SELECT (SELECT sum(b) FROM parts), (SELECT sum(a) FROM parts)');
SELECT reasons('SELECT sum(a) FROM some_rows');

CREATE TABLE tagged AS SELECT ARRAY[a, b] AS tags FROM t;
CREATE INDEX ON tagged USING gpubitmap (tags);
SELECT reasons('SELECT tag, count(*) FROM tagged, unnest(tags) tag GROUP BY 1');

-- Joins
SELECT reasons('SELECT count(*) FROM t JOIN d ON d.id = other');
SELECT reasons('SELECT count(*) FROM t JOIN d ON d.id < a');
SELECT reasons('SELECT sum(b / (kind + 1)) FROM t JOIN d ON d.id = a');
SELECT reasons('SELECT kind, count(*) FROM d LEFT JOIN t ON d.id = a GROUP BY 1');
SELECT reasons('SELECT d.*, count(*) FROM t JOIN d ON d.id = a GROUP BY d.id, ROLLUP (b)');
SELECT reasons('SELECT note FROM t JOIN d ON d.id = a');
SELECT reasons('SELECT note FROM t FULL JOIN d ON d.id = a');
SELECT reasons('SELECT note FROM t JOIN d ON d.id = a FOR UPDATE');

-- Orders and conditions
SELECT reasons('SELECT * FROM t ORDER BY other LIMIT 5');
SELECT reasons('SELECT * FROM parts ORDER BY b LIMIT 5');
SELECT reasons('SELECT * FROM t ORDER BY a');
SELECT reasons('SELECT * FROM t WHERE a = 1 AND c = 2 AND other = 0');
SELECT reasons('SELECT * FROM t WHERE a >= 0');

-- Each branch of a UNION ALL answers for itself.
CREATE TABLE u AS SELECT * FROM t;
CREATE INDEX ON u USING gpubitmap (id);
VACUUM ANALYZE u;
SELECT reasons('SELECT * FROM (SELECT a, note FROM t UNION ALL SELECT a, note FROM u) s ORDER BY a LIMIT 5');
SELECT reasons('SELECT note FROM (SELECT * FROM t UNION ALL SELECT * FROM u) s WHERE id = 7');
SELECT reasons('SELECT note FROM (SELECT * FROM t UNION ALL SELECT * FROM u) s JOIN d ON d.id = a');

-- Many groups.  Where an engine can merge them, work_mem is not to blame.
CREATE TABLE hits AS SELECT g % 29000 AS page, g % 997 AS site, g % 1009 AS ms FROM generate_series(1, 30000) g,
    generate_series(1, 5);
CREATE INDEX ON hits USING gpubitmap (page, site, ms);
SET default_statistics_target = 500;
VACUUM ANALYZE hits;
SET work_mem = '256kB';
CREATE FUNCTION but_cost(query text) RETURNS SETOF text LANGUAGE sql
AS $$ SELECT * FROM reasons(query) WHERE reasons !~ 'cheaper' $$;
\set pages 'SELECT page, sum(ms) AS total FROM hits GROUP BY'
SELECT plan_nodes(query), ARRAY(SELECT reasons(query)) FROM concat(:'pages', ' 1 ORDER BY 2 DESC LIMIT 5') query;
SELECT but_cost(:'pages' || ' 1 ORDER BY sum(ms) + 1 DESC LIMIT 5');
SELECT but_cost(:'pages' || ' ROLLUP (1) ORDER BY 2 DESC LIMIT 5');
SELECT but_cost('SELECT * FROM (' || :'pages' || ' 1) s ORDER BY total DESC LIMIT (SELECT 5)');
SELECT but_cost('SELECT * FROM (' || :'pages' || ' 1) s ORDER BY total + 1 DESC LIMIT 5');
SELECT but_cost('SELECT page, rank() OVER (ORDER BY sum(ms)) FROM hits GROUP BY 1 ORDER BY sum(ms) LIMIT 5');
SELECT but_cost(:'pages' || ' 1 ORDER BY 1 LIMIT 5');
SELECT but_cost('SELECT * FROM (' || :'pages' || ' 1) s ORDER BY page LIMIT 5 OFFSET 9000');
SELECT but_cost(:'pages' || ' 1 ORDER BY page % 1000, page LIMIT 5');
SELECT but_cost('SELECT DISTINCT page, site FROM hits ORDER BY page USING > LIMIT 5');
SELECT but_cost('SELECT * FROM (SELECT DISTINCT page, site FROM hits) s ORDER BY page + site LIMIT 5');

-- Moving the LIMIT into these subqueries would change the result, so that is not advised.
SELECT plan_nodes(query), ARRAY(SELECT reasons(query)) FROM (VALUES
    ('DISTINCT page + site', ''), ('page + site', 'GROUP BY 1'), ('rank() OVER (ORDER BY site)', ''),
    ('page + site', 'WHERE random() < 0.5')) v(output, clause),
  format('SELECT %s FROM (SELECT DISTINCT page, site FROM hits) s %s ORDER BY 1 LIMIT 5', output, clause) query;
SELECT but_cost('SELECT page, site, ms, count(*) FROM hits GROUP BY 1, 2, 3');
SELECT but_cost('SELECT page + site, count(*) FROM hits GROUP BY 1');
SELECT but_cost('SELECT page, mode() WITHIN GROUP (ORDER BY ms) FROM hits GROUP BY 1');
RESET work_mem;

-- Settings
SET gpubitmap.enable_aggregate = off;
SELECT reasons('SELECT sum(a) FROM t');
RESET gpubitmap.enable_aggregate;

-- A plan that was cached before, and one that runs queries of its own
PREPARE cached AS SELECT sum(other) FROM t;
EXECUTE cached;
SELECT reasons('EXECUTE cached');
CREATE FUNCTION inner_query() RETURNS bigint STABLE LANGUAGE plpgsql AS $$ BEGIN RETURN sum(id) FROM t; END $$;
SELECT reasons('SELECT inner_query(), max(other) FROM t', 'VERBOSE, ANALYZE, BUFFERS, WAL');

-- The other formats
CREATE FUNCTION explained(format text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    plan text;
BEGIN
    EXECUTE format('EXPLAIN (VERBOSE, FORMAT %s) SELECT sum(other) FROM t', format) INTO plan;
    RETURN plan;
END $$;
EXPLAIN (VERBOSE, COSTS OFF) SELECT sum(other) FROM t;
SELECT substring(explained('xml') FROM '<Reasons>.*</Reasons>');
SELECT substring(explained('yaml') FROM 'Reasons:.*');
