"""The demo, and benchmarks of gpubitmap beside its peers."""
