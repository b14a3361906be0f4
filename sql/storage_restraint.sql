-- What maintenance leaves alone, so that no INSERT takes long and no dead row stops VACUUM.
CREATE TABLE t (id int, a int) WITH (autovacuum_enabled = off);
CREATE PROCEDURE add(first int, last int) LANGUAGE sql
    AS 'INSERT INTO t SELECT g, g % 7 FROM generate_series(first, last) g';
CREATE VIEW state AS SELECT
    (SELECT string_agg(rows::text, ' ' ORDER BY rows DESC) FROM gpubitmap_info('ti'::text::regclass)
        WHERE column_name = 'a') AS rows,
    gpubitmap_verify('ti'::text::regclass, true)::text = '' AS sound,
    agrees('SELECT id FROM t WHERE a = 3', 'scan', 'bitmap') AS answer;

-- A build that was short of memory makes small segments.  Nothing but a compaction does it again.
CALL add(1, 130000);
SET maintenance_work_mem = '1MB';
CREATE INDEX ti ON t USING gpubitmap (a) WITH (pending_limit = 8);
RESET maintenance_work_mem;
TABLE state;
CALL add(1, 340);
TABLE state;
VACUUM t;
TABLE state;
SELECT gpubitmap_compact('ti');
TABLE state;

-- An inserter that finds a backlog makes one merge, and leaves the rest to those after it.
CREATE TABLE wordy (note text COLLATE "C") WITH (autovacuum_enabled = off);
CREATE INDEX wordy_i ON wordy USING gpubitmap (note) WITH (pending_limit = 65536);
INSERT INTO wordy SELECT lpad(g::text, 8000) FROM generate_series(1, 4000) g;
ALTER INDEX wordy_i SET (pending_limit = 1);
SET maintenance_work_mem = '1MB';
INSERT INTO wordy VALUES (lpad('', 8000));
RESET maintenance_work_mem;
SELECT segments FROM gpubitmap_space('wordy_i');
INSERT INTO wordy VALUES (lpad('', 8000));
SELECT segments, gpubitmap_verify('wordy_i', true) FROM gpubitmap_space('wordy_i');

-- A value that its comparison function refuses stops every flush until its row is dead, but no VACUUM.
CREATE FUNCTION picky(a int, b int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
    IF least(a, b) < 0 THEN
        RAISE 'cannot compare a negative number';
    END IF;
    RETURN btint4cmp(a, b);
END $$;
CREATE OPERATOR CLASS picky_ops FOR TYPE int USING gpubitmap AS FUNCTION 1 picky(int, int);
TRUNCATE t;
CREATE INDEX picky_i ON t USING gpubitmap (id picky_ops);
CALL add(-1, 20);
\set VERBOSITY terse
VACUUM t;
DELETE FROM t WHERE id < 0;
VACUUM (INDEX_CLEANUP ON) t;
SELECT rows, dead_rows, gpubitmap_verify('picky_i', true) FROM gpubitmap_info('picky_i');

-- A composite type gains a field without an order.  New rows are refused, and all else goes on.
\set VERBOSITY default
CREATE TYPE part AS (n int);
CREATE TABLE kits (id int, a int, one part, many part[]) WITH (autovacuum_enabled = off);
CREATE INDEX kits_i ON kits USING gpubitmap (a, many, one);
INSERT INTO kits SELECT g, g % 7, ROW(g % 9)::part, ARRAY[ROW(g % 5)::part] FROM generate_series(1, 3000) g;
ALTER TYPE part ADD ATTRIBUTE extra json;
INSERT INTO kits VALUES (0, 3, ROW(1, '{}'), ARRAY[ROW(1, '{}')::part]);
DELETE FROM kits WHERE id % 3 > 0;
VACUUM (INDEX_CLEANUP ON) kits;
SELECT sum(rows - dead_rows), gpubitmap_verify('kits_i', true) FROM gpubitmap_info('kits_i') WHERE column_name = 'a';
SELECT agrees('SELECT id FROM kits WHERE a = 3', 'scan', 'bitmap');
ALTER TYPE part DROP ATTRIBUTE extra;
INSERT INTO kits VALUES (0, 3, ROW(1), ARRAY[ROW(1)::part]);
SELECT agrees('SELECT id FROM kits WHERE many @> ARRAY[ROW(1)::part]', 'scan', 'bitmap');
