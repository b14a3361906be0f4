-- A dictionary is in its collation's order, whether that agrees with the bytes in long runs, short ones or none.
CALL create_case_blind_collation('blind');
CREATE TABLE words AS
SELECT 'same'::text AS one, to_char(g, 'FM0000') AS one_run, (ARRAY['a', 'A'])[1 + g % 2] || to_char(g / 3, 'FM0000') AS two_runs,
    to_char(g / 40, 'FM00') || (ARRAY['a', 'B', '_', 'b'])[1 + g % 4] || g % 40 AS local_runs,
    to_char(g / 2, 'FM0000') || (ARRAY['a', 'B'])[1 + g % 2] AS pairs, encode(sha256(g::text::bytea), 'base64') AS mixed
FROM generate_series(1, 3000) g;
CREATE INDEX words_index ON words USING gpubitmap (one COLLATE blind, one_run COLLATE blind, two_runs COLLATE blind,
    local_runs COLLATE blind, pairs COLLATE blind, mixed COLLATE blind);
VACUUM (FREEZE, ANALYZE) words;
SELECT gpubitmap_verify('words_index');

-- The counts depend on whether there is ICU, so they are only compared with a sequential scan's.
SELECT count(*) FROM each_agrees('SELECT count(*) FROM words WHERE %s COLLATE blind', ARRAY[
    'one >= ''SAME''', 'one_run < ''1500''', 'two_runs <= ''a0500''', 'local_runs > ''37b''', 'pairs < ''0700b''', 'mixed > ''m'''],
    'aggregate');
