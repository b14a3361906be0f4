-- Joins in the manner of TPC-H, whose dimensions are large, chained, or joined to each other.

-- top-purchases: a group for each row of a large dimension
SELECT p_id, p_placed, sum(i_price * (1 - i_discount)) AS revenue
FROM buyers JOIN purchases ON p_buyer = b_id JOIN items ON i_purchase = p_id
WHERE b_segment = 1 AND p_placed < '2022-06-01' AND i_shipped > '2022-06-01'
GROUP BY 1, 2 ORDER BY revenue DESC, p_id LIMIT 10;

-- late-purchases: the large table is on the inner side of a semi join
SELECT p_priority, count(*) FROM purchases
WHERE p_placed BETWEEN '2021-01-01' AND '2021-04-01'
AND EXISTS (SELECT 1 FROM items WHERE i_purchase = p_id AND i_quantity > 40) GROUP BY 1;

-- local-trade: two dimensions are joined to each other
SELECT l_name, sum(i_price * (1 - i_discount))
FROM items JOIN purchases ON p_id = i_purchase JOIN buyers ON b_id = p_buyer
JOIN makers ON m_id = i_maker AND m_land = b_land JOIN lands ON l_id = m_land
WHERE l_region = 2 AND p_placed BETWEEN '2021-01-01' AND '2022-01-01' GROUP BY 1;

-- two-lands: a condition on two dimensions
SELECT m_land, b_land, extract(year FROM i_shipped), sum(i_price * (1 - i_discount))
FROM items JOIN purchases ON p_id = i_purchase JOIN buyers ON b_id = p_buyer JOIN makers ON m_id = i_maker
WHERE (m_land = 6 AND b_land = 7 OR m_land = 7 AND b_land = 6) GROUP BY 1, 2, 3;

-- market-share
SELECT extract(year FROM p_placed), sum(CASE WHEN m_land = 2 THEN i_price ELSE 0 END), sum(i_price)
FROM items JOIN purchases ON p_id = i_purchase JOIN buyers ON b_id = p_buyer JOIN lands ON l_id = b_land
JOIN makers ON m_id = i_maker JOIN goods ON g_id = i_good
WHERE l_region = 1 AND g_brand = 3 AND g_size < 10 GROUP BY 1;

-- by-name: the filter is on a column that has no index
SELECT l_name, sum(i_price * i_quantity) FROM items JOIN goods ON g_id = i_good
JOIN makers ON m_id = i_maker JOIN lands ON l_id = m_land WHERE g_name LIKE '%an%' GROUP BY 1;

-- top-buyers: the groups are wide and many
SELECT b_id, b_name, sum(i_price) AS revenue
FROM buyers JOIN purchases ON p_buyer = b_id JOIN items ON i_purchase = p_id
WHERE p_placed BETWEEN '2021-01-01' AND '2021-04-01' AND i_discount < 0.03
GROUP BY 1, 2 ORDER BY revenue DESC, b_id LIMIT 20;

-- priorities: no filter on a large dimension
SELECT i_mode, count(*) FILTER (WHERE p_priority < 3), count(*) FILTER (WHERE p_priority >= 3)
FROM items JOIN purchases ON p_id = i_purchase WHERE i_shipped BETWEEN '2021-01-01' AND '2022-01-01' GROUP BY 1;

-- promotions
SELECT sum(CASE WHEN g_name LIKE 'a%' THEN i_price ELSE 0 END), sum(i_price)
FROM items JOIN goods ON g_id = i_good WHERE i_shipped BETWEEN '2021-01-01' AND '2021-02-01';

-- small-orders: a correlated subquery
SELECT sum(i_price) FROM items JOIN goods ON g_id = i_good WHERE g_brand = 3 AND g_size = 7 AND g_id < 3000
AND i_quantity < (SELECT 0.5 * avg(i_quantity) FROM items WHERE i_good = g_id);

-- either-brand: each arm has conditions on both sides
SELECT sum(i_price * (1 - i_discount)) FROM items JOIN goods ON g_id = i_good
WHERE g_brand = 1 AND g_size < 5 AND i_quantity < 10 OR g_brand = 2 AND g_size < 10 AND i_quantity > 40;

-- idle-buyers
SELECT b_land, count(*) FROM buyers WHERE b_id NOT IN (SELECT p_buyer FROM purchases WHERE p_priority = 1) GROUP BY 1;

-- one-purchase: few rows of the fact table, and a large dimension
SELECT p_priority, count(*) FROM items JOIN purchases ON p_id = i_purchase WHERE i_good = 77 GROUP BY 1;

-- median: the aggregate is not served, and the scan is narrowed
SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY i_price) FROM items
JOIN goods ON g_id = i_good JOIN makers ON m_id = i_maker WHERE g_brand = 3 AND m_land < 5;

-- many-rows: so is this, but most rows remain
SELECT max(i_price::text || g_name) FROM items JOIN goods ON g_id = i_good WHERE g_brand < 11;
