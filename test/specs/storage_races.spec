# Inserts, flushes, merges and VACUUM, each held at the moment when another could trip it up.
# The session "gate" holds the advisory lock at which test points wait.

setup
{
	CREATE TABLE t (id int, a int) WITH (autovacuum_enabled = off);
	CREATE PROCEDURE add(first int, last int) LANGUAGE sql
		AS 'INSERT INTO t SELECT g, g % 7 FROM generate_series(first, last) g';
	CALL add(1, 70000);
	CREATE INDEX ti ON t USING gpubitmap (a) WITH (pending_limit = 8);
	CREATE FUNCTION uses_index() RETURNS bool LANGUAGE plpgsql AS $$
	DECLARE
		plan json;
	BEGIN
		EXECUTE 'EXPLAIN (FORMAT JSON) SELECT by_index FROM state' INTO plan;
		RETURN plan::text ~ 'GpuBitmapScan';
	END $$;
	CREATE VIEW state AS SELECT
		(SELECT count(*) FROM t WHERE a = 3) AS by_index,
		(SELECT count(*) FROM t WHERE id % 7 = 3) AS by_heap,
		(SELECT sum(rows - dead_rows) FROM gpubitmap_info('ti')) AS in_segments,
		segments, pending_pages, gpubitmap_verify('ti', true)::text = '' AS sound
	FROM gpubitmap_space('ti');
}

teardown
{
	DROP VIEW state;
	DROP TABLE t;
	DROP ROUTINE add, uses_index;
}

session gate
setup { SELECT FROM pg_advisory_lock(4242); }
step open { SELECT FROM pg_advisory_unlock(4242); }

session held
setup { LOAD 'gpubitmap'; SET enable_seqscan = off; SET jit = off; }
step at_tail { SET gpubitmap.test_points = 'insert_tail_found:wait'; }
step at_flush { SET gpubitmap.test_points = 'flush_written:wait'; }
step at_merge { SET gpubitmap.test_points = 'merge_written:wait'; }
step at_old_merge { SET gpubitmap.test_points = 'old_merge_written:wait'; }
step at_young_cleaned { SET gpubitmap.test_points = 'young_segments_cleaned:wait'; }
step at_old_cleaned { SET gpubitmap.test_points = 'old_segments_cleaned:wait'; }
step at_meta { SET gpubitmap.test_points = 'view_meta_read:wait'; }
step insert_one { INSERT INTO t VALUES (80006, 3); }
step insert_page { CALL add(81001, 81340); }
step insert_pages { CALL add(82001, 83400); }
step vacuum { VACUUM (INDEX_CLEANUP ON, TRUNCATE OFF) t; }
step count { SELECT count(*) FROM t WHERE a = 3; }
step verify { SELECT gpubitmap_verify('ti'); }
teardown { RESET gpubitmap.test_points; }

session other
setup { SET enable_seqscan = off; SET jit = off; }
step few { CALL add(90001, 90100); }
step some { CALL add(91001, 92000); }
step many { CALL add(100001, 105000); }
step delete_few { DELETE FROM t WHERE id % 10 = 0; }
step delete_most { DELETE FROM t WHERE id % 10 <> 0; }
step delete_young { DELETE FROM t WHERE id BETWEEN 91001 AND 91200; }
step other_vacuum { VACUUM (INDEX_CLEANUP ON, TRUNCATE OFF) t; }
step fail_cleaning { SET gpubitmap.test_points = 'old_segments_cleaned:error'; }
step fail_cleanup { SET gpubitmap.test_points = 'vacuum_cleanup:error'; }
step concurrently { CREATE INDEX CONCURRENTLY second ON t USING gpubitmap (id); }
step verify_second { SELECT gpubitmap_verify('second', true); }
step state { TABLE state; }
teardown { RESET gpubitmap.test_points; }

session late
setup { SET enable_seqscan = off; SET jit = off; }
step plan { SELECT uses_index(); }
step successor { INSERT INTO t VALUES (80013, 3)
	RETURNING ctid < (SELECT ctid FROM t WHERE id = 91201) AS reuses_tid; }
step late_state { SELECT by_index, by_heap, sound FROM state; }

permutation plan open

# The tail that an inserter has found is flushed, and its page is reused.
permutation few at_tail insert_one many open state

# Other inserters add to a short list during a flush, flush during a merge, and lose rows to neither.
permutation at_flush insert_page many state open state
permutation at_merge insert_pages many state open state

# VACUUM waits for a merge, so that the merge cannot carry dead rows past it.
permutation some delete_few at_merge insert_pages other_vacuum open late_state

# Nor can a merge start while VACUUM cleans young segments, although inserters flush.
permutation some delete_few at_young_cleaned vacuum many state open state

# Inserters flush and merge while VACUUM works on old segments, and leave its pages alone.
permutation some delete_few at_old_cleaned vacuum many state open state
permutation delete_most at_old_merge vacuum many state open state

# A reader that has read the metapage finds its directory and its pending pages reused.
permutation few at_meta count many open state

# One VACUUM removes young rows and fails, the next frees their TIDs, and a new row takes one.
permutation some delete_young at_meta verify fail_cleaning other_vacuum fail_cleanup other_vacuum
	successor open

# A concurrent build takes in the rows of a transaction that it had to wait for.
permutation at_tail insert_one concurrently open verify_second
