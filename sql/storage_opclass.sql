-- Operator classes for other types, and the validation of classes.
CREATE SCHEMA extra;
CREATE EXTENSION citext SCHEMA extra;
CREATE TABLE too_soon (email extra.citext, name varchar, net cidr);
CREATE INDEX too_soon_i ON too_soon USING gpubitmap (email, (email::text), name, net);
REINDEX INDEX CONCURRENTLY too_soon_i;
SELECT gpubitmap_add_opclass('extra.citext');
CREATE INDEX on_purpose ON too_soon USING gpubitmap (email text_ops, name bpchar_ops);
SELECT opcname, opcnamespace::regnamespace, opcdefault, amvalidate(c.oid)
FROM pg_opclass c JOIN pg_am a ON a.oid = opcmethod
WHERE amname = 'gpubitmap' AND opcintype = 'extra.citext'::regtype;

SET search_path = public, extra;
CREATE TABLE people (id int, email citext, aliases citext[]);
INSERT INTO people SELECT g, e, ARRAY[e]
FROM generate_series(1, 100) g, LATERAL (SELECT ('{ann,ANN,Bob,bob,cy}'::citext[])[g % 6]) v (e);
CREATE INDEX people_i ON people USING gpubitmap (email, aliases);
INSERT INTO people VALUES (0, 'Ann', '{Ann}');
SELECT * FROM each_agrees('SELECT id FROM people WHERE %s',
    ARRAY[$$email = 'aNN'$$, $$email > 'BOB'$$, $$aliases @> '{aNN}'$$], 'scan', 'bitmap');
SELECT gpubitmap_verify('people_i', true);

-- Types that need nothing, and one that cannot be helped
CREATE DOMAIN address AS citext;
SELECT count(gpubitmap_add_opclass(type))
FROM unnest('{citext,address,int,varchar,text[],int4range,people}'::regtype[]) type;
\set SHOW_CONTEXT never
SELECT gpubitmap_add_opclass('point');

-- A family of several types gains its cross-type operators as the types arrive.
CREATE EXTENSION isn;
SELECT count(gpubitmap_add_opclass(type)) FROM unnest('{ean13,isbn}'::regtype[]) type;
SELECT amoplefttype::regtype, amoprighttype::regtype, count(*)
FROM pg_amop JOIN pg_opfamily f ON f.oid = amopfamily JOIN pg_am a ON a.oid = opfmethod
WHERE amname = 'gpubitmap' AND opfname = 'isn_ops' GROUP BY 1, 2 ORDER BY 1, 2;

-- The class, not the type, decides the order: this one must not get the integers' key.
CREATE FUNCTION backwards(a int, b int) RETURNS int IMMUTABLE STRICT RETURN btint4cmp(b, a);
CREATE OPERATOR CLASS backwards_ops FOR TYPE int USING gpubitmap AS
    OPERATOR 1 >, OPERATOR 2 >=, OPERATOR 3 =, OPERATOR 4 <=, OPERATOR 5 <,
    FUNCTION 1 backwards(int, int);
CREATE INDEX backwards_i ON people USING gpubitmap (id backwards_ops);
SELECT coding, gpubitmap_verify('backwards_i', true) FROM gpubitmap_info('backwards_i');
SELECT agrees('SELECT id FROM people WHERE id > 95', 'scan', 'bitmap');

-- Faulty classes
CREATE OPERATOR CLASS partial_ops FOR TYPE int USING gpubitmap AS OPERATOR 3 =;
CREATE OPERATOR CLASS mistyped_ops FOR TYPE int USING gpubitmap AS
    OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >,
    FUNCTION 1 int4eq(int, int);
CREATE OPERATOR CLASS stranger_ops FOR TYPE int USING gpubitmap AS
    OPERATOR 6 @> (anyarray, anyarray);
SELECT opcname, amvalidate(oid) FROM pg_opclass
WHERE opcname IN ('backwards_ops', 'partial_ops', 'mistyped_ops', 'stranger_ops') ORDER BY 1;
CREATE INDEX partial_i ON people USING gpubitmap (id partial_ops);
CREATE INDEX mistyped_i ON people USING gpubitmap (id mistyped_ops);
