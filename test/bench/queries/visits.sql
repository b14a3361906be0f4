-- The kinds of query that web analytics sends.

-- users
SELECT count(DISTINCT user_id) FROM visits;

-- users-by-region
SELECT region, count(DISTINCT user_id) FROM visits GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10;

-- daily-users
SELECT date_trunc('day', ts), count(*), count(DISTINCT user_id)
FROM visits
WHERE site = 3
GROUP BY 1 ORDER BY 1;

-- top-users
SELECT user_id, count(*) FROM visits GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10;

-- top-urls
SELECT url, count(*) FROM visits GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10;

-- site-top-urls
SELECT url, count(*)
FROM visits
WHERE site = 3 AND NOT is_refresh AND ts >= '2025-06-08'
GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10;

-- top-phrases
SELECT phrase, count(*) FROM visits WHERE phrase IS NOT NULL GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10;

-- substring
SELECT count(*) FROM visits WHERE url LIKE '%newsletter%';

-- revenue: rounded in two steps, so that DuckDB breaks ties as PostgreSQL does
SELECT device, sum(revenue), avg(load_s)::numeric(20, 10)::numeric(16, 6)
FROM visits
WHERE NOT is_refresh
GROUP BY 1 ORDER BY 1;

-- p95
SELECT device, percentile_disc(0.95) WITHIN GROUP (ORDER BY load_s)
FROM visits
WHERE site < 10
GROUP BY 1 ORDER BY 1;

-- heat-map
SELECT extract(dow FROM ts), extract(hour FROM ts), count(*)
FROM visits
WHERE region < 5
GROUP BY 1, 2 ORDER BY 1, 2;

-- newest
SELECT * FROM visits WHERE device = 'model 7' AND width > 1000 ORDER BY ts DESC, id DESC LIMIT 25;

-- largest
SELECT id, url, revenue
FROM visits
WHERE region < 100 AND revenue IS NOT NULL ORDER BY revenue DESC, id LIMIT 25;
