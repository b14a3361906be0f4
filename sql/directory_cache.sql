-- A backend decodes a directory once, notices every change to it, and keeps few enough of them.
CREATE TABLE t (id int, a int) WITH (autovacuum_enabled = off);
CREATE PROCEDURE add(first int, last int) LANGUAGE sql
    AS 'INSERT INTO t SELECT g, g % 7 FROM generate_series(first, last) g';
CALL add(1, 3000);
CREATE INDEX ti ON t USING gpubitmap (a) WITH (pending_limit = 8);
CREATE VIEW kept AS SELECT count(*) AS directories, sum(total_bytes) AS bytes
    FROM pg_backend_memory_contexts WHERE name = 'gpubitmap directory';
CREATE VIEW answer AS SELECT agrees('SELECT count(*), sum(id) FROM t WHERE a = 3', 'scan', 'bitmap') AS scan,
    agrees('SELECT a, count(*) FROM t GROUP BY a', 'aggregate') AS aggregate;
SET enable_seqscan = off;
SET enable_bitmapscan = off;
SET jit = off;

-- Planning decodes it, and neither execution nor later queries read it again.
EXPLAIN (COSTS OFF) SELECT id FROM t WHERE a = 3;
SET gpubitmap.test_points = 'directory_read:error';
TABLE answer;
CALL add(3001, 3010);
TABLE answer;
RESET gpubitmap.test_points;

-- A new one is read.  If that fails, nothing is left of either.
VACUUM t;
SET gpubitmap.test_points = 'directory_read:error';
SELECT count(*) FROM t WHERE a = 3;
RESET gpubitmap.test_points;
SELECT directories FROM kept;
TABLE answer;

DELETE FROM t WHERE id % 2 = 0;
VACUUM t;
TABLE answer;
REINDEX INDEX ti;
TABLE answer;
BEGIN;
TRUNCATE t;
CALL add(1, 1000);
TABLE answer;
ROLLBACK;
TABLE answer;
SELECT directories FROM kept;

-- A cursor keeps its directory while other queries go on to newer ones, or fail.
BEGIN;
DECLARE old CURSOR FOR SELECT id FROM t WHERE a = 3;
MOVE 1 IN old;
CALL add(4001, 6000);
TABLE answer;
SAVEPOINT before;
SELECT 1 / (id - id) FROM t WHERE a = 3;
ROLLBACK TO before;
SELECT directories FROM kept;
MOVE ALL IN old;
\echo :ROW_COUNT
CLOSE old;
SELECT directories FROM kept;
COMMIT;

-- A query may use more directories than the backend keeps afterwards.
CREATE TABLE parts (id int, a int) PARTITION BY HASH (id);
SELECT format('CREATE TABLE part%s PARTITION OF parts FOR VALUES WITH (MODULUS 80, REMAINDER %1$s)', g)
    AS statement INTO statements FROM generate_series(0, 79) g;
DO $$ BEGIN EXECUTE (SELECT string_agg(statement, ';') FROM statements); END $$;
INSERT INTO parts SELECT g, g % 7 FROM generate_series(1, 2000) g;
CREATE INDEX ON parts USING gpubitmap (a, id);
SELECT agrees('SELECT id FROM parts WHERE a = 3', 'scan');
SELECT directories, bytes > 65536 AS more_than_64_kb FROM kept;
SET work_mem = '64kB';
SELECT agrees('SELECT id FROM parts WHERE a = 3', 'scan');
SELECT bytes BETWEEN 60000 AND 65536 AS nearly_64_kb FROM kept;
