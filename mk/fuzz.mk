# Runs each libFuzzer target of test/fuzz from a fixed seed, under ASan and UBSan.

FUZZ_SECONDS ?= 20
FUZZ_FLAGS = -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all

fuzzers := $(patsubst %.c,build/fuzz/%,$(wildcard test/fuzz/*.c))
fuzzed_objects := $(patsubst %.c,build/fuzz/%.o,$(engine_sources) $(protocol_sources))

# The unit tests' makers of valid cases, in which the fuzzer should not look for coverage.
case_objects := $(patsubst %,build/fuzz/test/unit/%.o,\
	damage host naive query query_value random_query random_tally random_value sample tally_sample)
$(case_objects): FUZZ_FLAGS = -O2 -fsanitize=address

# The directory's codec is server code, so its target alone needs PostgreSQL's headers.
directory_objects := $(patsubst %,build/fuzz/%.o,\
	test/fuzz/directory src/segment/directory_format src/internals/numeric_layout)
$(directory_objects) build/lint/plain/test/fuzz/directory.o: \
	PLAIN_FLAGS += -isystem $(includedir_server) -Wno-ignored-attributes
build/fuzz/test/fuzz/directory: $(directory_objects)

build/fuzz/%.o: %.c
	$(call compile,clang $(PLAIN_FLAGS) $(FUZZ_FLAGS))

$(fuzzers): %: %.o $(fuzzed_objects) $(case_objects)
	$(call link,clang -pthread $(FUZZ_FLAGS),-lm)

.PHONY: fuzz $(fuzzers:=-run)
fuzz:
	$(if $(fuzzers),,$(error test/fuzz holds no target))
	@PG_CONFIG='$(PG_CONFIG)' tools/install-packages fuzz
	@$(MAKE) -j$(JOBS) --keep-going --output-sync $(fuzzers:=-run)

$(fuzzers:=-run): %-run: %
	@$< -seed=$(or $(SEED),1) -max_total_time=$(FUZZ_SECONDS) -timeout=30 -artifact_prefix=$<- \
		-len_control=0 -max_len=1024 2>$<.log || { tail -n 60 $<.log; exit 1; }
	@echo "ok     $(<F): $$(tail -n 1 $<.log)"
