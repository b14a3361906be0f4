# 100 clients at once get right answers in bounded GPU memory, from a cold cache and a short one.
use strict;
use warnings;

use GpuBitmapService;
use GpuBitmapTest;
use Processes qw(all_threads_sleep);
use Test::More;

my $node =
  service_node('clients', rows => 300_000, segmented => 1, conf => 'max_connections = 110');

# A wrong answer divides by zero.
my %scripts;
for my $column (qw(x y z))
{
	my $query = "SELECT count(*) FROM t WHERE $column BETWEEN 100001 AND 600001 AND a <> 3";
	my $expected = seqscan_rows($node, $query);

	like(plan_of($node, $query), $USES_INDEX, "the count by $column uses the index");
	$scripts{$column} = "SELECT 1 / (($query) IS NOT DISTINCT FROM $expected)::int";
}

sub crowd
{
	my ($name) = @_;
	$node->pgbench('--no-vacuum --client=100 --jobs=2 --transactions=3',
		0, [qr{processed: 300/300}], [qr/^$/], $name,
		{ map { ("${name}_$_" => $scripts{$_}) } keys %scripts });
	return;
}

crowd('cold');
my ($cached, $same) = split /\|/, gpus($node, 'cached_bytes, cached_blobs = cache_misses');
is($same, 't', 'each blob was loaded once');

my $limit_kb = int($cached / 1024 / 2);
reconfigure($node, gpu_memory_limit => "${limit_kb}kB");
eventually(sub { gpus($node, 'cached_bytes / 1024') <= $limit_kb });
crowd('short');
is(gpus($node, 'cached_bytes <= limit_bytes, evictions > 0, requests >= 600, failures'),
	't|t|t|0', 'they took turns within the limit');
ok( eventually(sub { gpus($node, 'pinned_bytes, staging_bytes, clients') eq '0|0|1' }),
	'and left nothing behind');

# Calls that follow each other closely make both ends poll.
my $session = open_session($node);
my $quick = 'SELECT count(*) FROM t WHERE a = 3';

is( $session->query_safe('SELECT ' . join(' + ', map { "($quick)" } 1 .. 50)),
	50 * seqscan_rows($node, $quick), 'calls in quick succession are answered');
like(plan_of($node, $quick), $USES_INDEX, 'by the index');
my $pid = service_pid($node);
ok(eventually(sub { all_threads_sleep($pid) }), 'and then the service stops polling');
$session->quit;

done_testing();
