-- What the SQL tests share: a sequential scan as the oracle of each way into the index.
\set ECHO none

-- A query's plan and sorted answer, when it may only be run one way:
-- seqscan, bitmap, scan, aggregate, or as the planner has "chosen".
CREATE FUNCTION answer(query text, way text, OUT plan text, OUT nrows bigint, OUT lines text)
LANGUAGE plpgsql
SET enable_seqscan = on SET enable_bitmapscan = on SET enable_indexscan = on
SET enable_indexonlyscan = on
AS $$
DECLARE
    whole text := format(
        'SELECT count(*), string_agg(q::text, '' '' ORDER BY q::text COLLATE "C") FROM (%s) q', query);
    scan_was text := coalesce(nullif(current_setting('gpubitmap.enable_scan', true), ''), 'on');
    aggregate_was text :=
        coalesce(nullif(current_setting('gpubitmap.enable_aggregate', true), ''), 'on');
    line text;
BEGIN
    IF way <> 'chosen' THEN
        PERFORM set_config('enable_seqscan', (way = 'seqscan')::text, true),
            set_config('enable_bitmapscan', (way = 'bitmap')::text, true),
            set_config('enable_indexscan', 'off', true),
            set_config('enable_indexonlyscan', 'off', true),
            set_config('gpubitmap.enable_scan', (way = 'scan')::text, true),
            set_config('gpubitmap.enable_aggregate', (way = 'aggregate')::text, true);
    END IF;
    FOR line IN EXECUTE 'EXPLAIN (COSTS OFF) ' || whole LOOP
        plan := concat_ws(E'\n', plan, line);
    END LOOP;
    EXECUTE whole INTO nrows, lines;
    PERFORM set_config('gpubitmap.enable_scan', scan_was, true),
        set_config('gpubitmap.enable_aggregate', aggregate_was, true);
END $$;

-- Raises an error unless the query runs each of these ways, and answers as a sequential scan does.
-- Returns the answer if it is short.  The way "scan" must leave no filter; "filtered" must leave one.
CREATE FUNCTION agrees(query text, VARIADIC ways text[] DEFAULT '{scan}') RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    expected record := answer(query, 'seqscan');
    got record;
    way text;
BEGIN
    IF expected.plan ~ 'Bitmap' THEN
        RAISE 'the oracle used an index: %', expected.plan;
    END IF;
    FOREACH way IN ARRAY ways LOOP
        got := answer(query, replace(way, 'filtered', 'scan'));
        IF got.plan !~ (CASE way
                WHEN 'bitmap' THEN 'Bitmap Index Scan'
                WHEN 'aggregate' THEN 'GpuBitmapAggregate'
                ELSE 'GpuBitmapScan' END)
            OR (way IN ('scan', 'filtered') AND (got.plan ~ '\n +Filter:') <> (way = 'filtered'))
        THEN
            RAISE 'not run as %: %', way, got.plan;
        END IF;
        IF got.lines IS DISTINCT FROM expected.lines THEN
            RAISE '% gave % rows, not %: % instead of %', way, got.nrows, expected.nrows,
                left(got.lines, 300), left(expected.lines, 300);
        END IF;
    END LOOP;
    RETURN CASE WHEN length(expected.lines) <= 70 THEN expected.lines
        ELSE expected.nrows || ' rows' END;
END $$;

-- The same check for each of several parts of a query, which take the place of %s in the template.
CREATE FUNCTION each_agrees(template text, parts text[], VARIADIC ways text[] DEFAULT '{scan}')
RETURNS TABLE (part text, result text)
LANGUAGE sql AS $$
    SELECT part, agrees(format(template, part), VARIADIC ways) FROM unnest(parts) part
$$;

-- Runs a query under EXPLAIN ANALYZE, and adds up one number over its GpuBitmapScan nodes.
CREATE FUNCTION scan_count(query text, label text) RETURNS numeric
LANGUAGE plpgsql AS $$
DECLARE
    plan json;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
    RETURN (SELECT sum((node ->> label)::numeric)
        FROM jsonb_path_query(plan::jsonb,
            'strict $.** ? (@."Custom Plan Provider" == "GpuBitmapScan")') node);
END $$;

-- As agrees(), with a tally wherever there can be one, and tells what came of that.  Engines differ a
-- little in the groups that they return beside the best.
CREATE FUNCTION tallied(query text, OUT result text, OUT tally text) LANGUAGE plpgsql
SET gpubitmap.test_points = 'tally_costs:skip' SET gpubitmap.enable_scan = off
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    plan json;
BEGIN
    result := agrees(query, 'aggregate');
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
    SELECT coalesce(string_agg(coalesce('abandoned: ' || (node ->> 'Tally Abandoned'), concat_ws(', ',
        (node ->> 'Tally') || ': ' || CASE WHEN node ->> 'Tally' <> 'best groups' THEN ngroups::text
            WHEN ngroups = 0 THEN '0' WHEN ngroups < 100 THEN 'few' ELSE 'many' END,
        CASE WHEN (node -> 'Tally Seeds')::int > 0 THEN 'seeds' END,
        CASE WHEN (node -> 'Tally Portions')::int > (node -> 'Actual Loops')::int
            * coalesce(jsonb_array_length(node -> 'Grouping Sets'), 1) THEN 'portions' END)), '; '), 'none')
    INTO tally
    FROM jsonb_path_query(plan::jsonb, 'strict $.** ? (exists(@.Tally))') node,
        int8(node -> 'Tallied Groups') ngroups;
END $$;

CREATE FUNCTION each_tallied(template text, VARIADIC parts text[])
RETURNS TABLE (part text, result text, tally text)
LANGUAGE sql AS $$
    SELECT part, t.* FROM unnest(parts) part, tallied(format(template, part)) t
$$;

-- The kinds of node in a query's plan, from the top, which unlike its text is alike in all versions.
CREATE FUNCTION plan_nodes(query text) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    line text;
    nodes text;
BEGIN
    FOR line IN EXECUTE 'EXPLAIN (COSTS OFF) ' || query LOOP
        CONTINUE WHEN nodes IS NOT NULL AND line !~ '->';
        nodes := concat_ws(', ', nodes,
            regexp_replace(line, '^ *(-> *)?|Custom Scan \(|\)| (on|using) .*', '', 'g'));
    END LOOP;
    RETURN nodes;
END $$;

-- Not every build of PostgreSQL has ICU.  One without it gets a collation that does tell case apart.
CREATE PROCEDURE create_case_blind_collation(name name)
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE COLLATION %I (provider = icu, locale = %L, deterministic = false)',
        name, 'und-u-ks-level2');
EXCEPTION WHEN feature_not_supported THEN
    EXECUTE format('CREATE COLLATION %I FROM "C"', name);
END $$;
