-- Every form of condition that is pushed down, on segments and pending rows together.
CREATE TABLE t (id int, a int, b int, small int2, flag bool, word varchar(20), day date, note text)
    WITH (fillfactor = 70, autovacuum_enabled = off);
CREATE FUNCTION fill(first int, last int) RETURNS void LANGUAGE sql AS $$
    INSERT INTO t SELECT g, g % 7, nullif(g % 11, 0), g % 100, nullif(g % 3, 2) = 1,
        (ARRAY['Alpha', 'beta', 'gamma', '', '50%', NULL])[g % 6 + 1], date '2020-01-01' + g % 50, 'x'
    FROM generate_series(first, last) g $$;
SELECT fill(1, 20000);
CREATE INDEX ti ON t USING gpubitmap (id, a, b, small, flag, word, day);
SELECT fill(20001, 20500);
ANALYZE t;

-- The planner takes the index by itself, and says what it pushed.
EXPLAIN (COSTS OFF) SELECT note FROM t WHERE (a = 1 OR b IN (2, 3)) AND small < 2 AND note <> 'y';

SELECT * FROM each_agrees('SELECT id FROM t WHERE %s', ARRAY[
    'a = 3', 'a < 3', 'a <= 3', 'a > 3', '3 <= a', 'id BETWEEN 100 AND 20100', 'b IN (1, 5, 99)',
    'b IS NULL', 'b IS NOT NULL', 'a = 1 AND b = 2', 'a = 1 OR b = 2', 'a = 99',
    '(a = 1 AND b > 8) OR (small = 7 AND word = ''beta'')',
    'small < 3000000000', 'small = 65543', 'small > -3000000000 AND a = 1',
    'day < timestamp ''2020-01-03 12:00''', 'day = timestamptz ''2020-01-03 00:00''',
    'day > now() - interval ''1000 years'' AND a = 1'
], 'bitmap', 'scan');

-- A negated filter returns no NULL row, unless it says so.
SELECT * FROM each_agrees('SELECT id FROM t WHERE %s', ARRAY[
    'b <> 2', 'NOT (b = 999)', 'NOT (a = 1 AND b = 2)', 'b NOT IN (1, 2)', 'b NOT IN (1, NULL)',
    '(b = 2) IS NOT TRUE', '(b = 2) IS NOT FALSE', '(b = 2 OR flag) IS UNKNOWN',
    'b IS DISTINCT FROM 2', 'b IS NOT DISTINCT FROM 2', 'b <> ALL (''{}'')', 'b = ALL (''{2,2}'')',
    'b <> ANY (''{1,2}'')', 'b > ALL (''{3,8}'')',
    'flag', 'NOT flag', 'flag IS NOT TRUE', 'flag IS FALSE',
    'word LIKE ''%a''', 'word ILIKE ''al%''', 'word NOT LIKE ''_e%''', 'word LIKE ''50\%''', 'word = '''''
]);

-- Long lists.
SELECT * FROM each_agrees('SELECT id FROM t WHERE %s', ARRAY[
    'id = ANY (ARRAY(SELECT g * 3 FROM generate_series(100000, 1, -1) g)) AND small = 3',
    'id <> ALL (ARRAY(SELECT g * 3 FROM generate_series(1, 100000) g)) AND id < 300',
    'word = ANY (ARRAY(SELECT g::text FROM generate_series(1, 100000) g) || ''beta''::text) AND id < 99'
]);

-- What cannot be pushed stays a filter.
SELECT * FROM each_agrees('SELECT id FROM t WHERE a = 1 AND %s', ARRAY[
    'note = ''x''', 'a & b = 1', 'b / (a + 1) = 2', 'random() >= b - 99', 'word ~ ''^(b)\1*''', '100 / (b + 1) = 25',
    '(b = 2 OR note = ''y'')'
], 'filtered');

-- A tree at the limits is pushed.  One past them is planned the ordinary way.
CREATE FUNCTION wide(nleaves int) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(format('id > %s AND small = %s', g, g), ' OR ')
    FROM generate_series(1, nleaves / 2) g $$;
CREATE FUNCTION deep(depth int) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(format('(small %s %s %s ', (ARRAY['=', '<>'])[g % 2 + 1], g,
        (ARRAY['OR', 'AND'])[g % 2 + 1]), '') || 'flag' || repeat(')', depth - 1)
    FROM generate_series(2, depth) g $$;
SELECT agrees('SELECT id FROM t WHERE ' || wide(256));
SELECT agrees('SELECT id FROM t WHERE a = 1 AND (' || wide(258) || ')', 'filtered');
SELECT agrees('SELECT id FROM t WHERE ' || deep(20));
SELECT agrees('SELECT id FROM t WHERE a = 1 AND (' || deep(22) || ')', 'filtered');

-- The operator and the collation must be the index's own.
CREATE EXTENSION citext;
CREATE TABLE names (plain text COLLATE "C", folded citext);
INSERT INTO names SELECT w, w FROM unnest('{a,A,b,B}'::text[]) w, generate_series(1, 100);
CREATE INDEX ON names USING gpubitmap (plain, folded);
-- Not every build of PostgreSQL has ICU.
SELECT max(collname) AS other FROM pg_collation WHERE collname IN ('en-x-icu', 'POSIX') \gset
SELECT agrees(format($$SELECT plain FROM names WHERE plain < 'a' COLLATE %I OR plain = 'b'$$,
                     :'other')) IS NOT NULL AS agrees;
SELECT agrees($$SELECT plain FROM names WHERE plain > '' AND folded = 'a'$$, 'filtered');
SELECT agrees($$SELECT count(*), count(DISTINCT folded) FROM names$$, 'aggregate');

-- Several indexes answer one tree, though each has rows pending that the others do not.
DROP INDEX ti;
CREATE INDEX ta ON t USING gpubitmap (a);
SELECT fill(20501, 20600);
CREATE INDEX tb ON t USING gpubitmap (b);
SELECT fill(20601, 20700);
CREATE INDEX ts ON t USING gpubitmap (small);
EXPLAIN (COSTS OFF) SELECT note FROM t WHERE small = 1 OR (a = 1 AND b = 2);
SELECT * FROM each_agrees('SELECT id FROM t WHERE %s', ARRAY[
    'a = 1 OR b = 2', 'small = 1 OR (a = 1 AND b = 2)', '(a <> 1 OR b = 2) IS NOT TRUE',
    '(a = 1 OR b IS NULL) AND (small > 90 OR a = 2)'
]);
SELECT agrees('SELECT small, count(*) FILTER (WHERE b = 1) FROM t WHERE a = 1 OR b = 2 GROUP BY 1',
    'aggregate');

-- Partial and expression indexes.
DROP INDEX ta, tb;
CREATE INDEX tp ON t USING gpubitmap ((a + b), (note || word)) WHERE flag;
SELECT fill(20701, 20800);
SELECT * FROM each_agrees('SELECT id FROM t WHERE %s', ARRAY[
    'flag', 'flag AND a + b = 4', 'flag AND note || word = ''xbeta''', 'flag AND (a + b = 4 OR small = 1)'
]);
SELECT agrees('SELECT a + b, count(*) FROM t WHERE flag GROUP BY 1', 'aggregate');
SELECT plan_nodes('SELECT id FROM t WHERE a + b = 4');
