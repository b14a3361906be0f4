-- Queries on which a cost model can go wrong.

-- join-expression: one shop is expected, and 1,000 come
SELECT sum(amount) FROM receipts JOIN shops ON id = shop WHERE id % 2 = 0 AND city % 2 = 0;

-- join-correlated: the last two conditions follow from the first
SELECT sum(amount) FROM receipts JOIN shops ON id = shop
WHERE brand < 5 AND format < 5 AND city IN (0, 1, 2, 3, 4, 20, 21, 22, 23, 24);

-- join-chain: the low estimate is of a table that is two joins away
SELECT sum(amount) FROM receipts JOIN shops ON shops.id = shop JOIN cities ON cities.id = city
WHERE state % 2 = 0 AND country + 1 > 0 AND shops.id <= 400;

-- join-subquery
SELECT sum(amount) FROM receipts
WHERE shop IN (SELECT max(id) FROM shops WHERE id % 2 = 0 AND city % 2 = 0 GROUP BY id - id % 4);

-- join-function
SELECT sum(amount) FROM receipts
JOIN (SELECT unnest(array_agg(id)) AS id FROM shops WHERE format < 5) ids ON id = shop;

-- join-outer
SELECT id, sum(amount) FROM shops LEFT JOIN receipts ON id = shop AND till < 10
WHERE id % 2 = 0 AND city % 2 = 0 GROUP BY id;

-- join-exists
SELECT count(*) FROM shops
WHERE id % 2 = 0 AND EXISTS (SELECT 1 FROM receipts WHERE shop = id AND amount = 7);

-- join-few: the estimate is right, and a nested loop is best
SELECT sum(amount) FROM receipts JOIN shops ON id = shop WHERE id IN (7, 8, 9);

-- long-like
SELECT count(*) FROM reviews WHERE body LIKE '%honey honey honey%';

-- long-function
SELECT count(*) FROM reviews WHERE upper(body) LIKE '%HONEY HONEY HONEY%';

-- long-after-filter: a sequential scan tries the function on three rows in five
SELECT count(*) FROM reviews WHERE stars > 2 AND upper(body) LIKE '%HONEY HONEY HONEY%';

-- long-groups
SELECT length(body), count(*) FROM reviews GROUP BY 1;

-- distinct-cards
SELECT count(DISTINCT card) FROM receipts;

-- distinct-times
SELECT count(DISTINCT paid) FROM receipts;

-- distinct-by-till
SELECT till, count(DISTINCT card) FROM receipts WHERE amount < 100 GROUP BY 1;

-- serializable-count
SET default_transaction_isolation = serializable;
SELECT count(*) FROM receipts WHERE amount > 10;

-- serializable-groups
SET default_transaction_isolation = serializable;
SELECT till, count(*), sum(amount) FROM receipts GROUP BY 1;

-- serializable-rows
SET default_transaction_isolation = serializable;
SELECT max(card + amount) FROM receipts WHERE amount < 200;

-- one-week: its rows lie on a fiftieth of the pages
SET random_page_cost = 4;
SELECT max(card + amount) FROM receipts WHERE paid >= '2025-06-02' AND paid < '2025-06-09';

-- one-quarter
SET random_page_cost = 4;
SELECT max(card + amount) FROM receipts WHERE paid >= '2025-10-01' AND till < 10;
