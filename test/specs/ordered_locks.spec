# A row of an ordered scan that another transaction changes is tested again, whatever its new key.

setup
{
	CREATE TABLE jobs (id int, rank int, state int);
	INSERT INTO jobs SELECT g, g, 0 FROM generate_series(1, 3000) g;
	CREATE INDEX ON jobs USING gpubitmap (rank, state);
	ANALYZE jobs;
}

teardown { DROP TABLE jobs; }

session one
step begin1 { BEGIN; }
step change { UPDATE jobs SET state = (id = 1)::int, rank = 5000 WHERE id <= 2; }
step commit1 { COMMIT; }

session two
setup { SET enable_sort = off; }
step plan { EXPLAIN (COSTS OFF) SELECT * FROM jobs WHERE state = 0 ORDER BY rank LIMIT 3 FOR UPDATE; }
step lock { SELECT * FROM jobs WHERE state = 0 ORDER BY rank LIMIT 3 FOR UPDATE; }
step skip { SELECT * FROM jobs WHERE state = 0 ORDER BY rank LIMIT 3 FOR UPDATE SKIP LOCKED; }

# The subquery runs again for the changed row, and must still be in order.
step copy { UPDATE jobs j SET id = (SELECT id FROM jobs WHERE state = j.state - 1 ORDER BY rank DESC LIMIT 1) WHERE id = 1 RETURNING *; }

permutation plan begin1 change skip lock commit1
permutation begin1 change copy commit1
