# Differential.pm
#	  Runs random queries every way that the index can, and compares each with a sequential scan:
#	  its rows, their order under ORDER BY, and its error.
#
# A test makes a server with differential_node(), runs rounds on it, and ends with
# bitmaps_did_the_work().  Everything in a round follows from its seed.
package Differential;

use strict;
use warnings;

use Encode qw(encode_utf8);
use Exporter 'import';
use GpuBitmapTest;
use List::Util qw(max sum0);
use PostgreSQL::Test::Utils;
use RandomGroups qw(create_visits change_visits secure_visits value_aggregation risky_percentile wide_grouping facet
  many_groups);
use RandomJoins qw(create_star change_star repeat_keys secure_star star_aggregation any_aggregation joined_rows
  right_join_aggregation correlated_aggregation);
use RandomMeasures qw(create_measures insert_measures index_measures change_measures statistics computed_aggregation
  filtered_aggregation risky_computation comparison_scan);
use RandomQuery qw(plain_scan any_scan aggregation ordered_scan ordered_aggregation risky_scan risky_aggregation);
use RandomRanking qw(ranking);
use RandomRows qw(exact_rows any_rows);
use RandomTable qw(@COLUMNS @ZONES pick chance literal create_types create_table insert_rows copy_rows create_indexes);
use Test::More;

our @EXPORT_OK = qw(differential_node changes_round hidden_round measures_round joins_round groups_round bitmaps_did_the_work);

# Queries of weight 1, in each state of the table.
my $NQUERIES = $ENV{QUERIES} // 10;

# The reference manual promises that the index serves those that are "promised".  Those that
# are "heapless" must also fetch nothing from a frozen table.  Those that are "tallied" always run as
# tallies too, and other aggregates do by chance.
my %KINDS = (
	'plain scans' => { make => \&plain_scan, weight => 2, promised => 1 },
	'any scans' => { make => \&any_scan, weight => 2, promised => 1 },
	'aggregates' => { make => \&aggregation, weight => 3, promised => 1 },
	'index-only scans' => { make => \&exact_rows, weight => 1, promised => 1, heapless => 1 },
	'any index-only scans' => { make => \&any_rows, weight => 1, promised => 1 },
	'ordered queries' => { make => sub { chance(0.3) ? ordered_scan() : ordered_aggregation() }, weight => 2 },
	'prepared queries' => { make => sub { pick(\&any_scan, \&any_rows, \&aggregation, \&aggregation)->() }, weight => 2, prepared => 1 },
	'risky queries' => { make => sub { pick(\&risky_scan, \&risky_aggregation, \&risky_aggregation)->() }, weight => 1, risky => 1 });

# For RandomMeasures.pm's table.
my %MEASURE_KINDS = (
	'statistics' => { make => \&statistics, weight => 2, promised => 1 },
	'computed aggregates' => { make => \&computed_aggregation, weight => 4, promised => 1 },
	'filtered aggregates' => { make => \&filtered_aggregation, weight => 2, promised => 1 },
	'ranked computations' => { make => sub { ranking(pick(\&statistics, \&computed_aggregation, \&filtered_aggregation)) }, weight => 2, tallied => 1 },
	'comparisons' => { make => \&comparison_scan, weight => 1, promised => 1 },
	'prepared computations' => { make => sub { pick(\&computed_aggregation, \&comparison_scan)->() }, weight => 1, prepared => 1 },
	'risky computations' => { make => \&risky_computation, weight => 3, risky => 1 });

# For RandomJoins.pm's tables.
my %JOIN_KINDS = (
	'stars' => { make => \&star_aggregation, weight => 3, promised => 1 },
	'any joins' => { make => \&any_aggregation, weight => 3 },
	'joined rows' => { make => \&joined_rows, weight => 1 },
	'right joins' => { make => \&right_join_aggregation, weight => 1 },
	'ranked joins' => { make => sub { ranking(pick(\&star_aggregation, \&star_aggregation, \&any_aggregation, \&right_join_aggregation)) }, weight => 1.5, tallied => 1 },
	'correlated joins' => { make => \&correlated_aggregation, weight => 0.5 },
	'prepared joins' => { make => \&any_aggregation, weight => 1, prepared => 1 });

# For RandomGroups.pm's table.
my %GROUP_KINDS = (
	'aggregates of values' => { make => \&value_aggregation, weight => 2, promised => 1 },
	'groups by many keys' => { make => \&wide_grouping, weight => 0.5, promised => 1 },
	'facets' => { make => \&facet, weight => 2, promised => 1 },
	'many groups' => { make => \&many_groups, weight => 1, tallied => 1 },
	'best groups' => { make => sub { ranking(\&many_groups) }, weight => 2, tallied => 1 },
	'prepared best groups' => { make => sub { ranking(\&many_groups) }, weight => 1, tallied => 1, prepared => 1 },
	'prepared groups' => { make => sub { pick(\&value_aggregation, \&facet)->() }, weight => 1, prepared => 1 },
	'risky percentiles' => { make => \&risky_percentile, weight => 1, risky => 1 });

my $INDEXES = q{SELECT c.oid::regclass FROM pg_class c JOIN pg_am a ON a.oid = relam
  WHERE relkind = 'i' AND amname = 'gpubitmap'};

# How often each word of effort_of() has come up, by the table's state and the family of query.
my %efforts;

# The same for tally_of(), by the state alone.
my %tallies;

sub differential_node
{
	my ($name) = @_;

	# A shallow stack lets a short LIKE pattern overflow it.
	return new_node(
		$name // 'differential', conf => <<~'CONF');
		client_encoding = UTF8
		cpu_tuple_cost = 10
		jit = off
		max_stack_depth = 500kB
		plan_cache_mode = force_generic_plan
		shared_buffers = 256MB
		work_mem = 64MB
		CONF
}

# The statements of the type "trial" in differential.sql.
sub _statements
{
	my ($query) = @_;
	my @outputs = @{ $query->{outputs} };
	my @order = @{ $query->{order} // [] };
	my $printed = sub { 'ROW(' . join(', ', map { sprintf $outputs[$_][1], "c$_" } @_) . ')::text' };
	my ($keys, $line) = ($printed->(map { $_->[0] } @order), $printed->(0 .. $#outputs));
	my $order = @order ? 'ORDER BY ' . join(', ', map { "c$_->[0] $_->[1]" } @order) : q{};
	my $limit = $query->{limit} ? "LIMIT $query->{limit}" : q{};
	my $from = 'FROM ' . ($query->{from} // 't') . ($query->{where} ? " WHERE $query->{where}" : q{});
	my $select = join q{ }, 'SELECT', $query->{distinct} ? 'DISTINCT' : (),
	  join(', ', map { "$outputs[$_][0] AS c$_" } 0 .. $#outputs), $from, $query->{grouping} // ();
	my $unsorted = $query->{sorted_outside} ? "SELECT * FROM ($select) g" : $select;

	return (
		"SELECT array_agg($keys), array_agg($line) FROM ($unsorted $order $limit) s",
		"SELECT array_agg($keys $order), array_agg($line) FROM ($select OFFSET 0) s",
		"SELECT NULL::text[], ARRAY[count(*)::text] $from");
}

# Turns most typed literals of the statements into parameters, in place.  Returns the lists of their
# types, their values, and other values.
sub _parameterize
{
	my ($statements) = @_;
	my (%replacements, @types, @arguments, @decoys);
	my $replace = sub {
		my ($literal, $type) = @_;
		my ($column) = grep { $_->{type} eq $type } @COLUMNS;

		return $literal if chance(0.2);
		push @types, $type;
		push @arguments, $literal;
		push @decoys, $column && chance(0.8) ? literal(pick(@{ $column->{values} }), $type) : 'NULL';
		return '$' . @types;
	};

	s{('[^']*')(?:::("char"|bit\(3\)|\w+(?:\[\])?))?}{$2 ? $replacements{"$1::$2"} //= $replace->("$1::$2", "$2") : $1}ge
	  for @{$statements};
	return map { @types ? '(' . join(', ', @{$_}) . ')' : q{} } \@types, \@arguments, \@decoys;
}

# The GPU service, the backend's own engine, and the CPU service's threads.
my @ENGINES = map {
	+{
		'gpubitmap.device' => $_ eq 'gpu' ? 'gpu' : 'cpu',
		'gpubitmap.cpu_threads_per_query' => $_ eq 'threads' ? 4 : 0,
		'gpubitmap.cpu_threads_threshold' => 0
	}
} ('gpu') x 6, 'backend', 'threads';

# Little memory makes many windows and spills groups, and may rightly cost a query its plan.
sub _settings
{
	my ($varied) = @_;
	my $parallel = $varied && chance(0.15);
	my %settings = (
		TimeZone => pick(@ZONES),
		%{ pick(@ENGINES) },
		'gpubitmap.verdict_worker_threshold' => $varied ? pick(0, '1TB') : '1TB',
		work_mem => $varied ? pick(qw(64kB 1MB 64MB 64MB)) : '64MB',
		enable_partitionwise_aggregate => $varied ? pick(qw(on off off)) : 'off',
		min_parallel_table_scan_size => $parallel ? 0 : '1TB',
		parallel_setup_cost => $parallel ? 0 : 1e9,
		parallel_tuple_cost => 0);

	return join q{ }, map { "SET $_ = '$settings{$_}';" } sort keys %settings;
}

# For a new query: its family, the statements that judge it, and those that show it to a person.
sub _trial
{
	my ($round, $kind, $judge) = @_;
	my $query = $kind->{make}->();
	my @statements = _statements($query);
	my @lists = $kind->{prepared} ? _parameterize(\@statements) : (q{}) x 3;
	my $settings = _settings($round->{varied});
	my $ways = $query->{ways} eq 'aggregate' && ($kind->{tallied} || chance(0.4)) ? 'tally,aggregate' : $query->{ways};
	my $fields = join ', ', (map { "\$q\$$_\$q\$" } @statements), $query->{limit} // 'NULL', map { "\$q\$$_\$q\$" } @lists;

	return {
		family => $kind->{risky} ? 'risky queries' : $query->{ways} eq 'aggregate' ? 'aggregates'
		: $query->{ways} eq 'rows' ? 'index-only scans' : 'scans',
		script => "$settings SELECT $judge(($fields), '{$ways}');\n",
		shown => encode_utf8("$settings\nPREPARE query $lists[0] AS $statements[0];\nEXECUTE query $lists[1];")
	};
}

# _check(round, state, kinds => {name => weight}, before => 'statements', judge => 'function'):
# one test for each kind of query.
sub _check
{
	my ($round, $state, %options) = @_;

	$options{kinds} = $round->{kinds} // $options{kinds};
	for my $name (sort keys %{ $options{kinds} // \%KINDS })
	{
		my $kind = $KINDS{$name} // $MEASURE_KINDS{$name} // $JOIN_KINDS{$name} // $GROUP_KINDS{$name};
		my $weight = $options{kinds} ? $options{kinds}{$name} : $kind->{weight};
		my @trials = map { _trial($round, $kind, $options{judge} // 'judge') } 1 .. $NQUERIES * $weight;
		my $script = join q{}, 'BEGIN;', $options{before} // (), (map { $_->{script} } @trials), 'ROLLBACK';
		my (undef, $output, $errors) = $round->{node}->psql('trials', encode_utf8($script));
		my @words = split /\n/, $output;

		s/^(\w+), (\w+)$/$1/ && $tallies{$state}{$2}++ for @words;

		my $must_serve = $kind->{promised} && $round->{strict};
		my $unwanted = $kind->{heapless} && $state eq 'frozen' ? qr/^(unserved|both|heap)$/ : qr/^unserved$/;
		my @wrong = grep { ($words[$_] // q{}) !~ /^\w+$/ || $must_serve && $words[$_] =~ $unwanted } 0 .. $#trials;

		$efforts{$state}{ $trials[$_]{family} }{ $words[$_] }++ for grep { $words[$_] =~ /^\w+$/ } 0 .. $#words;
		next if ok(!@wrong, "SEED=$round->{seed}, $state: $name agree");
		diag(($words[$_] // $errors) . "\n$trials[$_]{shown}") for grep { $_ <= @words } @wrong;
	}
	return;
}

sub _run
{
	my ($round, @statements) = @_;
	return $round->{node}->safe_psql('trials', encode_utf8(join "\n", @statements));
}

sub _arrange
{
	my ($round, $state) = @_;
	return $round->{arrange} ? _run($round, $round->{arrange}->($state)) : ();
}

sub _begin_round
{
	my ($node, $seed, %options) = @_;
	my $round = { node => $node, seed => $seed, encoding => 'auto', nrows => 3000, %options };

	srand $seed;
	$node->safe_psql('postgres', 'SET client_min_messages = warning; DROP DATABASE IF EXISTS trials; CREATE DATABASE trials');
	_run($round, 'CREATE EXTENSION gpubitmap;', slurp_file(input_path('test/lib/differential.sql')), create_types());
	return $round;
}

# Leaves the middle of the table almost alone.
sub _changes
{
	my ($nrows, $number) = @_;
	my $residue = int rand 7;

	return insert_rows($nrows * (1 + $number / 20), $nrows / 20) . <<~"SQL";
		DELETE FROM t WHERE id % 7 = $residue AND id < $nrows * 0.3;
		UPDATE t SET note = 'hot' WHERE id % 13 = $residue AND id > $nrows * 0.7;
		UPDATE t SET i2 = dom, txt = vc, tags = NULL WHERE id % 101 = $residue;
		SQL
}

# changes_round(node, seed, option => value, ...): queries a table while it is frozen, after changes,
# and within a transaction that changes it.  The options are:
#   encoding       of the indexes
#   nrows          a multiple of 100
#   partitioning   hash, list, range or hypertable
#   arrange        given "frozen" or "changed", returns statements to run before that state's queries
#   kinds          the kinds of query to make, with their weights, in place of the usual ones
#   segmented      fail unless an index has several segments
#   varied         vary work_mem, parallelism and the use of a verdict worker too
#   strict         fail if the index does not serve a query that the manual says it does
sub changes_round
{
	my $round = _begin_round(@_);
	my ($nrows, $encoding) = @{$round}{qw(nrows encoding)};

	# The two indexes are built at different times, so that their segments and row maps differ.
	# Little memory keeps the segments small.
	_run(
		$round, "SET maintenance_work_mem = '1MB';",
		create_table($round->{partitioning}), (map { insert_rows(1 + $_ * $nrows / 5, $nrows / 5) } 0 .. 1),
		create_indexes("encoding = $encoding, pending_limit = 64", 0),
		(map { insert_rows(1 + $_ * $nrows / 5, $nrows / 5) } 2 .. 3),
		create_indexes("encoding = $encoding", 1), copy_rows(1 + $nrows / 5 * 4, $nrows / 5),
		'VACUUM (FREEZE, ANALYZE) t;');
	cmp_ok(_run($round, "SELECT max(segments) FROM ($INDEXES) i, gpubitmap_space(i.oid)"),
		'>', 1, "SEED=$round->{seed}: an index has several segments")
	  if $round->{segmented};
	_arrange($round, 'frozen');
	_check($round, 'frozen');

	_run($round, _changes($nrows, 1), 'VACUUM (INDEX_CLEANUP ON) t;', _changes($nrows, 2));
	_arrange($round, 'changed');
	_check($round, 'changed');
	_check($round, 'changing', before => _changes($nrows, 3));

	my @indexes = split /\n/, _run($round, $INDEXES);
	index_is_sound($round->{node}, $_, "SEED=$round->{seed}: $_ is sound", db => 'trials') for @indexes;
	return;
}

# hidden_round(node, seed, option => value, ...): queries two tables that differ only in rows that
# a policy hides, and then in rows that are deleted.  It takes an encoding and a partitioning.
sub hidden_round
{
	my $round = _begin_round(@_);
	my $nrows = 1000;
	my %check = (
		judge => 'judge_twins',
		kinds => { 'risky queries' => 4, 'aggregates' => 2, 'any scans' => 1, 'any index-only scans' => 1, 'prepared queries' => 1 });

	# The visible rows have few of each column's values, so that most risks fail only on hidden ones.
	_run(
		$round, create_table(), insert_rows(1, $nrows, 0.2), 'UPDATE t SET dom = 1;',
		(map { insert_rows($_ * $nrows + 1, $nrows / 4, 1) } 1 .. 2), "UPDATE t SET dom = 2 WHERE id > $nrows;",
		'DROP ROLE IF EXISTS tenant; CREATE ROLE tenant;');
	for my $schema (qw(bare hiding))
	{
		_run(
			$round, "CREATE SCHEMA $schema; SET search_path = $schema, public;",
			create_table($round->{partitioning}),
			"INSERT INTO t SELECT * FROM public.t WHERE dom = 1 OR '$schema' = 'hiding' ORDER BY id % $nrows, id;",
			create_indexes("encoding = $round->{encoding}", 0, 1), <<~"SQL");
			ALTER TABLE t ENABLE ROW LEVEL SECURITY;
			CREATE POLICY own ON t USING (dom = 1);
			GRANT USAGE ON SCHEMA $schema TO tenant;
			GRANT SELECT ON t TO tenant;
			VACUUM (FREEZE, ANALYZE) t;
			SQL
	}
	_check($round, 'hidden by a policy', %check, before => 'SET ROLE tenant;');

	_run($round, 'DELETE FROM hiding.t WHERE dom = 2;');
	_check($round, 'deleted', %check, kinds => { 'risky queries' => 4 });

	# The dictionaries keep the values of rows that VACUUM has removed.
	_run($round, 'VACUUM (INDEX_CLEANUP ON) hiding.t;');
	_check($round, 'vacuumed', %check);
	return;
}

# measures_round(node, seed, option => value, ...): like changes_round(), for arithmetic.  Any
# partitioning means one by list.
sub measures_round
{
	my $round = _begin_round(@_);
	my $nrows = $round->{nrows};
	my %kinds = map { $_ => $MEASURE_KINDS{$_}{weight} } keys %MEASURE_KINDS;

	# Of two rows that overflow different types, the plan decides which is met first.  Only without
	# groups, partitions, workers and pending rows is that the same row.
	my $any_overflow = q{SET LOCAL differential.any_overflow_in = 'SELECT';};

	_run(
		$round, create_measures($round->{partitioning}), insert_measures(1, $nrows / 2),
		index_measures($round->{encoding}),
		map { (insert_measures(1 + $_ * $nrows / 4, $nrows / 4), 'VACUUM (FREEZE, ANALYZE) t;') } 2 .. 3);
	_arrange($round, 'frozen');
	_check($round, 'frozen measures', kinds => \%kinds, before => $round->{partitioning} || $round->{varied} ? $any_overflow : undef);

	_run($round, change_measures($nrows, 1), 'VACUUM (INDEX_CLEANUP ON) t;', change_measures($nrows, 2));
	_check($round, 'changed measures', kinds => \%kinds, before => $any_overflow);
	return;
}

# joins_round(node, seed, option => value, ...): like changes_round(), for a fact table and its
# dimensions.  Any partitioning means one by list.
sub joins_round
{
	my $round = _begin_round(@_);
	my %kinds = map { $_ => $JOIN_KINDS{$_}{weight} } keys %JOIN_KINDS;
	my %fewer = ('any joins' => 2, 'joined rows' => 0.5);

	_run($round, create_star(@{$round}{qw(nrows encoding partitioning)}));
	_arrange($round, 'frozen');
	_check($round, 'frozen joins', kinds => \%kinds);

	_run($round, change_star($round->{nrows}, 1), 'VACUUM (INDEX_CLEANUP ON);', change_star($round->{nrows}, 2));
	_check($round, 'changed joins', kinds => \%kinds, before => change_star($round->{nrows}, 3));
	_check($round, 'joins with repeated keys', kinds => \%fewer, before => repeat_keys());

	_run($round, secure_star());
	_check($round, 'joins under policies', kinds => \%fewer, before => 'SET ROLE joiner;');
	return;
}

# groups_round(node, seed, option => value, ...): like changes_round(), for percentiles, facets, many
# keys and many groups.  Any partitioning but a hypertable means one by list.
sub groups_round
{
	my $round = _begin_round(@_);
	my %kinds = map { $_ => $GROUP_KINDS{$_}{weight} } keys %GROUP_KINDS;

	_run($round, create_visits(@{$round}{qw(nrows encoding partitioning)}));
	_arrange($round, 'frozen');
	_check($round, 'frozen groups', kinds => \%kinds);

	_run($round, change_visits($round->{nrows}, 1), 'VACUUM (INDEX_CLEANUP ON) t;', change_visits($round->{nrows}, 2));
	$round->{strict} = 0;
	_check($round, 'changed groups', kinds => \%kinds, before => change_visits($round->{nrows}, 3));

	# TimescaleDB allows no policy on a table that is compressed.
	return if ($round->{partitioning} // q{}) eq 'hypertable';
	_check($round, 'groups under a policy', kinds => { 'aggregates of values' => 1, 'facets' => 1, 'best groups' => 1 }, before => secure_visits());
	return;
}

# The least shares of the queries of a state that must end with one of these words of effort_of().
sub _quotas
{
	my ($state, $family) = @_;

	return [ 0.05, 'error' ], $state =~ /frozen|chang/ ? () : [ 0.2, qw(bitmaps both heap unserved) ]
	  if $family eq 'risky queries';
	return [ 0.6, qw(bitmaps both) ] if $state =~ /measures/;
	return [ 0.3, qw(bitmaps both repeats) ] if $state =~ /joins/ && $family eq 'scans';
	return [ 0.1, 'repeats' ], [ 0.1, qw(bitmaps both) ] if $state =~ /repeated/;
	return [ 0.4, qw(bitmaps both) ] if $state =~ /joins/ && $state !~ /frozen/;
	return [ 0.7, 'bitmaps' ] if $state eq 'frozen' || $state eq 'vacuumed';

	# Under a policy only leakproof conditions reach the index.
	return [ 0.1, 'bitmaps' ] if $state eq 'hidden by a policy';
	return [ 0.4, qw(bitmaps both) ];
}

# How many of a sample must count towards a share.  A sample may fall short by chance, so it is
# allowed three standard deviations, but never more than half of what is due.
sub _least_count
{
	my ($share, $size) = @_;
	my $due = $share * $size;

	return max($due - 3 * sqrt($due * (1 - $share)), $due / 2);
}

# The least shares of a state's forced tallies that must be made, and that must keep groups back.
# Under a policy most cannot be made, and other states have too few to judge.
sub _tally_quotas
{
	my ($state) = @_;

	return (0.4, 0.15) if $state =~ /groups/;
	return ($state =~ /measures/ ? 0.5 : 0.3, 0);
}

sub _tallies_were_made
{
	my ($state) = @_;
	my %counts = (tallied => 0, shortlisted => 0, %{ $tallies{$state} });
	my $list = join ', ', map { "$counts{$_} $_" } sort keys %counts;
	my $total = sum0(values %counts);
	my ($made, $short) = map { _least_count($_, $total) } _tally_quotas($state);

	ok($counts{tallied} + $counts{shortlisted} >= $made && $counts{shortlisted} >= $short, "$state: tallies were made ($list)");
	return;
}

# Tests that the rounds so far did not agree merely because the heap answered both sides, or
# because both sides failed or found nothing.
sub bitmaps_did_the_work
{
	for my $state (sort keys %efforts)
	{
		for my $family (sort keys %{ $efforts{$state} })
		{
			my %counts = %{ $efforts{$state}{$family} };
			my $list = join ', ', map { "$counts{$_} $_" } sort keys %counts;
			my $ntrivial = delete $counts{trivial} // 0;
			my $ntelling = sum0(values %counts);
			my @unmet = grep {
				my ($share, @words) = @{$_};
				sum0(map { $counts{$_} // 0 } @words) < _least_count($share, $ntelling)
			} _quotas($state, $family);

			ok(!@unmet && $ntelling > $ntrivial / 4, "$state: $family put the bitmaps to work ($list)");
		}
		_tallies_were_made($state) if $tallies{$state} && $state =~ /frozen|chang/;
	}
	return;
}

1;
