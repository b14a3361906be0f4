-- Flushes, merges and VACUUM, and the functions that inspect an index.
CREATE TABLE t (id int, a int, b int, note text, tags int[])
    WITH (fillfactor = 70, autovacuum_enabled = off);
CREATE INDEX ti ON t USING gpubitmap (a, b, note, tags) WITH (pending_limit = 32);
CREATE PROCEDURE add(first int, last int) LANGUAGE sql AS $$
    INSERT INTO t SELECT g, g % 7, nullif(g % 11, 0), 'n' || g % 300, ARRAY[g % 3, g % 5]
    FROM generate_series(first, last) g
$$;
CREATE VIEW state AS SELECT
    (SELECT string_agg(concat_ws('-', rows, nullif(dead_rows, 0)), ' ' ORDER BY rows DESC, dead_rows)
        FROM gpubitmap_info('ti') WHERE column_name = 'a') AS "rows-dead",
    pending_pages, orphaned_pages, gpubitmap_verify('ti', true)::text = '' AS sound,
    agrees('SELECT id FROM t WHERE a = 3 AND b < 5 AND tags @> ''{1}''', 'scan', 'bitmap') AS answer
FROM gpubitmap_space('ti');

-- Inserts flush and merge by themselves, in tiers.
SELECT * FROM gpubitmap_space('ti');
CALL add(1, 100);
TABLE state;
CALL add(101, 30000);
TABLE state;

-- VACUUM flushes, even with nothing to delete.
VACUUM t;
TABLE state;
SELECT reltuples FROM pg_class WHERE relname = 'ti';
SELECT gpubitmap_compact('ti');
TABLE state;

-- A few deletions change only a dead bitmap, and the freed line pointers can be used again.
DELETE FROM t WHERE id % 1000 = 0;
VACUUM (INDEX_CLEANUP ON) t;
TABLE state;
CALL add(30001, 30100);
TABLE state;

-- A segment that is mostly dead is rewritten, and one that is all dead is dropped.
DELETE FROM t WHERE id % 3 <> 0;
VACUUM t;
TABLE state;
DELETE FROM t;
VACUUM t;
TABLE state;
SELECT segment_pages, free_pages = pages - 1 AS all_free FROM gpubitmap_space('ti');

-- Freed pages are used again.
SELECT pg_relation_size('ti') AS size \gset
CALL add(1, 10000);
SELECT pg_relation_size('ti') = :size AS same_size;

-- Aborted and speculative insertions leave entries that VACUUM removes.
CREATE UNIQUE INDEX ON t (id);
BEGIN;
CALL add(20001, 22000);
ROLLBACK;
INSERT INTO t VALUES (1, 3), (-1, 3) ON CONFLICT (id) DO UPDATE SET b = 1;
VACUUM t;
SELECT gpubitmap_compact('ti');
TABLE state;

-- Segments that were cut for want of memory can still be rewritten in as little.
SET maintenance_work_mem = '1MB';
CREATE TABLE tagged WITH (autovacuum_enabled = off) AS
    SELECT g AS id, ARRAY[g, g + 1, g + 2, g + 3, g + 4] AS tags FROM generate_series(1, 12000) g;
CREATE INDEX tagged_i ON tagged USING gpubitmap (tags);
SELECT count(*) AS segments FROM gpubitmap_info('tagged_i');
DELETE FROM tagged WHERE id % 3 <> 0;
VACUUM tagged;
SELECT sum(rows) AS rows, sum(dead_rows) AS dead_rows, gpubitmap_verify('tagged_i', true)
FROM gpubitmap_info('tagged_i');
RESET maintenance_work_mem;

-- Verification notices what the index has missed or got wrong.
TRUNCATE t;
UPDATE pg_index SET indisready = false WHERE indexrelid = 'ti'::regclass;
CALL add(1, 1);
UPDATE pg_index SET indisready = true WHERE indexrelid = 'ti'::regclass;
SELECT gpubitmap_verify('ti');
SELECT gpubitmap_verify('ti', true);
REINDEX INDEX ti;
CREATE FUNCTION fickle(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN n; END';
CREATE INDEX fickle_i ON t USING gpubitmap (fickle(id));
CREATE OR REPLACE FUNCTION fickle(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN -n; END';
SELECT gpubitmap_verify('fickle_i', true);
CREATE TYPE level AS ENUM ('low', 'high');
CREATE TABLE levels AS SELECT unnest(enum_range(NULL::level)) AS level;
CREATE FUNCTION by_rank(a level, b level) RETURNS int IMMUTABLE RETURN enum_cmp(a, b);
CREATE OPERATOR CLASS level_ops FOR TYPE level USING gpubitmap AS FUNCTION 1 by_rank(level, level);
CREATE INDEX levels_i ON levels USING gpubitmap (level level_ops);
CREATE OR REPLACE FUNCTION by_rank(a level, b level) RETURNS int IMMUTABLE RETURN enum_cmp(b, a);
SELECT gpubitmap_verify('levels_i');

-- What the functions refuse
SELECT gpubitmap_verify('t');
SELECT gpubitmap_compact('t_id_idx');
SELECT * FROM gpubitmap_info(0);
CREATE TABLE parted (a int) PARTITION BY LIST (a);
CREATE INDEX parted_i ON parted USING gpubitmap (a);
SELECT gpubitmap_prewarm('parted_i');
UPDATE pg_index SET indisvalid = false WHERE indexrelid = 'fickle_i'::regclass;
SELECT gpubitmap_compact('fickle_i');
DROP INDEX fickle_i;

-- Privileges
CREATE ROLE regress_gbm_user;
SET ROLE regress_gbm_user;
SELECT gpubitmap_verify('ti');
SELECT * FROM gpubitmap_info('ti');
SELECT * FROM gpubitmap_space('ti');
SELECT gpubitmap_compact('ti');
SELECT gpubitmap_prewarm('ti');
SET gpubitmap.test_points = 'flush_written:error';
RESET ROLE;
GRANT SELECT ON t TO regress_gbm_user;
GRANT EXECUTE ON FUNCTION gpubitmap_verify TO regress_gbm_user;
SET ROLE regress_gbm_user;
SELECT gpubitmap_verify('ti', true), gpubitmap_prewarm('ti') > 0 AS prewarmed;
RESET ROLE;

-- An index's expressions run as the table's owner, whoever verifies it.
CREATE FUNCTION telltale(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql
    AS $$ BEGIN RAISE NOTICE 'running as %', current_user; RETURN n; END $$;
ALTER TABLE t OWNER TO regress_gbm_user;
CREATE INDEX telltale_i ON t USING gpubitmap (telltale(id));
SELECT gpubitmap_verify('telltale_i', true);
SET ROLE regress_gbm_user;
SELECT gpubitmap_compact('ti');
RESET ROLE;
DROP OWNED BY regress_gbm_user CASCADE;
DROP ROLE regress_gbm_user;

SET gpubitmap.test_points = 'flush_written:explode';
