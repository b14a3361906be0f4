# The test programs, and the targets that run tests.  test/harness does the running.
#
#   T='...'    only these suites (unit, regress, isolation, tap) or files
#   ACCEPT=1   make what the regress and isolation tests print their expected output

unit_sources := $(wildcard test/unit/*.c)
kernel_sources := $(wildcard test/kernels/*.cu)
kernel_programs := $(kernel_sources:%.cu=$(cuda_dir)/%)
kernel_benchmarks := $(filter $(cuda_dir)/test/kernels/bench%,$(kernel_programs))

SANITIZERS ?= -fsanitize=address,undefined -fno-sanitize-recover=all
usable_sanitizers = $(eval usable_sanitizers := $(shell echo 'int main(void) { return 0; }' | \
	$(CC) $(SANITIZERS) -x c -o /dev/null - 2>/dev/null && echo $(SANITIZERS)))$(usable_sanitizers)

build/unit/%.o: %.c
	$(call compile,$(CC) $(PLAIN_FLAGS) -O1 $(usable_sanitizers))

build/unit/unit-tests: $(patsubst %.c,build/unit/%.o,$(unit_sources) $(bitmap_sources))
	$(call link,$(CC) -pthread $(usable_sanitizers),-lm)

$(cuda_dir)/unit-tests: $(cuda_objects) $(unit_sources:%.c=$(cuda_dir)/%.o) $(bitmap_objects)
	$(link_cuda)

$(kernel_programs): %: %.o $(cuda_objects) $(bitmap_objects)
	$(link_cuda)

# Links build/kernels to the programs of the architectures now chosen.
.PHONY: kernel-tests
kernel-tests: $(cuda_dir)/unit-tests $(filter-out $(kernel_benchmarks),$(kernel_programs))
	@ln -sfn $(notdir $(cuda_dir)) build/kernels

run_tests = $(run_module) harness.run $(if $(ACCEPT),--accept)

.PHONY: test-packages test test-gpu test-kernels test-stress bench-kernels
test-packages:
	@PG_CONFIG='$(PG_CONFIG)' tools/install-packages test

test: test-packages
	+@$(run_tests) $(or $(T),unit regress isolation tap)

test-gpu: test-packages
	+@$(run_tests) --engine cuda $(or $(T),kernels regress isolation tap)

test-kernels:
	+@$(run_tests) --engine cuda kernels

test-stress: test-packages
	+@$(run_tests) $(or $(T),stress)

bench-kernels: $(kernel_benchmarks)
	@set -e; for program in $^; do $$program $(ARGS); done

# A server to try things on.  "make server" again installs the latest build and keeps the data.
.PHONY: server psql server-stop
server:
	+@$(run_module) harness.scratch start $(if $(ENGINE),--engine $(ENGINE))

psql:
	@$(run_module) harness.scratch psql

server-stop:
	@$(run_module) harness.scratch stop
