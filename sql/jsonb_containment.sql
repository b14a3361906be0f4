-- The class jsonb_path_ops answers @>, from the bitmaps alone unless containment needs a recheck.
SELECT opcname, opcdefault, amvalidate(c.oid) FROM pg_opclass c JOIN pg_am a ON a.oid = opcmethod
WHERE amname = 'gpubitmap' AND opcintype = 'jsonb'::regtype ORDER BY 1;

CREATE TABLE samples (doc jsonb);
INSERT INTO samples VALUES
    ('{"box": {"lid": 2}}'), ('{"box": {}}'), ('{"box": []}'), ('{"box": [2, "2", [5]]}'),
    ('{"box": 2.00}'), ('{"box": "2"}'), ('{"box": null}'), ('{"box": false}'), ('{"box.lid": 2}'),
    ('{"box": 9007199254740993}'), ('{"box": 1e400}'), ('{"box": 1e401}'), ('{"": {"": ""}}'),
    ('{"set": [{"w": 1, "h": 8}, {"w": 3, "h": 9}]}'), ('{"set": [{"w": 1, "h": 9}]}'),
    ('{"set": [{}, [], 1], "box": {"lid": 2, "wall": 3}}'), ('[[1], [2]]'), ('[[1, 2]]'),
    ('["red", "red", ["blue"]]'), ('"red"'), ('[]'), ('{}'), ('null'), ('[null]'), (NULL);

CREATE TABLE docs (id int, bin int, doc jsonb) WITH (autovacuum_enabled = off);
INSERT INTO docs SELECT g, g % 4, doc FROM samples, generate_series(1, 8) g;
CREATE INDEX docs_i ON docs USING gpubitmap (bin, doc jsonb_path_ops);
VACUUM ANALYZE docs;

CREATE FUNCTION counted(test text, OUT matches text, OUT rechecked bool)
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET gpubitmap.enable_scan = off AS $$
BEGIN
    PERFORM agrees('SELECT id, doc FROM docs WHERE ' || test, 'scan', 'bitmap'),
        agrees(format('SELECT bin, count(*) FROM docs WHERE NOT %s GROUP BY bin', test), 'aggregate'),
        agrees(format('SELECT count(doc) FILTER (WHERE (%s) IS UNKNOWN) FROM docs', test), 'aggregate');
    matches := agrees('SELECT count(*) FROM docs WHERE ' || test, 'aggregate');
    rechecked := scan_count('SELECT count(*) FROM docs WHERE ' || test, 'Heap Fetches') > 0;
END $$;

CREATE TABLE patterns AS SELECT pattern::jsonb FROM unnest(ARRAY[
    '{}', '[]', 'null', '"red"', '["red"]', '["red", "red"]', '["blue"]', '[["blue"]]', '[[]]',
    '{"box": {}}', '{"box": []}', '{"box": [[]]}', '{"box": null}', '{"box": false}', '{"box": 2}',
    '{"box": "2"}', '{"box": [2.0]}', '{"box": [5]}', '{"box": {"lid": 2}}', '{"box.lid": 2}',
    '{"box": 9007199254740992}', '{"": {}}', '{"box": {"lid": 2, "wall": 3}, "set": [1, {}]}',
    '{"set": [{}]}', '{"set": [{"w": 1}, {"h": 9}]}', '{"set": [{"w": 1, "h": 9}]}', '[[1], [2]]',
    '[[1, 2]]']) pattern;
SELECT pattern, matches, rechecked FROM patterns, counted(format('doc @> %L', pattern));

SELECT test, matches, rechecked FROM unnest(ARRAY[
    $$'{"box": 2}' <@ doc$$,
    $$doc @> '{"box": 1e400}'$$,
    $$doc @> (SELECT '{"box": 2}'::jsonb)$$,
    $$doc @> (SELECT NULL::jsonb)$$,
    $$doc @> ANY (ARRAY['{"box": 2}', '"red"']::jsonb[])$$,
    $$doc @> ANY (ARRAY['[[1, 2]]', NULL]::jsonb[])$$,
    $$doc @> ANY ((SELECT '{}')::jsonb[])$$]) test, counted(test);

-- Pending rows, and then the same rows in a segment that a merge has written
INSERT INTO docs SELECT -1, 1, doc FROM samples;
DELETE FROM docs WHERE id = 3;
SELECT count(c) FROM patterns, counted(format('doc @> %L', pattern)) c;
SELECT gpubitmap_verify('docs_i', true);
VACUUM docs;
SELECT gpubitmap_compact('docs_i'), gpubitmap_verify('docs_i', true);
SELECT count(c) FROM patterns, counted(format('doc @> %L', pattern)) c;

-- Properties are cut off at 256 bytes, however long the string, the key or the path is.
TRUNCATE docs;
CREATE VIEW long_docs AS
SELECT length, form, doc::jsonb
FROM unnest('{251,252,253,254,255,256,600}'::int[]) length, unnest('{a,b}'::text[]) ending,
    LATERAL (VALUES
        ('string', format('"%s%s"', repeat('x', length - 1), ending)),
        ('element', format('["%s%s"]', repeat('x', length - 1), ending)),
        ('key', format('{"%s%s": {}}', repeat('x', length - 1), ending)),
        ('filled key', format('{"%s%s": {"k": 1}}', repeat('x', length - 1), ending)),
        ('path', format('%s"%s"%s', repeat('[', length - 1), ending, repeat(']', length - 1)))) v (form, doc);
INSERT INTO docs SELECT length, 0, doc FROM long_docs;
VACUUM ANALYZE docs;
SELECT form, min(length) FILTER (WHERE rechecked) AS first_rechecked
FROM long_docs, counted(format('doc @> %L', doc))
WHERE form <> 'filled key' AND doc::text ~ 'a' GROUP BY form ORDER BY form;

-- A pattern with more properties than a scan tests leaves the rest to the heap.
TRUNCATE docs;
CREATE FUNCTION numbered(count int) RETURNS jsonb IMMUTABLE
    RETURN (SELECT jsonb_object_agg(g, g) FROM generate_series(1, count) g);
INSERT INTO docs SELECT g, 0, numbered(g) FROM generate_series(1, 90) g;
VACUUM ANALYZE docs;
SELECT count, matches, rechecked FROM unnest('{80,81}'::int[]) count, counted(format('doc @> %L', numbered(count)));
SELECT count, matches, rechecked FROM unnest('{20,21}'::int[]) count, counted(format('doc @> (SELECT numbered(%s))', count));
SELECT * FROM counted('doc @> ANY (ARRAY[numbered(70), numbered(60), numbered(50)])');

-- Many such patterns are more than one scan takes, also through a second index.
CREATE INDEX docs_id ON docs USING gpubitmap (id);
SELECT agrees('SELECT id FROM docs WHERE id > 3 AND '
    || string_agg(format('doc @> %L', numbered(g)), ' AND '), 'filtered')
FROM generate_series(60, 85) g;

-- An expression, a domain, and a document that is compressed
CREATE DOMAIN settings AS jsonb;
CREATE TABLE accounts (id int, prefs settings);
CREATE INDEX accounts_i ON accounts USING gpubitmap (prefs jsonb_path_ops, (prefs->'mail') jsonb_path_ops);
INSERT INTO accounts SELECT g, jsonb_build_object('mail', jsonb_build_array(g % 3), 'note', repeat('x', g * 500))
FROM generate_series(1, 30) g;
SELECT * FROM each_agrees('SELECT count(*) FROM accounts WHERE %s',
    ARRAY[$$prefs @> '{"mail": [1]}'$$, $$prefs->'mail' @> '2'$$, 'prefs IS NULL'], 'aggregate', 'bitmap');
SELECT gpubitmap_verify('accounts_i', true);

-- What suits ->>, and the -> that Django writes
CREATE TABLE events (id int, props jsonb);
INSERT INTO events SELECT g, jsonb_build_object('variant', 'v' || g % 3, 'ui', jsonb_build_object('size', g % 5))
FROM generate_series(1, 300) g;
CREATE INDEX ON events USING gpubitmap ((props->>'variant'), (props->'variant'), (props#>'{ui,size}'));
SELECT * FROM each_agrees('SELECT count(*) FROM events WHERE %s',
    ARRAY[$$props->>'variant' = 'v1'$$, $$(props -> 'variant') = '"v1"'::jsonb$$,
        $$(props #> ARRAY['ui', 'size']) > '2'::jsonb$$], 'aggregate', 'bitmap');
