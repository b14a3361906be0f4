# RandomRanking.pm
#	  Makes a top-N list of any aggregation, or gives it a HAVING clause, or both.
#
# Queries are hashes as in RandomQuery.pm.
package RandomRanking;

use strict;
use warnings;

use Exporter 'import';
use RandomTable qw(pick chance literal);

our @EXPORT_OK = qw(ranking);

# Equal numbers may differ in their trailing zeros, or in the sign of zero.
my $PLAINLY = q{regexp_replace(%s::text, '(\.\d*[1-9])0+$|\.0+$|^-(?=0$)', '\1')};

# A literal without a type takes that of the aggregate, whatever it is.
sub _condition
{
	my ($aggregate) = @_;
	my $bound = $aggregate =~ /^count/ ? literal(pick(0, 1, 1, 2, 3, 10), 'int8') : q{'} . pick(-5, 0, 1, 2, 10, 200, 5000) . q{'};
	my $operator = pick(qw(> > >= >= = < <= <>));

	return chance(0.8) ? "$aggregate $operator $bound" : "$bound $operator $aggregate";
}

# Most of these keep the aggregate's order, some with new ties.
sub _sort_key
{
	my ($aggregate) = @_;

	return $aggregate if chance(0.6) || $aggregate !~ /^(count|sum|avg)\(/;
	return sprintf pick('%s::int', '%s::numeric', '%s::float8', '%s / 3', '%s / -3', 'round(%s / 7.0, 1)'), $aggregate
	  if $aggregate =~ /^count/;
	return sprintf pick(q{coalesce(%s, '0')}, q{coalesce(%s, '0')}, q{coalesce(%s, '5')}, '%s / 100'), $aggregate;
}

# ranking(function that makes an aggregation): calls it until that has a GROUP BY, mostly a plain one.
sub ranking
{
	my ($make) = @_;
	my $query;

	do { $query = $make->() } until $query->{grouping} && ($query->{grouping} !~ /ROLLUP/ || chance(0.3));

	# An output that is printed roughly is also summed roughly by PostgreSQL.
	my @ranks = ('count(*)', (map { $_->[0] } grep { $_->[0] =~ /^(min|max)\(/ || $_->[0] =~ /^(count|sum|avg)\(/ && $_->[1] eq '%s' } @{ $query->{outputs} }) x 3);
	my @numbers = grep { !/^m.*(day|word)/ } @ranks;
	my @conditions = map { _condition(pick(@numbers)) } 1 .. pick(0, 0, 0, 1, 1, 2);

	$query->{grouping} .= ' HAVING ' . join(' AND ', @conditions) if @conditions;
	return $query if @conditions && chance(0.3);

	push @{ $query->{outputs} }, [ _sort_key(pick(@ranks)), $PLAINLY ];
	$query->{order} = [ map { [ $_, pick('DESC', 'DESC', 'DESC NULLS LAST', 'ASC', 'ASC NULLS FIRST') ] } $#{ $query->{outputs} }, chance(0.4) ? 0 : () ];
	$query->{order} = [ reverse @{ $query->{order} } ] if chance(0.4);    # the first key may now lead
	$query->{limit} = pick(1, 1, 2, 3, 10, 40);
	$query->{sorted_outside} = chance(0.3);
	return $query;
}

1;
