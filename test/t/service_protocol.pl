# The service checks all that it is sent, by a client that speaks the protocol badly.
use strict;
use warnings;

use Cwd;
use GpuBitmapService;
use GpuBitmapTest;
use IO::Socket::UNIX;
use Socket qw(AF_UNIX SOCK_SEQPACKET);
use Test::More;

use constant {
	MAGIC => 0x47424D02,
	NONE => 0xFFFFFFFF,
	REPLY_BYTES => 64,
	EVALUATE => 1,
	PREWARM => 2,
	RANK => 3,
	ENCODE => 4,
	STATUS => 5,
	SURVEY => 6,
	DISCARD => 7,
	DATA => 8,
};
my @OUTCOMES = qw(ok declined no_memory card_full too_large corrupt rejected lost);

test_seed();
local $SIG{PIPE} = 'IGNORE';
my $node = service_node('protocol', rows => 100_000);
my $pid = service_pid($node);

# The socket's absolute path may be too long to connect to.
sub connection
{
	my $before = getcwd();
	chdir $node->data_dir or die "chdir: $!";
	my $socket = IO::Socket::UNIX->new(Peer => 'pg_stat_tmp/gpubitmap.sock') or die "connect: $!";
	chdir $before or die "chdir: $!";
	return $socket;
}

sub call
{
	my ($type, $body, %header) = @_;
	return pack('L S S Q q Q',
		$header{magic} // MAGIC, $type, $header{fault} // 0, $header{nbytes} // length $body, -1, 0)
	  . $body;
}

# Returns "want" or the outcome, and what follows the reply.
sub exchange
{
	my ($socket, $bytes) = @_;

	print {$socket} $bytes;
	return 'closed' if (read($socket, my $reply, REPLY_BYTES) // 0) != REPLY_BYTES;
	my ($type, $outcome, undef, $nbytes) = unpack 'S S L Q', $reply;
	read($socket, my $rest, $nbytes) // die "read: $!";
	return ($type == 1 ? 'want' : $OUTCOMES[$outcome], $rest);
}

# A count over one segment of 31 rows, whose only blob is its dead bitmap.
sub count_request
{
	my (%field) = @_;
	my $nrows = $field{nrows} // 31;
	my @shape = (2, 1, (0) x 12);
	my @lengths = (1, 1, (0) x 6, 1, (0) x 11, $field{ntasks} // 1);
	my @segment = ($nrows, 0, 0, 31, NONE, $field{dead} // 0);
	return pack('L* x![Q]', @shape, @lengths)
	  . pack('Q3 L4', 7, $field{id} // 1, 12, 1, $nrows, 1, 0)
	  . pack('L8', 0, 10, (0) x 6)
	  . pack('L5 x![Q]', $field{op} // 1, 1, 0, 0, 0)
	  . pack('L* x![Q]', @segment, 0, 0, $field{source} // NONE, (0) x 6, $field{cell} // 0, 0, NONE, 0, 0);
}

my $socket = connection();
is((exchange($socket, call(EVALUATE, count_request())))[0], 'want', 'a sound request');
is_deeply(
	[ exchange($socket, call(DATA, pack 'L3 x4', 0b1011, 0, 1)) ],
	[ 'ok', pack 'Q', 28 ],
	'is answered once its blob has come');
is((exchange($socket, call(EVALUATE, count_request(nrows => 30))))[0],
	'corrupt', 'a resident blob is not taken for another of the same id');
exchange($socket, call(EVALUATE, count_request(id => 2)));
is((exchange($socket, call(DATA, pack 'L3 x4', 0xC0000009, 0, 1)))[0],
	'corrupt', 'a bitmap longer than its segment is not loaded');
is(gpus($node, 'cached_blobs, pinned_bytes'), '1|0', 'only the sound blob stays');

my %malformed = (
	'another version' => call(STATUS, '', magic => MAGIC + 1),
	'an unknown type' => call(99, ''),
	'data out of turn' => call(DATA, 'x' x 8),
	'an unknown fault' => call(STATUS, '', fault => 9),
	'a huge length' => call(EVALUATE, '', nbytes => 1 << 40),
	'an empty request' => call(EVALUATE, ''),
	'a short request' => call(EVALUATE, substr count_request(), 0, -8),
	'a long request' => call(EVALUATE, count_request() . "\0" x 8),
	'a huge count' => call(EVALUATE, count_request(ntasks => NONE)),
	'a blob out of range' => call(EVALUATE, count_request(dead => 5)),
	'a cell out of range' => call(EVALUATE, count_request(cell => 1)),
	'a task that is its own source' => call(EVALUATE, count_request(source => 0)),
	'an unknown operation' => call(EVALUATE, count_request(op => 77)),
	'half a blob' => call(PREWARM, "\1" x 20),
	'half a blob to survey' => call(SURVEY, "\1" x 20),
	'half a blob to discard' => call(DISCARD, "\1" x 20),
	'no values' => call(RANK, pack 'L L Q', 0, 0, 0),
	'huge strings' => call(RANK, pack 'L L Q', 1, 1, 1 << 50),
	'too many codes' => call(ENCODE, pack 'L4 Q', 1, 1, 1, 0, 1 << 40));
for my $name (sort keys %malformed)
{
	is((exchange(connection(), $malformed{$name}))[0], 'rejected', $name);
}

my %bad_data = (
	'a code out of range' => [ call(ENCODE, pack 'L4 Q', 1, 1, 1, 0, 4), call(DATA, pack 'C x7', 5) ],
	'strings past their end' =>
	  [ call(RANK, pack 'L L Q', 1, 1, 3), call(DATA, pack 'L2 a8', 0, 900, 'abc') ],
	'too little data' => [ call(RANK, pack 'L L Q', 2, 0, 0), call(DATA, pack 'Q', 1) ],
	'a call in place of data' => [ call(RANK, pack 'L L Q', 1, 0, 0), call(STATUS, '') ]);
for my $name (sort keys %bad_data)
{
	$socket = connection();
	is(join(' ', map { (exchange($socket, $_))[0] } @{ $bad_data{$name} }), 'want rejected', $name);
}

# Whatever one changed byte makes of a request, the service answers it.
my %seen;
for (1 .. 500)
{
	my $request = count_request();
	substr($request, rand length $request, 1, chr rand 256);
	$seen{ (exchange(connection(), call(EVALUATE, $request)))[0] }++;
}
ok($seen{rejected} && $seen{ok} && !$seen{closed} && !$seen{lost}, 'random damage')
  or diag explain \%seen;

# Silent clients sit on the whole staging pool: it stays bounded, and work goes around it.
my @silent = (connection());
print { $silent[0] } substr call(EVALUATE, count_request()), 0, 50;
for (1 .. 80)
{
	push @silent, connection();
	exchange($silent[-1], call(RANK, pack 'L L Q', 1 << 20, 0, 0));
}
my $leased = gpus($node, 'staging_bytes');
ok($leased >= 32 << 20 && $leased <= 1 << 30, 'the staging pool grants less than was asked for');
$node->safe_psql('postgres', 'REINDEX INDEX ti');
index_is_sound($node, 'ti', 'a build gets past silent clients');
matches_seqscan($node, $COUNT, 'and so does a query');

@silent = ();
undef $socket;
ok( eventually(sub { gpus($node, 'pinned_bytes, staging_bytes, clients') eq '0|0|1' }),
	'closed connections leave nothing behind');
is(gpus($node, 'service_pid, failures'), "$pid|0", 'the service never failed');

# Between an installation and the restart, the supervisor of 0.1.0 may start this executable.
socketpair(my $supervisor, my $control, AF_UNIX, SOCK_SEQPACKET, 0) or die "socketpair: $!";
send($supervisor, pack('L x56', 0x47424D01), 0) or die "send: $!";
open STDIN, '<&', $control or die "dup: $!";
is(system(readlink "/proc/$pid/exe"), 0, 'the service refuses the supervisor of another release');
recv($supervisor, my $report, 1024, 0) // die "recv: $!";
like(unpack('x4 Z*', $report), qr/different versions/, 'in words that it can read');

done_testing();
