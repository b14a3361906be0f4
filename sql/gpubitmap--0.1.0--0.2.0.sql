\echo Use "ALTER EXTENSION gpubitmap UPDATE TO '0.2.0'" to load this file. \quit

-- Release 0.1.0 named the library by $libdir, where alone pg_upgrade would then look for it.
DO $$
DECLARE
	definition pg_catalog.text;
BEGIN
	FOR definition IN
		SELECT pg_catalog.pg_get_functiondef(oid) FROM pg_catalog.pg_proc
		WHERE probin = '$libdir/gpubitmap' AND oid IN (
			SELECT objid FROM pg_catalog.pg_depend d JOIN pg_catalog.pg_extension e ON e.oid = refobjid
			WHERE deptype = 'e' AND extname = 'gpubitmap')
	LOOP
		EXECUTE pg_catalog.replace(definition, '$libdir/gpubitmap', 'MODULE_PATHNAME');
	END LOOP;
END
$$;

-- Citus does not copy an operator class to its workers, and refuses an index whose class belongs to
-- no extension.  So there each node makes the class for itself, and gives it to this extension.
ALTER FUNCTION gpubitmap_add_opclass(regtype) RENAME TO gpubitmap_add_local_opclass;
COMMENT ON FUNCTION gpubitmap_add_local_opclass(regtype) IS
	'does the work of gpubitmap_add_opclass on one server';

CREATE FUNCTION gpubitmap_add_opclass(type regtype) RETURNS void
	LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp
	SET citus.enable_ddl_propagation = off AS $$
DECLARE
	ours CONSTANT pg_extension := (SELECT e FROM pg_extension e WHERE extname = 'gpubitmap');
	schema CONSTANT regnamespace := ours.extnamespace;
	classes CONSTANT oid := 'pg_opclass'::regclass;
	class pg_opclass;
	member record;
	worker record;
BEGIN
	EXECUTE format('SELECT %s.gpubitmap_add_local_opclass($1)', schema) USING type;
	IF NOT EXISTS (SELECT FROM pg_extension WHERE extname = 'citus') THEN
		RETURN;
	END IF;

	WITH RECURSIVE bases (base) AS (
		SELECT type::oid
		UNION SELECT typbasetype FROM pg_type JOIN bases ON oid = base)
	SELECT c.* INTO class FROM pg_opclass c JOIN pg_am a ON a.oid = opcmethod
	WHERE amname = 'gpubitmap' AND opcdefault AND opcintype IN (TABLE bases);

	-- A built-in type has its class everywhere, and another extension's script runs on every node.
	IF NOT FOUND OR class.opcintype < 16384 OR EXISTS (
		SELECT FROM pg_depend
		WHERE (classid, objid, deptype) = (classes, class.oid, 'e') AND refobjid <> ours.oid)
	THEN
		RETURN;
	END IF;

	FOR member IN
		SELECT o.* FROM (VALUES ('pg_opfamily'::regclass::oid, class.opcfamily), (classes, class.oid))
			AS m (catalog, object), pg_identify_object(catalog, object, 0) o
		WHERE NOT EXISTS (
			SELECT FROM pg_depend WHERE (classid, objid, deptype) = (catalog, object, 'e'))
	LOOP
		EXECUTE format('ALTER EXTENSION gpubitmap ADD %s %s', member.type, member.identity);
	END LOOP;
	IF FOUND THEN
		RAISE NOTICE 'the class of type % now belongs to extension gpubitmap, as Citus requires', type
			USING HINT = 'Call gpubitmap_add_opclass on a new node, and before restoring a dump.';
	END IF;

	IF NOT citus_is_coordinator() THEN
		RETURN;
	END IF;
	FOR worker IN
		SELECT * FROM run_command_on_workers(format('SELECT %s.gpubitmap_add_opclass(%L)',
			schema, class.opcintype::regtype))
		WHERE NOT success
	LOOP
		RAISE object_not_in_prerequisite_state USING
			MESSAGE = format('could not make type %s indexable on node %s:%s',
				type, worker.nodename, worker.nodeport),
			DETAIL = worker.result,
			HINT = 'The workers must be up, and the creation of the type and of gpubitmap committed.';
	END LOOP;
END
$$;
COMMENT ON FUNCTION gpubitmap_add_opclass(regtype) IS
	'makes a type indexable by gpubitmap, from its default btree operator class';

CREATE FUNCTION gpubitmap_verdict_status()
	RETURNS TABLE (relation regclass, settled_pages bigint, unsettled_pages bigint,
		memory_bytes bigint, memory_full bool, lag_bytes bigint, rounds bigint, worker_pid int)
	AS 'MODULE_PATHNAME' LANGUAGE c PARALLEL RESTRICTED ROWS 10;
COMMENT ON FUNCTION gpubitmap_verdict_status() IS 'yields the rows of gpubitmap_verdicts';

CREATE VIEW gpubitmap_verdicts AS SELECT * FROM gpubitmap_verdict_status();
COMMENT ON VIEW gpubitmap_verdicts IS
	'shows, for each table, how many changed pages queries need not read';
GRANT SELECT ON gpubitmap_verdicts TO PUBLIC;

-- The view gains columns.  A function cannot, and users' objects may depend on either.
CREATE FUNCTION gpubitmap_service_status()
	RETURNS TABLE (gpu int, name text, state text, reason text, hint text, session_cpu_reason text,
		total_bytes bigint, limit_bytes bigint, cached_bytes bigint, pinned_bytes bigint,
		scratch_bytes bigint, cached_blobs bigint, cache_hits bigint, cache_misses bigint,
		evictions bigint, uploaded_bytes bigint, requests bigint, build_steps bigint,
		clients bigint, staging_bytes bigint, service_pid int, failures bigint, last_failure text,
		fallbacks_not_ready bigint, fallbacks_not_resident bigint, fallbacks_too_large bigint,
		fallbacks_out_of_memory bigint, fallbacks_failed bigint,
		derived_bytes bigint, derived_limit_bytes bigint, derived_evictions bigint,
		derived_refusals bigint,
		cpu_state text, cpu_reason text, cpu_service_pid int, cpu_failures bigint,
		cpu_fallbacks bigint, cpu_threads int, cpu_limit_bytes bigint, cpu_cached_bytes bigint,
		cpu_scratch_bytes bigint, cpu_evictions bigint, cpu_requests bigint)
	AS 'MODULE_PATHNAME', 'gpubitmap_gpu_status' LANGUAGE c PARALLEL RESTRICTED ROWS 1;
COMMENT ON FUNCTION gpubitmap_service_status() IS 'yields the rows of gpubitmap_gpus';
COMMENT ON FUNCTION gpubitmap_gpu_status() IS 'yields the first columns of gpubitmap_gpus';

CREATE OR REPLACE VIEW gpubitmap_gpus AS SELECT * FROM gpubitmap_service_status();

COMMENT ON FUNCTION gpubitmap_prewarm(regclass) IS
	'loads an index for the GPU, or for the CPU threads, and returns the bytes that it offered';

CREATE FUNCTION gpubitmap_scales(index regclass)
	RETURNS TABLE (segment int, column_name name, storage text, scale int, stray_values bigint)
	AS 'MODULE_PATHNAME' LANGUAGE c STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION gpubitmap_scales(regclass) IS
	'tells how each segment stores each numeric column';
REVOKE ALL ON FUNCTION gpubitmap_scales(regclass) FROM PUBLIC;

CREATE FUNCTION gpubitmap_advise(VARIADIC queries text[] DEFAULT '{}')
	RETURNS TABLE (relation regclass, finding text, statement text, bytes bigint)
	AS 'MODULE_PATHNAME' LANGUAGE c STRICT ROWS 20;
COMMENT ON FUNCTION gpubitmap_advise(text[]) IS
	'tells what keeps queries from the bitmaps, and proposes the indexes that would serve them';

-- A document is indexed by its properties: the path to each of its scalars, with the scalar.
CREATE OPERATOR CLASS jsonb_path_ops FOR TYPE pg_catalog.jsonb USING gpubitmap AS
	OPERATOR 6 pg_catalog.@> (pg_catalog.jsonb, pg_catalog.jsonb);
