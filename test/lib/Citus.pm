# Citus.pm
#	  Servers that have Citus loaded, and clusters of them.
package Citus;

use strict;
use warnings;

use Exporter 'import';
use PostgreSQL::Test::Utils;
use Test::More;

our @EXPORT_OK = qw(skip_without_citus with_citus add_worker);

sub skip_without_citus
{
	my ($share) = run_command([qw(pg_config --sharedir)]);

	plan skip_all => 'Citus is not installed' unless -e "$share/extension/citus.control";
	return;
}

# Restarts the server with Citus and any further settings, and returns it.
sub with_citus
{
	my ($node, $conf) = @_;

	$node->append_conf('postgresql.conf', <<~"CONF" . ($conf // q{}));
		shared_preload_libraries = citus
		citus.local_hostname = '@{[ $node->host ]}'
		citus.shard_count = 4
		max_worker_processes = 16
		CONF
	$node->restart;
	return $node;
}

# add_worker(database, coordinator, worker): both must have the extension in that database.
sub add_worker
{
	my ($db, $coordinator, $worker) = @_;
	return $coordinator->safe_psql($db, sprintf q{SELECT citus_add_node('%s', %d)}, $worker->host, $worker->port);
}

1;
