-- GpuBitmapScan decodes its rows from the index, and returns each value exactly as it was stored.

-- Checks a query against a sequential scan.  Says whether its plan is index-only, and what it fetches.
CREATE FUNCTION decoded(query text, way text DEFAULT 'scan', OUT result text, OUT index_only bool,
    OUT fetches numeric) LANGUAGE plpgsql SET enable_bitmapscan = off SET gpubitmap.enable_aggregate = off AS $$
DECLARE
    plan text := (answer(query, 'scan')).plan;
BEGIN
    result := agrees(query, way);
    index_only := plan ~ 'Index Only: true';
    SET LOCAL enable_seqscan = off;
    fetches := scan_count(format('SELECT string_agg(q::text, '''') FROM (%s) q', query), 'Heap Fetches');
    RESET enable_seqscan;
END $$;

-- With these, the planner decodes rows wherever it may.  Little memory keeps the segments small.
SET seq_page_cost = 1000;
SET random_page_cost = 1000;
SET effective_cache_size = '8kB';
SET maintenance_work_mem = '1MB';
SET client_min_messages = warning;
SET max_parallel_workers_per_gather = 0;

CALL create_case_blind_collation('blind');
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE TYPE mood AS ENUM ('sad', 'fine');
CREATE TYPE pair AS (n numeric, t text);
CREATE TABLE t (id int, k int, num numeric, odd numeric, f4 real, f8 float8, big bigint, far bigint, word text COLLATE blind,
    padded char(5), loose bpchar, short varchar(9), nam name, dom positive, mood mood, span interval, uid uuid, pair pair,
    doc jsonb, flag bool, letter "char", hash text, nothing text, tags int[], note text, spare int)
    WITH (fillfactor = 80, autovacuum_enabled = off);
ALTER TABLE t DROP spare;
CREATE FUNCTION one_of(g int, VARIADIC choices text[]) RETURNS text LANGUAGE sql AS
    'SELECT choices[g % (cardinality(choices) + 1)]';
CREATE PROCEDURE add_rows(first int, last int) LANGUAGE sql AS $$
    INSERT INTO t SELECT g, g % 7,
        coalesce(one_of(g % 500, '1.0', '1.00', '1', 'NaN', '-Infinity', '1e40', '0.000'), (g % 900 * 0.25)::text)::numeric,
        one_of(g, '1e30', '1e-30', '2e30', '2.0e-30')::numeric,
        one_of(g, '0', '-0', 'NaN', '-NaN', '1e-45')::real, one_of(g, '0', '-0', 'NaN', '-NaN', '-Infinity', '0.1')::float8,
        one_of(g, '-9223372036854775808', '9223372036854775807', '0')::bigint, g * 1000000007::bigint * (g % 3 - 1),
        one_of(g, 'abc', 'ABC', 'Abc', ''), one_of(g, 'a', 'a b'), one_of(g, 'a', 'a ', 'a  '), one_of(g, 'x', 'y'),
        one_of(g, 'pg', 'é'), nullif(g % 5, 0), one_of(g, 'sad', 'fine')::mood,
        one_of(g, '1 day', '24 hours', '1 mon', '30 days')::interval, md5(g::text)::uuid,
        one_of(g, '(1.0,a)', '(1.00,a)', '(,)')::pair, one_of(g, '{"a": 1.0}', '{"a": 1}', 'null')::jsonb,
        one_of(g, 't', 'f')::bool, one_of(g, 'a', '\377')::"char", md5(g::text), NULL, ARRAY[g % 3, 1, 1], 'x'
    FROM generate_series(first, last) g
$$;
CALL add_rows(1, 5000);
CREATE INDEX ti ON t USING gpubitmap (id, k, num, odd, f4, f8, big, far, word, padded, loose, (short::text), nam, dom, mood,
    span, uid, pair, doc, flag, letter, hash, nothing, tags, upper(note)) WITH (pending_limit = 64);
CALL add_rows(5001, 5400);
VACUUM (FREEZE, ANALYZE, INDEX_CLEANUP OFF) t;
CREATE VIEW whole AS SELECT id, num, odd, float4send(f4), float8send(f8), big, far, word, padded, loose, short, nam, dom, mood,
    span, uid, pair, doc, flag, letter, hash, nothing FROM t;

SELECT segments > 1 AS several FROM gpubitmap_space('ti');
SELECT * FROM decoded('SELECT * FROM whole');
SELECT * FROM decoded('SELECT * FROM whole WHERE id % 97 = 0');
SET enable_seqscan = off;
EXPLAIN (COSTS OFF) SELECT id FROM t WHERE k = 1 AND id + random() > far;
RESET enable_seqscan;

-- Whatever stands above the scan.
SELECT query, d.* FROM unnest(ARRAY[
    'SELECT count(*) FROM (SELECT * FROM t WHERE k = 1 OFFSET 0) s',
    'SELECT count(*) FROM (SELECT * FROM t WHERE k = 1 ORDER BY hash) s',
    'SELECT id, rank() OVER (PARTITION BY mood ORDER BY hash) FROM t WHERE k = 1',
    'SELECT a.id, b.hash FROM t a JOIN t b ON a.id = b.id + 1 WHERE a.k = 1 AND b.k = 0',
    'SELECT percentile_disc(0.3) WITHIN GROUP (ORDER BY far) FROM t',
    'SELECT (SELECT max(hash) FROM t WHERE k = g) FROM generate_series(5, 8) g',
    'SELECT tableoid::regclass, id FROM t WHERE id < 4',
    'SELECT upper(note), upper(note) IN (SELECT chr(id + 87)) FROM t WHERE id < 4 OFFSET 0']) query, decoded(query) d;
SELECT * FROM decoded('SELECT id FROM t WHERE k = 1 AND md5(id::text) > md5(upper(note) || far)', 'filtered');

-- What the index does not hold comes from the heap.
SELECT query, d.* FROM unnest(ARRAY[
    'SELECT note FROM t WHERE id < 4',
    'SELECT tags FROM t WHERE id < 4',
    'SELECT ctid FROM t WHERE id < 4',
    'SELECT length(xmin::text) > 0 FROM t WHERE id < 4',
    'SELECT t IS NULL FROM t WHERE id < 4',
    'SELECT id FROM t WHERE id < 4 FOR SHARE',
    'SELECT sum(pg_column_size(hash)) FROM t WHERE id < 4']) query, decoded(query) d;
SET gpubitmap.enable_index_only = off;
SELECT * FROM decoded('SELECT id FROM t WHERE k = 1');
RESET gpubitmap.enable_index_only;

-- A plan that was made earlier reads the heap under SERIALIZABLE.
SET enable_seqscan = off;
SET enable_bitmapscan = off;
PREPARE made_earlier AS SELECT id, upper(note) FROM t WHERE k = 1;
SELECT scan_count('EXECUTE made_earlier', 'Heap Fetches');
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT scan_count('EXECUTE made_earlier', 'Heap Fetches');
COMMIT;
RESET enable_seqscan;
RESET enable_bitmapscan;

-- Rows that a condition leaves undecided are rechecked by their decoded values.
CREATE TABLE times (id int, at timestamp, filler char(200) DEFAULT '');
INSERT INTO times SELECT g, CASE WHEN g % 100 = 0 THEN '250000-01-01' ELSE timestamp '2020-01-01' + g * interval '1 hour' END
FROM generate_series(1, 3000) g;
CREATE INDEX ON times USING gpubitmap (id, at);
VACUUM (FREEZE, ANALYZE) times;
SELECT * FROM decoded($$SELECT id FROM times WHERE date_trunc('month', at) = '2020-02-01'$$);

-- A cursor's current row can be changed, also if it is not at the root of its HOT chain.
CREATE TABLE hot (id int, note text, filler char(200) DEFAULT '') WITH (fillfactor = 30, autovacuum_enabled = off);
INSERT INTO hot SELECT g, 'old' FROM generate_series(1, 2000) g;
CREATE INDEX ON hot USING gpubitmap (id);
UPDATE hot SET note = 'hot' WHERE id % 2 = 0;
VACUUM (FREEZE, ANALYZE) hot;
BEGIN;
SET LOCAL enable_seqscan = off;
EXPLAIN (COSTS OFF) DECLARE c CURSOR FOR SELECT id FROM hot WHERE id < 1000;
DECLARE c CURSOR FOR SELECT id FROM hot WHERE id < 1000;
FETCH 2 FROM c;
UPDATE hot SET note = note || ', edited' WHERE CURRENT OF c RETURNING id, note;
FETCH c;
DELETE FROM hot WHERE CURRENT OF c RETURNING id, note;
-- The cursor's snapshot is older than this.
DELETE FROM hot;
MOVE 994 IN c;
FETCH ALL FROM c;
ROLLBACK;

-- Changed pages and pending rows, also of the query's own transaction.
CALL add_rows(5401, 5450);
DELETE FROM t WHERE id % 11 = 0 AND id < 1500;
UPDATE t SET num = 1.000, note = 'y' WHERE id % 400 = 1;
SELECT * FROM decoded('SELECT * FROM whole');
BEGIN;
DELETE FROM t WHERE id % 13 = 0 AND id < 1500;
CALL add_rows(5451, 5460);
SELECT * FROM decoded('SELECT id, num, upper(note) FROM t WHERE k < 4 OFFSET 0');
-- So many pages are left to the heap, whose rows have their expressions computed.
UPDATE t SET note = chr(97 + id % 26) WHERE id < 4000;
SELECT result, index_only, fetches BETWEEN 4000 AND 9000 AS some
FROM decoded('SELECT id, num, upper(note) FROM t OFFSET 0');
ROLLBACK;

-- An INSERT writes its own table's OID into the row that it is handed.
CREATE TABLE source AS SELECT g AS id FROM generate_series(1, 2000) g;
CREATE INDEX ON source USING gpubitmap (id);
VACUUM (FREEZE, ANALYZE) source;
CREATE TABLE copied (id int);
\set fill 'INSERT INTO copied SELECT id FROM source WHERE id <= 9 AND tableoid::regclass::text = ''source'''
BEGIN;
SET LOCAL enable_seqscan = off;
SET LOCAL enable_bitmapscan = off;
EXPLAIN (COSTS OFF) :fill;
:fill;
COMMIT;
SELECT count(*) FROM copied;
DROP TABLE source, copied;

-- A second index filters, whichever of the two has a row pending.
CREATE TABLE two (id int, a int, b int, filler char(200) DEFAULT '') WITH (autovacuum_enabled = off);
INSERT INTO two SELECT g, g % 7, g % 11 FROM generate_series(1, 4000) g;
CREATE INDEX two_b ON two USING gpubitmap (b);
CREATE INDEX two_a ON two USING gpubitmap (id, a);
VACUUM (FREEZE, ANALYZE) two;
SELECT * FROM decoded('SELECT id FROM two WHERE b = 3');
INSERT INTO two SELECT g, g % 7, g % 11 FROM generate_series(4001, 4044) g;
SELECT FROM gpubitmap_compact('two_a');
SELECT * FROM decoded('SELECT id FROM two WHERE b = 3 OR a = 1');

-- Partitions, whose columns stand in different places, with workers and under a policy.
CREATE TABLE p (id int, owner text, note text, filler char(200) DEFAULT '') PARTITION BY RANGE (id);
CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (3000);
CREATE TABLE p2 (filler char(200), note text, owner text, id int);
ALTER TABLE p ATTACH PARTITION p2 DEFAULT;
INSERT INTO p SELECT g, one_of(g, 'me', 'you'), md5(g::text) FROM generate_series(1, 6000) g;
CREATE INDEX ON p USING gpubitmap (id, owner, left(note, 2));
VACUUM (FREEZE, ANALYZE) p;
SELECT * FROM decoded('SELECT left(note, 2), array_agg(id ORDER BY id) FROM p GROUP BY 1');
BEGIN;
SET LOCAL max_parallel_workers_per_gather = 2;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL parallel_tuple_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
SELECT (answer('SELECT id, owner FROM p2', 'scan')).plan ~ 'Parallel Custom Scan' AS is_parallel;
SELECT * FROM decoded('SELECT id, owner FROM p2');
CREATE ROLE regress_index_only;
GRANT SELECT ON p TO regress_index_only;
ALTER TABLE p ENABLE ROW LEVEL SECURITY;
CREATE POLICY mine ON p USING (owner = 'me');
SET LOCAL ROLE regress_index_only;
SELECT * FROM decoded('SELECT id FROM p WHERE 10 / (3 - length(owner)) > 0', 'filtered');
ROLLBACK;

-- A LIMIT decodes a small window, and long values keep within work_mem.
CREATE TABLE long (id int, body text, filler char(500) DEFAULT '');
INSERT INTO long SELECT g, g || repeat('x', CASE WHEN g BETWEEN 100 AND 103 THEN 200000 ELSE 1000 END)
FROM generate_series(1, 3000) g;
CREATE INDEX ON long USING gpubitmap (id, body);
VACUUM (FREEZE, ANALYZE) long;
BEGIN;
SET LOCAL enable_seqscan = off;
SET LOCAL work_mem = '64kB';
SELECT count(*) FROM (SELECT id FROM long LIMIT 1) s;
SELECT pg_stat_get_xact_tuples_returned('long_id_body_idx'::regclass) BETWEEN 1 AND 300 AS few;
DECLARE c CURSOR FOR SELECT body FROM long;
MOVE 2000 IN c;
SELECT sum(total_bytes) BETWEEN 1 AND 600000 AS is_bounded FROM pg_backend_memory_contexts WHERE name = 'gpubitmap values';
SELECT result, index_only, fetches BETWEEN 4 AND 40 AS one_block FROM decoded('SELECT id, md5(body) FROM long');
COMMIT;
