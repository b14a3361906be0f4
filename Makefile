# Builds, installs and tests gpubitmap.  docs/development.md describes every target.
#
#   PG_CONFIG=...   the PostgreSQL to build for; by default the first pg_config on PATH
#   DESTDIR=...     a folder to install under
#   with_cuda=no    leave out the CUDA engine even if nvcc is found
#   CUDA_ARCHS=90   compile the kernels for these compute capabilities only

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
MAKEFLAGS += --no-print-directory

include mk/choices.mk

PG_CONFIG ?= pg_config
PYTHON3 ?= python3
JOBS ?= $(shell nproc)

# Runs a module of test/.  It calls make for what it needs, with this run's variables.
run_module = PG_CONFIG='$(PG_CONFIG)' JOBS=$(JOBS) PYTHONPATH=test $(PYTHON3) -B -u -m

include mk/pgxs.mk
include mk/engines.mk
include mk/extension.mk
include mk/downloads.mk
include mk/test.mk
include mk/fuzz.mk
include mk/lint.mk
include mk/bench.mk
include mk/package.mk

-include $(shell find build -name '*.d' 2>/dev/null)
