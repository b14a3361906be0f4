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

CREATE FUNCTION gpubitmap_verdict_status()
	RETURNS TABLE (relation regclass, settled_pages bigint, unsettled_pages bigint,
		memory_bytes bigint, memory_full bool, lag_bytes bigint, rounds bigint, worker_pid int)
	AS 'MODULE_PATHNAME' LANGUAGE c PARALLEL RESTRICTED ROWS 10;
COMMENT ON FUNCTION gpubitmap_verdict_status() IS 'yields the rows of gpubitmap_verdicts';

CREATE VIEW gpubitmap_verdicts AS SELECT * FROM gpubitmap_verdict_status();
COMMENT ON VIEW gpubitmap_verdicts IS
	'shows, for each table, how many changed pages queries need not read';
GRANT SELECT ON gpubitmap_verdicts TO PUBLIC;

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
