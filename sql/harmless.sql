-- A dictionary holds the values of deleted rows too.  No error may depend on one of them.
CREATE TABLE t (id int, name text) WITH (autovacuum_enabled = off);
INSERT INTO t SELECT g, 'open' FROM generate_series(1, 5000) g;
INSERT INTO t VALUES (0, 'secret'), (0, repeat('s', 1000000));
CREATE INDEX ON t USING gpubitmap (name);
VACUUM (FREEZE, ANALYZE) t;
DELETE FROM t WHERE id = 0;

-- By depth: LIKE recurses at each % that it has matched.
SELECT agrees($$SELECT count(*) FROM t WHERE name LIKE repeat('%s', 400000)$$, 'scan', 'aggregate');
SELECT agrees($$SELECT count(*) FILTER (WHERE name LIKE ANY (ARRAY['o%', repeat('%s', 400000)])) FROM t$$, 'aggregate');

-- By size: text that could pass 64 MB is left to the rows of the heap.
CREATE FUNCTION repeated(count int) RETURNS text LANGUAGE sql
RETURN (SELECT format('SELECT count(*) FROM t WHERE %s = ''''', string_agg('name', ' || '))
    FROM generate_series(1, count));
SET enable_seqscan = off;
SELECT count, agrees(repeated(count), 'aggregate'), scan_count(repeated(count), 'Heap Fetches') > 1000 AS from_heap
FROM unnest('{3, 70}'::int[]) count;
RESET enable_seqscan;

-- By collation: these fail for any value, so they must not be called when no row is left.
CREATE TABLE gone (name text COLLATE "C", n int) WITH (autovacuum_enabled = off);
INSERT INTO gone SELECT 'x', g % 2 FROM generate_series(1, 5000) g;
CREATE INDEX ON gone USING gpubitmap (name, n);
VACUUM (FREEZE, ANALYZE) gone;
CREATE DOMAIN posix_text AS text COLLATE "POSIX";
DELETE FROM gone;
SELECT (answer($$SELECT count(*) FILTER (WHERE lower(name || 'y'::posix_text) = 'xy' COLLATE "C") FROM gone$$,
    'aggregate')).lines;
