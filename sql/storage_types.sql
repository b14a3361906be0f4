-- Every built-in sortable type, alone and in arrays, through a build, a flush and a merge.
CREATE TYPE mood AS ENUM ('sad', 'happy');
ALTER TYPE mood ADD VALUE 'calm' BEFORE 'happy';
CREATE TYPE pair AS (n int, label text);
CREATE DOMAIN small AS int CHECK (VALUE < 10);

CREATE TABLE samples (type text, literals text[]);
INSERT INTO samples VALUES
    ('bool', '{t,f}'),
    ('"char"', '{a,"",z,"\\377"}'),
    ('int2', '{0,-32768,32767,-1}'),
    ('int4', '{0,-2147483648,2147483647,-1}'),
    ('int8', '{0,-9223372036854775808,9223372036854775807,-1}'),
    ('small', '{1,-5,9}'),
    ('oid', '{0,4294967295,2147483648}'),
    ('xid8', '{0,18446744073709551615,9223372036854775808}'),
    ('pg_lsn', '{0/0,FFFFFFFF/FFFFFFFF,80000000/0}'),
    ('money', '{0,-92233720368547758.08,1.5}'),
    ('float4', '{0,-0,NaN,-NaN,Infinity,-Infinity,1e-45,-1.5}'),
    ('float8', '{0,-0,NaN,-NaN,Infinity,-Infinity,5e-324,-1.5}'),
    ('numeric', '{1.0,1.00,1,NaN,-Infinity,1e100,-2}'),
    ('date', '{2000-01-01,1999-12-31,infinity,-infinity}'),
    ('time', '{00:00,24:00,12:00:00.000001}'),
    ('timetz', '{12:00+00,13:00+01,00:00-12}'),
    ('timestamp', '{2000-01-01,1970-01-01,infinity,-infinity}'),
    ('timestamptz', '{2000-01-01,1970-01-01,infinity,-infinity}'),
    ('interval', '{1 day,24 hours,-1 mon,0}'),
    ('text', '{a,"",ab,B,é,日本}'),
    ('text COLLATE "en-x-icu"', '{a,"",ab,B,é,日本}'),
    ('varchar(9)', '{a,"","a ",B}'),
    ('bpchar', '{a,"","a ",B}'),
    ('name', '{a,"",ab,B}'),
    ('bytea', '{"\\x","\\x00","\\x0000","\\xff"}'),
    ('uuid', '{00000000000000000000000000000001,ffffffffffffffffffffffffffffffff}'),
    ('bit(3)', '{000,101,011}'),
    ('varbit', '{0,"",00,1}'),
    ('inet', '{10.0.0.1,10.0.0.1/8,::1}'),
    ('cidr', '{10.0.0.0/8,10.0.0.0/16,::/0}'),
    ('macaddr', '{00:00:00:00:00:01,ff:00:00:00:00:00}'),
    ('macaddr8', '{00:00:00:00:00:00:00:01,ff:00:00:00:00:00:00:00}'),
    ('tid', '{"(0,1)","(65536,1)","(1,300)"}'),
    ('oidvector', '{1 2,"",2}'),
    ('jsonb', '{1,1.0,null,"[]","{\"a\":1}"}'),
    ('tsvector', '{a b,"",b:1}'),
    ('tsquery', '{a,a&b,!b}'),
    ('mood', '{happy,sad,calm}'),
    ('pair', '{"(1,a)","(1,)","(0,z)"}'),
    ('int4range', '{empty,"[1,2)","(,5)"}'),
    ('nummultirange', '{"{}","{[1.0,2)}","{[1,2),[3,4)}"}');

-- Returns the codings that the column had.  Verification compares every row's exact bytes.
CREATE FUNCTION exercise(type text, literals text[]) RETURNS text LANGUAGE plpgsql
SET client_min_messages = warning AS $$
DECLARE
    bare text := split_part(type, ' COLLATE ', 1);
    fill text := format('INSERT INTO t SELECT g, v, CASE WHEN g %% 7 = 0 THEN NULL
            WHEN g %% 7 = 1 THEN ''{}'' ELSE ARRAY[v] || lag(v) OVER () || v END
        FROM (SELECT g, (%L::text[])[g %% %s]::%s AS v FROM generate_series(1, 70) g) s',
        literals, cardinality(literals) + 1, bare);
    encoding text;
    literal text;
    codings text[];
BEGIN
    IF bare = 'oidvector' THEN
        fill := replace(fill, 'ARRAY[v] || lag(v) OVER () || v', 'ARRAY[v, v]');
    END IF;
    EXECUTE format('CREATE TABLE t (id int, v %s, many %s)', type,
        regexp_replace(type, '( COLLATE|$)', '[]\1'));
    FOREACH encoding IN ARRAY '{equality,sliced}'::text[] LOOP
        EXECUTE fill;
        EXECUTE format('CREATE INDEX ti ON t USING gpubitmap (v, many) WITH (encoding = %s)', encoding);
        EXECUTE fill;
        PERFORM gpubitmap_verify('ti', true);
        PERFORM gpubitmap_compact('ti');
        PERFORM gpubitmap_verify('ti', true);
        literal := format('%L::%s', literals[1], bare);
        PERFORM agrees(format('SELECT id FROM t WHERE v <= %s', literal), 'bitmap'),
            agrees(format('SELECT id FROM t WHERE many @> ARRAY[%s]', literal), 'bitmap');
        codings := codings || (SELECT format('%s %s', distinct_values, coding)
            FROM gpubitmap_info('ti') WHERE column_name = 'v');
        DROP INDEX ti;
    END LOOP;
    DROP TABLE t;
    RETURN array_to_string(codings, ', ');
END $$;

-- Not every build of PostgreSQL has ICU.
UPDATE samples SET type = 'text COLLATE "POSIX"'
WHERE type ~ 'icu' AND NOT EXISTS (SELECT FROM pg_collation WHERE collname = 'en-x-icu');
SELECT regexp_replace(type, ' ".*', '') AS type, exercise(type, literals) FROM samples
ORDER BY type COLLATE "C";

-- No default btree class is without its counterpart, and each is valid.
SELECT b.opcname, amvalidate(g.oid)
FROM pg_opclass b LEFT JOIN pg_opclass g ON g.opcintype = b.opcintype AND g.opcdefault
    AND g.opcmethod = (SELECT oid FROM pg_am WHERE amname = 'gpubitmap')
WHERE b.opcmethod = (SELECT oid FROM pg_am WHERE amname = 'btree') AND b.opcdefault
    AND amvalidate(g.oid) IS NOT TRUE;

-- Nor is any of their operators, cross-type ones included, but those that order whole arrays.
SELECT amopopr::regoperator FROM (
    SELECT amopopr, amopstrategy FROM pg_amop
    WHERE amopfamily IN (SELECT opcfamily FROM pg_opclass
        WHERE opcdefault AND opcmethod = (SELECT oid FROM pg_am WHERE amname = 'btree'))
    EXCEPT
    SELECT amopopr, amopstrategy FROM pg_amop
    WHERE amopmethod = (SELECT oid FROM pg_am WHERE amname = 'gpubitmap')) missing
ORDER BY amopstrategy;

-- What "auto" makes of various data
CREATE TABLE shapes AS SELECT
    g AS serial, abs(hashint4(g)) % 2 AS coin, abs(hashint4(g)) % 1000 AS uniform,
    abs(hashint4(g)) % 50 * 1000000007::int8 AS sparse, g / 400 AS clustered,
    CASE WHEN g % 50 = 0 THEN abs(hashint4(g)) % 200 ELSE 0 END AS skewed,
    timestamp '2024-01-01' + g * interval '1.000001 s' AS moment, 7 AS constant, NULL::int AS unknown
FROM generate_series(1, 20000) g;
CREATE INDEX shapes_i ON shapes USING gpubitmap
    (serial, coin, uniform, sparse, clustered, skewed, moment, constant, unknown);
SELECT column_name, distinct_values, encoding, coding, round(bytes::numeric / rows, 1) AS bytes_a_row
FROM gpubitmap_info('shapes_i');

-- The check goes by a composite's fields, since its bytes depend on which the heap compressed.
CREATE TYPE nest AS (one pair, many pair[]);
CREATE TYPE pair_range AS RANGE (subtype = pair);
CREATE DOMAIN pair_list AS pair[];
CREATE TABLE notes (n int, label text);
CREATE INDEX notes_i ON notes USING gpubitmap ((ROW(n, label)::pair), (ARRAY[ROW(n, label)::pair]),
    (ROW(ROW(n, label), ARRAY[ROW(n, label)::pair])::nest),
    pair_range(ROW(n, label)::pair, NULL), pair_multirange(pair_range(NULL, ROW(n, label)::pair)),
    (ARRAY[ARRAY[ROW(n, label)::pair]::pair_list]));
INSERT INTO notes VALUES (1, repeat('x', 5000)), (NULL, 'short'), (3, NULL);
SELECT gpubitmap_verify('notes_i', true);
SELECT gpubitmap_compact('notes_i'), gpubitmap_verify('notes_i', true);

-- It still sees a field that differs, however deep.
CREATE FUNCTION wrap(n int, label text) RETURNS nest IMMUTABLE LANGUAGE plpgsql
    AS 'BEGIN RETURN ROW(NULL::public.pair, ARRAY[ROW(n, label)::public.pair]); END';
CREATE INDEX notes_wrapped ON notes USING gpubitmap (wrap(n, label));
CREATE OR REPLACE FUNCTION wrap(n int, label text) RETURNS nest IMMUTABLE LANGUAGE plpgsql
    AS 'BEGIN RETURN ROW(NULL::public.pair, ARRAY[ROW(n, upper(label))::public.pair]); END';
SELECT gpubitmap_verify('notes_wrapped', true);
CREATE FUNCTION span(n int) RETURNS int4multirange IMMUTABLE LANGUAGE plpgsql
    AS 'BEGIN RETURN int4multirange(int4range(-2, -1), int4range(n, 10)); END';
CREATE INDEX notes_spanned ON notes USING gpubitmap (span(n)) WHERE n > 0;
CREATE OR REPLACE FUNCTION span(n int) RETURNS int4multirange IMMUTABLE LANGUAGE plpgsql
    AS 'BEGIN RETURN int4multirange(int4range(-2, -1), int4range(n, 11)); END';
SELECT gpubitmap_verify('notes_spanned', true);
