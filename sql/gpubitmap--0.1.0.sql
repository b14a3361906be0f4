\echo Use "CREATE EXTENSION gpubitmap" to load this file. \quit

CREATE FUNCTION gpubitmap_handler(internal) RETURNS index_am_handler
	AS 'MODULE_PATHNAME' LANGUAGE c;

CREATE ACCESS METHOD gpubitmap TYPE INDEX HANDLER gpubitmap_handler;
COMMENT ON ACCESS METHOD gpubitmap IS 'compressed bitmap index access method';

-- Operator classes

CREATE FUNCTION gpubitmap_add_opclass(type regtype) RETURNS void
	LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	btree CONSTANT oid := (SELECT oid FROM pg_am WHERE amname = 'btree');
	ours CONSTANT oid := (SELECT oid FROM pg_am WHERE amname = 'gpubitmap');
	base pg_type := (SELECT t FROM pg_type t WHERE t.oid = type);
	class pg_opclass;
	schema regnamespace;
	family_name text;
	family oid;
	members text;
BEGIN
	WHILE base.typtype = 'd' LOOP
		base := (SELECT t FROM pg_type t WHERE t.oid = base.typbasetype);
	END LOOP;
	SELECT * INTO class FROM pg_opclass
	WHERE opcmethod = btree AND opcintype = base.oid AND opcdefault;

	-- A type without a class of its own may share one, as varchar, enums and arrays do.
	IF EXISTS (
		SELECT FROM pg_opclass
		WHERE opcmethod = ours AND opcdefault
			AND (opcintype = base.oid OR class.oid IS NULL AND (
				base.typtype IN ('c', 'e', 'm', 'r')
				OR base.typsubscript = 'array_subscript_handler'::regproc
				OR opcintype IN (SELECT casttarget FROM pg_cast
					WHERE castsource = base.oid AND castmethod = 'b' AND castcontext = 'i'))))
	THEN
		RAISE NOTICE 'type % can already be indexed by gpubitmap, skipping', type;
		RETURN;
	ELSIF class.oid IS NULL THEN
		RAISE undefined_object USING
			MESSAGE = format('type %s has no default btree operator class', type),
			HINT = 'Index an expression that yields a sortable type, such as a cast to text.';
	END IF;

	-- pg_dump skips what is in pg_catalog.
	schema := coalesce(nullif(class.opcnamespace, 'pg_catalog'::regnamespace::oid),
		(SELECT extnamespace FROM pg_extension WHERE extname = 'gpubitmap'));
	family_name := (SELECT opfname FROM pg_opfamily WHERE oid = class.opcfamily);
	IF NOT EXISTS (SELECT FROM pg_opfamily
		WHERE opfmethod = ours AND opfname = family_name AND opfnamespace = schema)
	THEN
		EXECUTE format('CREATE OPERATOR FAMILY %s.%I USING gpubitmap', schema, family_name);
	END IF;
	family := (SELECT oid FROM pg_opfamily
		WHERE opfmethod = ours AND opfname = family_name AND opfnamespace = schema);

	-- The class takes the type's own members.  Cross-type ones join the family once both of their
	-- types have a class in it.
	FOR members IN
		SELECT CASE WHEN lefttype = righttype
			THEN format('CREATE OPERATOR CLASS %s.%I DEFAULT FOR TYPE %s USING gpubitmap '
				'FAMILY %s.%I AS ', schema, class.opcname, base.oid::regtype, schema, family_name)
			ELSE format('ALTER OPERATOR FAMILY %s.%I USING gpubitmap ADD ', schema, family_name)
			END || string_agg(member, ', ' ORDER BY member)
		FROM (
			SELECT amoplefttype, amoprighttype,
				format('OPERATOR %s %s', amopstrategy, amopopr::regoperator)
			FROM pg_amop WHERE amopfamily = class.opcfamily
			UNION ALL
			SELECT amproclefttype, amprocrighttype,
				format('FUNCTION 1 (%s, %s) %s', amproclefttype::regtype,
					amprocrighttype::regtype, amproc::oid::regprocedure)
			FROM pg_amproc WHERE amprocfamily = class.opcfamily AND amprocnum = 1
		) AS m (lefttype, righttype, member)
		WHERE base.oid IN (lefttype, righttype)
			AND ARRAY[lefttype, righttype] <@
				(base.oid || ARRAY(SELECT opcintype FROM pg_opclass WHERE opcfamily = family))
		GROUP BY lefttype, righttype
		ORDER BY lefttype <> righttype, lefttype, righttype
	LOOP
		EXECUTE members;
	END LOOP;
END
$$;
COMMENT ON FUNCTION gpubitmap_add_opclass(regtype) IS
	'makes a type indexable by gpubitmap, from its default btree operator class';

-- An array is indexed by its elements, which their own type orders.
CREATE OPERATOR CLASS array_ops DEFAULT FOR TYPE pg_catalog.anyarray USING gpubitmap AS
	OPERATOR 6 pg_catalog.@> (pg_catalog.anyarray, pg_catalog.anyarray),
	OPERATOR 7 pg_catalog.&& (pg_catalog.anyarray, pg_catalog.anyarray);

SELECT gpubitmap_add_opclass(c.opcintype::pg_catalog.regtype)
FROM pg_catalog.pg_opclass c JOIN pg_catalog.pg_am a ON a.oid = c.opcmethod
WHERE a.amname = 'btree' AND c.opcdefault AND c.opcname <> 'array_ops'
	AND c.oid < 16384::pg_catalog.oid -- built in
ORDER BY c.oid;

-- Inspection and maintenance

CREATE FUNCTION gpubitmap_info(index regclass)
	RETURNS TABLE (segment int, column_name name, rows bigint, dead_rows bigint,
		distinct_values bigint, null_rows bigint, encoding text, coding text, bytes bigint,
		first_block bigint, last_block bigint)
	AS 'MODULE_PATHNAME' LANGUAGE c STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION gpubitmap_info(regclass) IS 'describes each column of each segment';

CREATE FUNCTION gpubitmap_space(index regclass, OUT segments int, OUT pages bigint,
		OUT segment_pages bigint, OUT pending_pages bigint, OUT free_pages bigint,
		OUT orphaned_pages bigint)
	AS 'MODULE_PATHNAME' LANGUAGE c STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION gpubitmap_space(regclass) IS 'tells what an index''s pages are used for';

CREATE FUNCTION gpubitmap_verify(index regclass, heapallindexed bool DEFAULT false) RETURNS void
	AS 'MODULE_PATHNAME' LANGUAGE c STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION gpubitmap_verify(regclass, bool) IS 'raises an error if an index is corrupted';

-- As with amcheck, these are for superusers and for whomever they are granted to.
REVOKE ALL ON FUNCTION gpubitmap_info(regclass), gpubitmap_space(regclass),
	gpubitmap_verify(regclass, bool) FROM PUBLIC;

CREATE FUNCTION gpubitmap_compact(index regclass) RETURNS void
	AS 'MODULE_PATHNAME' LANGUAGE c STRICT;
COMMENT ON FUNCTION gpubitmap_compact(regclass) IS 'flushes pending rows and merges segments';

CREATE FUNCTION gpubitmap_prewarm(index regclass) RETURNS bigint
	AS 'MODULE_PATHNAME' LANGUAGE c STRICT;
COMMENT ON FUNCTION gpubitmap_prewarm(regclass) IS
	'loads an index into GPU memory, and returns the bytes that it offered';

CREATE FUNCTION gpubitmap_gpu_status()
	RETURNS TABLE (gpu int, name text, state text, reason text, hint text, session_cpu_reason text,
		total_bytes bigint, limit_bytes bigint, cached_bytes bigint, pinned_bytes bigint,
		scratch_bytes bigint, cached_blobs bigint, cache_hits bigint, cache_misses bigint,
		evictions bigint, uploaded_bytes bigint, requests bigint, build_steps bigint,
		clients bigint, staging_bytes bigint, service_pid int, failures bigint, last_failure text)
	AS 'MODULE_PATHNAME' LANGUAGE c PARALLEL RESTRICTED ROWS 1;
COMMENT ON FUNCTION gpubitmap_gpu_status() IS 'yields the rows of gpubitmap_gpus';

CREATE VIEW gpubitmap_gpus AS SELECT * FROM gpubitmap_gpu_status();
COMMENT ON VIEW gpubitmap_gpus IS 'shows each GPU''s state and work, or why none is in use';
GRANT SELECT ON gpubitmap_gpus TO PUBLIC;
