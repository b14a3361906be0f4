# The demo and the benchmarks.  docs/development.md lists the options.

option = $(if $($(1)),--$(2) $($(1)))
bench_options = $(call option,ROWS,rows) $(call option,SYSTEMS,systems) \
	$(call option,TABLES,tables) $(call option,SECTIONS,sections) \
	$(if $(QUERIES),--queries '$(QUERIES)') \
	$(call option,RESULTS,results) $(call option,SECONDS,seconds) $(ARGS)

build/plain/generate: $(patsubst %.c,build/plain/%.o,$(wildcard test/bench/generate/*.c))
	$(call link,$(CC),-lm)

.PHONY: demo bench bench-planner bench-report
demo:
	@PG_CONFIG='$(PG_CONFIG)' tools/install-packages build
	+@$(run_module) bench.demo $(call option,ROWS,rows)

bench-planner: SECTIONS = slowdown,planner
bench-planner: TABLES = bench,star,visits,shops,market
bench-planner: ROWS = 3M
bench bench-planner:
	@PG_CONFIG='$(PG_CONFIG)' tools/install-packages build
	+@$(run_module) bench.run $(bench_options)

bench-report:
	@$(run_module) bench.report $(call option,RESULTS,results)

.PHONY: bench-sharding
bench-sharding:
	@PG_CONFIG='$(PG_CONFIG)' tools/install-packages build
	+@$(run_module) bench.sharding $(call option,ROWS,rows)
