-- Fits the judge of differential.sql to a Citus coordinator.  The oracle is the same distributed
-- query with sequential scans on the workers, so what Citus itself gets wrong or refuses is alike
-- on both sides.

-- Citus passes on only SET LOCAL, so the trial's own settings are made again in that way.
CREATE PROCEDURE choose_way(way text) LANGUAGE plpgsql AS $$
DECLARE
    command text;
BEGIN
    FOR command IN
        SELECT format('SET LOCAL %s = %L', name, choice) FROM (
            SELECT name, current_setting(name) FROM pg_settings WHERE source = 'session'
            UNION ALL VALUES
                ('enable_seqscan', (way = 'seqscan')::text),
                ('enable_bitmapscan', (way = 'bitmap')::text),
                ('gpubitmap.enable_scan', (way IN ('scan', 'rows'))::text),
                ('gpubitmap.enable_aggregate', (way IN ('aggregate', 'tally'))::text),
                ('gpubitmap.test_points', CASE way WHEN 'rows' THEN 'fetching_paths:skip' WHEN 'tally' THEN 'tally_costs:skip' ELSE '' END),
                ('max_parallel_workers_per_gather', CASE way WHEN 'seqscan' THEN '0' ELSE '2' END)
        ) settings (name, choice)
    LOOP
        EXECUTE command;
    END LOOP;
END $$;

-- Citus cannot explain every prepared statement, so this explains the query with its arguments
-- written in.  It returns NULL where EXPLAIN ANALYZE fails, as it does on a composite column.
CREATE FUNCTION plan_on_shards(trial trial, query text, way text, OUT plan text) LANGUAGE plpgsql AS $$
DECLARE
    arguments text[] := ARRAY(
        SELECT argument[1] FROM regexp_matches(trial.arguments, '(''[^'']*''::(?:bit\(3\)|[^,)]+))', 'g') argument);
    line text;
BEGIN
    FOR i IN REVERSE cardinality(arguments)..1 LOOP
        query := replace(query, '$' || i, arguments[i]);
    END LOOP;
    FOR line IN EXECUTE format('EXPLAIN (ANALYZE %s, COSTS OFF) %s', (way <> 'seqscan')::text, query) LOOP
        plan := concat_ws(E'\n', plan, line);
    END LOOP;
    ASSERT way <> 'seqscan' OR plan !~ 'Bitmap', 'the oracle used an index';
EXCEPTION WHEN data_exception THEN
    plan := NULL;
END $$;

CREATE OR REPLACE FUNCTION outcome_of(trial trial, query text, way text, OUT outcome outcome)
LANGUAGE plpgsql AS $$
BEGIN
    -- OFFSET makes Citus finish the query before it gathers the rows into arrays.  Else each shard
    -- would gather its own, and their order would be lost.
    IF query = trial.asked THEN
        query := regexp_replace(query, '(?<!OFFSET 0)\) s$', ' OFFSET 0) s');
    END IF;
    CALL choose_way(way);
    EXECUTE format('PREPARE query %s AS %s', trial.types, query);
    BEGIN
        EXECUTE 'EXECUTE query ' || trial.arguments INTO STRICT outcome.keys, outcome.lines;
    EXCEPTION WHEN OTHERS THEN
        -- Of two shards that fail in different ways, either may be heard first.
        outcome.error := CASE WHEN SQLSTATE ~ '^22|^54' OR SQLERRM ~ '^cannot convert (NaN|infinity)'
            THEN 'bad value' ELSE SQLSTATE || ' ' || SQLERRM END;
    END;
    DEALLOCATE query;
    IF outcome.error IS NULL THEN
        outcome.plan := plan_on_shards(trial, query, way);
    END IF;
END $$;

-- A query that Citus refuses, such as one with grouping sets, tells nothing.
ALTER FUNCTION effort_of RENAME TO effort_on_shards;
CREATE FUNCTION effort_of(trial trial, way text, got outcome, whole outcome) RETURNS text
LANGUAGE sql AS $$
    SELECT CASE WHEN (got).error ~ '^0A000' THEN 'trivial' ELSE effort_on_shards(trial, way, got, whole) END
$$;
