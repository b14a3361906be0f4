# A hypertable is served as a partitioned table is, and time_bucket is a bucket.
use strict;
use warnings;

use GpuBitmapTest;
use Test::More;

my $node = new_node('hypertables', conf => "jit = off\ntimezone = 'Europe/Berlin'");

# A function is no bucket for its name.  This one has the same value at both ends of a day.
$node->safe_psql('postgres', q{
	CREATE SCHEMA own;
	CREATE FUNCTION own.time_bucket(interval, timestamp) RETURNS timestamp LANGUAGE plpgsql IMMUTABLE
	AS $$ BEGIN RETURN date_trunc('day', $2) + $1 * (extract(hour FROM $2) = 12)::int; END $$;
	CREATE TABLE hours AS SELECT timestamp '2025-01-01' + g % 24 * interval '1 hour' AS at FROM generate_series(1, 4800) g;
	CREATE INDEX ON hours USING gpubitmap (at);
	VACUUM ANALYZE hours;
});
matches_seqscan($node, q{SELECT own.time_bucket('1 day', at), count(*) FROM hours GROUP BY 1}, 'a namesake of time_bucket');

SKIP:
{
	skip 'TimescaleDB is not installed', 1 unless preload_timescale($node);

	# Ten chunks of 40,000 rows, of which the first is compressed and the second partly.
	$node->safe_psql('postgres', q{
		CREATE EXTENSION timescaledb;
		CREATE TABLE sensors AS SELECT g AS sensor, g % 3 AS kind FROM generate_series(0, 90) g;
		ALTER TABLE sensors ADD PRIMARY KEY (sensor);
		CREATE TABLE readings (at timestamptz NOT NULL, sensor int, level int);
		SELECT FROM create_hypertable('readings', 'at', chunk_time_interval => interval '35 days');
		INSERT INTO readings SELECT timestamptz '2018-01-04 UTC' + g * interval '75.6 s', g % 100, g % 17
		FROM generate_series(0, 399999) g;
		CREATE INDEX ON readings USING gpubitmap (at, sensor, level);
		ALTER TABLE readings SET (timescaledb.compress, timescaledb.compress_segmentby = '');
		SELECT FROM (SELECT show_chunks('readings') c ORDER BY 1 LIMIT 2) s, compress_chunk(c);
		INSERT INTO readings SELECT * FROM readings WHERE at BETWEEN '2018-02-20' AND '2018-02-21';
		VACUUM ANALYZE;
	});
	check_queries('loaded later');
	check_buckets();
	check_tallies();
	check_cached_plan();
	check_unindexed_time();

	preload_timescale($node, 'gpubitmap');
	check_queries('preloaded');
	check_copy();
}
done_testing();

sub is_served
{
	my ($query, $name, $plan) = @_;
	return matches_seqscan($node, $query, $name, force => 0, plan => $plan // qr/GpuBitmapAggregate.*ColumnarScan/s);
}

sub check_queries
{
	my ($when) = @_;

	is_served('SELECT count(*) FROM readings WHERE sensor < 70', "$when: a count");
	is_served(q{SELECT level, avg(sensor) FROM readings WHERE at > now() - interval '100 years' GROUP BY 1 ORDER BY 1},
		"$when: where TimescaleDB would use its ChunkAppend");
	is_served(q{SELECT time_bucket('1 day', at), sum(level) FROM readings GROUP BY 1 ORDER BY 1}, "$when: by time_bucket");
	is_served('SELECT kind, sum(level) FROM readings JOIN sensors USING (sensor) GROUP BY 1',
		"$when: a join", qr/GpuBitmapAggregate.*GpuBitmapJoin.*ColumnarScan/s);
	is_served(q{SELECT time_bucket_gapfill('1 day', at), count(*) FROM readings
		WHERE at > '2018-12-01' AND at < '2019-01-01' GROUP BY 1}, "$when: gaps are still filled", qr/GapFill/);
	unlike(plan_of($node, q{SELECT level, count(*) FROM readings WHERE at < '2018-03-16' GROUP BY 1}),
		qr/GpuBitmapAggregate/, "$when: mostly compressed rows are left to TimescaleDB");
	return;
}

# A condition on a function that is no bucket would be a filter, and the aggregate an ordinary one.
sub check_buckets
{
	my $counted = qr/GpuBitmapAggregate/;

	for my $arguments (
		q{'1 hour', at}, q{'1 month', at}, q{'1 week', at, timestamptz '2018-01-03'},
		q{'1 day', at, interval '-90 minutes'}, q{'7 minutes', at, 'America/New_York'},
		q{'1 day', at, 'America/Havana'}, q{'1 month', at, 'America/Sao_Paulo', '2017-12-01'},
		q{'2 days', at::date}, q{'1 week', at::date, interval '2 days'}, q{'6 hours', at::timestamp, interval '1 day 1 hour'})
	{
		is_served("SELECT time_bucket($arguments), count(*) FROM readings WHERE time_bucket($arguments) > '2018-03-01' GROUP BY 1",
			"time_bucket($arguments)", $counted);
	}
	for my $arguments (q{'1 month 1 day', at}, q{'0 hours', at}, q{'1 hour', at::date}, q{'1 day', at, 'Nowhere'})
	{
		my $query = "SELECT count(*) FROM readings WHERE sensor = 1000 AND time_bucket($arguments) IS NULL";

		is($node->safe_psql('postgres', $query), 0, "time_bucket($arguments) fails on no row");
	}
	return;
}

# The groups of compressed chunks are a tally's seeds, of which the last query has too many.
sub check_tallies
{
	my %options = (force => 0, set => q{SET gpubitmap.test_points = 'tally_costs:skip'});
	my %outcomes = (
		'SELECT at, count(*) FROM readings GROUP BY 1 ORDER BY sum(level) DESC, 1 LIMIT 900' => 'Tally Seeds',
		'SELECT level, count(DISTINCT at) FROM readings WHERE sensor < 50 GROUP BY 1' => 'Tally Seeds',
		'SELECT count(DISTINCT at) FROM readings GROUP BY ROLLUP (level, sensor)' => 'Tally Abandoned');

	foreach my $query (sort keys %outcomes)
	{
		matches_seqscan($node, $query, $query, %options, plan => qr/Tally: .*ColumnarScan/s);
		like(plan_of($node, $query, %options, analyze => 1), qr/$outcomes{$query}: [^\n]*\n(?!.*Abandoned)/s,
			"$query: $outcomes{$query}");
	}
	return;
}

sub check_cached_plan
{
	my $execute = q{EXECUTE since('2018-06-01');};
	my @counts = split /\n/, $node->safe_psql('postgres', qq{
		SET plan_cache_mode = force_generic_plan;
		PREPARE since(timestamptz) AS SELECT count(*) FROM readings WHERE at > \$1 AND sensor < 70;
		$execute
		DO 'BEGIN PERFORM compress_chunk(c) FROM (SELECT show_chunks(''readings'') c ORDER BY 1 DESC LIMIT 1) s; END';
		$execute
		DO 'BEGIN PERFORM decompress_chunk(c) FROM (SELECT show_chunks(''readings'') c ORDER BY 1 DESC LIMIT 1) s; END';
		$execute
		VACUUM ANALYZE readings;
	});
	my $expected = seqscan_rows($node, q{SELECT count(*) FROM readings WHERE at > '2018-06-01' AND sensor < 70});

	is_deeply(\@counts, [ ($expected) x 3 ], 'a cached plan follows a chunk that is compressed and decompressed');
	return;
}

# Only the two chunks at the ends need the condition on the time.
sub check_unindexed_time
{
	my $count = 'SELECT count(*) FROM readings WHERE sensor < 70 AND at >';

	$node->safe_psql('postgres', q{
		DROP INDEX readings_at_sensor_level_idx;
		CREATE INDEX thinner ON readings USING gpubitmap (sensor, level);
	});
	is_served(qq{$count '2018-04-15' AND at < '2018-11-20'}, 'an index without the time', qr/GpuBitmapAggregate/);
	unlike(plan_of($node, qq{$count '2018-04-15' AND at < '2018-11-20' AND level < extract(year FROM now())}),
		qr/GpuBitmapAggregate/, 'but not where chunks may be excluded at run time');
	$node->safe_psql('postgres', 'DROP INDEX thinner; CREATE INDEX ON readings USING gpubitmap (at, sensor, level)');
	return;
}

# TimescaleDB has a COPY of its own, which closes chunks on the way, and looks into compressed ones
# for a unique index.
sub check_copy
{
	my $file = $node->basedir . '/later_readings';

	$node->safe_psql('postgres', qq{
		CREATE TABLE loaded (LIKE readings, UNIQUE (at));
		SELECT FROM create_hypertable('loaded', 'at', chunk_time_interval => interval '35 days');
		CREATE INDEX ON loaded USING gpubitmap (sensor, level) WITH (pending_limit = 8);
		INSERT INTO loaded SELECT DISTINCT * FROM readings WHERE sensor = 0;
		ALTER TABLE loaded SET (timescaledb.compress, timescaledb.compress_segmentby = '');
		SELECT FROM (SELECT show_chunks('loaded') c ORDER BY 1 LIMIT 1) s, compress_chunk(c);
		COPY (SELECT DISTINCT ON (sensor, at) * FROM readings WHERE sensor BETWEEN 1 AND 20 ORDER BY sensor, at) TO '$file';
		SET timescaledb.max_open_chunks_per_insert = 2;
		COPY loaded FROM '$file';
		ANALYZE loaded;
	});
	matches_seqscan($node, 'SELECT level, count(*) FROM loaded WHERE sensor < 70 GROUP BY 1', 'after COPY');
	is($node->safe_psql('postgres', 'SELECT count(*) FROM loaded WHERE sensor < 70'), 84_000, 'with every row');
	return;
}
