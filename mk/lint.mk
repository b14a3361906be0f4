# Static checks.  "make format" mends what the formatters would complain of.

c_files = $(shell find src cuda test -name '*.[ch]' -o -name '*.cu' -o -name '*.cuh')
plain_files = $(engine_sources) $(service_sources) \
	$(filter-out test/modules/%,$(wildcard test/*/*.c test/bench/*/*.c))
perl_files = $(wildcard test/*/*.pl test/*/*.pm)
ruff = $(python_tools)/bin/ruff --config test/ruff.toml

.PHONY: lint format lint-format lint-c lint-layers lint-shell lint-perl lint-python
lint:
	@PG_CONFIG='$(PG_CONFIG)' tools/install-packages lint
	@$(MAKE) -j$(JOBS) --keep-going --output-sync \
		lint-format lint-layers lint-shell lint-perl lint-python lint-c

format: $(python_tools)/complete
	@clang-format -i $(c_files)
	@$(ruff) check --quiet --no-cache --select I --fix test
	@$(ruff) format --quiet --no-cache test

lint-format:
	@clang-format --dry-run --Werror $(c_files)

lint-layers:
	@tools/check-layers

lint-shell:
	@shellcheck tools/* .ci/run

lint-perl:
	@perlcritic --quiet --severity 5 $(perl_files)

lint-python: $(python_tools)/complete
	@$(ruff) check --quiet --no-cache test
	@$(ruff) format --quiet --no-cache --diff test
	@cd test && $(python_tools)/bin/mypy --strict --no-error-summary --cache-dir ../build/mypy .

lint-c: $(patsubst %.c,build/lint/plain/%.o,$(plain_files)) \
	$(patsubst %.c,build/lint/pg$(pg_major)/%.o,$(backend_sources) $(test_module_sources))

# A file passes if the compiler has no warning and clang-tidy no finding.  Its object marks that.
define check_c
$(call compile,$(CC) $(1) $(2) -O1 -g0 -Werror)
@clang-tidy --quiet $< -- $(1) -fno-caret-diagnostics \
	-Xclang -analyzer-config -Xclang max-nodes=10000
endef

build/lint/plain/%.o: %.c .clang-tidy
	$(call check_c,$(PLAIN_FLAGS) -DGBM_WITH_CUDA)

# Assertions tell the analyser what cannot happen.
build/lint/pg$(pg_major)/%.o: %.c .clang-tidy
	$(call check_c,$(BACKEND_CPPFLAGS) -std=gnu11 $(WARNINGS) -DUSE_ASSERT_CHECKING,$(BACKEND_CFLAGS))
