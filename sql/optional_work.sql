-- A flush runs in a subtransaction, in the middle of a statement.  Whether that commits or is rolled
-- back, the statement keeps its snapshot, its queued triggers and its transition tables.
CREATE TABLE t (id int PRIMARY KEY, a int) WITH (autovacuum_enabled = off);
CREATE INDEX ti ON t USING gpubitmap (a) WITH (pending_limit = 8);
CREATE TABLE log (a int) WITH (autovacuum_enabled = off);
CREATE INDEX log_i ON log USING gpubitmap (a) WITH (pending_limit = 8);

CREATE FUNCTION log_row() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN INSERT INTO log VALUES (NEW.a); RETURN NULL; END';
CREATE FUNCTION log_all() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN INSERT INTO log SELECT a FROM added; RETURN NULL; END';
CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON t INITIALLY DEFERRED
    FOR EACH ROW EXECUTE FUNCTION log_row();
CREATE TRIGGER at_end AFTER INSERT ON t REFERENCING NEW TABLE added EXECUTE FUNCTION log_all();
CREATE FUNCTION is_empty() RETURNS bool STABLE LANGUAGE plpgsql
    AS 'BEGIN RETURN NOT EXISTS (SELECT FROM t WHERE id = 1); END';

-- Each statement is longer than all before it, and so outgrows their backing off.
CREATE PROCEDURE write() LANGUAGE plpgsql AS $$
BEGIN
    TRUNCATE t, log;
    INSERT INTO t SELECT g, g % 7 FROM generate_series(1, 1000) g WHERE is_empty() OR g < 0;
    COMMIT;
    INSERT INTO t SELECT g, g % 7 FROM generate_series(1, 2000) g ON CONFLICT (id) DO UPDATE SET a = 3;
    COMMIT;
    MERGE INTO t USING generate_series(1, 4000) g ON id = g
        WHEN MATCHED THEN UPDATE SET a = a + 1 WHEN NOT MATCHED THEN INSERT VALUES (g, g % 7);
    COMMIT;
    WITH moved AS (UPDATE t SET a = a + 1 RETURNING *) INSERT INTO t SELECT id + 4000, a FROM moved;
    COMMIT;
END $$;
CREATE VIEW state AS SELECT
    agrees('SELECT count(*), sum(a) FROM t WHERE a >= 0', 'scan', 'aggregate') AS t,
    agrees('SELECT count(*), sum(a) FROM log WHERE a >= 0', 'scan', 'aggregate') AS log,
    concat(gpubitmap_verify('ti', true), gpubitmap_verify('log_i', true)) = '' AS sound,
    segments > 0 AS flushed
FROM gpubitmap_space('ti');

CALL write();
TABLE state;

SET gpubitmap.test_points = 'flush_written:error';
SET client_min_messages = error;
CALL write();
TABLE state;
