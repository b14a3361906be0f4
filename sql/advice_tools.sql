-- From tables with only primary keys, the advised statements get the queries of common tools served.
SET timezone = 'UTC';
SET jit = off;
SET max_parallel_workers_per_gather = 0;

-- ANALYZE reads every row of these tables, so the advice does not vary from run to run.
SET default_statistics_target = 200;

CREATE TABLE products (id int PRIMARY KEY, category text, vendor text, title text);
CREATE TABLE people (id int PRIMARY KEY, state text, source text, email text);
CREATE TABLE orders (id bigint PRIMARY KEY, user_id int, product_id int, status varchar(20),
    quantity int, total numeric(10, 2), discount float8, paid bool, created_at timestamptz,
    shipped_on date, tags text[], props jsonb, note text);
CREATE TABLE metrics ("time" timestamptz, host text, region text, value float8, code smallint);

CREATE FUNCTION pick(g int, salt int, n int) RETURNS int IMMUTABLE LANGUAGE sql
RETURN (hashint8(g * 100::bigint + salt) & 2147483647) % n;

INSERT INTO products SELECT g, 'category ' || g % 8, 'vendor ' || g % 40, md5(g::text)
FROM generate_series(1, 400) g;
INSERT INTO people SELECT g, 'state ' || g % 30, 'source ' || g % 7, g || '@example.com'
FROM generate_series(1, 10000) g;
INSERT INTO orders SELECT g, 1 + pick(g, 1, 10000), 1 + pick(g, 2, 400),
    (ARRAY['new', 'paid', 'sent', 'done', 'void'])[1 + pick(g, 3, 5)], 1 + pick(g, 4, 9),
    pick(g, 5, 50000) / 100.0, nullif(pick(g, 6, 20), 0) / 4.0, pick(g, 7, 4) > 0,
    timestamptz '2025-01-01' + g * interval '8 minutes', date '2025-01-03' + g / 180,
    ARRAY['tag' || pick(g, 8, 30), 'size' || pick(g, 9, 10)],
    jsonb_build_object('plan', 'plan' || pick(g, 10, 4), 'size', pick(g, 11, 50)), md5(g::text)
FROM generate_series(1, 60000) g;
INSERT INTO metrics SELECT timestamptz '2025-03-01' + g * interval '10 seconds',
    'host' || pick(g, 1, 20), 'region' || pick(g, 2, 4), pick(g, 3, 1000) / 8.0, 200 + 100 * pick(g, 4, 4)
FROM generate_series(1, 60000) g;
VACUUM ANALYZE products, people, orders, metrics;

CREATE TABLE queries (n serial, name text, query text);
INSERT INTO queries (name, query) VALUES
('Metabase: by month', $$-- Metabase:: userID: 1 queryType: MBQL
    SELECT DATE_TRUNC('month', "public"."orders"."created_at") AS "created_at", SUM("public"."orders"."total") AS "sum"
    FROM "public"."orders" GROUP BY DATE_TRUNC('month', "public"."orders"."created_at")
    ORDER BY DATE_TRUNC('month', "public"."orders"."created_at") ASC$$),
('Metabase: by week', $$
    SELECT (DATE_TRUNC('week', (orders.created_at + INTERVAL '1 day')) + INTERVAL '-1 day') AS created_at, COUNT(*)
    FROM orders WHERE orders.status = 'paid' OR orders.status = 'sent' GROUP BY 1 ORDER BY 1$$),
('Metabase: implicit join', $$
    SELECT "products__via__product_id"."category", COUNT(*), AVG(orders.total) FROM orders
    LEFT JOIN products AS "products__via__product_id" ON orders.product_id = "products__via__product_id"."id"
    WHERE orders.created_at >= CAST(DATE '2025-09-01' + INTERVAL '-30 day' AS date) GROUP BY 1 ORDER BY 1$$),
('Metabase: two joins', $$
    SELECT people.source, products.category, SUM(CASE WHEN orders.paid THEN orders.total ELSE 0.0 END)
    FROM orders LEFT JOIN people ON orders.user_id = people.id LEFT JOIN products ON orders.product_id = products.id
    WHERE people.state = 'state 3' GROUP BY 1, 2$$),
('Metabase: bins', $$
    SELECT FLOOR((orders.total / 50.0)) * 50.0 AS total, COUNT(*) FROM orders
    GROUP BY FLOOR((orders.total / 50.0)) * 50.0$$),
('Metabase: saved question', $$
    SELECT source.status, COUNT(DISTINCT source.product_id) FROM (SELECT * FROM orders WHERE quantity > 2) AS source
    WHERE LOWER(source.status) LIKE '%n%' GROUP BY source.status$$),
('Metabase: JSON field', $$
    SELECT (orders.props #>> array['plan']::text[])::text AS plan, COUNT(*) FROM orders GROUP BY 1$$),
('Superset: time series', $$
    SELECT DATE_TRUNC('day', created_at) AS __timestamp, status AS status, sum(total * quantity) AS revenue
    FROM public.orders WHERE created_at >= TO_TIMESTAMP('2025-03-01 00:00:00.000000', 'YYYY-MM-DD HH24:MI:SS.US')
    AND created_at < TO_TIMESTAMP('2025-06-01 00:00:00.000000', 'YYYY-MM-DD HH24:MI:SS.US')
    GROUP BY DATE_TRUNC('day', created_at), status ORDER BY revenue DESC LIMIT 10000$$),
('Superset: series limit', $$
    SELECT DATE_TRUNC('month', created_at), status, count(*) FROM orders
    JOIN (SELECT status AS status__, count(*) AS mme_inner__ FROM orders GROUP BY status
        ORDER BY mme_inner__ DESC LIMIT 3) AS series_limit ON status = status__ GROUP BY 1, 2$$),
('Superset: filter values', $$SELECT DISTINCT status AS column_values FROM public.orders LIMIT 1000$$),
('Superset: share', $$
    SELECT product_id, count(*) FILTER (WHERE NOT paid) * 1.0 / count(*), max(discount) FROM orders
    WHERE status NOT IN ('void') GROUP BY product_id HAVING count(*) > 10$$),
('Grafana: time group', $$
    SELECT floor(extract(epoch from "time")/3600)*3600 AS "time", host AS metric, avg(value) FROM metrics
    WHERE "time" BETWEEN '2025-03-02T00:00:00Z' AND '2025-03-05T00:00:00Z' AND region IN ('region1', 'region2')
    GROUP BY 1, 2 ORDER BY 1$$),
('Grafana: variable', $$SELECT DISTINCT host FROM metrics WHERE region = 'region1' ORDER BY 1$$),
('Grafana: errors', $$
    SELECT date_bin('15 minutes', "time", '2025-01-01'), sum(CASE WHEN code >= 500 THEN 1 ELSE 0 END)::float / count(*)
    FROM metrics WHERE "time" > timestamptz '2025-03-07' - interval '2 days' GROUP BY 1 ORDER BY 1$$),
('Grafana: p95', $$
    SELECT region, percentile_cont(0.95) WITHIN GROUP (ORDER BY value) FROM metrics GROUP BY 1$$),
('Django: count', $$
    SELECT COUNT(*) AS "__count" FROM "orders" WHERE ("orders"."paid" AND UPPER("orders"."status"::text) = UPPER('Sent')
    AND NOT ("orders"."discount" > 2.0 AND "orders"."discount" IS NOT NULL))$$),
('Django: annotate', $$
    SELECT DATE_TRUNC('month', "orders"."created_at" AT TIME ZONE 'Europe/Paris') AS "month", COUNT("orders"."id")
    FROM "orders" INNER JOIN "people" ON ("orders"."user_id" = "people"."id")
    WHERE "people"."source" = 'source 2' GROUP BY 1$$),
('Django: JSON and arrays', $$
    SELECT COUNT(*) FROM "orders" WHERE ("orders"."props" @> '{"plan": "plan1"}'::jsonb
    AND ("orders"."props" -> 'size') = '7'::jsonb AND "orders"."tags" && ARRAY['tag1', 'tag2']::text[])$$),
('Django: date parts', $$
    SELECT COUNT(*) FROM "orders" WHERE EXTRACT(MONTH FROM "orders"."created_at" AT TIME ZONE 'UTC') = 3
    AND ("orders"."created_at" AT TIME ZONE 'UTC')::date >= '2025-03-10'::date$$),
('Django: page', $$
    SELECT "orders".* FROM "orders" WHERE "orders"."quantity" > 2 AND "orders"."status" = 'new'
    ORDER BY "orders"."total" DESC, "orders"."id" LIMIT 25$$),
('Rails: group count', $$
    SELECT COUNT(*) AS "count_all", "orders"."status" AS "orders_status" FROM "orders"
    WHERE "orders"."shipped_on" BETWEEN '2025-02-01' AND '2025-08-01' GROUP BY "orders"."status"$$),
('Rails: groupdate', $$
    SELECT SUM("orders"."total"), DATE_TRUNC('day', "orders"."created_at"::timestamptz AT TIME ZONE 'Etc/UTC')::date
    FROM "orders" WHERE ("orders"."created_at" IS NOT NULL) GROUP BY 2$$),
('Rails: tag cloud', $$
    SELECT tag, COUNT(*) FROM "orders", unnest("orders"."tags") AS tag WHERE "orders"."paid" GROUP BY tag$$),
('Rails: subquery', $$
    SELECT COUNT(*) FROM "orders" WHERE "orders"."product_id" IN
    (SELECT "products"."id" FROM "products" WHERE "products"."vendor" = 'vendor 3')$$),
('Rails: latest', $$
    SELECT "orders".* FROM "orders" WHERE "orders"."paid" = TRUE ORDER BY "orders"."created_at" DESC LIMIT 20 OFFSET 40$$),
('Rails: association', $$SELECT "orders".* FROM "orders" WHERE "orders"."user_id" = 77$$);

CREATE VIEW advice AS
SELECT * FROM gpubitmap_advise(VARIADIC ARRAY(SELECT query FROM queries ORDER BY n));
CREATE TABLE first_advice AS SELECT * FROM advice;

-- Each table gets one index, without the columns that queries only return.
DO $$ BEGIN EXECUTE (SELECT string_agg(statement, '; ') FROM first_advice); END $$;

SELECT relation, statement ~ 'note|title|email' AS has_extra,
    bytes BETWEEN pg_relation_size(indexrelid) / 2 AND pg_relation_size(indexrelid) * 2 AS is_near
FROM first_advice JOIN pg_index ON indrelid = relation AND NOT indisprimary
WHERE statement IS NOT NULL ORDER BY relation::text;

-- Every query is then served, and nothing more is advised.
SELECT name, substring(plan_nodes(query) FROM 'GpuBitmap\w+') AS served_by FROM queries ORDER BY n;
SELECT * FROM advice WHERE finding !~ 'it is served';

-- From a small sample ANALYZE finds a fraction of a long tail's values, but the size is still near.
CREATE TABLE pages AS SELECT repeat(md5(floor(power(100000, pick(g, 1, 1000000) / 1e6::float8))::text), 3) AS url
FROM generate_series(1, 100000) g;
ALTER TABLE pages ALTER url SET STATISTICS 30;
VACUUM ANALYZE pages;
SELECT statement, bytes FROM gpubitmap_advise($$SELECT count(*) FROM pages WHERE url = 'x'$$)
WHERE statement IS NOT NULL \gset
:statement;
SELECT abs(n_distinct) * CASE WHEN n_distinct < 0 THEN 100000 ELSE 1 END * 2
        < (SELECT count(DISTINCT url) FROM pages) AS is_undercounted,
    :bytes BETWEEN pg_indexes_size('pages') / 2 AND pg_indexes_size('pages') * 2 AS is_near
FROM pg_stats WHERE tablename = 'pages';
