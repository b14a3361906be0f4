-- Numeric columns are stored as scaled integers, and give back each value exactly as it was stored.
SET jit = off;
CREATE TABLE shapes (name text, usual text, others numeric[]);
INSERT INTO shapes VALUES
    ('cents', 'g % 5000 * 0.01 - 20', '{}'),
    ('sparse', 'g % 700 * 1234.56', '{}'),
    ('whole', 'g % 40 * 1000', '{}'),
    ('mixed display', 'round(g % 1499 / 10.0, g % 3)', '{}'),
    ('long display', 'round(g % 900 / 10.0, 30)', '{}'),
    ('tiny', '(g % 900 - 400) * 1e-18', '{}'),
    ('widest', '999999999999999999 - g % 900', '{-999999999999999999,1000000000000000000}'),
    ('strays beyond', 'g % 5000 * 0.01', '{NaN,NaN,Infinity,-Infinity,1e40,-1e40,-0.001,49.991}'),
    ('strays within', 'g % 3000 * 0.01 - 20', '{1.005,-0.005,1e-30,-20.000}'),
    ('strays at the ends', 'g % 3000 * 0.01', '{0.000000,29.990}'),
    ('sparse strays', 'g % 700 * 1234.56', '{NaN,-Infinity,0.001,0.002,1234.561}'),
    ('rare giant', 'g % 5000 * 0.01', '{1e15}'),
    ('many third decimals', 'g % 900 * 0.01 + (g % 50 = 0)::int * 0.001', '{}'),
    ('no room for tags', 'g % 90 * 0.25 + CASE WHEN g % 50 = 0 THEN 200 / 3.0 ELSE 0 END', '{}'),
    ('quotients', 'g / 7.0 * 1e9', '{}'),
    ('only NaN', '''NaN''', '{}'),
    ('only NULL', 'NULL', '{}');

CREATE TABLE amounts (id int, x numeric) WITH (autovacuum_enabled = off);

CREATE FUNCTION add_amounts(shape shapes, first int, last int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('INSERT INTO amounts SELECT g, CASE WHEN g %% 97 > 0 THEN (%s)::numeric END '
        'FROM generate_series(%s, %s) g', shape.usual, first, last);
    INSERT INTO amounts SELECT -first, unnest(shape.others);
END $$;

-- Bounds are taken from the table, and from just beside its values.
CREATE FUNCTION check_amounts() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    bounds numeric[] := ARRAY(SELECT x + step FROM amounts, unnest('{0,1e-20,-0.004}'::numeric[]) step
        WHERE x IS NOT NULL AND (id < 0 AND step = 0 OR id = 2950));
    bound numeric;
BEGIN
    PERFORM gpubitmap_verify('amounts_x'::text::regclass, true);
    FOREACH bound IN ARRAY ARRAY(SELECT DISTINCT unnest(bounds)) LOOP
        PERFORM agrees(format('SELECT count(*) FILTER (WHERE x < %1$L), count(*) FILTER (WHERE x = %1$L), '
            'trim_scale(max(x) FILTER (WHERE x <= %1$L)), trim_scale(min(x) FILTER (WHERE x > %1$L)) '
            'FROM amounts', bound), 'aggregate');
    END LOOP;
    PERFORM agrees(format('SELECT id FROM amounts WHERE x = ANY (%L)', bounds || 3.0), 'scan', 'bitmap'),
        agrees('SELECT id FROM amounts WHERE x::text LIKE ''%5_''', 'scan'),
        agrees('SELECT x::text, count(*) FROM amounts GROUP BY 1', 'aggregate'),
        agrees('SELECT count(DISTINCT x) FROM amounts', 'aggregate');
END $$;

CREATE VIEW stored AS
SELECT string_agg(concat_ws(' ', storage, scale, coding, nullif(stray_values, 0) || ' strays'), ', '
    ORDER BY segment)
FROM gpubitmap_scales('amounts_x'::text::regclass)
    JOIN gpubitmap_info('amounts_x'::text::regclass) USING (segment, column_name);

-- Each shape goes through a build, and then through a flush and a merge.
CREATE FUNCTION try_shape(shape shapes, encoding text, OUT built text, OUT merged text)
LANGUAGE plpgsql AS $$
BEGIN
    TRUNCATE amounts;
    PERFORM add_amounts(shape, 1, 9000);
    EXECUTE format('CREATE INDEX amounts_x ON amounts USING gpubitmap (x) WITH (encoding = %s)', encoding);
    PERFORM gpubitmap_verify('amounts_x'::text::regclass, true);
    built := (TABLE stored);
    PERFORM add_amounts(shape, 9001, 9300), gpubitmap_compact('amounts_x'::text::regclass);
    PERFORM check_amounts();
    merged := (TABLE stored);
    DROP INDEX amounts_x;
END $$;

SELECT name, built, merged FROM shapes, try_shape(shapes, 'auto');
SELECT name, built, merged FROM shapes, try_shape(shapes, 'equality') WHERE name ~ 'within|mixed';

-- Segments with different scales, whose keys are the same, do not share their codes.
TRUNCATE amounts;
INSERT INTO amounts SELECT g, (1 + g % 100) * 0.01 FROM generate_series(1, 70000) g;
CREATE INDEX amounts_x ON amounts USING gpubitmap (x);
INSERT INTO amounts SELECT g, (1 + g % 100) * 0.1 FROM generate_series(1, 1000) g;
VACUUM amounts;
TABLE stored;
SELECT agrees('SELECT count(*), min(x), max(x) FROM amounts WHERE x > 0.5', 'aggregate'),
    agrees('SELECT x::text, count(*) FROM amounts GROUP BY 1', 'aggregate');

-- The scale follows the values: it widens with the column, and narrows once rows are gone.
ALTER TABLE amounts ALTER x TYPE numeric(9, 2);
ALTER TABLE amounts ALTER x TYPE numeric;
INSERT INTO amounts SELECT -g, g * 0.0001 FROM generate_series(1, 500) g UNION ALL VALUES (0, 'NaN'::numeric);
SELECT gpubitmap_compact('amounts_x');
TABLE stored;
SELECT check_amounts();
DELETE FROM amounts WHERE id <= 0;
VACUUM (INDEX_CLEANUP ON) amounts;
SELECT gpubitmap_compact('amounts_x');
TABLE stored;
SELECT gpubitmap_verify('amounts_x', true);

-- Workers pass their scalings to the leader, and a small allowance of memory makes many segments.
DROP INDEX amounts_x;
UPDATE amounts SET x = 'NaN' WHERE id % 500 = 0;
ALTER TABLE amounts SET (parallel_workers = 2);
SET maintenance_work_mem = '1MB';
CREATE INDEX amounts_x ON amounts USING gpubitmap (x);
RESET maintenance_work_mem;
SELECT count(*) > 3 AS many, bool_and(storage = 'scaled') AS scaled, max(stray_values) AS strays,
    gpubitmap_verify('amounts_x', true)
FROM gpubitmap_scales('amounts_x');

-- Every place of the point and every count of digits, on both sides of what can be scaled.
CREATE TABLE digits (x numeric);
CREATE INDEX digits_x ON digits USING gpubitmap (x);
CREATE FUNCTION try_exponent(exponent int) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    TRUNCATE digits;
    INSERT INTO digits
    SELECT format('%se%s', sign * left(pattern, length)::numeric, exponent)::numeric
    FROM unnest('{12345678901234567891,10000000000000000000,99999999999999999999}'::text[]) pattern,
        generate_series(1, 19) length, unnest('{-1,0,1}'::int[]) sign;
    PERFORM gpubitmap_compact('digits_x'), gpubitmap_verify('digits_x', true);
    RETURN (SELECT coalesce(scale::text, '-') FROM gpubitmap_scales('digits_x'));
END $$;
SELECT string_agg(try_exponent(exponent), ' ' ORDER BY exponent) FROM generate_series(-21, 12) exponent;
