# With no query's help, the verdict worker uploads an index's new blobs and frees those it has lost.
use strict;
use warnings;

use GpuBitmapTest;
use GpuBitmapVerdicts;
use Processes qw(freeze);
use Test::More;

my $node = new_node('verdict_residency',
	conf => $VERDICTS_CONF . 'gpubitmap.verdict_worker_threshold = 0');
my $COUNT = 'SELECT count(*) FROM t WHERE a > 0';

sub sql
{
	my ($statements) = @_;
	return $node->safe_psql('postgres', $statements);
}

sub uploaded_by
{
	my ($query) = @_;
	my $plan = plan_of($node, $query, analyze => 1);

	die "the count does not use the index:\n$plan\n" if $plan !~ /GpuBitmapAggregate/;
	return $plan =~ /Uploaded: (\d+)/ ? $1 : die "no upload is shown:\n$plan\n";
}

# Runs a statement, and waits until the card holds so many blobs after at least so many uploads.
sub card_follows
{
	my ($statement, $nblobs, $nuploads, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)
	my $before = sql('SELECT cache_misses FROM gpubitmap_gpus');
	my $card = "SELECT cached_blobs, cache_misses >= $before + $nuploads FROM gpubitmap_gpus";

	sql("SET gpubitmap.device = cpu; $statement");
	eventually(sub { sql($card) eq "$nblobs|t" });
	is(sql($card), "$nblobs|t", $name);
	return is(uploaded_by($COUNT), 0, '... and the next count uploads nothing');
}

# The table is so small that one round judges all that a statement has changed.
sql(<<~'SQL');
	CREATE TABLE t AS SELECT g AS id, g % 7 AS a, g % 5 AS b FROM generate_series(1, 5000) g;
	CREATE INDEX ti ON t USING gpubitmap (a, b);
	ANALYZE t;
	SQL
sql($COUNT);
await_settled($node) or die "the table was not settled\n";
is(sql('SELECT cached_blobs FROM gpubitmap_gpus'), 1, 'the card holds the column that was counted');

card_follows('DELETE FROM t WHERE id <= 600', 2, 1, 'the worker uploads a base');
card_follows('DELETE FROM t WHERE id <= 1200', 2, 1, 'a new base takes the place of the old');
card_follows("INSERT INTO t VALUES (0, 1, 1); SELECT gpubitmap_compact('ti')",
	2, 2, "a merged segment's column and base take the place of their predecessors");
cmp_ok(uploaded_by('SELECT count(*) FROM t WHERE b > 0'), '>', 0, 'an unused column was left out');

my $service = sql('SELECT service_pid FROM gpubitmap_gpus');

freeze($service);
sql('DELETE FROM t WHERE id <= 1800');
ok(await_settled($node), 'pages are judged while the service hangs');
is($node->psql('postgres', "SET lock_timeout = '5s'; DROP TABLE t"), 0, 'and DDL is not held up');
kill 'CONT', $service;

done_testing();
