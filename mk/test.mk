# The test programs, and the targets that run tests.  test/harness does the running.
#
#   T='...'    only these suites (unit, regress, isolation, tap) or files
#   ACCEPT=1   make what the regress and isolation tests print their expected output

unit_sources := $(wildcard test/unit/*.c) src/service/daemon/cgroup.c src/service/daemon/lane.c
kernel_sources := $(wildcard test/kernels/*.cu)
kernel_programs := $(kernel_sources:%.cu=$(cuda_dir)/%)
kernel_benchmarks := $(filter $(cuda_dir)/test/kernels/bench%,$(kernel_programs))

SANITIZERS ?= -fsanitize=address,undefined -fno-sanitize-recover=all
usable_sanitizers = $(eval usable_sanitizers := $(shell echo 'int main(void) { return 0; }' | \
	$(CC) $(SANITIZERS) -x c -o /dev/null - 2>/dev/null && echo $(SANITIZERS)))$(usable_sanitizers)

build/unit/%.o: %.c
	$(call compile,$(CC) $(PLAIN_FLAGS) -O1 $(usable_sanitizers))

build/unit/unit-tests: $(patsubst %.c,build/unit/%.o,$(unit_sources) $(engine_sources))
	$(call link,$(CC) -pthread $(usable_sanitizers),-lm)

$(cuda_dir)/unit-tests: $(cuda_objects) $(unit_sources:%.c=$(cuda_dir)/%.o) $(engine_objects)
	$(link_cuda)

# This test counts the engine's allocations, and fails each in turn.
$(cuda_dir)/test/kernels/resources: CUDA_LINK_FLAGS = \
	-Xlinker --wrap=cudaMallocFromPoolAsync,--wrap=cudaFreeAsync

$(kernel_programs): %: %.o $(cuda_objects) $(engine_objects)
	$(link_cuda)

# Links build/kernels to the programs of the architectures now chosen.
.PHONY: kernel-tests kernel-benchmarks
kernel-tests: $(cuda_dir)/unit-tests $(filter-out $(kernel_benchmarks),$(kernel_programs))
	@ln -sfn $(notdir $(cuda_dir)) build/kernels

kernel-benchmarks: $(kernel_benchmarks)

run_tests = $(run_module) harness.run $(if $(ACCEPT),--accept)

.PHONY: test-packages test test-gpu test-kernels test-stress bench-kernels bench-engine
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

# The long form of a random test, from a new seed and on the service's ENGINE.  Its arguments are
# the test, the variable that gives its length, and the seconds that it is expected to take.
define run_long
+@seed=$(or $(SEED),$$(shuf -i 1-999999999 -n 1)); echo "SEED=$$seed $(2)"; \
	SEED=$$seed $(2) TEST_TIMEOUT=$(or $(TEST_TIMEOUT),$$(($(3) + 1200))) KEEP=1 \
	$(run_tests) --engine $(or $(ENGINE),cpu) $(1)
endef

.PHONY: test-differential test-live
test-differential: DURATION ?= 600
test-differential: test-packages
	$(call run_long,differential_rounds,DURATION=$(DURATION),$(DURATION))

test-live: COMPARISONS ?= 100000
test-live: test-packages
	$(call run_long,live_tables,COMPARISONS=$(COMPARISONS),$(COMPARISONS) / 100)

bench-kernels: $(kernel_benchmarks)
	@set -e; for program in $^; do $$program $(ARGS); done

engine_bench_sources := test/engine_bench/queries.c \
	$(patsubst %,test/unit/%.c,host naive naive_term oracle query query_value sample)

build/plain/bench-engine: $(engine_bench_sources:%.c=build/plain/%.o) $(engine_objects)
	$(call link,$(CC),-lm)

bench-engine: build/plain/bench-engine
	@$< $(ARGS)

# A server to try things on.  "make server" again installs the latest build and keeps the data.
.PHONY: server psql server-stop
server:
	@PG_CONFIG='$(PG_CONFIG)' tools/install-packages build
	+@$(run_module) harness.scratch start $(if $(ENGINE),--engine $(ENGINE))

psql:
	@$(run_module) harness.scratch psql

server-stop:
	@$(run_module) harness.scratch stop

.PHONY: test-upgrade test-clients
test-upgrade: test-packages
	$(if $(NEW_PG_CONFIG),,$(error set NEW_PG_CONFIG to the pg_config of the version to upgrade to))
	+@$(run_tests) --new-pg-config '$(NEW_PG_CONFIG)' test/adoption/upgrade.pl

test-clients:
	@PG_CONFIG='$(PG_CONFIG)' tools/install-packages clients
	@$(MAKE) -s $(python_tools)/complete
	+@GBM_TEST_PYTHON=$(python_tools)/bin/python $(run_tests) test/adoption/clients.pl

# Stores today's page format, for test/t/stored_formats.pl to open ever after.
.PHONY: fixture
fixture: test-packages
	+@KEEP=1 $(run_tests) test/fixtures/make.pl
	cp -n build/results/test-fixtures-make-pl/format*.tar.gz test/fixtures/

cassert_prefix = $(CACHE)/pg$(pg_major)-cassert

.PHONY: test-cassert test-cassert-suites
test-cassert:
	@PG_CONFIG='$(PG_CONFIG)' tools/install-packages cassert
	@$(MAKE) test-cassert-suites

test-cassert-suites:
	@JOBS=$(JOBS) tools/cassert-postgres $(pg_major) $(cassert_prefix)
	@$(MAKE) test PG_CONFIG=$(cassert_prefix)/bin/pg_config T='$(or $(T),regress isolation tap)'
