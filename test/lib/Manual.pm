# Manual.pm
#	  The SQL in one section of a page of the manual.
package Manual;

use strict;
use warnings;

use Exporter 'import';
use GpuBitmapTest;
use PostgreSQL::Test::Utils;

our @EXPORT_OK = qw(section_sql);

# section_sql(path, heading): the blocks of SQL from that "##" heading to the next, in order.
sub section_sql
{
	my ($path, $heading) = @_;
	my ($section) = slurp_file(input_path($path)) =~ /^## \Q$heading\E\n(.*?)(?=^## |\z)/ms
	  or die "$path has no section \"$heading\"";

	return $section =~ /^```sql\n(.*?)^```$/msg;
}

1;
