-- LIKE and regular expressions.  An engine must decide just as PostgreSQL does, or leave the string to it.
SET max_parallel_workers_per_gather = 0;
SET jit = off;
SET cpu_tuple_cost = 10;
SELECT FROM setseed(0.5);

CREATE FUNCTION strung(parts text[], most int) RETURNS text LANGUAGE sql VOLATILE
RETURN (SELECT coalesce(string_agg(parts[1 + floor(random() * cardinality(parts))], ''), '')
    FROM generate_series(1, floor(random() * (most + 1))::int));

-- The Kelvin sign, the long s and the dotted I change into ASCII with their case.
CREATE COLLATION all_cases (locale = 'C.UTF-8');
CREATE TABLE words (word text COLLATE all_cases, plain varchar COLLATE "C", padded char(9), label name, n serial)
    WITH (autovacuum_enabled = off);
INSERT INTO words SELECT w, w, w, w FROM (
    SELECT strung(CASE WHEN g % 4 = 0 THEN '{a,k,s,i,é,É,口}'::text[] || ARRAY[U&'\212A', U&'\017F', U&'\0130']
        ELSE ARRAY['a', 'a', 'b', 'A', 'B', 'k', 'S', 'i', '%', '_', '\', '.', ' ', '{', '1'] END, 8) AS w
    FROM generate_series(1, 1800) g) s;
INSERT INTO words VALUES (NULL, NULL, NULL, NULL);
CREATE INDEX ON words USING gpubitmap (word, plain, padded, label, n);
VACUUM (FREEZE, ANALYZE) words;
DELETE FROM words WHERE word LIKE 'bb%';
INSERT INTO words VALUES ('abab', 'abab', 'abab', 'abab');

CREATE FUNCTION compiles(regex text) RETURNS bool LANGUAGE plpgsql AS $$
BEGIN
    RETURN ('' ~ regex) IS NOT NULL AND regex !~ '\\1';
EXCEPTION WHEN invalid_regular_expression THEN
    RETURN false;
END $$;

CREATE TABLE patterns AS
SELECT g, g % 2 = 0 AS is_regex, CASE WHEN g % 2 = 0
    THEN strung(ARRAY['a', 'a', 'ab', 'b', 'A', 'k', 's', 'é', '口', '1', '.', '*', '+', '?', '|', '^', '$', '{', '{0}',
        '{1,2}', '(a|b)', '(b)', '(?:ab)', '(?#(b)', '[ab]', '[^]a]', '[[:alpha:]b]', '[\]b]', '\.', '\\', '\w', '\x61', '\m'], 4)
    ELSE left('%', g % 7) || strung(ARRAY['a', 'a', 'b', 'A', 'k', 's', 'I', 'é', U&'\212A', '口', ' ', '{', '%', '_', '_',
        '\%', '\\', '\a'], 4) || left('%', g % 3)
    END AS pattern
FROM generate_series(1, 700) g;
INSERT INTO patterns SELECT 0, true, unnest(ARRAY['***=a.', '(?i)AB', '(?x) a b', '(?q)a*', 'a(?#c)*b', 'a口?b']);
DELETE FROM patterns WHERE CASE WHEN is_regex THEN NOT compiles(pattern) END;

SELECT subject, sum(count) > 500 AS many_patterns, count(result) AS queries
FROM unnest('{word, plain, padded, lower(word), upper(padded), label, lower(upper(word)), upper(plain)}'::text[]) WITH ORDINALITY s (subject, n),
    LATERAL (SELECT count(*), agrees(format('SELECT %s FROM words', string_agg(format('count(*) FILTER (WHERE %s %s %L)', subject,
            (CASE WHEN is_regex THEN '{~, ~*, !~, !~*}'::text[] ELSE '{LIKE, ILIKE, NOT LIKE, NOT ILIKE}' END)[1 + (g / 2 + n) % 4],
            pattern), ', ')), 'aggregate') AS result
        FROM patterns GROUP BY g % 25) r
GROUP BY 1 ORDER BY 1;

SELECT * FROM each_agrees('SELECT word FROM words WHERE %s', ARRAY[
    'word SIMILAR TO ''%(ab|ba)k%''',
    'word ~ ANY (ARRAY[''^ab'', ''ba$'', NULL])',
    'word ~ (SELECT ''aab'')',
    'word ILIKE ''%kk%''',
    'upper(word) LIKE ''%SS%''',
    'NOT word ILIKE ''%a%''',
    '(word ~* ''ks'') IS NOT FALSE',
    '(word LIKE ''%a_'') IS NOT TRUE',
    '(word NOT ILIKE ''%k%'') IS NOT TRUE',
    'word LIKE ''%aa%'' AND word LIKE ''%b%'' AND word > ''a''',
    'word LIKE ''%ab%ba%'' OR word NOT LIKE ''%_%'' OR plain ILIKE ''%kk''',
    'word ILIKE ANY (ARRAY[''%ab'', ''k_%'', ''%É%k%''])',
    'word NOT LIKE ALL (ARRAY[''%a%'', ''%b%'', ''%口%''])',
    'word LIKE ALL (ARRAY[''%a%'', ''%b%''])',
    'word NOT LIKE ANY (ARRAY[''%a%'', ''%b%''])',
    'word NOT LIKE ALL (ARRAY[''%a%'', NULL])',
    'word LIKE ANY (''{}'')']);
SELECT agrees('SELECT sum(CASE WHEN word ILIKE ''%k_'' THEN n ELSE 1 END) FROM words', 'aggregate');
SELECT agrees('SELECT n FROM words WHERE word LIKE ''%a_b%'' ORDER BY n DESC LIMIT 7', 'scan');

-- A pattern that bytes decide is searched for in the query's own call.  What they leave in doubt takes another.
SET enable_seqscan = off;
SET enable_bitmapscan = off;
SELECT condition, scan_count(query, 'Searched Values') / (SELECT count(DISTINCT word) FROM words) >= 1 AS searched,
    scan_count(query, 'Engine Calls') - scan_count('SELECT count(*) FROM words WHERE n > 9', 'Engine Calls') AS further_calls
FROM unnest(ARRAY['word LIKE ''%a_b%''', 'word NOT LIKE ALL (ARRAY[''%a'', ''b%''])', 'word ILIKE ''%ab%''', 'word ~ ''ab+''',
    'word ~ ''a|b''']) condition, concat('SELECT count(*) FROM words WHERE ', condition) query;
RESET enable_seqscan;
RESET enable_bitmapscan;

-- Patterns either side of the longest that an automaton holds, strings longer than its buffer, and many windows.
CREATE TABLE pages (part int, id int, body text) PARTITION BY LIST (part);
CREATE TABLE pages_0 PARTITION OF pages FOR VALUES IN (0);
CREATE TABLE pages_1 PARTITION OF pages FOR VALUES IN (1);
INSERT INTO pages SELECT g % 2, g, repeat('ab', CASE WHEN g % 3001 = 0 THEN 40000 ELSE g % 35 END) || '/' || nullif(g % 3000, 5)
FROM generate_series(1, 24000) g;
CREATE INDEX ON pages USING gpubitmap (id, body);
VACUUM (FREEZE, ANALYZE) pages;
SELECT n, agrees(format('SELECT count(*) FILTER (WHERE body LIKE %L), count(*) FILTER (WHERE body LIKE %L) FROM pages',
    '%' || right(repeat('ab', 40) || '/1', n) || '%', repeat('_', n)), 'aggregate')
FROM generate_series(62, 65) n;
SET work_mem = '64kB';
SELECT * FROM each_agrees('SELECT id FROM pages WHERE body %s', ARRAY['LIKE ''%b/%1%''', 'NOT ILIKE ''%B/_7''']);
SET gpubitmap.device = cpu;
SELECT * FROM each_agrees('SELECT id FROM pages WHERE body %s', ARRAY['LIKE ''%b/%1%''', 'NOT ILIKE ''%B/_7''']);
RESET gpubitmap.device;
RESET work_mem;
SELECT agrees('SELECT count(*) FROM words JOIN pages ON n = id WHERE word LIKE ''%a%'' AND body LIKE ''%7''', 'aggregate');

-- These could take very long on a string that the query cannot see.
SELECT * FROM each_agrees('SELECT word FROM words WHERE plain > ''a'' AND word ~ %L', ARRAY['(a)\1', 'a(?=b)', '(?<!a)b'], 'filtered');
SELECT agrees('SELECT count(*) FROM words WHERE word ~ (SELECT ''(a)\1'')', 'aggregate');

-- An expression that does not compile raises its error only if a row reaches it.
SELECT count(*) FROM words WHERE word ~ (SELECT 'a(');
SELECT agrees('SELECT count(*) FROM words WHERE plain < '''' AND word ~ (SELECT ''a('')', 'aggregate');
