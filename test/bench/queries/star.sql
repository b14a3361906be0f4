-- The 13 queries of O'Neil's Star Schema Benchmark.

-- Q1.1
SELECT sum(lo_extendedprice * lo_discount)
FROM lineorder
JOIN dates ON d_datekey = lo_orderdate
WHERE d_year = 1993 AND lo_discount BETWEEN 1 AND 3 AND lo_quantity < 25;

-- Q1.2
SELECT sum(lo_extendedprice * lo_discount)
FROM lineorder
JOIN dates ON d_datekey = lo_orderdate
WHERE d_yearmonthnum = 199401 AND lo_discount BETWEEN 4 AND 6 AND lo_quantity BETWEEN 26 AND 35;

-- Q1.3
SELECT sum(lo_extendedprice * lo_discount)
FROM lineorder
JOIN dates ON d_datekey = lo_orderdate
WHERE d_weeknuminyear = 6 AND d_year = 1994 AND lo_discount BETWEEN 5 AND 7
    AND lo_quantity BETWEEN 26 AND 35;

-- Q2.1
SELECT d_year, p_brand, sum(lo_revenue)
FROM lineorder
JOIN dates ON d_datekey = lo_orderdate
JOIN part ON p_partkey = lo_partkey
JOIN supplier ON s_suppkey = lo_suppkey
WHERE p_category = 'MFGR#12' AND s_region = 'AMERICA'
GROUP BY 1, 2 ORDER BY 1, 2;

-- Q2.2
SELECT d_year, p_brand, sum(lo_revenue)
FROM lineorder
JOIN dates ON d_datekey = lo_orderdate
JOIN part ON p_partkey = lo_partkey
JOIN supplier ON s_suppkey = lo_suppkey
WHERE p_brand BETWEEN 'MFGR#2221' AND 'MFGR#2228' AND s_region = 'ASIA'
GROUP BY 1, 2 ORDER BY 1, 2;

-- Q2.3
SELECT d_year, p_brand, sum(lo_revenue)
FROM lineorder
JOIN dates ON d_datekey = lo_orderdate
JOIN part ON p_partkey = lo_partkey
JOIN supplier ON s_suppkey = lo_suppkey
WHERE p_brand = 'MFGR#2221' AND s_region = 'EUROPE'
GROUP BY 1, 2 ORDER BY 1, 2;

-- Q3.1
SELECT c_nation, s_nation, d_year, sum(lo_revenue)
FROM lineorder
JOIN customer ON c_custkey = lo_custkey
JOIN supplier ON s_suppkey = lo_suppkey
JOIN dates ON d_datekey = lo_orderdate
WHERE c_region = 'ASIA' AND s_region = 'ASIA' AND d_year BETWEEN 1992 AND 1997
GROUP BY 1, 2, 3 ORDER BY 3, 4 DESC;

-- Q3.2
SELECT c_city, s_city, d_year, sum(lo_revenue)
FROM lineorder
JOIN customer ON c_custkey = lo_custkey
JOIN supplier ON s_suppkey = lo_suppkey
JOIN dates ON d_datekey = lo_orderdate
WHERE c_nation = 'UNITED STATES' AND s_nation = 'UNITED STATES' AND d_year BETWEEN 1992 AND 1997
GROUP BY 1, 2, 3 ORDER BY 3, 4 DESC;

-- Q3.3
SELECT c_city, s_city, d_year, sum(lo_revenue)
FROM lineorder
JOIN customer ON c_custkey = lo_custkey
JOIN supplier ON s_suppkey = lo_suppkey
JOIN dates ON d_datekey = lo_orderdate
WHERE c_city IN ('UNITED KI1', 'UNITED KI5') AND s_city IN ('UNITED KI1', 'UNITED KI5')
    AND d_year BETWEEN 1992 AND 1997
GROUP BY 1, 2, 3 ORDER BY 3, 4 DESC;

-- Q3.4
SELECT c_city, s_city, d_year, sum(lo_revenue)
FROM lineorder
JOIN customer ON c_custkey = lo_custkey
JOIN supplier ON s_suppkey = lo_suppkey
JOIN dates ON d_datekey = lo_orderdate
WHERE c_city IN ('UNITED KI1', 'UNITED KI5') AND s_city IN ('UNITED KI1', 'UNITED KI5')
    AND d_yearmonth = 'Dec1997'
GROUP BY 1, 2, 3 ORDER BY 3, 4 DESC;

-- Q4.1
SELECT d_year, c_nation, sum(lo_revenue - lo_supplycost)
FROM lineorder
JOIN dates ON d_datekey = lo_orderdate
JOIN customer ON c_custkey = lo_custkey
JOIN supplier ON s_suppkey = lo_suppkey
JOIN part ON p_partkey = lo_partkey
WHERE c_region = 'AMERICA' AND s_region = 'AMERICA' AND p_mfgr IN ('MFGR#1', 'MFGR#2')
GROUP BY 1, 2 ORDER BY 1, 2;

-- Q4.2
SELECT d_year, s_nation, p_category, sum(lo_revenue - lo_supplycost)
FROM lineorder
JOIN dates ON d_datekey = lo_orderdate
JOIN customer ON c_custkey = lo_custkey
JOIN supplier ON s_suppkey = lo_suppkey
JOIN part ON p_partkey = lo_partkey
WHERE c_region = 'AMERICA' AND s_region = 'AMERICA' AND p_mfgr IN ('MFGR#1', 'MFGR#2')
    AND d_year IN (1997, 1998)
GROUP BY 1, 2, 3 ORDER BY 1, 2, 3;

-- Q4.3
SELECT d_year, s_city, p_brand, sum(lo_revenue - lo_supplycost)
FROM lineorder
JOIN dates ON d_datekey = lo_orderdate
JOIN customer ON c_custkey = lo_custkey
JOIN supplier ON s_suppkey = lo_suppkey
JOIN part ON p_partkey = lo_partkey
WHERE c_region = 'AMERICA' AND s_nation = 'UNITED STATES' AND d_year IN (1997, 1998)
    AND p_category = 'MFGR#14'
GROUP BY 1, 2, 3 ORDER BY 1, 2, 3;
