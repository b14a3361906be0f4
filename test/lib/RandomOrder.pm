# RandomOrder.pm
#	  Seeded queries with ORDER BY and LIMIT over RandomTable's table, and rounds that judge them.
#
# A sequential scan ranks the matches.  The rows of the ordered scan must be distinct matches, and
# must have the very ranks that the LIMIT and OFFSET select.  So ties may fall either way.
package RandomOrder;

use strict;
use warnings;

use Encode qw(encode_utf8);
use Exporter 'import';
use GpuBitmapTest;
use List::Util qw(shuffle sum0);
use PostgreSQL::Test::Utils;
use RandomQuery qw(any_scan plain_scan);
use RandomTable qw(@COLUMNS @ZONES pick chance literal create_types create_table insert_rows create_indexes);
use Test::More;

our @EXPORT_OK = qw(order_round);

my $NQUERIES = 4 * ($ENV{QUERIES} // 10);
my @SCALARS = grep { $_->{kind} ne 'array' } @COLUMNS;
my @SPREAD = grep { $_->{spread} } @COLUMNS;

sub _own_value
{
	my ($column) = @_;
	return chance(0.05) ? 'NULL' : literal(pick(@{ $column->{values} }), $column->{type});
}

sub _keyset
{
	my @columns = grep { $_->{kind} ne 'row' } @_;

	push @columns, pick(@SPREAD) while @columns < 2;

	my @sides = map { '(' . join(', ', @{$_}) . ')' } [ map { $_->{name} } @columns ], [ map { _own_value($_) } @columns ];
	my $comparison = join pick(' < ', ' <= ', ' > ', ' >= '), chance(0.8) ? @sides : reverse @sides;

	return pick(($comparison) x 5, "NOT ($comparison)", "($comparison) IS NOT TRUE", "($comparison) IS NOT FALSE");
}

# Most keys are of one index.  Any other is left to an Incremental Sort.
sub _key_columns
{
	my $first = pick(chance(0.3) ? @SPREAD : @SCALARS);
	my @others = shuffle(grep { $_ != $first && ($_->{index} == $first->{index} || chance(0.1)) } @SCALARS);

	return $first, @others[ 0 .. pick(-1, -1, 0, 0, 1, 2, 9) ];
}

# The arguments of judge_order().
sub _trial
{
	my @columns = _key_columns();
	my @keys = map { $_->{name} } @columns;
	my @conditions = (
		chance(0.5) ? pick(\&any_scan, \&plain_scan)->()->{where} : (),
		chance(0.3) ? _keyset(@columns[ 0 .. ($#columns > 2 ? 2 : $#columns) ]) : (),
		chance(0.1) ? q{note <> 'hot' AND id % 3 = 1} : ());
	my $order = join ', ', map { "$_ " . pick('ASC', 'DESC', 'ASC NULLS FIRST', 'DESC NULLS LAST') } @keys,
	  chance(0.3) ? 'id' : ();
	my $line = 'ROW(' . join(', ', 'id', @keys, chance(0.5) ? 'note' : ()) . ')::text';

	return join ', ', (map { "\$q\$$_\$q\$" } $line, join(' AND ', 'true', map { "($_)" } @conditions), $order),
	  pick(1, 1, 5, 25, 25, 200, 1000, 1_000_000), pick(0, 0, 0, 3, 100, 900),
	  pick(map { "'$_'" } qw(literals literals parameters ties cursor cursor));
}

sub _settings
{
	my %settings = (
		TimeZone => pick(@ZONES),
		'gpubitmap.device' => pick(qw(gpu gpu cpu)),
		'gpubitmap.enable_index_only' => pick(qw(on on off)),
		'gpubitmap.enable_verdicts' => pick(qw(on on on off)),
		work_mem => pick(qw(64kB 64MB)));

	return join q{ }, map { "SET $_ = '$settings{$_}';" } sort keys %settings;
}

sub _check
{
	my ($node, $name, $before) = @_;
	my @trials = map { _settings() . ' SELECT judge_order(' . _trial() . ");\n" } 1 .. $NQUERIES;
	my (undef, $output, $errors) = $node->psql('trials', encode_utf8(join q{}, 'BEGIN;', $before // (), @trials, 'ROLLBACK'));
	my @words = split /\n/, $output;
	my @wrong = grep { ($words[$_] // q{}) !~ /^\w+$/ } 0 .. $#trials;
	my %counts;

	$counts{$_}++ for grep { /^\w+$/ } @words;
	ok(!@wrong, "$name: ordered scans agree")
	  or diag(map { ($words[$_] // $errors) . "\n" . encode_utf8($trials[$_]) } grep { $_ <= @words } @wrong);
	cmp_ok(sum0(map { $_ // 0 } @counts{qw(band bands)}), '>', $NQUERIES / 3,
		"$name: the index put them in order (" . join(', ', map { "$counts{$_} $_" } sort keys %counts) . ')');
	return;
}

# Whole runs of one key's values go, so that some bands are mostly deleted rows.
sub _changes
{
	my ($nrows, $number) = @_;
	my $residue = int rand 7;
	my $column = pick(@SPREAD)->{name};

	return insert_rows($nrows * (1 + $number / 20), $nrows / 20) . <<~"SQL";
		DELETE FROM t WHERE id IN (SELECT id FROM t ORDER BY $column @{[ pick('ASC', 'DESC') ]}, id LIMIT $nrows / 10);
		DELETE FROM t WHERE id % 7 = $residue AND id < $nrows * 0.6 OR id % 7 > 1 AND id < $nrows * 0.2;
		UPDATE t SET note = 'hot' WHERE id % 13 = $residue AND id > $nrows * 0.7;
		UPDATE t SET i2 = dom, txt = vc, tags = NULL WHERE id % 101 = $residue;
		SQL
}

# order_round(node, seed, option => value, ...): takes the nrows, encoding and partitioning of
# Differential.pm's changes_round(), and a node from there.
sub order_round
{
	my ($node, $seed, %options) = @_;
	my ($nrows, $encoding) = ($options{nrows} // 3000, $options{encoding} // 'auto');
	my $run = sub { $node->safe_psql('trials', encode_utf8(join "\n", @_)) };
	my $index = sub { create_indexes(@_) =~ s/gpubitmap \(/gpubitmap (id, /r };

	srand $seed;
	$node->safe_psql('postgres', 'SET client_min_messages = warning; DROP DATABASE IF EXISTS trials; CREATE DATABASE trials');

	# Each VACUUM adds a segment, and the two indexes have different ones.
	$run->(
		'CREATE EXTENSION gpubitmap;', slurp_file(input_path('test/lib/order.sql')), create_types(),
		create_table($options{partitioning}), insert_rows(1, $nrows / 2),
		$index->("encoding = $encoding, pending_limit = 64", 0), insert_rows(1 + $nrows / 2, $nrows / 4),
		$index->("encoding = $encoding", 1), insert_rows(1 + $nrows / 4 * 3, $nrows / 4),
		'VACUUM (FREEZE, ANALYZE) t;');
	_check($node, "SEED=$seed, frozen", q{SET LOCAL differential.is_frozen = on;});

	$run->(_changes($nrows, 1), 'VACUUM (INDEX_CLEANUP ON) t;', _changes($nrows, 2));
	_check($node, "SEED=$seed, changed");
	_check($node, "SEED=$seed, changing", _changes($nrows, 3));
	return;
}

1;
