# Processes.pm
#	  Stops processes, and watches them through /proc.
package Processes;

use strict;
use warnings;

use Exporter 'import';
use GpuBitmapTest;

our @EXPORT_OK = qw(freeze process_is_gone all_threads_sleep parent_of);

# The state's letter and the parent's id, or nothing for a process or thread that has ended.
sub _status
{
	my ($folder) = @_;
	open my $file, '<', "$folder/stat" or return;
	my $line = <$file> // '';
	close $file;
	return $line =~ /\) (\S) (\d+)/;
}

# A letter for each thread.
sub _thread_states
{
	my ($pid) = @_;
	return join '', map { (_status($_))[0] // () } glob "/proc/$pid/task/*";
}

# Returns once the process runs no more.  SIGSTOP alone goes to one thread, and the others work on
# until that one is next scheduled.
sub freeze
{
	my ($pid) = @_;

	kill 'STOP', $pid or die "could not stop process $pid: $!";
	eventually(sub { _thread_states($pid) !~ /[^TZX]/ })
	  or die "process $pid did not stop: its threads are in the states " . _thread_states($pid);
	return;
}

# An orphan stays a zombie where the first process reaps nothing.
sub process_is_gone
{
	my ($pid) = @_;
	return eventually(sub { ((_status("/proc/$pid"))[0] // 'Z') eq 'Z' });
}

sub all_threads_sleep
{
	my ($pid) = @_;
	return _thread_states($pid) =~ /^S+$/ ? 1 : 0;
}

sub parent_of
{
	my ($pid) = @_;
	return (_status("/proc/$pid"))[1];
}

1;
