# Builds what knows nothing of PostgreSQL: the engines and gpubitmap-service.
#
# Each way of compiling has its own folder under build/, so no change of options needs a clean.

WARNINGS = -Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers \
	$(if $(WERROR),-Werror)
PLAIN_FLAGS = -std=gnu11 -g -pthread -D_GNU_SOURCE -Isrc $(WARNINGS) -Wmissing-prototypes
RELEASE_FLAGS = -O3 -DNDEBUG -fPIC -fvisibility=hidden -fstack-protector-strong $(COPT)

engine_sources := $(wildcard src/engine/*.c src/engine/cpu/*.c)
protocol_sources := $(wildcard src/service/protocol/*.c)
service_sources := $(protocol_sources) $(wildcard src/service/daemon/*.c)
cuda_sources := $(wildcard cuda/*.cu cuda/*/*.cu)
engine_objects := $(engine_sources:%.c=build/plain/%.o)

# $(call compile,command): compiles $< into $@, and notes which headers it read.
define compile
@mkdir -p $(@D)
$(if $(V),,@echo '  compile $<' &&) $(1) -MMD -MP -MF $(@:.o=.d) -c -o $@ $<
endef

# $(call link,command,libraries)
define link
@mkdir -p $(@D)
$(if $(V),,@echo '  link    $@' &&) $(1) -o $@ $(filter %.o,$^) $(2)
endef

# Fails before the first of many compilers would.
.PHONY: compiler
compiler:
	@$(CC) -E -include stdio.h -x c /dev/null >/dev/null 2>&1 || { \
		echo '"$(CC)" cannot compile C. Install build-essential (Debian, Ubuntu) or gcc (Fedora, RHEL).' >&2; \
		exit 1; }

build/plain/%.o: %.c | compiler
	$(call compile,$(CC) $(PLAIN_FLAGS) $(RELEASE_FLAGS))

build/plain/gpubitmap-service: $(service_sources:%.c=build/plain/%.o) $(engine_objects)
	$(call link,$(CC) -pthread,-lm)

ifndef NVCC
NVCC := $(firstword $(shell command -v nvcc) \
	$(wildcard $(addsuffix /bin/nvcc,$(CUDA_HOME) /usr/local/cuda /opt/cuda)))
endif

ifeq ($(with_cuda),no)
no_cuda_reason = with_cuda=no
else ifeq ($(NVCC),)
no_cuda_reason = nvcc was not found; install the CUDA toolkit, or set NVCC
endif

ifeq ($(with_cuda)$(NVCC),yes)
$(error with_cuda=yes, but $(no_cuda_reason))
endif

# Machine code for each, which also serves later cards of its generation, and PTX for the last.
CUDA_ARCHS ?= 75 80 90
cuda_dir := build/cuda-$(shell echo $(CUDA_ARCHS) | tr ' ' -)
cuda_objects := $(cuda_sources:%.cu=$(cuda_dir)/%.o)

NVCC_FLAGS = -std=c++17 -O3 -lineinfo --extended-lambda --threads 0 -DGBM_WITH_CUDA -Isrc -Icuda \
	$(foreach arch,$(CUDA_ARCHS),-gencode arch=compute_$(arch),code=sm_$(arch)) \
	-gencode arch=compute_$(lastword $(CUDA_ARCHS)),code=compute_$(lastword $(CUDA_ARCHS)) \
	$(addprefix -Xcompiler=,$(WARNINGS)) $(if $(WERROR),-Werror all-warnings)
link_cuda = $(call link,$(NVCC) -cudart static $(CUDA_LINK_FLAGS),-lpthread -lm)

$(cuda_dir)/%.o: %.cu | compiler
	$(if $(no_cuda_reason),$(error $@ needs CUDA: $(no_cuda_reason)))
	$(call compile,$(NVCC) $(NVCC_FLAGS))

$(cuda_dir)/%.o: %.c | compiler
	$(call compile,$(CC) $(PLAIN_FLAGS) $(RELEASE_FLAGS) -DGBM_WITH_CUDA)

$(cuda_dir)/gpubitmap-service: $(cuda_objects) $(service_sources:%.c=$(cuda_dir)/%.o) \
		$(engine_objects)
	$(link_cuda)

service := $(if $(no_cuda_reason),build/plain,$(cuda_dir))/gpubitmap-service

.PHONY: service
service: $(service)
	$(if $(no_cuda_reason),@echo 'gpubitmap is built with the CPU engine only: $(no_cuda_reason).')
