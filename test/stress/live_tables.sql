-- The server's side of live_tables.pl: three small tables, random writes, and comparisons.
-- What has been done is noted in the server's log, since a standby can write nowhere else.

CREATE TABLE steady (id int UNIQUE, a int, b int, amount int, note text) WITH (fillfactor = 40);
CREATE TABLE rewritten (LIKE steady INCLUDING ALL) WITH (fillfactor = 90);
CREATE TABLE parted (LIKE steady INCLUDING ALL) PARTITION BY HASH (id);
CREATE TABLE part_0 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0) WITH (fillfactor = 40);
CREATE TABLE part_1 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1);

CREATE FUNCTION below(bound int) RETURNS int LANGUAGE sql RETURN floor(random() * bound);

CREATE FUNCTION new_rows(first int, count int) RETURNS SETOF steady LANGUAGE sql AS $$
    SELECT id, below(7), nullif(below(11), 0), below(1000), 'new' FROM generate_series(first, first + count - 1) id
$$;

CREATE FUNCTION data_file(name text) RETURNS text LANGUAGE sql RETURN current_setting('data_directory') || '/' || name;

DO $$
DECLARE
    name text;
BEGIN
    EXECUTE format('COPY (SELECT * FROM new_rows(0, 1500)) TO %L', data_file('all_rows'));
    EXECUTE format('COPY (SELECT NULL, a, b, amount, note FROM new_rows(0, 40)) TO %L', data_file('extra_rows'));
    FOREACH name IN ARRAY '{steady,rewritten,parted}'::text[] LOOP
        EXECUTE format('COPY %I FROM %L', name, data_file('all_rows'));
        EXECUTE format('CREATE INDEX ON %I USING gpubitmap (a, amount) WITH (pending_limit = 1)', name);
        EXECUTE format('CREATE INDEX ON %I USING gpubitmap (b) WITH (pending_limit = 8)', name);
    END LOOP;
END $$;

CREATE VIEW bitmap_indexes AS
SELECT c.oid FROM pg_class c JOIN pg_am a ON a.oid = relam WHERE relkind = 'i' AND amname = 'gpubitmap';

CREATE FUNCTION note(event text, count int DEFAULT 1) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF count > 0 THEN
        RAISE LOG 'noted % of %', count, event;
    END IF;
END $$;

-- An index that the primary has built anew lacks rows that a standby's older snapshot may see.
-- That holds for a btree too.
CREATE FUNCTION random_table() RETURNS text LANGUAGE sql RETURN (ARRAY['steady', 'steady', 'parted', 'rewritten'])[
    1 + below(CASE WHEN pg_is_in_recovery() AND current_setting('transaction_isolation') <> 'read committed'
        THEN 3 ELSE 4 END)];

-- A snapshot that a standby exports after subtransactions have overflowed lists no running
-- transaction.  Any scan under it can then mark their rows as aborted, for all of the standby's
-- readers.  PostgreSQL 18.6 does so without this extension.
CREATE FUNCTION sound_snapshots() RETURNS SETOF text LANGUAGE sql AS $$
    SELECT file FROM pg_ls_dir('pg_snapshots') file
    WHERE file !~ 'tmp' AND pg_read_file('pg_snapshots/' || file, 0, 10000, true) !~ 'sof:1\s+rec:1'
$$;

-- Low ids are written most, so that some pages change all the time and others stay settled.
-- Rows whose id is NULL come and go in bulk.
CREATE FUNCTION write(name text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    first int := 1500 * random() ^ 3;
    choices text[] := ARRAY[
        'UPDATE %1$I SET note = below(1000) WHERE %2$s',
        'UPDATE %1$I SET note = below(1000) WHERE %2$s',
        'UPDATE %1$I SET a = below(7), amount = below(1000) WHERE %2$s',
        'UPDATE %1$I SET b = nullif(below(11), 0) WHERE %2$s',
        'DELETE FROM %1$I WHERE %2$s',
        'INSERT INTO %1$I SELECT * FROM %3$s ON CONFLICT DO NOTHING',
        'INSERT INTO %1$I SELECT * FROM %3$s ON CONFLICT (id) DO UPDATE SET amount = excluded.amount',
        'MERGE INTO %1$I t USING %3$s s ON t.id = s.id WHEN MATCHED AND t.a = s.a THEN DELETE
            WHEN MATCHED THEN UPDATE SET a = s.a WHEN NOT MATCHED THEN INSERT VALUES (s.*)',
        CASE below(4) WHEN 0 THEN 'COPY %1$I FROM %4$L' ELSE
            'DELETE FROM %1$I WHERE id IS NULL AND a = ' || below(7) END,
        'SELECT FROM %1$I WHERE %2$s FOR ' || (ARRAY['KEY SHARE', 'SHARE', 'NO KEY UPDATE', 'UPDATE'])[1 + below(4)]];
    count int := 1 + below(4);
    statement text := format(choices[1 + below(cardinality(choices))], name,
        format('id >= %s AND id < %s', first, first + count), format('new_rows(%s, %s)', first, count),
        data_file('extra_rows'));
BEGIN
    IF statement LIKE 'MERGE%' THEN
        BEGIN
            EXECUTE statement;
        EXCEPTION WHEN unique_violation THEN
        END;
    ELSIF below(5) = 0 THEN
        -- A lock, and then a subtransaction's write, make a multixact.
        EXECUTE format('SELECT FROM %I WHERE id = %s FOR KEY SHARE', name, first);
        BEGIN
            EXECUTE statement;
            ASSERT below(3) > 0;
        EXCEPTION WHEN assert_failure THEN
        END;
    ELSE
        EXECUTE statement;
    END IF;
END $$;

-- A snapshot lists at most 64 subtransactions of a transaction.  The writes come after those.
CREATE FUNCTION write_overflowed(name text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    FOR i IN 1 .. 70 LOOP
        BEGIN
            EXECUTE format('INSERT INTO %I VALUES (NULL, below(7), 1, 1)', name);
            PERFORM write(name) WHERE i > 66;
        EXCEPTION WHEN unique_violation THEN
        END;
    END LOOP;
END $$;

-- It is STABLE so that it reports the snapshot of the statement that calls it.
CREATE FUNCTION differ(first text, second text) RETURNS bool LANGUAGE plpgsql STABLE PARALLEL RESTRICTED AS $$
BEGIN
    IF first IS DISTINCT FROM second THEN
        RAISE WARNING 'first % and then %, under the snapshot %', first, second, pg_current_snapshot();
    END IF;
    RETURN first IS DISTINCT FROM second;
END $$;

-- One statement, and so one snapshot, that asks the index and a sequential scan the same question
-- about $1.  It returns a row if they differ.  An even kind asks the index first.
CREATE FUNCTION comparison(name text, kind int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    question text := format('(SELECT string_agg(q::text, '' '' ORDER BY q) FROM (%s) q)', (ARRAY[
        'SELECT count(*) FROM %s WHERE a <> $1',
        'SELECT count(*), sum(amount) FROM %s WHERE a = $1 OR b > $1',
        'SELECT sum(amount), max(amount) FILTER (WHERE a = $1) FROM %s',
        'SELECT a, count(*), sum(amount) FROM %s WHERE amount >= $1 GROUP BY a',
        'SELECT b, count(*) FROM %s WHERE a <> $1 GROUP BY b'])[1 + kind / 2]);
    sides text[] := ARRAY[format(question, name), format(question, format('(TABLE %I OFFSET 0) heap', name))];
BEGIN
    RETURN format('SELECT WHERE differ(%s, %s)', sides[1 + kind % 2], sides[2 - kind % 2]);
END $$;

-- Makes some comparisons, and notes how many the aggregate node answered, and how many of those
-- from verdicts.  Now and then they run in parallel, which is noted in place of the situation.
CREATE FUNCTION compare(situation text, name text, count int) RETURNS void LANGUAGE plpgsql
SET parallel_setup_cost = 0 SET parallel_tuple_cost = 0 SET min_parallel_table_scan_size = 0
SET max_parallel_workers_per_gather = 0 SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    parallel bool := below(CASE situation WHEN 'writing' THEN 20 ELSE 100 END) = 0;
    kind int;
    prepared text;
    plan text;
    nserved int := 0;
    nsettled int := 0;
BEGIN
    EXECUTE format('LOCK %I IN ACCESS SHARE MODE', name);
    PERFORM set_config('max_parallel_workers_per_gather', CASE WHEN parallel THEN '2' ELSE '0' END, true),
        set_config('gpubitmap.device', CASE WHEN NOT parallel AND below(4) = 0 THEN 'gpu' ELSE 'cpu' END, true);
    FOR i IN 1 .. CASE WHEN parallel THEN 1 ELSE count END LOOP
        kind := below(10);
        prepared := concat_ws('_', name, kind, parallel);
        IF NOT EXISTS (SELECT FROM pg_prepared_statements p WHERE p.name = prepared) THEN
            EXECUTE format('PREPARE %I (int) AS %s', prepared, comparison(name, kind));
        END IF;
        EXECUTE format('EXPLAIN (ANALYZE, TIMING OFF, COSTS OFF, FORMAT YAML) EXECUTE %I (%s)', prepared, below(7))
            INTO plan;
        IF split_part(plan, 'Actual Rows: ', 2) NOT LIKE '0%' THEN
            RAISE 'a difference, in the situation "%": % %', situation, comparison(name, kind), plan;
        END IF;
        ASSERT plan LIKE '%"Seq Scan"%', plan;
        CONTINUE WHEN plan NOT LIKE '%"GpuBitmapAggregate"%' OR parallel AND plan !~ 'GpuBitmapScan"\s+Parallel Aware: true';
        nserved := nserved + 1;
        nsettled := nsettled + (plan ~ 'Settled Pages: [1-9]')::int;
    END LOOP;
    situation := CASE WHEN parallel THEN 'parallel' ELSE situation END;
    PERFORM note('comparisons: ' || situation, nserved), note('with verdicts: ' || situation, nsettled);
END $$;

CREATE FUNCTION declare_comparison(name text, options text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('LOCK %I IN ACCESS SHARE MODE', name);
    EXECUTE format('DECLARE held CURSOR %s FOR %s', options, replace(comparison(name, below(10)), '$1', below(7)::text));
END $$;

CREATE FUNCTION finish_comparison() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    held refcursor := 'held';
BEGIN
    MOVE held;
    ASSERT NOT FOUND, 'a difference, in a cursor';
    CLOSE held;
    PERFORM note('cursors');
END $$;
