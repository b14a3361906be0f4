-- A build reads a heap page itself unless some tuple on it is in doubt.  Then PostgreSQL's scan does.
-- The table is temporary, so that no other session's snapshot keeps its dead tuples alive.
CREATE TEMP TABLE t (id int, gone bigint, letter "char", note text, small smallint, label name,
    big bigint, skipped text, spot macaddr, amount numeric, tags int[], version int)
    WITH (fillfactor = 60);
CREATE PROCEDURE add(first int, last int) LANGUAGE sql AS $$
    INSERT INTO t (id, letter, note, small, label, big, skipped, spot, amount, tags, version)
    SELECT g, chr(97 + g % 26),
        CASE g % 700
            WHEN 0 THEN repeat('compressed', 1000)
            WHEN 1 THEN (SELECT string_agg(md5((g * i)::text), '') FROM generate_series(1, 300) i)
            ELSE repeat('n', g % 140) END,
        CASE WHEN g < 1000 OR g % 3 > 0 THEN g % 9 - 4 END, 'l' || g % 50, -g, repeat('s', g % 131),
        '08:00:2b:01:02:03', CASE WHEN g < 1000 OR g % 5 > 0 THEN g * 0.25 END, ARRAY[g % 4], 0
    FROM generate_series(first, last) g
$$;

-- Builds an index, and compares it with PostgreSQL's own scan.
CREATE FUNCTION build(columns text, OUT left_to_postgres bool, OUT extra_rows bigint)
LANGUAGE plpgsql AS $$
DECLARE
    scans bigint := pg_stat_get_xact_numscans('t'::text::regclass);
BEGIN
    EXECUTE format('CREATE INDEX ti ON t USING gpubitmap (%s)', columns);
    left_to_postgres := pg_stat_get_xact_numscans('t'::text::regclass) > scans;
    PERFORM gpubitmap_verify('ti'::text::regclass, true);
    SELECT max(rows) - (SELECT count(*) FROM t) INTO extra_rows FROM gpubitmap_info('ti'::text::regclass);
    PERFORM agrees('SELECT id FROM t WHERE small = 2', 'scan', 'bitmap');
    DROP INDEX ti;
END $$;
\set all '''amount, small, id, letter, note, label, big, spot'''

-- Tuples without NULLs and with, and values of each length and alignment
ALTER TABLE t ALTER gone SET DEFAULT 1;
CALL add(1, 2000);
SELECT * FROM build(:all);
SELECT * FROM build('small, note, small, note COLLATE "POSIX", small');
SELECT * FROM build('tags, small');

-- Columns that only some tuples have
ALTER TABLE t DROP gone, ADD extra int DEFAULT 5, ADD more text DEFAULT 'old', ADD blank date;
ALTER TABLE t ALTER extra SET DEFAULT 6, ALTER more SET DEFAULT NULL, ALTER blank SET DEFAULT '2025-01-01';
CALL add(2001, 3000);
SELECT * FROM build('small, extra, more, blank, big');

-- HOT chains, dead tuples and aborted changes, before and after they are pruned
UPDATE t SET version = 1 WHERE id % 4 = 0;
UPDATE t SET version = 2, small = 2 WHERE id % 8 = 0;
DELETE FROM t WHERE id % 11 = 0;
BEGIN;
UPDATE t SET small = 2 WHERE id % 13 = 0;
CALL add(4001, 4100);
ROLLBACK;
SELECT * FROM build(:all);
VACUUM t;
SELECT * FROM build(:all);

-- The transaction's own changes, in a few of the blocks.  The rows that it deleted are indexed too.
BEGIN;
DELETE FROM t WHERE id IN (500, 1500, 2500);
CALL add(5001, 5010);
SELECT * FROM build(:all);
ROLLBACK;

SELECT * FROM build('small, (id + 1)');
