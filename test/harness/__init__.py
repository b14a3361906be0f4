"""Runs throwaway PostgreSQL servers with gpubitmap installed, and the tests on them."""
