# Differential.pm
#	  Runs random queries every way that the index can, and compares each with a sequential scan.
package Differential;

use strict;
use warnings;

use Encode qw(encode_utf8);
use Exporter 'import';
use GpuBitmapTest;
use PostgreSQL::Test::Utils;
use RandomQuery qw(plain_tree any_tree aggregation);
use RandomTable qw(@ZONES pick create_table insert_rows create_indexes);
use Test::More;

our @EXPORT_OK = qw(run_differential);

# Queries of each kind, in each state of the table.
my $NQUERIES = $ENV{QUERIES} // 30;

# A query that the planner reduces to a constant reads no table, and so proves nothing.  One
# that keeps a filter, to save opening another index, proves less.
my $VERDICT = <<'SQL';
CREATE FUNCTION verdict(query text, ways text[]) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM agrees(query, VARIADIC ways);
    RETURN 'agrees';
EXCEPTION WHEN OTHERS THEN
    IF SQLERRM ~ '^not run as' AND (answer(query, 'seqscan')).plan !~ 'Filter: (?!false)|Key' THEN
        RETURN 'constant';
    ELSIF SQLERRM ~ '^not run as scan.*Filter.*Indexes' THEN
        RETURN replace(verdict(query, array_replace(ways, 'scan', 'filtered')), 'agrees', 'filtered');
    END IF;
    RETURN translate(left(SQLERRM, 500) || ' in zone ' || current_setting('TimeZone') || ': ' || query,
        E'\n', ' ');
END $$;
SQL

sub _check
{
	my ($node, $state, $before) = @_;
	my %kinds = (
		'plain trees' => [ 'bitmap,scan', sub { 'SELECT id FROM t WHERE ' . plain_tree() } ],
		'any trees' => [ 'scan', sub { 'SELECT id FROM t WHERE ' . any_tree() } ],
		'aggregates' => [ 'aggregate', \&aggregation ]);

	for my $kind (sort keys %kinds)
	{
		my ($ways, $generate) = @{ $kinds{$kind} };
		my $script = join q{}, map {
			sprintf "SET LOCAL TimeZone = '%s'; SET LOCAL gpubitmap.device = %s;\n"
			  . "SELECT verdict(\$q\$%s\$q\$, '{%s}');\n",
			  pick(@ZONES), pick(qw(gpu gpu gpu cpu)), $generate->(), $ways
		} 1 .. $NQUERIES;
		my @verdicts = split /\n/, $node->safe_psql('postgres', encode_utf8("BEGIN; $before\n$script ROLLBACK"));

		is_deeply([ grep { !/^(agrees|constant|filtered)$/ } @verdicts ], [], "$state: $kind agree")
		  or diag join "\n", grep { !/^(agrees|constant|filtered)$/ } @verdicts;
		cmp_ok(scalar(grep { $_ eq 'agrees' } @verdicts), '>=', $NQUERIES * 0.7, "$state: $kind used the index");
	}
	return;
}

sub _changes
{
	my ($first_id) = @_;
	my $residue = int rand 7;

	return insert_rows($first_id, 150) . <<~"SQL";
		DELETE FROM t WHERE id % 7 = $residue AND id < 900;
		UPDATE t SET note = 'hot' WHERE id % 13 = $residue AND id > 2000;
		UPDATE t SET i2 = dom, txt = vc, tags = NULL WHERE id % 101 = $residue;
		SQL
}

sub run_differential
{
	my ($encoding) = @_;
	my $seed = test_seed();

	srand($seed * 31 + length $encoding);

	my $node = new_node('differential', conf => "work_mem = 64MB\ncpu_tuple_cost = 10\njit = off\nclient_encoding = UTF8");
	my $run = sub { $node->safe_psql('postgres', encode_utf8(join "\n", @_)) };

	# The two indexes are built at different times, so that their segments and row maps differ.
	$run->(
		slurp_file(input_path('sql/setup.sql')), $VERDICT, create_table(), insert_rows(1, 1500),
		create_indexes("encoding = $encoding, pending_limit = 64", 0), insert_rows(1501, 1500),
		create_indexes("encoding = $encoding", 1), insert_rows(3001, 300), 'VACUUM (FREEZE, ANALYZE) t;');
	_check($node, 'frozen', q{});

	$run->(_changes(3301), 'VACUUM (INDEX_CLEANUP ON) t;', _changes(3451));
	_check($node, 'partly changed', q{});
	_check($node, 'changed in this transaction', _changes(3601));

	index_is_sound($node, "t_$_") for 0, 1;
	return;
}

1;
