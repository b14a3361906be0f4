# The library works with the SQL objects of each release, and ALTER EXTENSION brings them up to date.
use strict;
use warnings;

use GpuBitmapTest;
use GpuBitmapVerdicts;
use Test::More;

my $node = new_node('update', conf => $VERDICTS_CONF);
my $MEMBERS = q{
	SELECT pg_describe_object(classid, objid, 0) FROM pg_depend
	WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'gpubitmap')
		AND classid NOT IN ('pg_amop'::regclass, 'pg_amproc'::regclass)
	ORDER BY 1};

sub sql
{
	my ($statements) = @_;
	return $node->safe_psql('postgres', $statements);
}

my $members = sql($MEMBERS);

sql("DROP EXTENSION gpubitmap; CREATE EXTENSION gpubitmap VERSION '0.1.0'");
isnt(sql($MEMBERS), $members, '0.1.0 lacks some objects');
make_table($node);
sql($DELETE);
is(count_of($node), $NLEFT, 'a count is right before the update');
is(settled_pages_used($node), pages_of($node), 'and uses verdicts');
is(sql('SELECT count(*) > 0 FROM gpubitmap_gpus'), 't', "0.1.0's view works");
sql('CREATE VIEW users_own AS SELECT g.state, f.gpu FROM gpubitmap_gpus g, gpubitmap_gpu_status() f');

sql('CREATE SCHEMA moved; ALTER EXTENSION gpubitmap SET SCHEMA moved; ALTER EXTENSION gpubitmap UPDATE');
is( sql(q{CREATE ROLE anyone; GRANT USAGE ON SCHEMA moved TO anyone;
		SET ROLE anyone; SELECT relation, settled_pages FROM moved.gpubitmap_verdicts}),
	't|' . pages_of($node),
	"the update adds a view for everyone, in the extension's schema");
is( sql('SET ROLE anyone; SELECT derived_bytes > 0, cpu_state FROM moved.gpubitmap_gpus'),
	't|off', 'and columns to the old one');
is(sql('SELECT count(*) FROM users_own'), 1, 'on which views go on working');
sql('ALTER EXTENSION gpubitmap SET SCHEMA public');
is(sql($MEMBERS), $members, 'it leaves the same objects as a new installation');
is(count_of($node), $NLEFT, 'the index still counts right');
index_is_sound($node, 't_a_idx');

done_testing();
