-- Creating indexes: options, refusals, limits, and the commands that rebuild one.
CREATE TABLE t (id int, a int, b int, note text) WITH (fillfactor = 70, autovacuum_enabled = off);
INSERT INTO t SELECT g, g % 3, nullif(g % 101, 0), 'x' FROM generate_series(1, 5000) g;

CREATE FUNCTION sound(index regclass, filter text DEFAULT 'a = 1 AND b < 50') RETURNS text
LANGUAGE sql AS $$
    SELECT gpubitmap_verify(index, true);
    SELECT agrees(format('SELECT id FROM %s WHERE %s', indrelid::regclass, filter), 'scan', 'bitmap')
    FROM pg_index WHERE indexrelid = index;
$$;

-- Options
CREATE INDEX ON t USING gpubitmap (a) WITH (encoding = roaring);
CREATE INDEX ON t USING gpubitmap (a) WITH (pending_limit = 0);
CREATE INDEX ON t USING gpubitmap (a) WITH (fillfactor = 50);
CREATE INDEX ti ON t USING gpubitmap (id, a, b, note);
SELECT column_name, rows, distinct_values, null_rows, encoding, coding FROM gpubitmap_info('ti');
ALTER INDEX ti SET (encoding = equality);
REINDEX INDEX ti;
SELECT DISTINCT encoding, sound('ti') FROM gpubitmap_info('ti');

-- A new encoding applies to new segments, and segments of both kinds serve one query.
ALTER INDEX ti SET (encoding = sliced, pending_limit = 64);
INSERT INTO t SELECT g, g % 3, nullif(g % 101, 0), 'y' FROM generate_series(5001, 7500) g;
SELECT segment, encoding FROM gpubitmap_info('ti') WHERE column_name = 'a';
SELECT sound('ti');

-- Refusals
CREATE UNIQUE INDEX ON t USING gpubitmap (id);
CREATE INDEX ON t USING gpubitmap (a) INCLUDE (b);
CREATE INDEX ON t USING gpubitmap (a DESC);
CREATE INDEX ON t USING gpubitmap (point(a, b));
CREATE INDEX points ON t USING gpubitmap ((ARRAY[point(a, b)]));
CREATE TYPE shape AS (name text);
CREATE TABLE shapes (s shape);
CREATE INDEX shapes_i ON shapes USING gpubitmap (s);
ALTER TYPE shape ADD ATTRIBUTE centre point;
INSERT INTO shapes VALUES (('dot', '(0,0)'));
REINDEX INDEX shapes_i;
ALTER TABLE t ADD EXCLUDE USING gpubitmap (a WITH =);
CLUSTER t USING ti;
CREATE ACCESS METHOD other TYPE TABLE HANDLER heap_tableam_handler;
CREATE TABLE elsewhere (a int) USING other;
CREATE INDEX ON elsewhere USING gpubitmap (a);

-- A whole document gets advice, once.  One of its fields needs none.
CREATE TABLE events (props jsonb);
CREATE INDEX whole ON events USING gpubitmap (props);
REINDEX INDEX whole;
CREATE INDEX CONCURRENTLY whole_too ON events USING gpubitmap (props);
CREATE INDEX ON events USING gpubitmap ((props ->> 'variant'), (props -> 'size'));

-- Commands that rebuild the index, or leave it behind
UPDATE t SET note = 'z' WHERE id % 13 = 0;
DELETE FROM t WHERE id % 17 = 0;
VACUUM FULL t;
SELECT sound('ti');
CREATE INDEX by_b ON t (b);
CLUSTER t USING by_b;
DROP INDEX by_b;
SELECT sound('ti');
ALTER TABLE t ALTER a TYPE numeric, ALTER note TYPE varchar;
SELECT sound('ti');
REINDEX INDEX CONCURRENTLY ti;
SELECT sound('ti');
BEGIN;
TRUNCATE t;
INSERT INTO t VALUES (1, 1, 1, 'x');
SELECT sound('ti');
ROLLBACK;
SELECT sound('ti');
DROP INDEX ti;
BEGIN;
CREATE INDEX ti ON t USING gpubitmap (b, a);
SELECT sound('ti');
ROLLBACK;
CREATE INDEX CONCURRENTLY ti ON t USING gpubitmap (a, b);
SELECT sound('ti');
DROP INDEX ti;

-- Expressions and predicates
CREATE INDEX ti ON t USING gpubitmap ((b / 10), upper(note)) WHERE id % 2 = 0;
INSERT INTO t SELECT g, 1, g, 'z' FROM generate_series(1, 100) g;
SELECT sound('ti', $$b / 10 = 3 AND upper(note) = 'Z' AND id % 2 = 0$$);

-- Other kinds of table
CREATE TEMPORARY TABLE scratch AS TABLE t;
CREATE INDEX scratch_i ON scratch USING gpubitmap (a, b) WITH (pending_limit = 8);
INSERT INTO scratch TABLE t;
DELETE FROM scratch WHERE id % 3 = 0;
VACUUM scratch;
SELECT sound('scratch_i');
CREATE UNLOGGED TABLE fleeting (LIKE scratch INCLUDING INDEXES);
INSERT INTO fleeting TABLE t;
SELECT sound('fleeting_a_b_idx');
CREATE MATERIALIZED VIEW copied AS TABLE t;
CREATE INDEX copied_i ON copied USING gpubitmap (a, b);
REFRESH MATERIALIZED VIEW copied;
SELECT sound('copied_i');

-- The longest key, in all 32 columns at once, at the build and at an insert
DO $$ BEGIN
    EXECUTE (SELECT format('CREATE TABLE wide AS SELECT 1 AS id, %1$s;'
            'CREATE INDEX wide_i ON wide USING gpubitmap (%2$s);'
            'INSERT INTO wide SELECT 2, %2$s FROM wide;'
            'INSERT INTO wide (id) VALUES (3)',
            string_agg(format('lpad(%L, 1048576) AS c%s', n, n), ', '), string_agg('c' || n, ', '))
        FROM generate_series(1, 32) n);
END $$;
SELECT sound('wide_i', $$c32 = lpad('32', 1048576)$$), sound('wide_i', 'c32 IS NULL');

-- One byte more gets the same error both ways.
CREATE TABLE long (id int, a text);
CREATE INDEX long_i ON long USING gpubitmap (a);
INSERT INTO long VALUES (1, repeat('x', 1048577));
DROP INDEX long_i;
INSERT INTO long VALUES (1, repeat('x', 1048577));
CREATE INDEX long_i ON long USING gpubitmap (a);

-- Text that cannot be compressed, in rows that span pending pages
TRUNCATE long;
CREATE FUNCTION noise(seed int, length int) RETURNS text LANGUAGE sql
    RETURN (SELECT left(string_agg(md5(seed || ':' || g), ''), length) FROM generate_series(0, length / 32) g);
INSERT INTO long VALUES (0, noise(0, 100000));
CREATE INDEX long_i ON long USING gpubitmap (a) WITH (pending_limit = 4096);
INSERT INTO long VALUES (1, noise(1, 100000));
INSERT INTO long SELECT n, noise(n, n) FROM generate_series(8100, 8130) n;
INSERT INTO long SELECT n, noise(n, n) FROM generate_series(16245, 16260) n;
SELECT pending_pages > 60 AS pending, sound('long_i', $$a > '8'$$) FROM gpubitmap_space('long_i');
SELECT gpubitmap_compact('long_i');
SELECT pending_pages, sound('long_i', $$a > '8'$$) FROM gpubitmap_space('long_i');
