-- Aggregates over a fact table and its dimensions, and scans that the dimensions narrow.
SET max_parallel_workers_per_gather = 0;
SET jit = off;

-- Heap rows are dear, so that these small tables are planned as large ones would be.
SET cpu_tuple_cost = 10;

CREATE TABLE depots (depot int PRIMARY KEY, zone text, open bool, fee numeric);
INSERT INTO depots SELECT g, (ARRAY['east', 'west', NULL])[1 + g % 3],
    CASE WHEN g % 5 <> 0 THEN g % 2 = 0 END, round(g * 0.5, 1 + g % 2)
FROM generate_series(1, 40) g;
CREATE TABLE senders (sender bigint, town text, size int) WITH (autovacuum_enabled = off);
INSERT INTO senders SELECT g, 't' || g % 4, g % 10 FROM generate_series(1, 4000) g;
CREATE INDEX ON senders USING gpubitmap (sender, town, size);
CREATE TABLE parcels (id int, depot smallint, sender int, class int, grams int, code varchar(6),
    postage numeric(6, 2), ratio real) WITH (autovacuum_enabled = off);
INSERT INTO parcels SELECT g, CASE WHEN g % 13 <> 0 THEN 4 + g % 47 END, g * 7 % 4400, g % 4, g % 900,
    'c' || g % 5 || repeat(' ', g % 3), g % 60 * 0.05, CASE WHEN g % 97 = 0 THEN 'NaN' ELSE (g % 12 * 0.1)::real END
FROM generate_series(1, 12000) g;
CREATE INDEX ON parcels USING gpubitmap (depot, sender, class, grams, code, postage, ratio);
VACUUM (FREEZE, ANALYZE) depots, senders, parcels;

-- How each dimension was read, and how many rows of the fact table came from the heap.
CREATE FUNCTION joined(query text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    plan json;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
    RETURN QUERY SELECT format('%s: %s, from the %s, %s passed, %s fetched%s', d ->> 'Dimension Key', d ->> 'Join Type',
            d ->> 'Read From', d ->> 'Rows Passed', d ->> 'Rows Fetched', CASE WHEN (d -> 'Repeated Keys')::bool THEN ', repeats' END)
        FROM jsonb_path_query(plan::jsonb, 'strict $.**.Dimensions[*]', silent => true) d ORDER BY 1;
    RETURN QUERY SELECT 'heap fetches: ' || (node ->> 'Heap Fetches')
        FROM jsonb_path_query(plan::jsonb, 'strict $.** ? (@."Relation Name" == "parcels")') node;
END $$;

\set star 'SELECT zone, town, count(*), sum(postage) FROM parcels p JOIN depots d USING (depot) JOIN senders s USING (sender) WHERE open AND size < 2 AND class < 3 GROUP BY 1, 2'
EXPLAIN (COSTS OFF) :star;
SELECT agrees(:'star', 'aggregate');
SELECT joined(:'star');
SET gpubitmap.enable_join = off;
SELECT plan_nodes(:'star') ~ 'GpuBitmap(Join|Aggregate)' AS is_ours;
RESET gpubitmap.enable_join;

-- Dimensions that are read from their indexes are surveyed in one call.  A key that repeats in one
-- of them sends only that one to its plan.
CREATE TABLE tariffs WITH (autovacuum_enabled = off) AS SELECT g AS grams, g % 3 AS band FROM generate_series(0, 3999) g;
CREATE INDEX ON tariffs USING gpubitmap (grams, band);
VACUUM (FREEZE, ANALYZE) tariffs;
\set two 'SELECT town, band, count(*) FROM parcels p JOIN senders s USING (sender) JOIN tariffs t USING (grams) WHERE size < 2 AND band < 2 GROUP BY 1, 2'
CREATE FUNCTION calls(query text) RETURNS numeric LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
    RETURN (SELECT sum(n::numeric) FROM jsonb_path_query(plan, 'strict $.**."Engine Calls"', silent => true) n);
END $$;
SELECT agrees(:'two', 'aggregate'), calls(:'two');
SELECT joined(:'two');
UPDATE tariffs SET grams = 3001 WHERE grams = 3000;
VACUUM (FULL) tariffs;
VACUUM (FREEZE) tariffs;
SELECT agrees(:'two', 'aggregate');
SELECT joined(:'two');
DROP TABLE tariffs;

-- A left join keeps the rows that its ON clause rejects, and WHERE does not.
SELECT * FROM each_agrees('SELECT zone, count(*), count(d.depot), sum(grams) FROM parcels p LEFT JOIN %s GROUP BY 1', ARRAY[
    'depots d ON d.depot = p.depot AND open',
    'depots d ON d.depot = p.depot WHERE open IS NOT FALSE',
    'depots d ON d.depot = p.depot AND zone = ''nowhere''',
    'depots d ON d.depot = p.depot WHERE d.depot IS NULL',
    'depots d ON d.depot = p.depot WHERE zone = ''east'' OR zone IS NULL AND class = 2',
    '(SELECT depot, ''all'' AS zone FROM depots) d ON d.depot = p.depot'], 'aggregate');

-- Columns that depend on a grouped primary key take no cells of their own.
CREATE TABLE customers (sender int PRIMARY KEY, name varchar(9), mail text UNIQUE, limits numeric, notes json);
INSERT INTO customers SELECT g, nullif('n' || g % 1500, 'n7'), nullif(g % 9, 0) || '@' || g, round(g % 3, g % 2), '{}'
FROM generate_series(1, 3000) g;
ANALYZE customers;
SELECT * FROM each_agrees('SELECT %s', ARRAY[
    'name, mail, limits, sum(postage) FROM parcels JOIN customers c USING (sender) GROUP BY c.sender',
    'name, c.sender, count(*) FROM parcels JOIN customers c USING (sender) GROUP BY 1, 2',
    'mail, c.sender, count(*) FROM parcels LEFT JOIN customers c USING (sender) GROUP BY 1, 2',
    'upper(name), class, count(DISTINCT name) FROM parcels LEFT JOIN customers c USING (sender) GROUP BY class, c.sender',
    'name, sum(grams) FROM customers c LEFT JOIN parcels p ON p.sender = c.sender AND class = 1 GROUP BY c.sender',
    'd.*, sum(grams) * fee FROM parcels JOIN depots d USING (depot) GROUP BY d.depot HAVING zone > min(code) OR open',
    'name, zone, count(*) FROM parcels JOIN customers c USING (sender) JOIN depots d USING (depot) WHERE c.sender < 300 GROUP BY c.sender, d.depot',
    'name, sum(grams) FROM parcels JOIN customers c USING (sender) GROUP BY c.sender ORDER BY 2 DESC, mail, 1 LIMIT 3'], 'aggregate');
\set named 'SELECT name, mail, sum(postage) FROM parcels p JOIN customers c USING (sender) GROUP BY c.sender'
SELECT joined(:'named');
SELECT plan_nodes(replace(:'named', 'mail', 'notes')) ~ 'GpuBitmapAggregate' AS serves_json;

-- The planner turns this output into name <> 'n1', whose column does not depend on the key.
SELECT NOT name = 'n1' AS is_other, count(*) FROM parcels JOIN customers USING (sender) GROUP BY name = 'n1' ORDER BY 1;

-- The key does not cover a child's rows, and PostgreSQL makes one group of those that share it.
CREATE TABLE former_customers () INHERITS (customers);
INSERT INTO former_customers VALUES (7, 'other');
SELECT plan_nodes(:'named') ~ 'GpuBitmapAggregate' AS serves_children;
DROP TABLE former_customers, customers;

-- A dimension on the left keeps its groups, if the aggregates skip the NULLs of unmatched rows.
\set depots '(SELECT depot, zone, open FROM depots UNION ALL SELECT NULL, ''void'', true) d'
\set kept 'SELECT zone, d.depot % 4 AS rest, count(p.grams), sum(postage) FROM depots d LEFT JOIN parcels p ON p.depot = d.depot AND class < 3 GROUP BY 1, 2'
EXPLAIN (COSTS OFF) :kept;
SELECT agrees(:'kept', 'aggregate');
SELECT joined(:'kept');
SELECT * FROM each_agrees('SELECT d.depot, zone, count(grams), count(DISTINCT class), count(*) FILTER (WHERE class = 1) FROM '
        || :'depots' || ' LEFT JOIN %s GROUP BY ROLLUP (1, 2)', ARRAY[
    'parcels p ON p.depot = d.depot',
    'parcels p ON p.depot = d.depot AND open AND grams > 890',
    'parcels p ON p.depot = d.depot AND grams < 0 WHERE open',
    'parcels p ON p.depot = d.depot LEFT JOIN senders s ON s.sender = p.sender',
    '(parcels p JOIN senders s ON s.sender = p.sender AND size = 1) ON p.depot = d.depot',
    '(SELECT depot, coalesce(grams, 1) AS grams, class FROM parcels) p ON p.depot = d.depot'], 'aggregate');
SELECT part, plan_nodes(format('SELECT %s FROM depots d LEFT JOIN (SELECT *, 1 AS one FROM parcels) p USING (depot) %s', part, rest))
    ~ 'GpuBitmapAggregate' AS is_ours
FROM (VALUES ('sum(grams)', ''), ('sum(grams)', 'WHERE class IS NULL'), ('count(*)', ''), ('count(zone)', ''),
    ('sum(coalesce(grams, 1))', ''), ('sum(grams)', 'GROUP BY class'), ('sum(grams)', 'GROUP BY one')) v (part, rest);

-- A key of two columns.  A NULL in either matches nothing.  One that is unique by itself is enough.
CREATE TABLE prices (depot smallint, class int, code varchar(6), rate int, UNIQUE (depot, class), UNIQUE (code, depot));
INSERT INTO prices SELECT nullif(g / 3, 7), nullif(g % 3 * 2, 4), nullif('c' || g % 5, 'c1'), g % 4 FROM generate_series(1, 120) g;
ANALYZE prices;
\set pair 'SELECT rate, count(*), sum(grams * rate) FROM parcels p JOIN prices r USING (depot, class) GROUP BY 1'
SELECT agrees(:'pair', 'aggregate');
SELECT joined(:'pair');
SELECT * FROM each_agrees('SELECT count(grams), sum(postage) FROM parcels p %s', ARRAY[
    'JOIN prices r ON r.code = p.code AND r.depot = p.depot WHERE rate = 1',
    'JOIN prices r ON r.code = p.code AND r.depot = p.depot AND r.class < p.class',
    'LEFT JOIN prices r USING (depot, code) WHERE rate IS NULL',
    'LEFT JOIN (SELECT * FROM prices WHERE rate > 9) r USING (depot, class) WHERE rate IS NULL',
    'RIGHT JOIN prices r USING (class, depot) GROUP BY rate, r.code',
    'WHERE (code, class) IN (SELECT code, class FROM prices WHERE depot < 4)',
    'WHERE NOT EXISTS (SELECT FROM prices r WHERE r.depot = p.depot AND r.code = p.code)'], 'aggregate');
SELECT agrees('SELECT id, rate FROM parcels JOIN prices USING (depot, class) WHERE rate = 1 AND depot < 9', 'filtered');
SELECT joined('SELECT count(*) FROM parcels p JOIN senders s ON s.size = p.class AND s.sender = p.sender');
DROP TABLE prices;

-- NOT EXISTS keeps NULL keys.  A repeated key does not multiply the rows of a semi join.
SELECT * FROM each_agrees('SELECT count(*), count(depot) FROM parcels p WHERE %s', ARRAY[
    'NOT EXISTS (SELECT FROM depots d WHERE d.depot = p.depot)',
    'NOT EXISTS (SELECT FROM depots d WHERE d.depot = p.depot AND zone = ''nowhere'')',
    'depot IN (SELECT size FROM senders)',
    'NOT EXISTS (SELECT FROM senders WHERE size = p.depot AND town = ''t1'')'], 'aggregate');

-- NOT IN drops NULL keys unless its subquery is empty, and every row if that has a NULL.
SELECT * FROM each_agrees('SELECT count(*), count(depot) FROM parcels WHERE depot NOT IN (%s)', ARRAY[
    'SELECT depot FROM depots',
    'SELECT depot FROM depots WHERE zone = ''nowhere''',
    'SELECT nullif(depot, 9) FROM depots',
    'SELECT NULL::int FROM depots',
    'SELECT depot FROM depots ORDER BY fee DESC LIMIT 5'], 'aggregate');
SELECT joined('SELECT count(*) FROM parcels WHERE depot NOT IN (SELECT depot FROM depots WHERE open)');

-- It is tested before dearer arithmetic, which would overflow on the pending row that it drops.
CREATE TABLE weights AS SELECT g % 3 AS tons FROM generate_series(1, 3000) g;
CREATE INDEX ON weights USING gpubitmap (tons);
VACUUM (FREEZE, ANALYZE) weights;
INSERT INTO weights VALUES (9);
SELECT count(*) FROM weights WHERE tons * 1000000000 > 0 AND tons NOT IN (SELECT 9);
DROP TABLE weights;

-- Conditions and numbers from a dimension.  A sum shows the largest scale among the rows it added.
SELECT * FROM each_agrees('SELECT %s FROM parcels p JOIN depots d USING (depot) JOIN senders s USING (sender)', ARRAY[
    'sum(fee), sum(fee) FILTER (WHERE open), sum(postage * fee)',
    'sum(CASE WHEN zone LIKE ''e%'' THEN grams ELSE size END)',
    'count(*) FILTER (WHERE size > class OR open), count(DISTINCT town)',
    'min(fee), max(size * class), bool_and(open)'], 'aggregate');

-- Errors are raised for the rows that reach them, and for no others.  No parcel has depot 2.
SELECT agrees('SELECT 100 / (d.depot - 2), count(*) FROM parcels JOIN depots d USING (depot) GROUP BY 1', 'aggregate');
SELECT 100 / (d.depot - 5), count(*) FROM parcels JOIN depots d USING (depot) GROUP BY 1;
SELECT agrees('SELECT sum(grams * 2000000 * (d.depot / 3)) FROM parcels JOIN depots d USING (depot) WHERE d.depot < 6', 'aggregate');
SELECT sum(grams * 2000000 * (d.depot / 3)) FROM parcels JOIN depots d USING (depot);

-- The cheaper of two filters guards the other, in whichever order they are written.
SELECT agrees('SELECT id FROM parcels JOIN senders USING (sender) WHERE town = ''t1'' AND 100 / (class - size) > 1 AND class <> size', 'filtered');
SELECT plan_nodes('SELECT id FROM parcels JOIN senders USING (sender) WHERE town = ''t1'' AND 100 / (class - size) > 1 AND class <> size');

-- A condition on a field of a dimension's time is left to PostgreSQL.
SELECT count(*) FILTER (WHERE extract(dow FROM opened) = 1)
FROM parcels JOIN (VALUES (5, date '2024-01-01'), (6, '2024-01-02')) d (depot, opened) USING (depot);

-- A trigger that changes one joined row does not change the next match of the same parcel.
CREATE TABLE routed (depot smallint, leg int) PARTITION BY RANGE (depot);
CREATE TABLE routed_rest PARTITION OF routed DEFAULT;
CREATE FUNCTION reroute() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.depot := NEW.depot + 100; RETURN NEW; END';
CREATE TRIGGER reroute BEFORE INSERT ON routed FOR EACH ROW EXECUTE FUNCTION reroute();
\set route 'INSERT INTO routed SELECT p.depot, leg FROM parcels p JOIN (VALUES (5, 1), (5, 2)) l (depot, leg) USING (depot)'
BEGIN;
SET LOCAL enable_nestloop = off;
SELECT plan_nodes(:'route');
:route;
COMMIT;
SELECT *, count(*) FROM routed GROUP BY 1, 2 ORDER BY 1, 2;
DROP FUNCTION reroute CASCADE;
DROP TABLE routed;

-- An oid is indexed without a sign, and has one once it is cast.
CREATE TABLE objects AS SELECT (-g)::oid AS object FROM generate_series(-1000, 3000) g;
CREATE INDEX ON objects USING gpubitmap (object);
VACUUM (FREEZE, ANALYZE) objects;
SELECT agrees('SELECT count(*) FROM objects JOIN depots ON object::int = -depot', 'aggregate');
CREATE TABLE debts AS SELECT -(g % 50) AS object FROM generate_series(1, 6000) g;
CREATE INDEX ON debts USING gpubitmap (object);
DELETE FROM objects WHERE object::int >= 0;
VACUUM (FULL) objects;
VACUUM (FREEZE, ANALYZE) objects, debts;
SELECT agrees('SELECT count(*) FROM debts d JOIN objects o ON o.object::int = d.object', 'aggregate');
DROP TABLE objects, debts;

-- A key may be a bucket of a time.  Days follow the session's zone, here across a change of its offset.
CREATE TABLE scans WITH (autovacuum_enabled = off) AS
SELECT CASE WHEN g % 50 <> 0 THEN timestamptz '2024-03-01 00:00+00' + g * interval '7 min' END AS at, g % 7 AS lane
FROM generate_series(1, 12000) g;
CREATE INDEX ON scans USING gpubitmap (at, lane);
CREATE TABLE calendar AS SELECT day::date, extract(week FROM day)::int AS week, extract(isodow FROM day) > 5 AS is_off
FROM generate_series(timestamp '2024-03-05', '2024-06-01', '1 day') day;
VACUUM (FREEZE, ANALYZE) scans, calendar;
\set weekly 'SELECT week, count(*), sum(lane) FROM scans JOIN calendar ON day = at::date WHERE NOT is_off GROUP BY 1'
SELECT zone, agrees(:'weekly', 'aggregate'), scan_count(:'weekly', 'Heap Fetches')
FROM unnest('{UTC, Europe/Berlin, Pacific/Chatham}'::text[]) zone WHERE set_config('timezone', zone, true) IS NOT NULL;
SELECT * FROM each_agrees('SELECT count(*), sum(lane) FROM scans %s', ARRAY[
    'LEFT JOIN calendar ON day = at::date GROUP BY is_off',
    'WHERE at::date NOT IN (SELECT day FROM calendar WHERE week < 12)',
    'WHERE date_trunc(''day'', at) IN (SELECT day::timestamptz FROM calendar WHERE is_off)',
    'JOIN calendar ON day = (at AT TIME ZONE ''Asia/Kolkata'')::date WHERE week = 11'], 'aggregate');

-- A segment whose times cannot be cut into days is read from the heap.
INSERT INTO scans VALUES ('infinity', 1), ('2024-03-06 12:00+00', 2);
INSERT INTO calendar VALUES ('infinity', 99, false);
VACUUM (FREEZE) scans;
SELECT agrees(:'weekly', 'aggregate'), scan_count(:'weekly', 'Heap Fetches') > 0 AS from_heap;
DROP TABLE scans, calendar;

-- Keys are compared by the join's operator, whatever their widths, scales and collations.
CALL create_case_blind_collation('join_blind');
CREATE TABLE keys (big bigint, fine numeric(12, 4), dbl float8, padded char(6), word text);
INSERT INTO keys VALUES (7, 1.25, 0.5, 'c1', 'C1'), (65536 + 8, 1.5001, 0.1, 'c2 ', 'c2 '),
    (4294967296 + 9, 2, '-0', 'C3', 'c3'), (-9223372036854775808, 2.495, 'NaN', '', ''), (NULL, NULL, NULL, NULL, NULL);
ANALYZE keys;
SELECT * FROM each_agrees('SELECT big, count(*) FROM parcels JOIN keys ON %s GROUP BY 1', ARRAY[
    'big = depot', 'fine = postage', 'dbl = ratio', 'padded = code', 'word = code'], 'aggregate');
SELECT agrees('SELECT big, count(*) FROM parcels JOIN keys ON word = code COLLATE join_blind GROUP BY 1', 'aggregate')
    = '(4294967305,800) (65544,800)' || CASE WHEN collisdeterministic THEN '' ELSE ' (7,800)' END AS by_collation
FROM pg_collation WHERE collname = 'join_blind';

-- Pending rows of the fact table fetch only their own rows of an indexed dimension.
BEGIN;
INSERT INTO parcels SELECT 20000 + g, 6, g, 0, 1, 'c1', 1, 1 FROM generate_series(1, 30) g;
SELECT agrees(:'star', 'aggregate');
SELECT joined(:'star');

-- A dimension is read as it is now.
UPDATE senders SET town = 'moved' WHERE sender % 50 = 0;
DELETE FROM senders WHERE sender % 50 = 1;
INSERT INTO senders VALUES (4200, 'new', 0), (NULL, 'none', 0);
SELECT agrees(:'star', 'aggregate');
SELECT joined(:'star');

-- Many pending rows are sifted by their keys before they are fetched.
SAVEPOINT few;
INSERT INTO parcels SELECT 30000 + g, 6, nullif(g * 9, 90), 0, 1, 'c1', 1, 1 FROM generate_series(1, 470) g;
SELECT agrees(:'star', 'aggregate');
SELECT joined(:'star');
ROLLBACK TO few;

-- A key that repeats, unknown to the planner, multiplies its rows in the backend.  Other pages
-- are still counted from the index.
INSERT INTO senders VALUES (10, 'twin', 0);
SELECT agrees(:'star', 'aggregate');
SELECT joined(:'star');
SELECT * FROM each_agrees('SELECT count(*) FROM parcels JOIN senders USING (sender) WHERE town = %L OR grams = 5',
    '{twin, moved, t2}', 'aggregate');
REINDEX INDEX senders_sender_town_size_idx;
SELECT agrees(:'star', 'aggregate');
SELECT joined(:'star');
ROLLBACK;
VACUUM (FREEZE, INDEX_CLEANUP ON) senders, parcels;

-- A dimension that is far larger than expected is joined in chunks.
CREATE FUNCTION many_senders() RETURNS TABLE (sender int, town text) STABLE ROWS 10 LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY SELECT g % 4000, 't' || g % 3 FROM generate_series(1, 9000) g;
END $$;
SET work_mem = '64kB';
SELECT * FROM each_agrees('SELECT count(*), sum(grams) %s', ARRAY[
    ', town FROM parcels JOIN many_senders() USING (sender) GROUP BY 3',
    ', town FROM parcels LEFT JOIN many_senders() USING (sender) JOIN depots USING (depot) GROUP BY 3',
    'FROM parcels p WHERE NOT EXISTS (SELECT FROM many_senders() s WHERE s.sender = p.sender)',
    'FROM parcels WHERE code IN (SELECT ''c'' || sender FROM many_senders())',
    'FROM parcels p JOIN many_senders() s ON s.sender = p.sender AND nullif(s.sender % 5, 1) = class'], 'aggregate');
SELECT agrees('SELECT s.sender / 7, sum(grams) FROM many_senders() s LEFT JOIN parcels p ON p.grams = s.sender GROUP BY 1', 'aggregate');
SELECT joined('SELECT town, count(*) FROM parcels JOIN many_senders() USING (sender) GROUP BY 1');
RESET work_mem;

-- A join that returns rows fetches only those that its dimensions accept.
\set rows 'SELECT id, town FROM parcels p JOIN depots d USING (depot) JOIN senders s USING (sender) WHERE zone = ''east'' AND size = 3'
SELECT agrees(:'rows', 'filtered');
SELECT joined(:'rows');

-- What is left to PostgreSQL, and why.
SET gpubitmap.enable_scan = off;
\set declined 'SELECT count(*) FILTER (WHERE plan_nodes(''SELECT count(zone) FROM parcels p '' || rest) ~ ''GpuBitmap'') AS served FROM declined'
CREATE TABLE declined (rest) AS VALUES
    ('LEFT JOIN depots d ON d.depot = p.depot AND class = 1'),
    ('JOIN depots d ON d.depot = p.id'),
    ('JOIN (SELECT size, town AS zone FROM senders) s ON size = class');
:declined;
SET client_min_messages = debug1;
:declined;
RESET client_min_messages;
RESET gpubitmap.enable_scan;

-- A dimension is read with the user's privileges, and under its policies.
CREATE ROLE regress_joiner;
GRANT SELECT ON parcels, depots TO regress_joiner;
SET ROLE regress_joiner;
:star;
RESET ROLE;
GRANT SELECT ON senders TO regress_joiner;
ALTER TABLE senders ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON senders USING (town = current_setting('joins.town'));
SET ROLE regress_joiner;
PREPARE own_towns AS SELECT town, count(*) FROM parcels JOIN senders USING (sender) GROUP BY 1;
SET joins.town = 't1';
EXECUTE own_towns;
SET joins.town = 't2';
EXECUTE own_towns;
SELECT joined('EXECUTE own_towns');
RESET ROLE;
BEGIN;
REVOKE EXECUTE ON FUNCTION int48eq, int84eq FROM PUBLIC;
SET ROLE regress_joiner;
EXECUTE own_towns;
ROLLBACK;

DROP TABLE depots, senders, parcels, keys, declined;
DROP FUNCTION joined, many_senders;
DROP COLLATION join_blind;
DROP ROLE regress_joiner;
