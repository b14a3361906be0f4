-- A function or aggregate that the bitmaps stand in for needs EXECUTE, as if it were called.
CREATE TABLE sales AS
SELECT g % 100 AS amount, (g % 7)::smallint AS shop, timestamp '2025-01-01' + g * interval '1 hour' AS sold,
    'n' || g % 3 AS name
FROM generate_series(1, 10000) g;
CREATE INDEX ON sales USING gpubitmap (amount, shop, sold, name);
VACUUM ANALYZE sales;
CREATE ROLE regress_gpubitmap_clerk;
GRANT SELECT ON sales TO regress_gpubitmap_clerk;

-- The error that the query raises for the clerk, who lacks the function, when it is run one way.
CREATE FUNCTION refusal(revoked regprocedure, query text, way text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    IF way <> 'seqscan' THEN
        PERFORM agrees(query, way);
    END IF;
    EXECUTE format('REVOKE EXECUTE ON FUNCTION %s FROM PUBLIC', revoked);
    SET LOCAL ROLE regress_gpubitmap_clerk;
    PERFORM answer(query, way);
    RAISE insufficient_privilege USING MESSAGE = 'allowed';
EXCEPTION WHEN insufficient_privilege THEN
    RETURN SQLERRM;
END $$;

SELECT refusal(revoked::regprocedure, query, way),
    refusal(revoked::regprocedure, query, way) = refusal(revoked::regprocedure, query, 'seqscan') AS as_without_index
FROM (VALUES
    ('sum(int)', 'SELECT sum(amount) FROM sales', 'aggregate'),
    ('max(int)', 'SELECT shop FROM sales GROUP BY 1 HAVING max(amount) > 0', 'aggregate'),
    ('"numeric"(int)', 'SELECT sum(amount::numeric) FROM sales', 'aggregate'),
    ('int2eq(int2, int2)', 'SELECT shop, count(*) FROM sales GROUP BY 1', 'aggregate'),
    ('upper(text)', 'SELECT upper(name), count(*) FROM sales GROUP BY 1', 'aggregate'),
    ('int2lt(int2, int2)', 'SELECT count(*) FILTER (WHERE shop < 3::int2) FROM sales', 'aggregate'),
    ('date_trunc(text, timestamp)',
        $$SELECT count(*) FROM sales WHERE date_trunc('year', sold) = '2025-01-01'$$, 'aggregate'),
    ('int24lt(int2, int4)', 'SELECT amount FROM sales WHERE shop < 1', 'scan'),
    ('int2eq(int2, int2)', $$SELECT amount FROM sales WHERE shop = ANY ('{1, 2}')$$, 'scan'),
    ('int24lt(int2, int4)', 'SELECT amount FROM sales WHERE shop < 1', 'bitmap')
) cases (revoked, query, way);

-- A saved plan is checked for whoever runs it.
SET enable_seqscan = off;
PREPARE total AS SELECT sum(amount) FROM sales;
SELECT plan_nodes('EXECUTE total');
BEGIN;
REVOKE EXECUTE ON FUNCTION sum(int) FROM PUBLIC;
EXECUTE total;
SET ROLE regress_gpubitmap_clerk;
EXECUTE total;
ROLLBACK;

DROP OWNED BY regress_gpubitmap_clerk;
DROP ROLE regress_gpubitmap_clerk;
