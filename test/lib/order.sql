-- The server's side of RandomOrder.pm.

-- The lines that a query returns when it is run in one of the styles of judge_order(), and its plan.
CREATE FUNCTION ordered_lines(query text, style text, nrows int, nskipped int, OUT lines text[], OUT plan text)
LANGUAGE plpgsql SET enable_sort = off SET enable_seqscan = off SET cpu_tuple_cost = 0.01 AS $$
DECLARE
    statement text := CASE style
        WHEN 'literals' THEN format('%s LIMIT %s OFFSET %s', query, nrows, nskipped)
        WHEN 'ties' THEN format('%s OFFSET %s FETCH FIRST %s ROWS WITH TIES', query, nskipped, nrows)
        WHEN 'parameters' THEN format('EXECUTE query (%s, %s)', nrows, nskipped)
        ELSE 'DECLARE rows NO SCROLL CURSOR FOR ' || query END;
    line text;
BEGIN
    EXECUTE format('PREPARE query (int, int) AS %s LIMIT $1 OFFSET $2', query);
    FOR line IN EXECUTE 'EXPLAIN (ANALYZE, COSTS OFF, TIMING OFF) ' || statement LOOP
        plan := concat_ws(E'\n', plan, line);
    END LOOP;
    IF style = 'cursor' THEN
        EXECUTE statement;
        EXECUTE format('MOVE %s FROM rows', nskipped);
    END IF;
    lines := '{}';
    FOR line IN EXECUTE CASE style WHEN 'cursor' THEN format('FETCH %s FROM rows', nrows) ELSE statement END LOOP
        lines := lines || line;
    END LOOP;
    IF style = 'cursor' THEN
        EXECUTE 'CLOSE rows';
    END IF;
    DEALLOCATE query;
END $$;

CREATE TYPE ranked AS (line text, rank bigint);

-- NULL if the condition fails on some row.
CREATE FUNCTION ranked_lines(line text, condition text, keys text, OUT matches ranked[])
LANGUAGE plpgsql SET gpubitmap.enable_scan = off SET enable_bitmapscan = off AS $$
BEGIN
    EXECUTE format('SELECT ARRAY(SELECT (%s, rank() OVER (ORDER BY %s))::ranked FROM t WHERE %s)', line, keys, condition)
        INTO matches;
EXCEPTION WHEN data_exception OR feature_not_supported THEN
END $$;

-- The style is literals, parameters, ties or cursor.  Returns a sentence that says what is wrong, or:
--   error      the condition fails on some row
--   empty      no row is returned
--   unserved   the plan lacks GpuBitmapOrder
--   band       it read one band of each table
--   bands      it read more
CREATE FUNCTION judge_order(line text, condition text, keys text, nrows int, nskipped int, style text)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    matches ranked[] := ranked_lines(line, condition, keys);
    all_ranks bigint[] := ARRAY(SELECT rank FROM unnest(matches) ORDER BY 1);
    due bigint[] := all_ranks[nskipped + 1:nskipped + nrows];
    got record;
    ranks bigint[];
    nread bigint;
BEGIN
    IF matches IS NULL THEN
        RETURN 'error';
    ELSIF style = 'ties' THEN
        due := due || ARRAY(SELECT rank FROM unnest(all_ranks[nskipped + nrows + 1:]) rank WHERE rank = due[nrows]);
    END IF;
    got := ordered_lines(format('SELECT %s FROM t WHERE %s ORDER BY %s', line, condition, keys), style, nrows, nskipped);
    ranks := ARRAY(SELECT m.rank FROM unnest(got.lines) WITH ORDINALITY g (line, place)
        FULL JOIN unnest(matches) m ON m.line = g.line WHERE place IS NOT NULL ORDER BY place);
    nread := substring(got.plan FROM 'GpuBitmapScan\) on t \(actual rows=(\d+)');

    IF ranks <> due THEN
        RETURN format('%s rows of the ranks %s instead of %s of %s', cardinality(ranks), left(ranks::text, 100),
            cardinality(due), left(due::text, 100));
    ELSIF (SELECT count(DISTINCT l) FROM unnest(got.lines) l) < cardinality(due) THEN
        RETURN 'a row came twice';
    ELSIF got.plan !~ 'GpuBitmapOrder' THEN
        RETURN 'unserved';
    ELSIF current_setting('differential.is_frozen', true) = 'on' AND style <> 'cursor'
        AND got.plan !~ 'Filter|Sort Method|Incremental|Recheck' AND nread > 6 * (nskipped + cardinality(due) + 50)
    THEN
        RETURN format('%s rows were read for %s', nread, nskipped + cardinality(due));
    END IF;
    RETURN CASE WHEN due = '{}' THEN 'empty' WHEN got.plan ~ 'Bands: ([2-9]|\d\d)' THEN 'bands' ELSE 'band' END;
END $$;
