-- The server's side of Differential.pm: runs one query in several ways, and judges what comes back.

-- Each statement is prepared with the types, and executed with the arguments.  Both "asked" and
-- "whole" return two arrays with an element for each row: its sort key, and all its columns.
CREATE TYPE trial AS (
    asked text,
    whole text,     -- the same without its LIMIT, sorted in a way that the planner cannot skip
    matches text,   -- counts the rows that pass the WHERE clause
    row_limit int,
    types text,
    arguments text,
    decoys text);   -- other arguments, with which a generic plan runs first

CREATE TYPE outcome AS (plan text, keys text[], lines text[], error text);

CREATE FUNCTION sorted(lines text[]) RETURNS text[] LANGUAGE sql AS $$
    SELECT ARRAY(SELECT line FROM unnest(lines) line ORDER BY line COLLATE "C")
$$;

GRANT SET ON PARAMETER gpubitmap.test_points TO PUBLIC;

-- The way is seqscan, bitmap, scan, rows, aggregate or tally.  Any but the first runs under EXPLAIN
-- ANALYZE too.  "rows" is a scan that must decode its rows, and "tally" an aggregate that takes a
-- tally wherever it can.
CREATE FUNCTION outcome_of(trial trial, query text, way text, OUT outcome outcome) LANGUAGE plpgsql
SET enable_seqscan = on SET enable_bitmapscan = on SET max_parallel_workers_per_gather = 2
AS $$
DECLARE
    line text;
BEGIN
    PERFORM set_config('enable_seqscan', (way = 'seqscan')::text, true),
        set_config('enable_bitmapscan', (way = 'bitmap')::text, true),
        set_config('gpubitmap.enable_scan', (way IN ('scan', 'rows'))::text, true),
        set_config('gpubitmap.enable_aggregate', (way IN ('aggregate', 'tally'))::text, true),
        set_config('gpubitmap.test_points', CASE way WHEN 'rows' THEN 'fetching_paths:skip' WHEN 'tally' THEN 'tally_costs:skip' ELSE '' END, true),
        set_config('max_parallel_workers_per_gather', CASE way WHEN 'seqscan' THEN '0' ELSE '2' END, true);
    EXECUTE format('PREPARE query %s AS %s', trial.types, query);
    IF way <> 'seqscan' AND trial.decoys <> '' THEN
        BEGIN
            EXECUTE 'EXECUTE query ' || trial.decoys;
        EXCEPTION WHEN data_exception OR feature_not_supported OR statement_too_complex THEN
        END;
    END IF;
    BEGIN
        EXECUTE 'EXECUTE query ' || trial.arguments INTO STRICT outcome.keys, outcome.lines;
        FOR line IN EXECUTE format('EXPLAIN (ANALYZE %s, COSTS OFF) EXECUTE query %s',
            (way <> 'seqscan')::text, trial.arguments)
        LOOP
            outcome.plan := concat_ws(E'\n', outcome.plan, line);
        END LOOP;
    EXCEPTION WHEN OTHERS THEN
        -- Of two rows that fail in different ways, the plan decides which is met first.  Keys are
        -- computed in the order of their values.
        outcome.error := SQLSTATE || ' ' || replace(SQLERRM, 'underflow', 'overflow');
        IF query ~ coalesce(nullif(current_setting('differential.any_overflow_in', true), ''), 'GROUP BY')
            AND (SQLSTATE IN ('22003', '22008', '22012') OR SQLERRM ~ '^cannot convert (NaN|infinity)')
        THEN
            outcome.error := 'out of range';
        END IF;
    END;
    DEALLOCATE query;
    ASSERT way <> 'seqscan' OR outcome.error IS NOT NULL OR outcome.plan !~ 'Bitmap', 'the oracle used an index';
END $$;

CREATE FUNCTION first_keys(trial trial, whole outcome) RETURNS text[] LANGUAGE sql AS $$
    SELECT coalesce((whole).keys[:coalesce((trial).row_limit, cardinality((whole).keys))], '{}')
$$;

-- How an outcome differs from the oracle's, or NULL.  Rows whose sort keys tie may come in any
-- order, and a LIMIT may keep any of them.
CREATE FUNCTION difference(trial trial, got outcome, whole outcome) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    keys text[] := first_keys(trial, whole);
    strays text[] := ARRAY(SELECT unnest(got.lines) EXCEPT ALL SELECT unnest(whole.lines));
BEGIN
    IF got.error IS DISTINCT FROM whole.error THEN
        RETURN format('%s instead of %s', coalesce(got.error, 'no error'), coalesce(whole.error, 'no error'));
    ELSIF strays <> '{}' OR coalesce(cardinality(got.lines), 0) <> cardinality(keys) THEN
        RETURN format('%s rows for %s, with %s and without %s', coalesce(cardinality(got.lines), 0),
            cardinality(keys), left(strays::text, 100),
            left(ARRAY(SELECT unnest(whole.lines) EXCEPT ALL SELECT unnest(got.lines))::text, 100));
    ELSIF coalesce(got.keys, '{}') = keys THEN
        RETURN NULL;
    END IF;

    -- Before version 18, PostgreSQL does not sort grouping sets by a key that WHERE fixes.  That is
    -- our fault only if our node made the groups, and PostgreSQL's own plan gets the order right.
    IF trial.asked ~ 'GROUPING\(' AND current_setting('server_version_num')::int < 180000
        AND (got.plan !~ 'GpuBitmapAggregate' OR (outcome_of(trial, trial.asked, 'seqscan')).keys <> keys)
    THEN
        RETURN NULL;
    END IF;
    RETURN format('the order %s instead of %s', left(got.keys::text, 100), left(keys::text, 100));
END $$;

-- Who did the work of a query that was answered rightly:
--   error      it failed, as it should
--   trivial    no row matches, or the planner has reduced a scan's condition to true
--   unserved   the plan lacks the node that was asked for
--   bitmaps    a scan fetched only its matches from the heap, or any other way fetched nothing
--   both       a scan fetched under twice its matches, or any other way fetched only some of them
--   heap       it fetched more
--   repeats    a join met a repeated key
-- A join's fetches are those from the table t, of which it fetches all pending rows.
CREATE FUNCTION effort_of(trial trial, way text, got outcome, whole outcome) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    nmatches bigint := coalesce(cardinality(whole.lines), 0);
    nfetches bigint := (SELECT sum(number[1]::bigint) FROM regexp_matches(got.plan, 'Heap Fetches: (\d+)', 'g') number);
    is_join bool := trial.matches ~ 'JOIN|EXISTS| IN \(SELECT';
    npending bigint := 0;
BEGIN
    IF is_join THEN
        SELECT sum(number[1]::bigint), sum(number[2]::bigint) INTO npending, nfetches
        FROM regexp_matches(got.plan, '(?:Scan){1,1}?\) on t\d?(?:_\d+)?\M.*?Pending Rows: (\d+)\M.*?Heap Fetches: (\d+)\M', 'g') number;
    END IF;
    IF got.error IS NOT NULL THEN
        RETURN 'error';
    ELSIF way = 'aggregate' THEN
        nmatches := (outcome_of(trial, trial.matches, 'seqscan')).lines[1];
    END IF;
    RETURN CASE
        WHEN nmatches = 0 OR way = 'scan' AND whole.plan !~ 'Filter:' THEN 'trivial'
        WHEN got.plan !~ CASE way WHEN 'scan' THEN 'GpuBitmapScan' WHEN 'rows' THEN 'Index Only: true'
            ELSE 'GpuBitmapAggregate' END THEN 'unserved'
        WHEN is_join AND got.plan !~ 'GpuBitmapJoin' THEN 'unserved'
        WHEN got.plan ~ 'Repeated Keys' THEN 'repeats'
        WHEN way = 'scan' AND nfetches <= nmatches OR nfetches = 0 THEN 'bitmaps'
        WHEN nfetches < npending + nmatches * CASE way WHEN 'scan' THEN 2 ELSE 1 END THEN 'both'
        ELSE 'heap' END;
END $$;

-- What came of the way "tally", or NULL if the query failed or had no rows:
--   untallied    the plan has no tally
--   abandoned    it gave one up
--   idle         the engine returned no group
--   shortlisted  it returned only some of the groups, for a LIMIT
--   tallied      it returned others
CREATE FUNCTION tally_of(got outcome, whole outcome) RETURNS text LANGUAGE sql AS $$
    SELECT CASE
        WHEN (whole).lines IS NULL THEN NULL
        WHEN ngroups IS NULL THEN 'untallied'
        WHEN (got).plan ~ 'Tally Abandoned' THEN 'abandoned'
        WHEN ngroups = 0 THEN 'idle'
        WHEN (got).plan ~ 'Tally: best' AND ngroups < cardinality((whole).lines) THEN 'shortlisted'
        ELSE 'tallied' END
    FROM (SELECT sum(number[1]::bigint) FROM regexp_matches((got).plan, 'Tallied Groups: (\d+)', 'g') number) s (ngroups)
$$;

-- Returns a word of effort_of for the last of the ways, and after a comma any word of tally_of; or a
-- sentence that says what is wrong.
CREATE FUNCTION judge(trial trial, ways text[]) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    whole outcome := outcome_of(trial, trial.whole, 'seqscan');
    got outcome;
    wrong text;
    tally text;
    way text;
BEGIN
    FOREACH way IN ARRAY ways LOOP
        got := outcome_of(trial, trial.asked, way);
        wrong := difference(trial, got, whole);
        IF wrong IS NOT NULL THEN
            RETURN translate(format('the way "%s" gave %s', way, wrong), E'\n', ' ');
        ELSIF way = 'bitmap' AND got.plan !~ 'Bitmap Index Scan' AND whole.plan ~ 'Filter:' AND whole.lines <> '{}' THEN
            RETURN 'unserved';
        ELSIF way = 'tally' THEN
            tally := tally_of(got, whole);
        END IF;
    END LOOP;
    RETURN concat_ws(', ', effort_of(trial, ways[cardinality(ways)], got, whole), tally);
END $$;

-- The same for the table t of the schema "hiding", which must also look just like that of "bare".
-- The two may get different plans, so a LIMIT may keep different rows among those whose keys tie.
CREATE FUNCTION judge_twins(trial trial, ways text[]) RETURNS text LANGUAGE plpgsql
SET search_path = bare, public AS $$
DECLARE
    way text := CASE WHEN 'tally' = ANY (ways) THEN 'tally' ELSE ways[cardinality(ways)] END;
    bare outcome := outcome_of(trial, trial.asked, way);
    hiding outcome;
BEGIN
    SET LOCAL search_path = hiding, public;
    hiding := outcome_of(trial, trial.asked, way);
    IF trial.row_limit IS NOT NULL THEN
        bare.lines := bare.keys;
        hiding.lines := hiding.keys;
    END IF;

    -- The planner itself may fail on a deleted row's value, which it finds in its statistics.
    IF bare.error IS NULL AND hiding.error IS NOT NULL
        AND hiding.error = (outcome_of(trial, trial.asked, 'seqscan')).error
    THEN
        RETURN 'error';
    ELSIF (hiding.error, sorted(hiding.lines)) IS DISTINCT FROM (bare.error, sorted(bare.lines)) THEN
        RETURN translate(format('hidden rows turned %s into %s', coalesce(bare.error, left(bare.lines::text, 100)),
            coalesce(hiding.error, left(hiding.lines::text, 100))), E'\n', ' ');
    END IF;
    RETURN judge(trial, ways);
END $$;
