-- The SQL that dashboards and ORMs send.  Each form is chosen by the planner and leaves no filter.
SET TimeZone = 'America/New_York';

-- Some keys have a group for every few rows here, and grouping decoded rows is then as quick.
SET gpubitmap.enable_index_only = off;
CREATE TABLE events (ts timestamptz, local timestamp, browser text, channel text, status text,
    flags int, amount int, src inet, tags text[], note text) WITH (autovacuum_enabled = off);
CREATE TYPE status AS ENUM ('open', 'closed');
ALTER TABLE events ALTER status TYPE status USING NULL;
INSERT INTO events
SELECT at, at AT TIME ZONE 'UTC', (ARRAY['Safari', 'Mobile Safari', 'Firefox', NULL])[g % 4 + 1],
    (ARRAY['ads', 'mail', NULL])[g % 3 + 1], (enum_range(NULL::status))[g % 2 + 1], g % 32, g % 1000,
    '10.0.0.0'::inet + g * 17,
    (ARRAY['{a,b}', '{b,c}', '{}', '{a,NULL}', NULL])[g % 5 + 1]::text[], repeat('x', 200)
FROM generate_series(1, 30000) g, LATERAL (SELECT to_timestamp(1704067200 + g * 1051) AS at) s;
CREATE INDEX ON events USING gpubitmap (ts, local, browser, channel, status, flags, amount, src, tags);
VACUUM (FREEZE, ANALYZE) events;

CREATE FUNCTION served(query text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    ASSERT plan_nodes(query) = 'GpuBitmapAggregate, GpuBitmapScan', plan_nodes(query);
    ASSERT scan_count(query, 'Heap Fetches') = 0, 'read the heap';
    RETURN agrees(query, 'aggregate');
END $$;

SELECT key, served(format('SELECT %s, count(*) FROM events WHERE flags < 30 GROUP BY 1', key))
FROM unnest(ARRAY[
    'date_trunc(''week'', ts)', 'date_trunc(''hour'', ts)', 'date_trunc(''day'', local)', 'ts::date',
    'date_trunc(''day'', ts, ''Australia/Lord_Howe'')', 'date_trunc(''month'', ts AT TIME ZONE ''Asia/Tokyo'')',
    'date_bin(''6 hours'', ts, ''2001-01-01'')', 'floor(extract(epoch FROM ts) / 3000) * 3000',
    '3000000 * floor(extract(epoch FROM ts) / 3000)', '2 * floor(date_part(''epoch'', ts) / 86400)',
    'ceiling(amount::float8)',
    'date_trunc(''week'', ts + interval ''1 day'') - interval ''1 day''',
    'date_trunc(''day'', local::timestamptz AT TIME ZONE ''Europe/Paris'')::date',
    'lower(browser)', 'COALESCE(channel, ''direct'')', 'status::text', 'flags & 3',
    'CASE WHEN amount < 10 THEN ''small'' WHEN amount < 500 THEN ''medium'' ELSE ''large'' END'
]) key;

SELECT condition, served('SELECT count(*) FROM events WHERE ' || condition),
    agrees('SELECT ts FROM events WHERE ' || condition) AS scanned
FROM unnest(ARRAY[
    'ts::date = ''2024-11-03''', 'ts::date = ''2024-03-10''', 'ts::date IN (''2024-01-05'', ''2024-07-01'')',
    'date_trunc(''week'', ts) = ''2024-06-03''', 'date_trunc(''hour'', ts) = ''2024-11-03 01:00 EST''',
    '(ts AT TIME ZONE ''America/New_York'') < ''2024-11-03 01:30''',
    'local >= timestamptz ''2024-03-10 03:10''',
    'floor(extract(epoch FROM ts) / 300) * 300 BETWEEN 1710000000 AND 1720000000',
    'date_bin(''1 day'', ts, ''2001-01-01'') > ''2024-12-01''',
    'lower(browser) LIKE ''%safari%''', 'COALESCE(channel, ''direct'') = ''direct''',
    'status::text = ''open''', 'flags & 18 = 2',
    'src <<= ''10.3.0.0/16''', 'src << ''10.3.0.0/24''', 'NOT src && ''10.0.0.0/14''', 'src >>= ''10.0.0.17''',
    'tags @> ''{a,b}''', 'tags && ''{a,c}''', '''a'' = ANY (tags)', 'NOT tags @> ''{a}''', 'tags @> ''{}''',
    'NOT (''c'' = ANY (tags))', 'tags IS NULL', 'tags @> ''{b}'' AND NOT tags && ''{c}'' OR flags = 1'
]) condition;

-- Five-minute buckets, for the hours that the filter leaves.  Fetching so few rows costs as little.
SET gpubitmap.enable_scan = off;
SELECT served($$SELECT floor(extract(epoch FROM ts) / 300) * 300, count(*) FROM events
    WHERE ts BETWEEN '2024-11-03' AND '2024-11-04' GROUP BY 1$$);
RESET gpubitmap.enable_scan;

-- Values of dead rows raise no error: an expression that can fail is left to the live rows.
INSERT INTO events (ts, browser, amount) VALUES ('294276-12-31 12:00 UTC', 'Zz', -2147483648);
SELECT gpubitmap_compact(indexrelid::regclass) FROM pg_index WHERE indrelid = 'events'::regclass;
DELETE FROM events WHERE browser = 'Zz';
SELECT agrees($$SELECT ts FROM events WHERE browser LIKE 'Z\' AND flags = 1$$);
SELECT agrees($$SELECT ts FROM events WHERE gcd(amount, 0) = 7 AND flags > 0$$, 'filtered');
SELECT agrees($$SELECT ts FROM events WHERE (ts + interval '9 days')::date > '2025-01-07'$$);
SELECT agrees($$SELECT date_trunc('year', ts + interval '9 days'), count(*) FROM events
    WHERE ts < '3000-01-01' GROUP BY 1$$, 'aggregate');

-- A function is not worth evaluating on many distinct values for the sake of a few rows.
SELECT agrees($$SELECT ts FROM events WHERE host(src) LIKE '%7' AND amount = 1$$, 'filtered');

-- Placeholders far from the other times add their own buckets, and none in between.
CREATE TABLE validity (kind int, until timestamptz, day date) WITH (autovacuum_enabled = off);
CREATE INDEX validity_i ON validity USING gpubitmap (kind, until, day);
CREATE FUNCTION with_placeholders(times timestamptz[]) RETURNS void LANGUAGE sql AS $$
    TRUNCATE validity;
    INSERT INTO validity SELECT g % 3, at, at
    FROM generate_series(1, 30000) g,
        LATERAL (SELECT coalesce(times[g % 5000], to_timestamp(1704067200 + g * 151.1)) AS at) s;
    REINDEX INDEX validity_i;
$$;
CREATE VIEW buckets_served AS
SELECT key, served(format('SELECT %s, count(*) FROM validity WHERE kind < 2 GROUP BY 1', key))
FROM unnest(ARRAY['date_trunc(''month'', until)', 'until::date', 'date_trunc(''hour'', until)',
    'date_trunc(''week'', day::timestamp)']) key;

SELECT with_placeholders('{infinity}');
VACUUM (FREEZE, ANALYZE) validity;
TABLE buckets_served;
SELECT with_placeholders('{9999-12-31}');
VACUUM (FREEZE, ANALYZE) validity;
TABLE buckets_served;
SELECT with_placeholders('{-infinity,0001-01-01,1970-01-01,1970-01-02,2999-01-01,9999-12-31,infinity}');
VACUUM (FREEZE, ANALYZE) validity;
TABLE buckets_served;

-- The same where they arrive later, and make a segment of their own.
SELECT with_placeholders('{}');
INSERT INTO validity VALUES (1, '1970-01-01', '1970-01-01'), (1, 'infinity', 'infinity');
VACUUM (FREEZE, ANALYZE) validity;
TABLE buckets_served;

-- Only a segment with a placeholder pays for a dictionary.
SELECT rows, coding FROM gpubitmap_info('validity_i') WHERE column_name = 'until' ORDER BY 1;

-- Many old rows fill the buckets that they span, even with a placeholder beyond them.
CREATE FUNCTION estimated_rows(query text) RETURNS numeric LANGUAGE plpgsql AS $$
DECLARE plan json;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
    RETURN plan -> 0 -> 'Plan' ->> 'Plan Rows';
END $$;
CREATE PROCEDURE with_old_rows(since timestamptz, placeholders timestamptz[]) LANGUAGE sql AS $$
    SELECT with_placeholders(placeholders);
    INSERT INTO validity SELECT g % 3, since + g * interval '601.1 s' FROM generate_series(1, 1500) g;
    REINDEX INDEX validity_i;
$$;
CALL with_old_rows('1985-01-01', '{-infinity}');
VACUUM (FREEZE, ANALYZE) validity;
SELECT served(query), estimated_rows(query) / (SELECT count(DISTINCT until::date) FROM validity)
    BETWEEN 0.9 AND 1.1 AS is_well_estimated
FROM (VALUES ('SELECT until::date, count(*) FROM validity GROUP BY 1')) v (query);

-- Rows that are only some years old need no dictionary.
CALL with_old_rows('2010-01-01', '{}');
SELECT rows, coding FROM gpubitmap_info('validity_i') WHERE column_name = 'until';

-- Samoa skipped 30 December 2011, so that date and the next begin at the same instant.
SET TimeZone = 'Pacific/Apia';
CREATE TABLE samoa AS
SELECT n, timestamptz '2011-12-29' + n * interval '1 hour' AS at FROM generate_series(0, 99) n;
CREATE INDEX ON samoa USING gpubitmap (n, at);
SELECT * FROM each_agrees(
    $$SELECT count(*) FROM samoa WHERE n >= 0 AND at %s ('{2011-12-30,2011-12-31}'::date[])$$,
    '{<> ANY,= ALL}', 'filtered');
SELECT * FROM each_agrees(
    $$SELECT count(*) FROM samoa WHERE at %s ('{2011-12-30,2011-12-31}'::date[])$$,
    '{= ANY,<> ALL,< ANY,>= ALL}', 'scan');
