# Rows that another transaction changes under UPDATE, DELETE or FOR UPDATE are tested again against
# the pushed conditions, and serializable transactions see their conflicts.

setup
{
	CREATE TABLE t (id int, a int, b int);
	INSERT INTO t SELECT g, g % 1000, 0 FROM generate_series(1, 3000) g;
	CREATE INDEX ti ON t USING gpubitmap (a, b);
	ANALYZE t;
}

teardown { DROP TABLE t; }

session one
setup { SET enable_seqscan = off; }
step begin1 { BEGIN; }
step serial1 { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step move { UPDATE t SET a = CASE id WHEN 7 THEN 8 ELSE a END, id = -id WHERE a = 7 AND id < 2000; }
step count1 { SELECT count(*) FROM t WHERE a = 5000; }
step insert1 { INSERT INTO t VALUES (0, 6000, 0); }
step commit1 { COMMIT; }

session two
setup { SET enable_seqscan = off; }
step serial2 { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step plan { EXPLAIN (COSTS OFF) SELECT id FROM t WHERE a = 7 AND b = 0 FOR UPDATE; }
step lock { SELECT id FROM t WHERE a = 7 AND b = 0 FOR UPDATE; }
step update { UPDATE t SET b = 1 WHERE a = 7 AND b = 0 RETURNING id; }
step delete { DELETE FROM t WHERE a = 7 OR b = 1 RETURNING id; }
step plan_count { EXPLAIN (COSTS OFF) SELECT count(*) FROM t WHERE a = 6000; }
step count2 { SELECT count(*) FROM t WHERE a = 6000; }
step insert2 { INSERT INTO t VALUES (0, 5000, 0); }
step commit2 { COMMIT; }

permutation plan begin1 move lock commit1
permutation begin1 move update commit1
permutation begin1 move delete commit1
permutation serial1 serial2 plan_count count1 count2 insert1 insert2 commit1 commit2
