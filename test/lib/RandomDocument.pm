# RandomDocument.pm
#	  Seeded tests of containment, for RandomTable's jsonb column.
package RandomDocument;

use strict;
use warnings;

use Exporter 'import';
use RandomTable qw(@COLUMNS pick chance literal);

our @EXPORT_OK = qw(containment);

my ($column) = grep { $_->{name} eq 'doc' } @COLUMNS;

# From the keys and scalars that the column's values have, so that many patterns match some row.
sub _random_pattern
{
	my ($depth) = @_;

	return pick('1', '1.00', '2', '"a"', '"1"', 'null', 'true') if $depth == 0 || chance(0.25);

	my @children = map { _random_pattern($depth - 1) } 1 .. pick(0, 1, 1, 1, 2);

	return '[' . join(', ', @children) . ']' if chance(0.4);
	return '{' . join(', ', map { pick('"a"', '"b"') . ": $_" } @children) . '}';
}

sub _pattern
{
	return literal(chance(0.3) ? pick(@{ $column->{values} }) : _random_pattern(3), 'jsonb');
}

# A condition that PostgreSQL's own Bitmap Index Scan accepts too.
sub containment
{
	my $list = join ', ', (map { _pattern() } 0 .. rand 3), chance(0.2) ? 'NULL' : ();

	return pick('doc @> ' . _pattern(), _pattern() . ' <@ doc', "doc @> ANY (ARRAY[$list])");
}

1;
