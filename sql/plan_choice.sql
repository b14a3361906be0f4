-- Where the index would be slower the planner must pass it over, and must take it where it is not.
-- The tables are small enough for ANALYZE to read whole, so the estimates never vary.
SET gpubitmap.device = cpu;
SET max_parallel_workers_per_gather = 0;
SET gpubitmap.enable_index_only = off;

-- How a query reads one table, and whether a nested loop repeats that.
CREATE FUNCTION reads(query text, tab text) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
    scan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
    scan := jsonb_path_query_first(plan, 'strict $.** ? (@."Relation Name" == $tab)',
        jsonb_build_object('tab', tab));
    RETURN concat_ws(', ',
        CASE WHEN plan::text ~ 'GpuBitmapAggregate' THEN 'GpuBitmapAggregate' END,
        CASE WHEN scan::text ~ '"(Index|Recheck) Cond": "[^"]*\w\.\w' THEN 'repeated' END,
        CASE WHEN (scan -> 'Parallel Aware')::boolean THEN 'parallel' END,
        CASE WHEN (scan -> 'Index Only')::boolean THEN 'index-only' END,
        coalesce(scan ->> 'Custom Plan Provider', scan ->> 'Node Type'));
END $$;

CREATE TABLE cities (id int PRIMARY KEY, state int);
CREATE TABLE shops (id int PRIMARY KEY, city int, brand int, format int);
CREATE TABLE receipts (paid int, shop int, amount int, card bigint)
    WITH (autovacuum_enabled = off, fillfactor = 20);
INSERT INTO cities SELECT i, i % 10 FROM generate_series(0, 99) i;
INSERT INTO shops SELECT i, i % 100, i % 20, i % 10 FROM generate_series(1, 2000) i;
INSERT INTO receipts SELECT i, 1 + abs(hashint4(i)) % 2000, i % 97, i * 7919 % 24000
    FROM generate_series(1, 30000) i;
CREATE INDEX ON receipts USING gpubitmap (paid, shop, amount, card);
VACUUM (FREEZE, ANALYZE) cities, shops, receipts;

-- Where reading a dimension is nearly all of the cost, an aggregate does not lose by a hair.
CREATE FUNCTION is_wanted(shop int) RETURNS bool LANGUAGE plpgsql STABLE COST 1000000 AS 'BEGIN RETURN true; END';
SELECT reads('SELECT brand, sum(amount) FROM receipts JOIN shops ON id = shop
    WHERE is_wanted(id) AND city = 7 AND format = 7 GROUP BY 1 ORDER BY 1', 'receipts');

-- A scan is repeated only if that would still be quicker with as many outer rows as there may be.
SET gpubitmap.enable_join = off;
CREATE TABLE joins (shops text, really text);
INSERT INTO joins VALUES
    ('shops WHERE id IN (7, 8)', 'few'),
    ('shops WHERE id = 7 OR id = 8', 'few'),
    ('shops WHERE id BETWEEN 7 AND 8 AND city % 2 = 0', 'few'),
    ('unnest(ARRAY[7, 8]) id', 'few'),
    ('(SELECT id FROM shops ORDER BY city LIMIT 2) s', 'few'),
    ('shops WHERE id % 2 = 0 AND city % 2 = 0', 'many'),
    ('shops WHERE brand = 1 AND format = 1 AND city IN (1, 21, 41, 61, 81)', 'many'),
    ('shops JOIN cities c (city) USING (city) WHERE state % 1 = 0 AND id <= 150', 'many'),
    ('(SELECT max(id) AS id FROM shops GROUP BY id / 2 HAVING sum(id) % 2 = 1) s', 'many');
\set join 'format(''SELECT sum(amount) FROM receipts JOIN (SELECT id FROM %s) o ON id = shop'', shops)'
SELECT really, reads(:join, 'receipts'), shops FROM joins;

-- Likewise for PostgreSQL's own scan of the index.
SET gpubitmap.enable_scan = off;
SELECT really, reads(:join, 'receipts'), shops FROM joins;
RESET gpubitmap.enable_scan;

-- A join that cannot be hashed or merged repeats some scan whatever the plan.
SELECT reads('SELECT sum(amount) FROM receipts JOIN shops ON paid BETWEEN id AND id + 1
    WHERE id % 2 = 0 AND city % 2 = 0', 'receipts');

-- A sweep pays where it saves looking at values, and long ones have to be copied first.
CREATE TABLE reviews (stars int, title text, body text, form text) WITH (autovacuum_enabled = off);
INSERT INTO reviews SELECT i % 500, 't' || i, repeat(md5(i::text), 30), repeat(md5((i % 9)::text), 9)
    FROM generate_series(1, 3000) i;
CREATE INDEX ON reviews USING gpubitmap (stars, title, body, form);
VACUUM (FREEZE, ANALYZE) reviews;
SELECT reads('SELECT count(*) FROM reviews WHERE ' || clause, 'reviews'), clause
FROM unnest(ARRAY[
    $$title LIKE '%abc%'$$,
    $$form LIKE '%abc%'$$,
    $$body LIKE '%abc%'$$,
    $$body LIKE '%abc%' AND stars = 1$$]) clause;

-- A distinct count is served whether its values are few, or so many that it takes a tally.
SELECT reads(format('SELECT count(DISTINCT %s) FROM receipts', name), 'receipts'), name
FROM unnest(ARRAY['amount', 'card']) name;

-- Rows are decoded unless the heap is quicker, as it is for a few values of a large dictionary.
-- The CPU engine reads a column whole, which does not pay for a few matches either.
RESET gpubitmap.enable_index_only;
CREATE TABLE notes (id int, topic int, wide bigint, hash text COLLATE "C") WITH (fillfactor = 50);
INSERT INTO notes SELECT i, i % 15000, hashint8extended(i, 0) / 4, md5(i::text) FROM generate_series(1, 30000) i;
CREATE INDEX ON notes USING gpubitmap (id, topic, wide, hash);
VACUUM (FREEZE, ANALYZE) notes;
SELECT reads(query, 'notes'), query FROM unnest(ARRAY[
    'SELECT id FROM notes',
    'SELECT id FROM notes WHERE topic < 100',
    'SELECT hash FROM notes WHERE topic < 100',
    'SELECT sum(id + wide) FROM notes WHERE topic < 100',
    'SELECT sum(id + wide) FROM notes WHERE topic = 1']) query;
SET gpubitmap.enable_index_only = off;

-- A serializable transaction reads every match from the heap, unless its snapshot is safe.
\set count 'SELECT reads(''SELECT count(*) FROM receipts WHERE amount > 1'', ''receipts'')'
:count;
BEGIN ISOLATION LEVEL SERIALIZABLE;
:count;
COMMIT;
BEGIN ISOLATION LEVEL SERIALIZABLE READ ONLY DEFERRABLE;
:count;
COMMIT;

-- A thirtieth of the time lies on as many of the pages, but a thirtieth of the shops on most.
SET random_page_cost = 10;
SELECT reads('SELECT max(card # amount) FROM receipts WHERE ' || clause, 'receipts'), clause
FROM unnest(ARRAY['paid > 29000', 'shop > 1933']) clause;
RESET random_page_cost;

-- One process is not left to fetch from most pages while workers could share them.
SET max_parallel_workers_per_gather = 8;
SET parallel_setup_cost = 0;
ALTER TABLE receipts SET (parallel_workers = 8);
SELECT reads('SELECT amount, card FROM receipts WHERE shop > 1600', 'receipts');

-- Nor is it left to examine long values, which the planner prices like short ones.
SET parallel_setup_cost = 5;
ALTER TABLE reviews SET (parallel_workers = 8);
SELECT reads($$SELECT title FROM reviews WHERE stars < 100 AND upper(body) LIKE '%ABC%'$$, 'reviews');

-- Changed pages are priced at less than their reading, if a first query would have them settled.
SET max_parallel_workers_per_gather = 0;
SET gpubitmap.verdict_worker_threshold = '1GB';
UPDATE receipts SET card = card WHERE paid % 10 = 0;
:count;
SET gpubitmap.enable_verdicts = off;
:count;
RESET gpubitmap.enable_verdicts;

-- Workers help until the pages are settled, and then leave a prepared statement's plan too.
SET max_parallel_workers_per_gather = 8;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 10;
PREPARE counting AS SELECT count(*) FROM receipts WHERE amount > 1;
SELECT reads('EXECUTE counting', 'receipts');
SET max_parallel_workers_per_gather = 0;
SELECT count(*) FROM receipts WHERE amount > 1;
SET max_parallel_workers_per_gather = 8;
INSERT INTO cities VALUES (100, 0);
SELECT reads('EXECUTE counting', 'receipts');

-- Workers have to send every group that the table has, however few ANALYZE believes in.
SET parallel_tuple_cost = 0.01;
SET enable_seqscan = off;
ALTER TABLE receipts ALTER card SET (n_distinct = 20);
ANALYZE receipts;
SELECT reads(format('SELECT %s, count(*) FROM receipts GROUP BY 1', name), 'receipts'), name
FROM unnest(ARRAY['amount', 'card']) name;

-- An ordinary aggregate has to make them all as well, while a tally may keep them back.
RESET enable_seqscan;
SET max_parallel_workers_per_gather = 0;
CREATE TABLE pages WITH (autovacuum_enabled = off) AS
    SELECT md5((i % 25000)::text) AS url FROM generate_series(1, 30000) i;
CREATE INDEX ON pages USING gpubitmap (url);
ALTER TABLE pages ALTER url SET (n_distinct = 200);
VACUUM (FREEZE, ANALYZE) pages;
SELECT reads('SELECT url, count(*) FROM pages GROUP BY 1 ' || rest, 'pages'), rest
FROM unnest(ARRAY['ORDER BY 2 DESC LIMIT 10', 'HAVING count(*) > 1', '']) rest;

-- Nor does the planner charge it for sorting the rows of every distinct count.
CREATE TABLE links WITH (autovacuum_enabled = off) AS
    SELECT md5((i % 25000)::text) AS source, md5((i % 20000)::text) AS target FROM generate_series(1, 30000) i;
CREATE INDEX ON links USING gpubitmap (source, target);
VACUUM (FREEZE, ANALYZE) links;
SELECT reads('SELECT count(DISTINCT source), count(DISTINCT target) FROM links', 'links');

-- A tally that returns them all pays for each portion, although the groups that ANALYZE saw would fit.
CREATE FUNCTION tally_cost(memory text) RETURNS float8 LANGUAGE plpgsql
SET gpubitmap.device = gpu SET gpubitmap.enable_scan = off SET enable_seqscan = off SET work_mem = '4MB' AS $$
DECLARE
    plan jsonb;
BEGIN
    PERFORM set_config('work_mem', memory, true);
    EXECUTE 'EXPLAIN (FORMAT JSON) SELECT url, count(*) FROM pages GROUP BY 1' INTO plan;
    RETURN jsonb_path_query_first(plan, 'strict $.** ? (exists(@.Tally))."Total Cost"');
END $$;
SELECT tally_cost('64kB') > 2 * tally_cost('4MB') AS pays_for_portions;
