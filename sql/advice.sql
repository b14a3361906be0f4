-- gpubitmap_advise() says what keeps queries from the bitmaps, and proposes indexes.
SET jit = off;
SET max_parallel_workers_per_gather = 0;
SET timezone = 'UTC';
\pset format unaligned
\pset tuples_only on

-- Sizes vary a little with the version.
CREATE FUNCTION advice(VARIADIC queries text[]) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT concat_ws(E'\n    ', regexp_replace(finding, 'about \d+ \w+', 'about N'), statement)
    FROM public.gpubitmap_advise(VARIADIC queries)
$$;

-- Runs the advised statements, and fails if asking again yields another.
CREATE FUNCTION follow(VARIADIC queries text[]) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    command text;
BEGIN
    RETURN QUERY SELECT public.advice(VARIADIC queries);
    FOR command IN SELECT statement FROM public.gpubitmap_advise(VARIADIC queries) WHERE statement IS NOT NULL LOOP
        EXECUTE command;
    END LOOP;
    IF EXISTS (SELECT FROM public.gpubitmap_advise(VARIADIC queries) WHERE statement IS NOT NULL) THEN
        RAISE 'more is advised: %', ARRAY(SELECT public.advice(VARIADIC queries));
    END IF;
    RETURN QUERY SELECT 'then: ' || public.advice(VARIADIC queries);
END $$;

CREATE TABLE t (id int PRIMARY KEY, a int, b int, c int, name text, at timestamptz, amount numeric,
    tags int[], doc jsonb, plain json, place point);
INSERT INTO t SELECT g, g % 10, g % 7, g % 13, md5(g::text), timestamptz '2025-01-01' + g * interval '1 hour',
    g % 1000 / 10.0, ARRAY[g % 5, g % 11], jsonb_build_object('k', g % 3, 'n', g % 17),
    json_build_object('k', g % 3), point(g, g)
FROM generate_series(1, 20000) g;
VACUUM ANALYZE t;

-- What is not a query is a finding, and the rest still get advice.
SELECT advice('SELEC 1', NULL, '', 'SELECT count(*) FROM absent', 'SELECT 1', 'DROP TABLE t',
    'SELECT count(*) FROM pg_class', 'SELECT 1 / 0 FROM t', 'SELECT * INTO other FROM t',
    'SET work_mem = 64; SELECT count(*) FROM t WHERE a = 1; -- end', 'SELECT * FROM t WHERE id = 5');
SELECT advice(VARIADIC '{}');
SELECT count(*) FROM gpubitmap_advise(VARIADIC NULL);

-- It looks inside other statements, and changes nothing.
SELECT advice('EXPLAIN ANALYZE DELETE FROM t WHERE a = 1 AND b = 2', 'COPY (SELECT sum(c) FROM t) TO STDOUT',
    'CREATE TABLE other AS SELECT a, count(*) FROM t GROUP BY 1',
    'PREPARE p (int) AS SELECT count(*) FROM t WHERE $1 IS NULL OR b = $1',
    'WITH gone AS (DELETE FROM t RETURNING a) SELECT count(*) FROM gone');
SELECT count(*), to_regclass('other'), (SELECT count(*) FROM pg_prepared_statements) FROM t;

-- It calls no function of the user's that it can do without, and the others cannot write.
CREATE SEQUENCE calls;
CREATE FUNCTION noisy(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN RETURN nextval('calls'); END $$;
SELECT advice('SELECT count(*) FROM t WHERE a = noisy(1)',
    'SELECT count(*) FROM t, (SELECT 1 AS one) s WHERE a = noisy(one)');
SELECT is_called FROM calls;

-- It keeps no lock, and leaves the transaction as it was.
BEGIN;
SELECT count(*) FROM gpubitmap_advise('UPDATE t SET c = 1 WHERE a = 1 AND b = 1', 'SELECT absent FROM t');
SELECT count(*) FROM pg_locks WHERE relation = 't'::regclass AND pid = pg_backend_pid();
SHOW transaction_read_only;
COMMIT;

-- Parameters, also where pg_stat_statements puts them for literals
SELECT advice('SELECT count(*) FROM t WHERE a = $1 AND b = ANY ($3)',
    'SELECT date_trunc($1, at), count($2) FROM t WHERE at > now() - interval $3 GROUP BY date_trunc($4, at) LIMIT $5',
    'SELECT extract($1 FROM at AT TIME ZONE $2), sum(CASE WHEN a > $3 THEN $4 ELSE $5 END) FROM t
     WHERE at >= timestamp with time zone $6 GROUP BY 1',
    'SELECT floor((amount - $1) / $2), count(*) FROM t GROUP BY floor((amount - $3) / $4)',
    'SELECT date_trunc($1, at), doc->>$2, count(*) FROM t GROUP BY date_trunc(''month'', at), doc->>''k''',
    'SELECT count(*) FROM t WHERE date_bin($1, at, $2) = $3', 'SELECT doc->>$1, count(*) FROM t GROUP BY 1');

-- Arrays, documents, and types without an order
SELECT advice('SELECT count(*) FROM t WHERE tags @> ARRAY[1] AND doc @> ''{"k": 1}''',
    'SELECT doc->>''k'', count(*) FROM t WHERE plain->>''k'' = ''1'' GROUP BY 1',
    'SELECT count(*) FROM t WHERE place <@ box ''(0,0),(9,9)''');

-- An expression is proposed only if it cannot fail, since it would then refuse rows.
SELECT advice('SELECT count(*) FROM t WHERE upper(name) = ''A''', 'SELECT sum(a / b) FROM t WHERE b > 0',
    'SELECT sum((doc->>''n'')::int) FROM t');

-- Spellings that are served
SELECT advice('SELECT count(*) FROM t WHERE floor(amount / 7.0) = 2',
    'SELECT count(*) FROM t WHERE tags <@ ARRAY[1, 2]',
    'SELECT count(*) FROM t WHERE a = 1 OR b IN (SELECT g FROM generate_series(1, 3) g)',
    'SELECT count(*) FROM t WHERE at > clock_timestamp()');

-- Indexes that nearly serve are taken over, and those that serve together are left alone.
CREATE INDEX t_a ON t USING gpubitmap (a, amount);
CREATE INDEX t_b ON t USING gpubitmap (b);
CREATE INDEX t_some ON t USING gpubitmap (at) WHERE c = 1;
SELECT advice('SELECT a, count(*) FROM t WHERE b = 1 GROUP BY 1', 'SELECT max(at) FROM t WHERE c = 1');
SELECT follow('SELECT a, b, count(*) FROM t GROUP BY 1, 2', 'SELECT sum(c) FROM t WHERE a = 1');

-- Names, schemas and views
CREATE SCHEMA "Odd; schema";
CREATE TABLE "Odd; schema"."t""; DROP" WITH (autovacuum_enabled = off) AS
SELECT a AS "select", b AS "B, c)", doc AS "x y" FROM t;
CREATE VIEW shown AS SELECT "select" AS s, "B, c)" AS b, "x y" AS doc FROM "Odd; schema"."t""; DROP";
SET search_path = "Odd; schema";
SELECT public.follow('SELECT s, sum(b) FROM public.shown WHERE doc->>''it''''s'' IS NULL AND doc @> ''{"k": 1}'' GROUP BY 1');
RESET search_path;
CREATE TEMP TABLE passing AS SELECT a FROM t;
SELECT follow('SELECT count(*) FROM passing WHERE a = 1');

-- A table that is still empty
CREATE TABLE fresh (a int, b int);
VACUUM ANALYZE fresh;
SELECT follow('SELECT a, sum(b) FROM fresh GROUP BY 1');

-- Partitions get their index from the parent, and children by inheritance their own.
CREATE TABLE parts (a int, b int, c int) PARTITION BY RANGE (a);
CREATE TABLE low PARTITION OF parts FOR VALUES FROM (0) TO (5);
CREATE TABLE high (c int, b int, a int);
ALTER TABLE parts ATTACH PARTITION high DEFAULT;
CREATE TABLE parent AS SELECT a, b FROM t;
CREATE TABLE child () INHERITS (parent);
INSERT INTO parts SELECT a, b, c FROM t;
INSERT INTO child SELECT a, b FROM t;
VACUUM ANALYZE parts, parent, child;
SELECT follow('SELECT c, count(*) FROM parts WHERE b = 1 GROUP BY 1', 'SELECT sum(b) FROM parent');

-- A partition's own index is kept, by proposing its like for the others.
CREATE INDEX high_own ON high USING gpubitmap (c, a, b);
SELECT follow('SELECT sum(a * b) FROM parts');
SELECT relispartition FROM pg_class WHERE relname = 'high_own';

-- An index has at most 32 columns.
SELECT format('CREATE TABLE wide AS SELECT %s FROM generate_series(1, 10000) g',
    string_agg(format('g %% %s AS c%s', i + 1, i), ', ')) AS command FROM generate_series(1, 45) i \gset
:command;
VACUUM ANALYZE wide;
SELECT follow(VARIADIC ARRAY(
    SELECT format('SELECT %s FROM wide', string_agg(format('sum(c%s)', i), ', '))
    FROM generate_series(1, 45) i GROUP BY (i - 1) / 15 ORDER BY (i - 1) / 15)) AS line;

-- A type of another extension
CREATE EXTENSION citext;
CREATE TABLE mail AS SELECT ('User' || a)::citext AS address FROM t;
VACUUM ANALYZE mail;
SELECT follow('SELECT count(*) FROM mail WHERE address = ''user1''');

-- A role learns nothing of what it may not read.
CREATE ROLE regress_advised;
CREATE TABLE secret AS SELECT a, b, c FROM t;
CREATE TABLE guarded AS SELECT a, b, c FROM t;
VACUUM ANALYZE secret, guarded;
CREATE VIEW window_on_secret AS SELECT b FROM secret WHERE c = 1;
ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON guarded USING (c = 1);
GRANT SELECT (a) ON secret TO regress_advised;
GRANT SELECT ON guarded, window_on_secret TO regress_advised;
SET ROLE regress_advised;
SELECT relation, regexp_replace(finding, 'about \d+ \w+', 'about N'), statement, bytes > 0
FROM gpubitmap_advise('SELECT count(*) FROM t WHERE a = 1', 'SELECT sum(b) FROM secret',
    'SELECT sum(a) FROM secret', 'SELECT sum(b) FROM window_on_secret', 'DELETE FROM guarded WHERE a = 1',
    'SELECT a, count(*) FROM guarded GROUP BY 1', 'SELECT count(*) FROM guarded WHERE a % 2 = 0');
RESET ROLE;
DROP OWNED BY regress_advised;
DROP ROLE regress_advised;
