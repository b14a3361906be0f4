-- Rows that a policy or a barrier hides show in no answer, no error and no user's function.
CREATE TABLE t (id int, tenant int, amount numeric, secret text, divisor int);
INSERT INTO t SELECT g, g % 4, g % 5, CASE WHEN g % 4 = 1 THEN 'open' ELSE 'hidden' END, (g % 4 = 1)::int
FROM generate_series(1, 8000) g;
CREATE INDEX ON t USING gpubitmap (tenant, amount, secret, divisor);
CREATE TABLE allowed AS SELECT g AS id FROM generate_series(1, 100) g;
CREATE VIEW barred WITH (security_barrier) AS SELECT * FROM t WHERE tenant = 1;
CREATE FUNCTION peek(value text) RETURNS bool LANGUAGE plpgsql IMMUTABLE COST 0.0001 AS $$
BEGIN
    ASSERT value <> 'hidden', 'saw a hidden value';
    RETURN true;
END $$;
VACUUM ANALYZE t;
CREATE ROLE regress_gpubitmap_tenant;
GRANT SELECT ON t, allowed, barred TO regress_gpubitmap_tenant;
ALTER TABLE t ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON t USING (tenant = 1);

SET ROLE regress_gpubitmap_tenant;
SELECT agrees($$SELECT count(*) FROM t WHERE secret <> ''$$, 'aggregate');
SELECT agrees('SELECT secret, min(secret), count(DISTINCT tenant) FROM t GROUP BY 1', 'aggregate');
SELECT agrees('SELECT id FROM t WHERE peek(secret)', 'filtered');
SELECT agrees('SELECT id FROM t WHERE 1 / divisor = 1', 'filtered');
SELECT agrees('SELECT id FROM barred WHERE peek(secret)', 'filtered');
SELECT agrees($$SELECT id FROM barred WHERE secret = 'hidden'$$);

-- A FILTER sees the values of hidden rows only if it is leakproof, like a WHERE clause.
SELECT agrees($$SELECT count(*) FILTER (WHERE secret = 'hidden'), count(secret) FROM t$$, 'aggregate');
SELECT part, a.plan ~ 'GpuBitmapAggregate' AS from_bitmaps, a.lines
FROM unnest(ARRAY[
    $$count(*) FILTER (WHERE secret || repeat('a', 100000) LIKE 'hid' || repeat('%a', 99000))$$,
    $$count(CASE WHEN secret LIKE 'hid%' THEN 1 END)$$,
    'count(*) FILTER (WHERE amount = 2)',
    'count(lower(secret))']) part,
    answer(format('SELECT %s FROM t', part), 'aggregate') a;

-- Equality on numeric is not leakproof, so it waits for the policy.
EXPLAIN (COSTS OFF) SELECT id FROM t WHERE amount = 2 AND divisor = 1;

RESET ROLE;
ALTER POLICY own ON t USING (id IN (SELECT id FROM allowed));
SET ROLE regress_gpubitmap_tenant;
SELECT agrees('SELECT count(*) FROM t WHERE tenant = 1', 'filtered');
SELECT count(*) FROM t WHERE tenant = 1;
SELECT count(*) FROM t;

RESET ROLE;
DROP OWNED BY regress_gpubitmap_tenant;
DROP ROLE regress_gpubitmap_tenant;
