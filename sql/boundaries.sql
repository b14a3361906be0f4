-- Runs of one value that end just before, at and after a word, a page, a window and a segment.
SET maintenance_work_mem = '1MB';
SET work_mem = '64kB';
CREATE TABLE t (id int, run int, rare int, common int) WITH (autovacuum_enabled = off);
CREATE TABLE lengths AS
SELECT row_number() OVER (ORDER BY n + d)::int AS run, n + d AS length
FROM unnest('{2,31,62,185,1024,4096,31744}'::int[]) n, generate_series(-1, 1) d;
INSERT INTO t SELECT row_number() OVER (ORDER BY run), run, 0, 1 FROM lengths, generate_series(1, length)
ORDER BY 1;
UPDATE t SET rare = 1 WHERE id = 1;
INSERT INTO t VALUES (0, NULL, 1, 1);
VACUUM (FULL, FREEZE, ANALYZE) t;
VACUUM t;

CREATE FUNCTION through_cursor(wanted int) RETURNS bigint LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    query text := 'SELECT id FROM t WHERE run = ' || wanted;
    id int;
    count bigint := 0;
BEGIN
    ASSERT plan_nodes(query) = 'GpuBitmapScan';
    FOR id IN EXECUTE query LOOP
        count := count + 1;
    END LOOP;
    RETURN count;
END $$;

-- Lists the lengths that some way gets wrong.
CREATE FUNCTION wrong_lengths(encoding text) RETURNS SETOF int LANGUAGE plpgsql AS $$
BEGIN
    DROP INDEX IF EXISTS ti;
    EXECUTE format('CREATE INDEX ti ON t USING gpubitmap (run, rare, common) WITH (encoding = %s)', encoding);
    ASSERT (SELECT count(DISTINCT segment) > 2 FROM gpubitmap_info('ti'));
    PERFORM agrees('SELECT id FROM t WHERE rare = 1 AND common = 1', 'bitmap', 'scan');
    PERFORM agrees('SELECT run, count(*) FROM t GROUP BY run', 'aggregate');
    RETURN QUERY SELECT length FROM lengths
        WHERE through_cursor(run) <> length
            OR (answer('SELECT 1 FROM t WHERE run = ' || run, 'bitmap')).nrows <> length;
END $$;

SET client_min_messages = warning;
SELECT wrong_lengths('equality');
SELECT wrong_lengths('sliced');
SET gpubitmap.device = cpu;
SELECT wrong_lengths('equality');
SELECT wrong_lengths('sliced');

-- Dictionaries that end just before, at and after a step of their guide, with uneven gaps.
RESET ALL;
SET TimeZone = 'Europe/Berlin';
CREATE TABLE times (n int, at timestamptz);
CREATE INDEX times_at ON times USING gpubitmap (at);
CREATE FUNCTION nth_time(n int) RETURNS timestamptz LANGUAGE sql IMMUTABLE
RETURN to_timestamp(1711000000 + n * n);
CREATE FUNCTION check_times(count int) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    TRUNCATE times;
    INSERT INTO times SELECT n, nth_time(n) FROM generate_series(1, count) n, generate_series(1, 8);
    REINDEX INDEX times_at;
    PERFORM gpubitmap_verify('times_at', true);
    PERFORM agrees(format('SELECT n FROM times WHERE at %s nth_time(%s) + %L', op, n, shift))
    FROM unnest('{1,512,513,1024,1025}'::int[]) n, unnest('{=,<,<=}'::text[]) op,
        unnest('{0,0.5}'::interval[]) shift;
    PERFORM agrees('SELECT n FROM times WHERE at = ANY (ARRAY(SELECT nth_time(n * 3) FROM generate_series(0, 400) n))');
    RETURN (SELECT string_agg(coding, ',') FROM gpubitmap_info('times_at'));
END $$;
SELECT count, check_times(count) FROM unnest('{511,512,513,1024,1025}'::int[]) count;
VACUUM (FREEZE, ANALYZE) times;
SELECT agrees('SELECT at::date, count(*) FROM times GROUP BY 1', 'aggregate');
SELECT scan_count('SELECT at::date, count(*) FROM times GROUP BY 1', 'Heap Fetches');

-- 100 kB of text that does not compress, present at the build and inserted later.
CREATE FUNCTION noise(seed int) RETURNS text LANGUAGE sql IMMUTABLE
RETURN (SELECT string_agg(md5(seed || '/' || n), '') FROM generate_series(1, 3200) n);
CREATE TABLE long_keys AS SELECT 1 AS id, noise(1) AS body;
CREATE INDEX long_equality ON long_keys USING gpubitmap (body) WITH (encoding = equality);
INSERT INTO long_keys VALUES (2, noise(2)), (3, noise(1)), (4, noise(4)), (5, noise(2));
SELECT gpubitmap_verify('long_equality', true);
SELECT * FROM each_agrees('SELECT id FROM long_keys WHERE body = noise(%s)', '{1,2,3}', 'bitmap', 'scan');
DROP INDEX long_equality;
CREATE INDEX ON long_keys USING gpubitmap (body) WITH (encoding = sliced);
INSERT INTO long_keys VALUES (6, noise(3));
SELECT * FROM each_agrees('SELECT id FROM long_keys WHERE body = noise(%s)', '{1,2,3}', 'bitmap', 'scan');
