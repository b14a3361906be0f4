# Totals that no transaction changes must never move, on a primary or on a hot standby, while
# updates, inserts, VACUUM, flushes and merges all run.
use strict;
use warnings;

use GpuBitmapTest;
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

my $SECONDS = 10;
my $seed = test_seed();
my $primary = new_node('primary', allows_streaming => 1, conf => 'autovacuum = off');

$primary->safe_psql('postgres', <<~'SQL');
	CREATE TABLE t (id int PRIMARY KEY, a int, b int, balance int) WITH (fillfactor = 70);
	INSERT INTO t SELECT g, g % 7, g % 11, 100 FROM generate_series(1, 70000) g;
	CREATE INDEX ti ON t USING gpubitmap (a, balance) WITH (pending_limit = 8);
	CREATE INDEX tb ON t USING gpubitmap (b) WITH (pending_limit = 16);
	CREATE SEQUENCE extra_ids START 100000;
	VACUUM (FREEZE, ANALYZE) t;
	SQL
my $standby = new_standby($primary, 'standby', conf => 'hot_standby_feedback = on');

my %checks = (
	'SELECT count(*) = 10000 FROM t WHERE a = 3 AND balance IS NOT NULL' => qr/GpuBitmapAggregate/,
	'SELECT sum(balance) = 7000000 FROM t' => qr/GpuBitmapAggregate/,
	'SELECT count(*) = 70000 FROM t WHERE balance IS NOT NULL AND (b < 5 OR b >= 5)' => qr/GpuBitmapAggregate.*Indexes: t., t./s,
	'SELECT count(id + 0) = 10000 FROM t WHERE a = 3 AND balance IS NOT NULL' => qr/GpuBitmapScan/);

# A total that is wrong, NULL or missing divides by zero, which ends its client with an error.
my %scripts = (
	check => join(q{}, map { "SELECT 1 / (($_) IS TRUE)::int;\n" } sort keys %checks),
	transfer => <<~'SQL',
		\set low random(1, 3000)
		\set high random(60001, 63000)
		BEGIN;
		UPDATE t SET balance = balance - 7, b = (b + 1) % 11 WHERE id = :low;
		UPDATE t SET balance = balance + 7 WHERE id = :high;
		INSERT INTO t VALUES (nextval('extra_ids'), 3, 0, NULL);
		COMMIT;
		SQL
	abort => "BEGIN;\nINSERT INTO t SELECT nextval('extra_ids'), 3, 0, 1 FROM generate_series(1, 20);\nROLLBACK;\n",
	vacuum => "DELETE FROM t WHERE id >= 100000;\nVACUUM (INDEX_CLEANUP ON, TRUNCATE OFF) t;\n",
	compact => "SELECT gpubitmap_compact('ti');\n");
my $folder = PostgreSQL::Test::Utils::tempdir();

append_to_file("$folder/$_", $scripts{$_}) for keys %scripts;

sub start_load
{
	my ($node, $nclients, @scripts) = @_;
	my $load = { name => $node->name . " @scripts", output => q{} };

	# A standby may cancel a query with SQLSTATE 40001, which pgbench tries again.
	local $ENV{PGOPTIONS} = '-c enable_seqscan=off';
	$load->{process} = IPC::Run::start(
		[   'pgbench', '-n', '-T', $SECONDS, '-c', $nclients, "--random-seed=$seed",
			$node == $standby ? '--max-tries=10' : (), (map { ('-f', "$folder/$_") } @scripts), $node->connstr('postgres') ],
		'>', \$load->{output}, '2>&1');
	return $load;
}

for my $node ($primary, $standby)
{
	like((index_rows($node, $_))[0], $checks{$_}, $node->name . ": the index serves $_") for sort keys %checks;
}

my @loads = (
	start_load($primary, 2, 'transfer@9', 'abort@1'), start_load($primary, 1, 'vacuum@4', 'compact@1'),
	start_load($primary, 1, 'check'), start_load($standby, 1, 'check'));

for my $load (@loads)
{
	ok($load->{process}->finish, "$load->{name}: no error") or diag $load->{output};
	cmp_ok(($load->{output} =~ /actually processed: (\d+)/)[0], '>=', 3, "$load->{name}: ran");
}
index_is_sound($primary, $_) for qw(ti tb);
$primary->wait_for_catchup($standby);
matches_seqscan($standby, 'SELECT a, sum(balance) FROM t WHERE b = 1 GROUP BY a', 'the standby at rest');

done_testing();
