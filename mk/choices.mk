# Has "sudo make install" install what the last plain "make" built.
#
# sudo resets PATH and the environment, so it could find another pg_config, or miss nvcc and install
# a service that cannot use the GPU.

ifeq ($(if $(SUDO_USER),$(MAKELEVEL) $(MAKECMDGOALS:uninstall=install)),0 install)
-include build/choices.mk
endif

.PHONY: record-choices
record-choices: library service
	@printf '%s ?= %s\n' PG_CONFIG "$$(command -v '$(PG_CONFIG)')" \
		with_cuda '$(with_cuda)' CUDA_ARCHS '$(CUDA_ARCHS)' \
		$(if $(NVCC),NVCC "$$(command -v '$(NVCC)')") >build/choices.mk
