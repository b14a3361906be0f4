# Builds gpubitmap.so with PostgreSQL's compiler flags, and installs it beside the service.
#
# PGXS's own MODULE_big would link in the top folder, where versions would overwrite each other.

backend_sources := $(filter-out $(engine_sources) $(service_sources),$(wildcard src/*/*.c src/*/*/*.c))

ifndef pg_problem

pg_has_assertions := $(findstring --enable-cassert,$(shell $(PG_CONFIG) --configure))
pg_dir := build/pg$(pg_major)$(if $(pg_has_assertions),-cassert)
library := $(pg_dir)/gpubitmap$(DLSUFFIX)

# As system headers, PostgreSQL's own are spared our stricter warnings.
BACKEND_CPPFLAGS = -Isrc -isystem $(includedir_server) $(CPPFLAGS)
BACKEND_CFLAGS = $(CFLAGS) $(CFLAGS_SL) $(CFLAGS_SL_MODULE) -std=gnu11 $(WARNINGS) \
	-Wno-declaration-after-statement -Wno-clobbered

# Objects suit only the installation whose headers they read: even a minor release changes inline
# functions.  The headers' own times cannot tell, since a package keeps those of its build.
.PHONY: always
$(pg_dir)/pg_config.txt: always
	@mkdir -p $(@D)
	@$(PG_CONFIG) | cmp -s - $@ || $(PG_CONFIG) >$@

# The library links no CUDA, but tells users whether the service beside it does.
service_has_cuda := $(if $(no_cuda_reason),0,1)
$(pg_dir)/with_cuda.txt: always
	@mkdir -p $(@D)
	@echo $(service_has_cuda) | cmp -s - $@ || echo $(service_has_cuda) >$@

$(pg_dir)/src/service/client/state.o: $(pg_dir)/with_cuda.txt
%/src/service/client/state.o: BACKEND_CPPFLAGS += -DGBM_SERVICE_HAS_CUDA=$(service_has_cuda)

$(pg_dir)/%.o: %.c $(pg_dir)/pg_config.txt | compiler
	$(call compile,$(CC) $(BACKEND_CFLAGS) $(BACKEND_CPPFLAGS))

$(library): $(backend_sources:%.c=$(pg_dir)/%.o) $(protocol_sources:%.c=build/plain/%.o) \
		$(engine_objects)
	$(call link,$(CC) $(CFLAGS) -shared $(LDFLAGS) $(LDFLAGS_SL),-lm)

# Extensions that the TAP tests load.
test_module_sources := $(wildcard test/modules/*.c)
test_modules := $(test_module_sources:%.c=$(pg_dir)/%$(DLSUFFIX))

$(test_modules): %$(DLSUFFIX): %.o
	$(call link,$(CC) $(CFLAGS) -shared $(LDFLAGS) $(LDFLAGS_SL))

# This one gets its own copy of what it tests, since the library hides its symbols.
$(pg_dir)/test/modules/internals$(DLSUFFIX): $(patsubst %.c,$(pg_dir)/%.o,$(wildcard src/internals/*.c))

.PHONY: install-test-modules
install-test-modules: $(test_modules) install-programs
	$(INSTALL_SHLIB) $(test_modules) '$(DESTDIR)$(pkglibdir)/'

.PHONY: library install-programs uninstall-programs
library: $(library)
all: library service $(if $(filter-out all,$(MAKECMDGOALS)),,record-choices)
install: install-programs
uninstall: uninstall-programs

install-programs: all
	$(MKDIR_P) '$(DESTDIR)$(pkglibdir)'
	$(INSTALL_SHLIB) $(library) '$(DESTDIR)$(pkglibdir)/'
	$(INSTALL_PROGRAM) $(service) '$(DESTDIR)$(pkglibdir)/'

uninstall-programs:
	rm -f $(addprefix '$(DESTDIR)$(pkglibdir)'/,$(notdir $(library) $(service)))

endif
