-- A segment that is larger than memory is coded in pieces, and comes out as it would in one.
SET max_parallel_maintenance_workers = 0;
CREATE TYPE mood AS ENUM ('sad', 'calm', 'glad');
CREATE TABLE t WITH (autovacuum_enabled = off, fillfactor = 90) AS SELECT g AS id,
    g % 7 AS few,
    g / 5000 AS runs,
    (g % 3 > 0) AS flag,
    hashint8(g % 9000)::bigint * 1000003 AS wide,
    CASE WHEN g > 15000 AND g % 5 > 0 THEN g % 2000 * 11 END AS late,
    NULL::int AS nothing,
    NULL::text AS no_text,
    NULL::numeric AS no_number,
    nullif(g % 3000, 7) / 8::float8 AS ratio,
    CASE WHEN g = 20000 THEN '9999-12-31' ELSE timestamp '2025-01-01' + g * interval '1 s' END AS stamp,
    CASE WHEN g < 100 OR g > 15000 THEN (g % 4000 / 100.0)::numeric(12, 2) END AS price,
    CASE g % 6000 WHEN 1 THEN 'NaN' WHEN 2 THEN 0.005 WHEN 3 THEN 1e40 ELSE g % 900 * 0.01 END AS stray,
    g % 5000 * 1e30 AS unscaled,
    CASE WHEN g NOT BETWEEN 5000 AND 16000 THEN substr(md5((g % 5000)::text), 1, g % 5) END AS word,
    ('p' || g % 700 || repeat(' ', g % 3))::bpchar AS padded,
    g % 40 * interval '1 day' + g % 3 * interval '24 h' AS span,
    md5((g % 6000)::text)::uuid AS uid,
    (enum_range(NULL::mood))[1 + g / 9000] AS mood,
    repeat('x', 1000) || g % 10000 AS long,
    0 AS version
FROM generate_series(1, 24000) g;
\set columns 'id, few, runs, flag, wide, late, nothing, no_text, no_number, ratio, stamp, price, stray, unscaled, word, padded, span, uid, mood'

CREATE FUNCTION description(index text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT i::text FROM gpubitmap_info(index::regclass) i
    UNION ALL SELECT s::text FROM gpubitmap_scales(index::regclass) s
$$;
CREATE VIEW state AS SELECT
    (SELECT string_agg(rows || '-' || dead_rows, ' ') FROM gpubitmap_info('pieces'::text::regclass)
        WHERE column_name = 'id') AS rows,
    ARRAY(SELECT description('pieces') EXCEPT SELECT description('whole')) AS differences,
    gpubitmap_verify('pieces'::text::regclass, true)::text = '' AS sound;

-- The long values need 25 MB.
CREATE INDEX whole ON t USING gpubitmap (:columns, long);
SET maintenance_work_mem = '8MB';
CREATE INDEX pieces ON t USING gpubitmap (:columns, long);
TABLE state;
SELECT column_name, distinct_values, null_rows, encoding, coding FROM gpubitmap_info('pieces');
SELECT * FROM gpubitmap_scales('pieces');

-- It can be rewritten in as little.
DELETE FROM t WHERE id % 10 = 0 OR id BETWEEN 7000 AND 7100;
VACUUM (INDEX_CLEANUP ON) t;
SELECT gpubitmap_compact('pieces');
RESET maintenance_work_mem;
REINDEX INDEX whole;
TABLE state;
DROP INDEX whole, pieces;

-- With an expression, a block's rows come out of order where they have HOT chains.
UPDATE t SET version = 1 WHERE id % 6 = 1;
CREATE INDEX whole ON t USING gpubitmap (:columns, (long || ''));
SET maintenance_work_mem = '8MB';
CREATE INDEX pieces ON t USING gpubitmap (:columns, (long || ''));
TABLE state;
DROP INDEX whole;
SELECT * FROM each_agrees('SELECT id FROM t WHERE %s', ARRAY['few = 3 AND runs = 2', 'late < 50',
    'word = ''a''', 'padded = ''p5''', 'span = ''3 days''', 'stray > 8.98', 'wide < 0 AND mood = ''calm''']);

-- Such a block ends the segment if it does not fit in a piece.  Pieces here are shorter than a group.
CREATE TABLE heavy WITH (autovacuum_enabled = off, fillfactor = 50) AS
    SELECT g AS id, 0 AS version FROM generate_series(1, 50) g;
CREATE INDEX in_order ON heavy USING gpubitmap (id, lpad(id::text, 400000));
SELECT rows, gpubitmap_verify('in_order', true) FROM gpubitmap_info('in_order') WHERE column_name = 'id';
UPDATE heavy SET version = 1 WHERE id = 3;
REINDEX INDEX in_order;
SELECT rows, gpubitmap_verify('in_order', true) FROM gpubitmap_info('in_order') WHERE column_name = 'id'
ORDER BY rows;

-- Arrays and forced equality may need a bitmap for each row, so their segments are one piece.
CREATE INDEX with_array ON t USING gpubitmap ((ARRAY[few]), long);
CREATE INDEX with_equality ON t USING gpubitmap (long) WITH (encoding = equality);
SELECT a.segments, e.segments FROM gpubitmap_space('with_array') a, gpubitmap_space('with_equality') e;
RESET maintenance_work_mem;

-- A bulk load merges more segments at a time than small statements do, and they catch up after it.
CREATE TABLE loaded (note text) WITH (autovacuum_enabled = off);
CREATE INDEX loaded_i ON loaded USING gpubitmap (note);
INSERT INTO loaded SELECT lpad('', 1000) FROM generate_series(1, 6500);
SELECT array_agg(rows ORDER BY rows) FROM gpubitmap_info('loaded_i');
INSERT INTO loaded SELECT lpad('', 1000) FROM generate_series(1, 300);
SELECT array_agg(rows ORDER BY rows), gpubitmap_verify('loaded_i', true) FROM gpubitmap_info('loaded_i');
