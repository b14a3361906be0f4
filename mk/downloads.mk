# What some checks download or build once.  It is kept outside the checkout, for all to share.

# Under root the servers run as "nobody", who cannot read root's home.
CACHE ?= $(if $(filter 0,$(shell id -u)),/var/cache,$(or $(XDG_CACHE_HOME),$(HOME)/.cache))/gpubitmap

python_tools := $(CACHE)/python-$(firstword $(shell cksum test/requirements.txt))

# The system's Python, for the same reason.
$(python_tools)/complete:
	$(or $(wildcard /usr/bin/python3),$(PYTHON3)) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check -r test/requirements.txt
	@touch $@
