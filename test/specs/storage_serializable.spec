# Write skew, in which a reader slips in after core has checked an insertion for conflicts, and
# before the row is in the pending list.  Only a second check, under the page's lock, sees it.

setup
{
	CREATE TABLE t (a int) WITH (autovacuum_enabled = off);
	CREATE TABLE other (a int);
	INSERT INTO t SELECT 0 FROM generate_series(1, 1000);
	CREATE INDEX ON t USING gpubitmap (a);
}

teardown { DROP TABLE t, other; }

session gate
setup { SELECT FROM pg_advisory_lock(4242); }
step start_list { INSERT INTO t VALUES (0); }
step open { SELECT FROM pg_advisory_unlock(4242); }

session writer
setup
{
	LOAD 'gpubitmap';
	SET gpubitmap.test_points = 'insert_tail_found:wait';
}
step w_read { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM other; }
step w_insert { INSERT INTO t VALUES (1); }
step w_commit { COMMIT; }

session reader
setup { SET enable_seqscan = off; }
step r_read { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT a FROM t WHERE a = 1; }
step r_insert { INSERT INTO other VALUES (1); }
step r_commit { COMMIT; }

# The row starts the list, or joins its tail.
permutation w_read w_insert r_read open r_insert w_commit r_commit
permutation start_list w_read w_insert r_read open r_insert w_commit r_commit
