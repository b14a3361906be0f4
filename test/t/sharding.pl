# The postgres_fdw recipe of docs/sharding.md: right answers, at once, from the shards' indexes.
use strict;
use warnings;

use GpuBitmapTest;
use Manual qw(section_sql);
use PostgreSQL::Test::Utils;
use Test::More;

my ($shard_sql, $coordinator_sql, @queries) = section_sql('docs/sharding.md', 'With postgres_fdw');
my @shards = map {
	new_node(
		"shard$_",
		conf => "session_preload_libraries = auto_explain\nauto_explain.log_min_duration = 0")
} 0, 1;

foreach my $shard (@shards)
{
	my ($name, $port) = ($shard->name, $shard->port);

	$shard->safe_psql('postgres', "DROP EXTENSION gpubitmap; $shard_sql");
	unlink $shard->data_dir . '/pg_hba.conf';
	$shard->append_conf('pg_hba.conf',
		"local all all trust\nhost postgres coordinator 127.0.0.1/32 scram-sha-256");
	$shard->append_conf('postgresql.conf', "listen_addresses = '127.0.0.1'");
	$shard->restart;
	$coordinator_sql =~ s/host '$name', port '5432'/host '127.0.0.1', port '$port'/
	  or BAIL_OUT("the recipe has no server $name");
}

my $coordinator = new_node('coordinator');
my $setting = $coordinator->safe_psql(
	'postgres', qq{
	DROP EXTENSION gpubitmap;
	$coordinator_sql
	CREATE TABLE local_visits AS
		SELECT g % 8 AS site, (ARRAY['NZ', 'DE', 'US', 'US', 'US', 'BR', 'IN'])[1 + g % 7] AS country,
			CASE WHEN g % 101 = 0 THEN 500 WHEN g % 53 = 0 THEN 404 ELSE 200 END AS status,
			g % 997 AS latency_ms,
			now() - g % 601 * interval '1 minute' - g % 5 * interval '2 days' AS seen
		FROM generate_series(1, 100000) g;
	INSERT INTO visits TABLE local_visits;
	SHOW enable_partitionwise_aggregate;
});
is($setting, 'on', 'the connection that runs the recipe can push aggregates down too');
$_->safe_psql('postgres', 'VACUUM ANALYZE visits') foreach @shards;
$coordinator->safe_psql('postgres', 'ANALYZE visits');

is(scalar @queries, 4, 'the recipe shows four queries');
foreach my $query (@queries)
{
	my $aggregates = $query =~ /GROUP BY/;
	my $plan = $coordinator->safe_psql('postgres', "EXPLAIN (VERBOSE, COSTS OFF) $query");
	my $remote = $aggregates ? qr/count\(\*\).* WHERE / : qr/ WHERE /;
	like($plan, qr/(?:Async Foreign Scan.*?Remote SQL: [^\n]*$remote.*?){2}/s, 'both run at once');

	my @log_sizes = map { -s $_->logfile } @shards;
	is( seqscan_rows($coordinator, $query),
		seqscan_rows($coordinator, $query =~ s/FROM visits/FROM local_visits/r),
		'the answer is that of one table');
	like(
		slurp_file($shards[$_]->logfile, $log_sizes[$_]),
		$aggregates ? qr/GpuBitmapAggregate/ : $USES_INDEX,
		"shard $_ used its index") foreach 0, 1;
}

done_testing();
