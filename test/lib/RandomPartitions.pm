# RandomPartitions.pm
#	  Tables of which the index serves only some partitions, for Differential.pm's rounds.
#
# Each function returns options for a round.  "arrange" gives the statements to run before the table
# t is queried in a state.
package RandomPartitions;

use strict;
use warnings;

use Exporter 'import';
use RandomTable qw(@ZONES pick);

our @EXPORT_OK = qw(unindexed_children hypertable time_buckets);

# The parent keeps its rows and indexes.  One child has no index, and one an index on a single column.
sub unindexed_children
{
	my ($column) = @_;
	my $children = <<~"SQL";
		CREATE TABLE bare_child () INHERITS (t);
		CREATE TABLE thin_child () INHERITS (t);
		INSERT INTO bare_child SELECT * FROM ONLY t WHERE id % 17 = 0;
		INSERT INTO thin_child SELECT * FROM ONLY t WHERE id % 19 = 0;
		CREATE INDEX ON thin_child USING gpubitmap ($column);
		VACUUM (FREEZE, ANALYZE) t, bare_child, thin_child;
		SQL

	return (partitioning => undef, arrange => sub { $_[0] eq 'frozen' ? $children : () });
}

# The first chunk is compressed, the second partly, and the others are plain.  Changes reach both.
sub hypertable
{
	my $compress = <<~'SQL';
		SELECT compress_chunk(c) FROM (SELECT show_chunks('t') c ORDER BY 1 LIMIT 2) s;
		INSERT INTO t SELECT * FROM t WHERE id BETWEEN 500 AND 550;
		VACUUM (FREEZE, ANALYZE) t;
		SQL

	# TimescaleDB fails to plan or to explain a few queries, with an internal error.  Such a query
	# tells nothing if it fails so in a plan that has none of our nodes.  Nor does one whose
	# oracle finds an extreme by sorting, which first tests the argument of every row for NULL.
	my $excuse = <<~'SQL';
		ALTER FUNCTION judge RENAME TO judge_strictly;
		CREATE FUNCTION judge(trial trial, ways text[]) RETURNS text LANGUAGE plpgsql
		SET gpubitmap.enable_scan = off SET gpubitmap.enable_aggregate = off SET enable_bitmapscan = off
		SET enable_seqscan = on SET max_parallel_workers_per_gather = 0 AS $$
		DECLARE
		    word text := judge_strictly(trial, ways);
		    plan text;
		BEGIN
		    PERFORM set_config('gpubitmap.enable_aggregate', 'off', true);
		    IF word ~ 'gave no error instead of 22' AND trial.types = '' THEN
		        EXECUTE 'EXPLAIN (FORMAT JSON) ' || trial.whole INTO plan;
		        RETURN CASE WHEN plan ~ 'InitPlan.*Merge Append' THEN 'trivial' ELSE word END;
		    END IF;
		    RETURN CASE WHEN word !~ 'XX000' THEN word
		        WHEN (outcome_of(trial, trial.whole, 'seqscan')).error ~ '^XX000'
		            OR strpos(word, (outcome_of(trial, trial.asked, 'bitmap')).error) > 0 THEN 'trivial'
		        ELSE word END;
		END $$;
		SQL

	return (partitioning => 'hypertable', arrange => sub { $compress, $_[0] eq 'frozen' ? $excuse : () });
}

# For RandomQuery.pm: spellings of time_bucket for a column, each with its type.
sub time_buckets
{
	my ($column) = @_;
	my ($name, $type) = @{$column}{qw(name type)};
	my $width = pick('1 day', '3 days', '1 week', '1 month', '3 months', $type eq 'date' ? () : ('1 hour', '50 minutes'));
	my $offset = $type eq 'date' ? '2 days' : pick('17 minutes', '-5 hours');
	my $zone = pick(@ZONES);

	return map { [ "time_bucket('$width', $name$_)", $type ] } q{}, ", $type '2018-03-07'",
	  ", interval '$offset'", $type eq 'timestamptz' ? (", '$zone'", ", '$zone', '2018-03-07'") x 2 : ();
}

1;
