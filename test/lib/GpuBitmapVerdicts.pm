# GpuBitmapVerdicts.pm
#	  What the tests of verdicts share: a table that has no all-visible page, and counts of it.
package GpuBitmapVerdicts;

use strict;
use warnings;

use Exporter 'import';
use GpuBitmapTest;
use Test::More;

## no critic (ProhibitAutomaticExportation)
our @EXPORT = qw(
  make_table count_sql count_of pages_of settled_pages_used status_of await_settled rule_holds
  $VERDICTS_CONF $NROWS $DELETE $NLEFT $COMMIT_ELSEWHERE
);

# Leaves the planner only GpuBitmapAggregate for a count, whatever the costs.
our $VERDICTS_CONF = join '',
  map { "$_ = off\n" } qw(autovacuum jit enable_seqscan enable_bitmapscan gpubitmap.enable_scan);
our $NROWS = 5000;
our $DELETE = 'DELETE FROM t WHERE id % 50 = 0;';
our $NLEFT = 4900;

# Flushes the WAL, and makes snapshots list the transactions that are running.
our $COMMIT_ELSEWHERE = 'CREATE TABLE elsewhere (); DROP TABLE elsewhere;';

# The functions below take the options table => 'name' and db => 'name'.
sub _run
{
	my ($node, $sql, %options) = @_;
	return $node->safe_psql($options{db} // 'postgres', $sql);
}

# Makes the table anew.
sub make_table
{
	my ($node, %options) = @_;
	my $table = $options{table} // 't';

	_run($node, <<~"SQL", %options);
		SET client_min_messages = warning;
		DROP TABLE IF EXISTS $table;
		CREATE TABLE $table AS SELECT g AS id, g % 7 AS a FROM generate_series(1, $NROWS) g;
		CREATE INDEX ON $table USING gpubitmap (a);
		ANALYZE $table;
		SQL
	return;
}

# The statements that count all rows through the index.  points => '...' sets test points.
sub count_sql
{
	my (%options) = @_;
	my $points = defined $options{points} ? "SET gpubitmap.test_points = '$options{points}';" : '';
	return "$points SELECT count(*) FROM @{[ $options{table} // 't' ]} WHERE a >= 0;";
}

sub count_of
{
	my ($node, %options) = @_;
	return _run($node, count_sql(%options), %options);
}

sub pages_of
{
	my ($node, %options) = @_;
	my $table = $options{table} // 't';
	return _run($node, "SELECT pg_relation_size('$table') / current_setting('block_size')::int",
		%options);
}

# How many pages a count answers for from shared verdicts.  set => 'SET ...;' goes before it.
sub settled_pages_used
{
	my ($node, %options) = @_;
	my $plan = plan_of($node, count_sql(table => $options{table}), %options, analyze => 1);

	die "the count does not use the index:\n$plan\n" if $plan !~ /GpuBitmapAggregate/;
	return $plan =~ /Settled Pages: (\d+)/ ? $1 : 0;
}

# status_of(node, expression): over the table's row in gpubitmap_verdicts; empty if it has none.
sub status_of
{
	my ($node, $expression, %options) = @_;
	my $table = $options{table} // 't';
	return _run($node,
		"SELECT $expression FROM gpubitmap_verdicts WHERE relation = '$table'::regclass", %options);
}

# True once a worker has settled every page, with no query's help.
sub await_settled
{
	my ($node, %options) = @_;
	my $npages = pages_of($node, %options);
	my $condition = "settled_pages = $npages AND lag_bytes = 0 AND worker_pid IS NOT NULL";

	return 1 if eventually(sub { status_of($node, $condition, %options) eq 't' });
	diag "of $npages pages: " . status_of($node, '*', %options);
	return 0;
}

# rule_holds(name, point, right count, wrong count, race)
#
# Two tests.  The race, which is given a list of test points and returns a count, counts right; and
# when the rule's test point is skipped it counts wrong, which shows that it depends on the rule.
sub rule_holds
{
	my ($name, $point, $right, $wrong, $race) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	is($race->(''), $right, $name);
	return is($race->("$point:skip"), $wrong, "$name: and is wrong without $point");
}

1;
