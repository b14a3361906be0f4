# Writers, readers, VACUUM and concurrent builds, 100 clients in all, while the service is killed
# again and again.  Under "auto" no statement may fail, and no answer may be wrong.
use strict;
use warnings;

use GpuBitmapService;
use GpuBitmapTest;
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep);

my $SECONDS = 20;
my $seed = test_seed();
my $node = service_node(
	'kills',
	segmented => 1,
	conf => "max_connections = 120\ngpubitmap.device = auto\nfsync = off");
$node->safe_psql(
	'postgres', q{
	CREATE INDEX ON t (id);
	CREATE SEQUENCE ids START 1000000;
	CREATE TABLE other AS SELECT x, x::text AS label FROM t;});

# Writers change only z, and add and remove rows that $COUNT does not match.
my $expected = seqscan_rows($node, $COUNT);
my $MOVING = 'SELECT count(*), sum(y) FROM t WHERE z BETWEEN :low AND :low + 200000 AND x > 5000';
my %scripts = (
	reader => [ 84, "SELECT 1 / (($COUNT) IS NOT DISTINCT FROM $expected)::int" ],
	comparer => [
		2, qq{
		\\set low random(0, 800000)
		BEGIN ISOLATION LEVEL REPEATABLE READ;
		$MOVING \\gset index_
		@{[ $FORCE_SEQSCAN =~ s/SET/SET LOCAL/gr ]}
		$MOVING \\gset heap_
		COMMIT;
		SELECT 1 / (:index_count = :heap_count AND :index_sum = :heap_sum)::int;}
	],
	writer => [
		12, q{
		\set first random(0, 16000) * 12 + :client_id
		UPDATE t SET z = (z + 77777) % 1048576 WHERE id = :first;
		INSERT INTO t SELECT nextval('ids'), :client_id, 50000, g, g FROM generate_series(1, 50) g;
		DELETE FROM t WHERE id = (SELECT currval('ids') - 20);}
	],

	# These two exclude each other by the table lock, so one client does them in turn.
	maintainer => [ 1, "VACUUM t;\nREINDEX INDEX CONCURRENTLY ti;" ],
	builder => [
		1, q{
		CREATE INDEX other_i ON other USING gpubitmap (x, label);
		SELECT gpubitmap_verify('other_i', true);
		DROP INDEX other_i;}
	]);

like(plan_of($node, $COUNT), $USES_INDEX, 'the steady count uses the index');
like(plan_of($node, $MOVING =~ s/:low/9/gr), $USES_INDEX, 'the moving count uses the index');
my $pid = service_pid($node);

my %runs;
for my $name (sort keys %scripts)
{
	my ($nclients, $script) = @{ $scripts{$name} };
	my $file = $node->basedir . "/$name.sql";
	my $run = $runs{$name} = { output => '' };

	append_to_file($file, $script);
	$run->{harness} = IPC::Run::start(
		[
			'pgbench', '--no-vacuum', "--client=$nclients", "--time=$SECONDS",
			"--random-seed=$seed", "--file=$file", $name eq 'reader' ? '--rate=300' : (),
			$name eq 'writer' ? '--rate=100' : (), $node->connstr('postgres')
		],
		'>&', \$run->{output});
}

# Each service is killed at a random moment after it has begun to serve.
my ($nkills, $end) = (0, time() + $SECONDS);
while (time() < $end)
{
	my $served = eventually(sub { time() >= $end || gpus($node, 'coalesce(requests, 0)') > 0 });

	sleep rand 0.5;
	kill 'KILL', $pid;
	$nkills++ if $served && time() < $end;
	$pid = service_pid($node, $pid);
}

for my $name (sort keys %runs)
{
	my $run = $runs{$name};
	my $succeeded = $run->{harness}->finish;

	ok($succeeded && $run->{output} =~ /processed: [1-9]/ && $run->{output} !~ /failed \w+: [1-9]/,
		"no $name failed")
	  or diag $run->{output};
}
cmp_ok($nkills, '>=', 3, "the service was killed while serving, $nkills times");
index_is_sound($node, 'ti');
ok(reaches_gpu($node, $COUNT), 'queries return to the GPU');
matches_seqscan($node, $MOVING =~ s/:low/9/gr, 'the final answer');
# The verdict worker is a client too, if it has had blobs for the last service.
$node->append_conf('postgresql.conf', 'gpubitmap.verdict_worker_timeout = 0');
$node->reload;
ok(eventually(sub { gpus($node, 'pinned_bytes, staging_bytes, clients') eq '0|0|1' }),
	'nothing is left behind');
unlike(slurp_file($node->logfile), qr/deadlock detected/, 'no deadlock');
never_restarted($node);
done_testing();
