-- GpuBitmapOrder returns what a sort of a sequential scan does, and reads little more than that.
SET max_parallel_workers_per_gather = 0;
SET jit = off;

CREATE FUNCTION lines_of(query text) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    line record;
    lines text[] := '{}';
BEGIN
    FOR line IN EXECUTE query LOOP
        lines := lines || line::text;
    END LOOP;
    RETURN lines;
END $$;

CREATE FUNCTION sorted_lines(query text) RETURNS text[] LANGUAGE sql
SET gpubitmap.enable_scan = off SET enable_bitmapscan = off SET enable_seqscan = on SET enable_sort = on
AS 'SELECT lines_of(query)';

-- Raises an error unless the node runs the query and agrees.  Tells what it took.
CREATE FUNCTION in_order(query text, OUT nrows int, OUT fetches numeric, OUT calls numeric)
LANGUAGE plpgsql SET enable_sort = off SET enable_seqscan = off AS $$
DECLARE
    lines text[] := lines_of(query);
BEGIN
    ASSERT plan_nodes(query) ~ 'GpuBitmapOrder', plan_nodes(query);
    ASSERT lines = sorted_lines(query), format('%s instead of %s', lines, sorted_lines(query));
    nrows := cardinality(lines);
    fetches := scan_count(query, 'Heap Fetches');
    calls := scan_count(query, 'Engine Calls');
END $$;

CREATE FUNCTION each_in_order(template text, VARIADIC parts text[])
RETURNS TABLE (part text, nrows int, fetches numeric, calls numeric)
LANGUAGE sql AS 'SELECT part, done.* FROM unnest(parts) part, in_order(format(template, part)) done';

-- Two segments follow each other in time.  Nine tenths of the rows have one state.
CREATE TABLE posts (id int, at timestamp, topic int, state text, price numeric, score float8, title text COLLATE "C",
    tags int[], note int) WITH (autovacuum_enabled = off);
CREATE PROCEDURE add_posts(first int, last int) LANGUAGE sql AS $$
    INSERT INTO posts SELECT g, timestamp '2024-01-01' + g / 3 * interval '1 minute', g % 50,
        CASE WHEN g % 10 > 0 THEN 'done' WHEN g % 20 > 0 THEN 'open' END,
        CASE WHEN g % 7 > 0 THEN round(1e6 / (g * 7919 % 30011 + 1), g % 3) END,
        CASE g % 5000 WHEN 0 THEN 'NaN' WHEN 1 THEN '-0' WHEN 2 THEN '0' ELSE g * 31 % 9973 + 1.0::float8 END,
        md5(g::text), ARRAY[g % 3], g
    FROM generate_series(first, last) g
$$;
CALL add_posts(1, 20000);
CREATE INDEX posts_all ON posts USING gpubitmap (id, at, topic, state, price, score, title, tags, reverse(title))
    WITH (pending_limit = 4096);
CALL add_posts(20001, 30000);
VACUUM ANALYZE posts;
SELECT segments FROM gpubitmap_space('posts_all');

EXPLAIN (COSTS OFF) SELECT * FROM posts WHERE topic < 20 ORDER BY at DESC, price NULLS FIRST, title COLLATE "POSIX" LIMIT 5;

SELECT * FROM each_in_order('SELECT * FROM posts %s',
    'WHERE topic = 7 ORDER BY at DESC, id DESC LIMIT 25',
    'ORDER BY id LIMIT 1',
    'ORDER BY id DESC LIMIT 10 OFFSET 500',
    'WHERE price IS NOT NULL ORDER BY price DESC, id LIMIT 25',
    'ORDER BY price, id LIMIT 25',
    'ORDER BY score, id LIMIT 14',
    'ORDER BY score DESC, id LIMIT 8',
    'ORDER BY title DESC LIMIT 5',
    'ORDER BY title COLLATE "POSIX" LIMIT 5',
    'ORDER BY reverse(title) LIMIT 5',
    'WHERE topic = 99 ORDER BY id LIMIT 5',
    'WHERE topic = 7 AND id < 200 ORDER BY price, id LIMIT 50');

-- Heavy ties are divided by the next key, and NULL is a value like any other.
SELECT * FROM each_in_order('SELECT * FROM posts %s',
    'ORDER BY state, score DESC, id LIMIT 10',
    'ORDER BY state DESC, topic, title LIMIT 10',
    'ORDER BY state NULLS FIRST, id LIMIT 10 OFFSET 1495',
    'ORDER BY state DESC NULLS LAST, id DESC LIMIT 10 OFFSET 1495',
    'WHERE topic = 3 ORDER BY price, id LIMIT 20 OFFSET 505');

-- Rows that tie in every key come as they are found.  A key that the index lacks needs all of them.
SELECT * FROM each_in_order('SELECT %s',
    'state, note > 0 FROM posts ORDER BY state LIMIT 10',
    'topic, note > 0 FROM posts ORDER BY topic DESC FETCH FIRST 10 ROWS WITH TIES',
    'at, note > 0 FROM posts ORDER BY at DESC FETCH FIRST 2 ROWS WITH TIES',
    '* FROM posts ORDER BY at DESC, note LIMIT 10');

-- Estimates that are far out: all matches come last, or have no row in common, or fail a Filter.
SELECT * FROM each_in_order('SELECT * FROM posts WHERE %s LIMIT 10',
    'id < 3000 ORDER BY at DESC, id',
    'id > 15000 AND id < 18000 ORDER BY at, id',
    'id < 3000 AND at > ''2024-01-03'' ORDER BY score',
    'note < 50 ORDER BY id DESC');

-- Orders that the index does not have, and queries whose LIMIT does not count the table's rows.
SET enable_sort = off;
SELECT part, plan_nodes('SELECT ' || part || ' LIMIT 1') ~ 'GpuBitmapOrder' AS served FROM unnest(ARRAY[
    '* FROM posts ORDER BY note, id',
    '* FROM posts ORDER BY tags',
    '* FROM posts ORDER BY title USING ~<~',
    '* FROM posts ORDER BY -id',
    'topic, max(note) FROM posts GROUP BY 1 ORDER BY 1',
    'DISTINCT topic, note FROM posts ORDER BY 1']) part;
SET gpubitmap.enable_order = off;
SELECT plan_nodes('SELECT * FROM posts WHERE topic = 1 ORDER BY id LIMIT 1') ~ 'GpuBitmapOrder' AS served;
RESET gpubitmap.enable_order;

CALL create_case_blind_collation('blind');
CREATE TABLE names AS SELECT g AS id, (chr(65 + g % 26 + g % 2 * 32) || g % 7) COLLATE "C" AS name FROM generate_series(1, 500) g;
CREATE INDEX names_bytes ON names USING gpubitmap (name, id);
SELECT nrows FROM in_order('SELECT * FROM names ORDER BY name, id LIMIT 30');
SELECT lines_of(query) = sorted_lines(query) AS agrees
FROM CAST('SELECT * FROM names ORDER BY name COLLATE blind, id LIMIT 30' AS text) query;
CREATE INDEX names_blind ON names USING gpubitmap (name COLLATE blind, id);
SELECT nrows FROM in_order('SELECT * FROM names ORDER BY name COLLATE blind DESC, id LIMIT 30');
RESET enable_sort;

-- Dense numerics have no dictionary, so a cut may fall on a value that no row has.
CREATE TABLE amounts AS SELECT g AS id, round(g * 7 % 503 / 100.0, 1 + g % 2) AS amount FROM generate_series(1, 6000) g;
INSERT INTO amounts SELECT -ordinality, a
FROM unnest('{NaN, Infinity, -Infinity, 1e40, 0.0100000000000000000001, 4.99999999999999999999}'::numeric[]) WITH ORDINALITY a;
CREATE INDEX amounts_all ON amounts USING gpubitmap (amount, id) WITH (encoding = sliced);
SELECT coding FROM gpubitmap_info('amounts_all') WHERE column_name = 'amount';
SELECT part, nrows FROM each_in_order('SELECT * FROM amounts ORDER BY %s LIMIT 5000 + 0 * random()', 'amount, id', 'amount DESC, id');

-- Keyset conditions, with NULL on either side.
CREATE TABLE triples AS SELECT a, b::int8, c::text
FROM unnest('{1,2,3,NULL}'::int[]) a, unnest('{1,2,3,NULL}'::int[]) b, unnest('{1,2,3,NULL}'::int[]) c;
CREATE INDEX ON triples USING gpubitmap (a, b, c);
SELECT count(agrees(format('SELECT * FROM triples WHERE (%s %s %s) IS %s', l, op, r, truth)))
FROM (VALUES ('(a, b)', '(2, 2)'), ('(a, b, c)', '(2, 2::int2, ''2'')'), ('(a, b, c)', '(2, NULL, ''2'')'),
        ('(2, b)', '(a, 2)'), ('(a, b)', '(b, a)')) sides (l, r),
    unnest('{<, <=, >, >=}'::text[]) op, unnest('{TRUE, FALSE, UNKNOWN}'::text[]) truth;
SELECT * FROM each_in_order('SELECT * FROM posts WHERE %s LIMIT 10',
    '(at, id) < (''2024-01-04'', 12961) ORDER BY at DESC, id DESC',
    '(state, id) > (''done'', 29990) ORDER BY state, id',
    '(at, id) > (SELECT at, id FROM posts WHERE note = 777) ORDER BY at, id');

-- A generic plan learns its limits when it runs, and so does each rescan.
SET plan_cache_mode = force_generic_plan;
PREPARE page (int, int, int) AS SELECT id, note FROM posts WHERE topic <> $1 ORDER BY id DESC LIMIT $2 OFFSET $3;
SELECT * FROM each_in_order('EXECUTE page (%s)', '0, 3, 0', '49, 3, 700', 'NULL, 3, 0', '0, 0, NULL');
EXECUTE page (49, 2, 700);
SELECT scan_count('EXECUTE page (0, NULL, 29000)', 'Heap Fetches');
EXECUTE page (0, -1, 0);
RESET plan_cache_mode;
SELECT * FROM in_order('SELECT k, p.* FROM generate_series(0, 3) k,
    LATERAL (SELECT * FROM posts WHERE topic = k ORDER BY price, id LIMIT 20 * k) p');
SELECT * FROM in_order('SELECT id, tableoid, ctid, posts FROM posts WHERE now() > ''2000-01-01'' ORDER BY id DESC LIMIT 3');

-- Memory does not grow with rescans.
BEGIN;
DECLARE c NO SCROLL CURSOR FOR SELECT * FROM generate_series(1, 400) k,
    LATERAL (SELECT * FROM posts WHERE id > k ORDER BY state, title LIMIT 1) p;
MOVE 50 IN c;
SELECT sum(total_bytes) AS held FROM pg_backend_memory_contexts WHERE name ~ 'gpubitmap|ExecutorState|TupleSort' \gset
MOVE 349 IN c;
SELECT sum(total_bytes) - :held < 50000 AS is_steady, bool_or(name = 'gpubitmap ladders') AS is_ordered
FROM pg_backend_memory_contexts WHERE name ~ 'gpubitmap|ExecutorState|TupleSort';
COMMIT;

-- A volatile output is computed only for the rows that are returned.
CREATE SEQUENCE numbers;
SELECT plan_nodes('SELECT id, note, nextval(''numbers'') FROM posts ORDER BY id DESC LIMIT 2');
SELECT id, note, nextval('numbers') FROM posts ORDER BY id DESC LIMIT 2;

-- The planner's own choice.  A Filter or a join might drop all the first rows, unless few match at all.
CREATE TABLE topics AS SELECT g AS topic, 'topic ' || g AS name FROM generate_series(0, 49) g;
ALTER TABLE topics ADD PRIMARY KEY (topic);
ANALYZE topics;
CREATE VIEW choices AS SELECT part, plan_nodes('SELECT * FROM posts ' || part) ~ 'GpuBitmapOrder' AS chosen
FROM unnest(ARRAY[
    'ORDER BY at DESC LIMIT 10',
    'WHERE score < 30 ORDER BY at DESC LIMIT 10',
    'ORDER BY price LIMIT 25000',
    'ORDER BY at',
    'ORDER BY state, note LIMIT 10',
    'WHERE note % 2 = 0 ORDER BY at LIMIT 10',
    'WHERE note > 9 AND topic = 3 ORDER BY price LIMIT 10',
    'LEFT JOIN topics USING (topic) ORDER BY price LIMIT 10',
    'JOIN topics USING (topic) ORDER BY price LIMIT 10']) part;
SET gpubitmap.device = cpu;
TABLE choices;
BEGIN;
ALTER TABLE posts ADD FOREIGN KEY (topic) REFERENCES topics;
CREATE INDEX ON posts (at);
TABLE choices;
SELECT * FROM in_order('SELECT * FROM posts JOIN topics USING (topic) ORDER BY price, id LIMIT 10');
ROLLBACK;
RESET gpubitmap.device;

-- A cursor keeps its snapshot from band to band, and sorts within work_mem.
SET enable_sort = off;
SET work_mem = '64kB';
CREATE FUNCTION bands_of(query text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT trim(line, '(" )') FROM unnest(lines_of('EXPLAIN (ANALYZE) ' || query)) line WHERE line ~ 'Bands'
$$;
SELECT bands_of('DECLARE c CURSOR FOR SELECT * FROM posts ORDER BY id');
BEGIN;
CREATE TEMP TABLE due ON COMMIT DROP AS SELECT sorted_lines('SELECT id, note FROM posts WHERE topic < 9 ORDER BY state, price, id') AS lines;
DECLARE c NO SCROLL CURSOR FOR SELECT id, note FROM posts WHERE topic < 9 ORDER BY state, price, id;
SELECT lines_of('FETCH 10 FROM c') = lines[:10] AS agrees FROM due;
DELETE FROM posts WHERE id % 3 = 0;
SELECT lines_of('FETCH ALL FROM c') = lines[11:] AS agrees FROM due;
DECLARE s SCROLL CURSOR FOR SELECT id, note FROM posts ORDER BY id DESC;
FETCH 3 FROM s;
FETCH BACKWARD 1 FROM s;
ROLLBACK;
RESET work_mem;

-- The index's pages are reused between two bands.
CREATE TABLE words WITH (autovacuum_enabled = off) AS SELECT g AS id, md5(g::text) AS word FROM generate_series(1, 1000) g;
CREATE INDEX words_word ON words USING gpubitmap (word);
CREATE FUNCTION rewrite_index() RETURNS bool LANGUAGE plpgsql AS $$
BEGIN
    FOR round IN 1..3 LOOP
        INSERT INTO words SELECT -id, md5(word) FROM words WHERE id > 0;
        PERFORM gpubitmap_compact('words_word');
    END LOOP;
    RETURN true;
END $$;
\set query 'SELECT word, CASE word WHEN (SELECT min(word || '''') FROM words) THEN rewrite_index() END IS NOT FALSE FROM words ORDER BY word LIMIT 9999 + 0 * random()'
SELECT scan_count(:'query', 'Restarts') > 0 AS restarted;
SELECT sorted_lines('SELECT word, true FROM words ORDER BY word') AS due \gset
SELECT lines_of(:'query') = :'due' AS agrees;
RESET enable_sort;
VACUUM posts;

-- Pending rows are counted like others.  Deleted rows are fetched for one band, and then left out.
CALL add_posts(30001, 33000);
SELECT * FROM in_order('SELECT * FROM posts ORDER BY at DESC, id LIMIT 10');
BEGIN;
DELETE FROM posts WHERE id <= 5000;
SELECT * FROM in_order('SELECT * FROM posts ORDER BY id LIMIT 10');
SET LOCAL gpubitmap.test_points = 'fetching_paths:skip';
SELECT * FROM in_order('SELECT id, price, title FROM posts ORDER BY at, title LIMIT 10');
ROLLBACK;

-- A row that is pending in another index is offered for each band, and kept in one.
CREATE INDEX posts_note ON posts USING gpubitmap (note) WITH (pending_limit = 4096);
UPDATE posts SET note = -note WHERE id % 100 = 0;
SELECT gpubitmap_compact('posts_all');
SET enable_sort = off;
SELECT nrows FROM in_order('SELECT * FROM posts WHERE note < 2000 ORDER BY score, id LIMIT 1500 + 0 * random()');
RESET enable_sort;

-- Row security.
CREATE ROLE regress_order_reader;
GRANT SELECT ON posts TO regress_order_reader;
ALTER TABLE posts ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON posts USING (topic = 1);
SET ROLE regress_order_reader;
SELECT nrows FROM in_order('SELECT * FROM posts WHERE 1 / (id % 50) = 1 ORDER BY id DESC LIMIT 10');
RESET ROLE;
DROP OWNED BY regress_order_reader;
DROP ROLE regress_order_reader;

-- Partitions are merged, or read one after another if the order is theirs.
CREATE TABLE laps (id int, day int, seconds int, note int) PARTITION BY RANGE (day);
CREATE TABLE laps_1 PARTITION OF laps FOR VALUES FROM (0) TO (10) WITH (autovacuum_enabled = off);
CREATE TABLE laps_2 (note int, seconds int, day int, id int) WITH (autovacuum_enabled = off);
ALTER TABLE laps ATTACH PARTITION laps_2 FOR VALUES FROM (10) TO (20);
CREATE TABLE laps_3 PARTITION OF laps FOR VALUES FROM (20) TO (30) WITH (autovacuum_enabled = off);
INSERT INTO laps SELECT g, g % 30, g * 53 % 9973, g FROM generate_series(1, 15000) g;
CREATE INDEX ON laps USING gpubitmap (id, day, seconds);
VACUUM ANALYZE laps;
DELETE FROM laps WHERE seconds > 9965;
UPDATE laps SET day = 15, seconds = 9999 WHERE id IN (1, 29);
SELECT part, plan_nodes('SELECT * FROM laps ' || part) FROM unnest('{ORDER BY seconds LIMIT 9, ORDER BY day LIMIT 9}'::text[]) part;
SELECT * FROM each_in_order('SELECT * FROM laps %s',
    'ORDER BY seconds DESC, id LIMIT 12',
    'ORDER BY day DESC, seconds, id LIMIT 12',
    'WHERE day BETWEEN 9 AND 10 ORDER BY day, id LIMIT 12 OFFSET 495');

-- A branch of a UNION ALL may return the very expression that is the LIMIT.
SELECT nrows FROM in_order($$SELECT * FROM (
    SELECT id, pg_size_bytes(current_setting('block_size')) / 1024 FROM laps_1 UNION ALL SELECT id, 0::bigint FROM laps_2) u
    ORDER BY id LIMIT pg_size_bytes(current_setting('block_size')) / 1024$$);

DROP VIEW choices;
DROP TABLE posts, topics, names, amounts, triples, words, laps;
