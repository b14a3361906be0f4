-- LIKE and regular expressions.  A search for their literal parts must rule out no string that matches.
SET max_parallel_workers_per_gather = 0;
SET jit = off;
SET cpu_tuple_cost = 10;
SELECT FROM setseed(0.5);

CREATE FUNCTION strung(parts text[], most int) RETURNS text LANGUAGE sql VOLATILE
RETURN (SELECT coalesce(string_agg(parts[1 + floor(random() * cardinality(parts))], ''), '')
    FROM generate_series(1, floor(random() * (most + 1))::int));

-- The Kelvin sign, the long s and the dotted I change into ASCII with their case.
CREATE COLLATION all_cases (locale = 'C.UTF-8');
CREATE TABLE words (word text COLLATE all_cases, plain varchar COLLATE "C", padded char(9), label name) WITH (autovacuum_enabled = off);
INSERT INTO words SELECT w, w, w, w FROM (
    SELECT strung(CASE WHEN g % 4 = 0 THEN '{a,k,s,i,é,É,口}'::text[] || ARRAY[U&'\212A', U&'\017F', U&'\0130']
        ELSE ARRAY['a', 'a', 'b', 'A', 'B', 'k', 'S', 'i', '%', '_', '\', '.', ' ', '{', '1'] END, 8) AS w
    FROM generate_series(1, 1500) g) s;
INSERT INTO words VALUES (NULL, NULL, NULL, NULL);
CREATE INDEX ON words USING gpubitmap (word, plain, padded, label);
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
    ELSE '%' || strung(ARRAY['a', 'a', 'b', 'A', 'k', 's', 'I', 'é', U&'\212A', '口', ' ', '%', '_', '\%', '\\', '\a'], 3) || '%'
    END AS pattern
FROM generate_series(1, 700) g;
INSERT INTO patterns SELECT 0, true, unnest(ARRAY['***=a.', '(?i)AB', '(?x) a b', '(?q)a*', 'a(?#c)*b', 'a口?b']);
DELETE FROM patterns WHERE CASE WHEN is_regex THEN NOT compiles(pattern) END;

SELECT subject, sum(count) > 500 AS many_patterns, count(result) AS queries
FROM unnest('{word, plain, padded, lower(word), upper(padded), label}'::text[]) WITH ORDINALITY s (subject, n),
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
    '(word ~* ''ks'') IS NOT FALSE']);

-- These could take very long on a string that the query cannot see.
SELECT * FROM each_agrees('SELECT word FROM words WHERE plain > ''a'' AND word ~ %L', ARRAY['(a)\1', 'a(?=b)', '(?<!a)b'], 'filtered');
SELECT agrees('SELECT count(*) FROM words WHERE word ~ (SELECT ''(a)\1'')', 'aggregate');

-- An expression that does not compile raises its error only if a row reaches it.
SELECT count(*) FROM words WHERE word ~ (SELECT 'a(');
SELECT agrees('SELECT count(*) FROM words WHERE plain < '''' AND word ~ (SELECT ''a('')', 'aggregate');
