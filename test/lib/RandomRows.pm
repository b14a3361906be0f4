# RandomRows.pm
#	  Seeded queries that one index of RandomTable's table can answer alone, as RandomQuery.pm has them.
#
# Their outputs are printed as they are, so values that are merely equal count as different.
package RandomRows;

use strict;
use warnings;

use Exporter 'import';
use RandomQuery qw(plain_scan any_scan);
use RandomTable qw(@COLUMNS pick chance);

our @EXPORT_OK = qw(exact_rows any_rows);

# Only its bytes tell one NaN from another.
sub _output
{
	my ($column) = @_;
	return [ $column->{name}, $column->{kind} eq 'float' ? "$column->{type}send(%s)" : '%s' ];
}

sub _rows
{
	my ($where) = @_;
	my $index = pick(0, 0, 1);
	my @columns = grep { $_->{index} == $index && $_->{kind} ne 'array' } @COLUMNS;
	my @outputs = map { _output(pick(@columns)) } 1 .. pick(0, 1, 2, 4, 12);

	return {
		outputs => @outputs ? \@outputs : [ [ '1', '%s' ] ],
		where => $where,
		limit => chance(0.2) ? pick(1, 10, 500) : undef,
		ways => 'rows'
	};
}

# Its condition never needs a recheck, so in a frozen table it has no reason to fetch a row.
sub exact_rows
{
	my $where;

	do { $where = plain_scan()->{where} } while $where =~ /\bdoc\b/;
	return _rows(chance(0.85) ? $where : undef);
}

sub any_rows
{
	return _rows(any_scan()->{where});
}

1;
