# The Citus recipe of docs/sharding.md: each shard's index serves its fragment, on old and new nodes.
use strict;
use warnings;

use Citus qw(skip_without_citus with_citus add_worker);
use GpuBitmapTest;
use Manual qw(section_sql);
use PostgreSQL::Test::Utils;
use Test::More;

skip_without_citus();

my ($tables_sql, $queries_sql, $order_sql, $class_sql, $care_sql) = section_sql('docs/sharding.md', 'With Citus');
my ($coordinator, @workers) = map { with_citus(new_node($_), 'citus.explain_all_tasks = on') } qw(coordinator first second third);
my $newcomer = pop @workers;

sub sql
{
	my ($statements) = @_;
	return $coordinator->safe_psql('postgres', $statements);
}

# The answer is that of the same rows in the coordinator's schema "plain".
sub shards_serve
{
	my ($query, $name, $node) = @_;
	my $plan = plan_of($coordinator, $query, analyze => 1);
	my @tasks = split /->  Task$/m, $plan;

	shift @tasks;
	$node //= qr/GpuBitmapAggregate/;
	is(scalar(grep { /$node.*Device: \Q@{[ service_device() ]}\E/s } @tasks), 4, "$name: every shard's index serves it")
	  or diag $plan;
	return is(
		seqscan_rows($coordinator, $query),
		seqscan_rows($coordinator, $query, set => 'SET search_path = plain, public'),
		"$name: the answer is that of one table");
}

$_->safe_psql('postgres', 'DROP EXTENSION gpubitmap; CREATE EXTENSION citus') foreach $coordinator, @workers, $newcomer;
add_worker('postgres', $coordinator, $_) foreach @workers;
sql($tables_sql . <<~'SQL');
	CREATE SCHEMA plain;
	CREATE TABLE plain.sites AS SELECT g AS site, (ARRAY['free', 'pro', 'team'])[1 + g % 3] AS plan FROM generate_series(0, 39) g;
	CREATE TABLE plain.visits AS
		SELECT g % 41 AS site, (ARRAY['NZ', 'DE', 'US', 'US', 'US', 'BR', 'IN'])[1 + g % 7] AS country,
			CASE WHEN g % 101 = 0 THEN 500 WHEN g % 53 = 0 THEN 404 ELSE 200 END AS status, g % 997 AS latency_ms,
			now() - g % 601 * interval '1 minute' - g % 5 * interval '2 days' AS seen
		FROM generate_series(1, 100000) g;
	INSERT INTO sites TABLE plain.sites;
	INSERT INTO visits TABLE plain.visits;
	VACUUM ANALYZE sites, visits;
	SQL

my @queries = split /;\n+/, $queries_sql;
is(scalar @queries, 3, 'the recipe shows three queries');
shards_serve($queries[0], 'a filtered count');
shards_serve($queries[$_], "join $_ to a reference table", qr/GpuBitmapAggregate.*GpuBitmapJoin/s) foreach 1, 2;
shards_serve($order_sql, 'the first rows', qr/GpuBitmapOrder/);
shards_serve('SELECT site, stddev(latency_ms) FROM visits GROUP BY site', 'stddev by the distribution column');
shards_serve('SELECT site, latency_ms, seen, count(*) FROM visits GROUP BY 1, 2, 3 ORDER BY sum(status) DESC, 1, 2, 3 LIMIT 5',
	'the best groups by the distribution column', qr/Tally: best groups(?!.*Abandoned)/s);
shards_serve('SELECT site, count(DISTINCT seen) FROM visits GROUP BY site', 'a distinct count', qr/Tally: (?!.*Abandoned)/s);

# Operator classes

my $CAMPAIGNS = q{SELECT count(*) FROM visits WHERE campaign = 'SPRING 3'};

sql($class_sql . <<~'SQL');
	ALTER TABLE plain.visits ADD campaign citext;
	UPDATE plain.visits SET campaign = 'Spring ' || latency_ms % 9;
	TRUNCATE visits;
	INSERT INTO visits TABLE plain.visits;
	VACUUM ANALYZE visits;
	SQL
shards_serve($CAMPAIGNS, 'a condition by an added class');
isnt(sql($CAMPAIGNS), 0, 'which ignores case');

my (undef, undef, $errors) =
  $coordinator->psql('postgres', q{BEGIN; CREATE EXTENSION ltree; SELECT gpubitmap_add_opclass('ltree')});
like($errors, qr/could not make type public.ltree indexable on node .*HINT: .*committed/s,
	'a type that the workers cannot see yet is refused');

# As a database has it that got Citus later, with names that need quoting.
sql(<<~'SQL');
	CREATE SCHEMA "it's odd";
	CREATE EXTENSION ltree SCHEMA "it's odd";
	CREATE DOMAIN trail AS "it's odd".ltree;
	SELECT gpubitmap_add_local_opclass('trail');
	CREATE TABLE pages (id int, path "it's odd".ltree);
	CREATE INDEX ON pages USING gpubitmap (path);
	SQL
(undef, undef, $errors) = $coordinator->psql('postgres', q{SELECT create_distributed_table('pages', 'id')});
like($errors, qr/unsupported object "operator class/, 'Citus refuses a class of no extension');
(undef, undef, $errors) =
  $coordinator->psql('postgres', q{SELECT gpubitmap_add_opclass('trail'); SELECT create_distributed_table('pages', 'id')});
like($errors, qr/\A(?!.*ERROR).*now belongs to extension gpubitmap/s, 'until the function is called again');

sql(<<~'SQL');
	DROP TABLE pages;
	SELECT run_command_on_workers($$ALTER EXTENSION gpubitmap DROP OPERATOR CLASS "it's odd".ltree_ops USING gpubitmap$$);
	ALTER EXTENSION gpubitmap DROP OPERATOR CLASS "it's odd".ltree_ops USING gpubitmap;
	DROP EXTENSION ltree CASCADE;
	SQL
shards_serve($CAMPAIGNS, 'after a class is taken out and its type dropped');

my $advice_query = q{SELECT country, count(*) FROM visits WHERE campaign = 'spring 3' GROUP BY country, campaign};
my ($fragment, $port) = sql("EXPLAIN VERBOSE $advice_query") =~ /Query: ([^\n]*).*?port=(\d+)/s;
my ($owner) = grep { $_->port == $port } @workers;
like(
	$owner->safe_psql('postgres', "SELECT statement FROM gpubitmap_advise(\$q\$$fragment\$q\$)"),
	qr/CREATE INDEX ON public.visits_\d+ USING gpubitmap \((?=.*country)(?=.*campaign)/,
	"a worker gives advice on a shard's fragment");

# A new node

$newcomer->safe_psql('postgres', q{CREATE EXTENSION gpubitmap; CREATE EXTENSION citext; SELECT gpubitmap_add_opclass('citext')});
add_worker('postgres', $coordinator, $newcomer);
sql(sprintf <<~'SQL', $newcomer->host, $newcomer->port);
	SELECT replicate_reference_tables('block_writes');
	SELECT citus_move_shard_placement(shardid, nodename, nodeport, '%s', %d, 'block_writes')
	FROM (SELECT * FROM citus_shards WHERE table_name = 'visits'::regclass ORDER BY shardid LIMIT 1) s;
	VACUUM ANALYZE sites, visits;
	SQL
like(plan_of($coordinator, $CAMPAIGNS), qr/port=@{[ $newcomer->port ]}\b/, 'a shard has moved to a new node');
shards_serve($CAMPAIGNS, 'the added class, after the move');
shards_serve($queries[1], 'a join, after the move', qr/GpuBitmapAggregate.*GpuBitmapJoin/s);

is(join(q{ }, map { s/.*\|(\w\|.*)/$1/r } split /\n/, sql($care_sql)),
	join(q{ }, ('t|ready') x 3, ('t|2') x 4),
	"each worker's service is ready, and each shard's two indexes are sound");

done_testing();
