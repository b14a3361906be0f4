# Counts, sums and facets must equal a sequential scan's under the same snapshot, while the tables
# are written in every way, on a primary and on a standby that is then promoted.
#
# It runs phases, each under other settings, until the index has answered COMPARISONS times and
# everything that it is meant to try has happened.  live_tables.sql has the functions called here.
use strict;
use warnings;

use GpuBitmapStorage qw(start_command finish);
use GpuBitmapTest;
use List::Util qw(sum0);
use PostgreSQL::Test::Utils;
use RandomTable qw(pick);
use Test::More;
use Time::HiRes qw(sleep time);

my $NCOMPARISONS = $ENV{COMPARISONS} // 2000;
my $PHASE_SECONDS = 5;
my $MAX_EXTRA_PHASES = 40;

my $TABLE = 'SELECT random_table() AS name \gset';
my $PAUSE = "\\set pause random_exponential(0, 200, 8)\n\\sleep :pause ms";
my $MOMENT = "\\set pause random_exponential(0, 20000, 8)\n\\sleep :pause us";
my $BEGIN_WRITING = "BEGIN;\nSELECT set_config('synchronous_commit', (below(100) >= :async)::text, true);\n$TABLE";
my $WRITE = q{SELECT write(':name');};

# Each script has a weight.  pgbench goes on after a deadlock or a serialization failure.
my %WRITES = (
	commit => [ 40, "$BEGIN_WRITING\n$WRITE\nCOMMIT;" ],
	slow => [ 15, "$BEGIN_WRITING\n$WRITE\n$MOMENT\n$WRITE\n$MOMENT\nCOMMIT;" ],
	abort => [ 8, "$BEGIN_WRITING\n$WRITE\n$MOMENT\nROLLBACK;" ],
	overflow => [ 1, "$BEGIN_WRITING\nSELECT write_overflowed(':name');\n$PAUSE\nCOMMIT;" ],
	two_phase => [ 4, <<~"SQL" ],
		$BEGIN_WRITING
		$WRITE
		PREPARE TRANSACTION 'client :client_id';
		$MOMENT
		\\if random(0, 2) > 0
		COMMIT PREPARED 'client :client_id';
		\\else
		ROLLBACK PREPARED 'client :client_id';
		\\endif
		SQL
	own_writes => [ 6, <<~"SQL" ],
		$BEGIN_WRITING
		$WRITE
		SELECT compare('writing', ':name', 2), declare_comparison(':name', '');
		SAVEPOINT inner_write;
		$WRITE
		$MOMENT
		SELECT compare('writing', ':name', 2);
		\\if random(0, 1) = 0
		ROLLBACK TO inner_write;
		\\endif
		SELECT compare('writing', ':name', 2), finish_comparison();
		COMMIT;
		SQL
);

# The advisory lock makes an exporter outlive its importers, since replay that has begun to wait for
# the one does not notice the others.  They read the table whose lock replay never takes.
my %READS = (
	old => [ 3, <<~"SQL" ],
		BEGIN ISOLATION LEVEL REPEATABLE READ;
		$TABLE
		$PAUSE
		SELECT compare('old snapshot', ':name', 3);
		$MOMENT
		SELECT compare('old snapshot', ':name', 3);
		COMMIT;
		SQL
	export => [ 2, <<~"SQL" ],
		BEGIN ISOLATION LEVEL REPEATABLE READ;
		SELECT pg_export_snapshot(), pg_sleep(random() / 10), pg_advisory_lock(1);
		COMMIT;
		SELECT pg_advisory_unlock(1);
		SQL
	import => [ 3, <<~"SQL" ],
		SELECT pg_advisory_lock_shared(1);
		SELECT count(*) > 0 AS found, min(file) AS file FROM sound_snapshots() file \\gset
		BEGIN ISOLATION LEVEL REPEATABLE READ;
		\\if :found
		SET TRANSACTION SNAPSHOT ':file';
		\\endif
		SELECT compare('imported snapshot', 'parted', 5) WHERE ':found';
		COMMIT;
		SELECT pg_advisory_unlock_shared(1);
		SQL
	cursor => [ 2, <<~"SQL" ],
		BEGIN;
		$TABLE
		SELECT declare_comparison(':name', '');
		$PAUSE
		SELECT compare('new snapshot', ':name', 2), finish_comparison();
		SELECT declare_comparison(':name', 'WITH HOLD');
		$MOMENT
		COMMIT;
		SELECT finish_comparison();
		SQL
);
my %SAFE_READS = (
	safe => [ 1, "BEGIN ISOLATION LEVEL SERIALIZABLE READ ONLY DEFERRABLE;\n"
		  . "SELECT compare('safe snapshot', random_table(), 5);\nCOMMIT;" ]);
my %QUICK_READS = (new => [ 1, q{SELECT compare('new snapshot', random_table(), 10);} ]);

my @REWRITES = (
	"BEGIN;\nTRUNCATE rewritten;\nCOPY rewritten FROM 'all_rows';\nCOMMIT",
	"BEGIN;\nTRUNCATE rewritten;\nCOPY rewritten FROM 'all_rows' (FREEZE);\nSELECT compare('writing', 'rewritten', 2);\nCOMMIT",
	"BEGIN;\nTRUNCATE rewritten;\nSELECT write('rewritten'), compare('writing', 'rewritten', 2);\nROLLBACK",
	'VACUUM FULL rewritten', 'CLUSTER rewritten USING rewritten_id_key', 'REINDEX TABLE rewritten',
	'ALTER TABLE rewritten ALTER amount TYPE int USING amount + 0',
	"BEGIN;\nALTER TABLE rewritten SET UNLOGGED;\nSELECT write('rewritten');\nALTER TABLE rewritten SET LOGGED;\nCOMMIT");

# Changes in bulk make bitmaps of hidden rows, and more unsettled pages than a query will judge.
my %MAINTENANCE = (
	(map { ("rewrite_$_" => [ 1, "$REWRITES[$_];\nSELECT note('rewrites');" ]) } 0 .. $#REWRITES),
	vacuum => [ 8, "$TABLE\nVACUUM (INDEX_CLEANUP ON, TRUNCATE OFF) :name;" ],
	freeze => [ 2, "$TABLE\nVACUUM (FREEZE, ANALYZE, INDEX_CLEANUP OFF, TRUNCATE OFF) :name;" ],
	bulk_update => [ 4, "$TABLE\nUPDATE :name SET a = 6 - a WHERE id % 3 > 0;" ],
	checkpoint => [ 1, 'CHECKPOINT;' ],
	merge => [ 3, q{SELECT gpubitmap_compact(oid), note('merges') FROM (SELECT oid FROM bitmap_indexes ORDER BY random() LIMIT 1) s;} ],
	truncation => [ 4, <<~'SQL' ]);
		SELECT (ARRAY['steady', 'rewritten'])[1 + below(2)] AS name \gset
		INSERT INTO :name SELECT NULL, a, b, amount, repeat('x', 500) FROM new_rows(0, 100 + below(2000));
		\sleep 30 ms
		DELETE FROM :name WHERE id IS NULL;
		\sleep 200 ms
		SELECT pg_relation_size(':name') AS size \gset
		VACUUM (INDEX_CLEANUP ON) :name;
		SELECT note('truncations') WHERE pg_relation_size(':name') < :size;
		SQL

# async is the percentage of commits that do not wait for their WAL.  Without feedback, replay
# waits for the standby's snapshots; with it, they hold back VACUUM.
my @PHASES = (
	{ async => 50, feedback => 'on', worker_timeout => '5min', kills => 1 },
	{ async => 100, feedback => 'off', worker_timeout => '5min' },
	{ async => 90, feedback => 'on', worker_timeout => 0 },
	{ async => 0, feedback => 'off', worker_timeout => '5min', kills => 1, derived_memory => '16kB' });

my $seed = test_seed();
my $primary = new_node('primary', allows_streaming => 1, conf => <<~'CONF');
	autovacuum = off
	deadlock_timeout = 50ms
	enable_bitmapscan = off
	enable_seqscan = off
	gpubitmap.enable_scan = off
	gpubitmap.verdict_worker_threshold = 0
	jit = off
	log_error_verbosity = terse
	log_min_error_statement = panic
	max_prepared_transactions = 10
	max_standby_streaming_delay = -1
	max_worker_processes = 16
	wal_keep_size = 1GB
	wal_receiver_status_interval = 1s
	wal_writer_delay = 2s
	CONF

$primary->safe_psql('postgres', slurp_file(input_path('test/stress/live_tables.sql')) . 'VACUUM ANALYZE');

my $standby = new_standby($primary, 'standby');
my (%noted, %log_offsets);

sub start_clients
{
	my ($node, $name, $scripts, @options) = @_;
	my @files;

	for my $script (sort keys %{$scripts})
	{
		my ($weight, $text) = @{ $scripts->{$script} };
		my $file = $node->basedir . "/$script.sql";

		append_to_file($file, $text) if !-e $file;
		push @files, '-f', "$file\@$weight";
	}

	my $clients = start_command('pgbench', '-n', '-T', $PHASE_SECONDS, '--random-seed', $seed++, @files, @options,
		$node->connstr('postgres'));
	return { clients => $clients, name => $node->name . " $name" };
}

sub start_readers
{
	my ($node) = @_;
	my %safe = $node == $primary ? %SAFE_READS : ();

	return start_clients($node, 'readers', \%QUICK_READS),
	  start_clients($node, 'slow readers', { %READS, %safe }, '-c', 3);
}

sub start_writers
{
	my ($node, $phase) = @_;
	return start_clients($node, 'writers', \%WRITES, '-c', 4, '-R', 150, '-L', 1000, '-D', "async=$phase->{async}"),
	  start_clients($node, 'maintenance', \%MAINTENANCE, '-R', 4, '-L', 2000);
}

sub configure
{
	my ($node, $phase) = @_;

	$node->append_conf('postgresql.conf', <<~"CONF");
		hot_standby_feedback = $phase->{feedback}
		gpubitmap.verdict_worker_timeout = $phase->{worker_timeout}
		gpubitmap.derived_memory = @{[ $phase->{derived_memory} // '128MB' ]}
		CONF
	$node->reload;
	return;
}

sub kill_workers
{
	my @nodes = @_;
	my $end = time() + $PHASE_SECONDS - 1.5;

	while (time() < $end)
	{
		sleep rand 1.5;
		pick(@nodes)->safe_psql('postgres', q{SELECT note('kills', pg_terminate_backend(pid)::int)
			FROM pg_stat_activity WHERE backend_type = 'gpubitmap verdict worker'});
	}
	return;
}

# Waits for the clients, and adds what they noted in the servers' logs to the totals of these roles.
sub finish_phase
{
	my ($name, $roles, @runs) = @_;
	my @failures = grep { /aborted|error:/ || !/actually processed: [1-9]/ } map { "$_->{name}: " . finish($_->{clients}) } @runs;

	ok(!@failures, "$name: no difference and no error") or diag @failures;
	for my $role (sort keys %{$roles})
	{
		my $file = $roles->{$role}->logfile;
		my $log = slurp_file($file, $log_offsets{$file} // 0);

		$log_offsets{$file} += length $log;
		$noted{$role}{$2} += $1 while $log =~ /LOG:  noted (\d+) of (.*)/g;
	}
	return;
}

sub total
{
	my ($event) = @_;
	return sum0(map { @{$_}{ grep { /^$event/ } keys %{$_} } } values %noted);
}

my @SITUATIONS = ('new snapshot', 'old snapshot', 'imported snapshot', 'parallel');
my %WANTED = (
	primary => [ qw(cursors kills merges rewrites truncations), map { "with verdicts: $_" } @SITUATIONS, 'safe snapshot', 'writing' ],
	standby => [ qw(cursors kills), map { "with verdicts: $_" } @SITUATIONS ],
	promoted => [ map { "with verdicts: $_" } 'new snapshot', 'writing' ]);

sub missing
{
	my @roles = @_;
	return map { my $role = $_; map { "$role, $_" } grep { !$noted{$role}{$_} } @{ $WANTED{$role} } } @roles;
}

sub run_phase
{
	my ($number, %roles) = @_;
	my $phase = $PHASES[ $number % @PHASES ];
	my @nodes = @roles{ sort keys %roles };
	my $writable = $roles{primary} // $roles{promoted};

	configure($_, $phase) for @nodes;

	my @runs = (start_writers($writable, $phase), map { start_readers($_) } @nodes);

	kill_workers(@nodes) if $phase->{kills};
	finish_phase("phase $number", \%roles, @runs);
	return;
}

# Runs at least so many phases, then more for the comparisons, and a few more for what is missing.
sub run_phases
{
	my ($nphases, $ncomparisons, %roles) = @_;
	my $nextra = 0;

	for (my $number = 0; Test::More->builder->is_passing && $nextra < $MAX_EXTRA_PHASES; $number++)
	{
		my $before = total('comparisons');
		my $is_extra = $number >= $nphases && $before >= $ncomparisons;

		last if $is_extra && !missing(keys %roles);
		run_phase($number, %roles);
		$nextra++ if $is_extra || total('comparisons') == $before;
	}
	is_deeply([ missing(keys %roles) ], [], 'everything was tried on the ' . join ' and the ', sort keys %roles);
	return;
}

run_phases(scalar @PHASES, $NCOMPARISONS, primary => $primary, standby => $standby);

# The standby is promoted under its readers, with a prepared transaction that then commits there.
configure($standby, $PHASES[0]);
$primary->safe_psql('postgres', q{BEGIN; UPDATE steady SET a = 6 - a WHERE id % 50 = 0; PREPARE TRANSACTION 'left'});
$primary->wait_for_catchup($standby);

my @runs = start_readers($standby);

sleep 1;
$primary->stop('immediate');
$standby->promote;
$standby->poll_query_until('postgres', 'SELECT NOT pg_is_in_recovery()') or die 'the standby was not promoted';
$standby->safe_psql('postgres', q{COMMIT PREPARED 'left'});
finish_phase('promotion', { promoted => $standby }, @runs, start_writers($standby, $PHASES[0]));
run_phases(0, 0, promoted => $standby);

for my $role (sort keys %noted)
{
	note "$role: $noted{$role}{$_} $_" for sort keys %{ $noted{$role} };
}
cmp_ok(total('comparisons'), '>=', $NCOMPARISONS, 'the index answered ' . total('comparisons') . ' comparisons');
cmp_ok(total('with verdicts'), '>=', total('comparisons') / 4, total('with verdicts') . ' of them used verdicts');
index_is_sound($standby, $_) for split /\n/, $standby->safe_psql('postgres', 'SELECT oid::regclass FROM bitmap_indexes');
unlike(slurp_file($_->logfile), qr/terminated by signal/, 'no process of the ' . $_->name . ' crashed') for $primary, $standby;

done_testing();
