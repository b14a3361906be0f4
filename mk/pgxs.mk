# Finds PostgreSQL's build system, or says what is missing.
#
# A missing PostgreSQL is no error until something is built, since "make test" and "make demo"
# begin by installing it.

pg_major := $(shell $(PG_CONFIG) --version 2>/dev/null | sed -n 's/^PostgreSQL \([0-9]*\).*/\1/p')
PGXS := $(shell $(PG_CONFIG) --pgxs 2>/dev/null)
pg_header := $(shell $(PG_CONFIG) --includedir-server 2>/dev/null)/postgres.h

pg_packages = Install postgresql-server-dev-$(1) (Debian, Ubuntu) or postgresql$(1)-devel \
	(Fedora, RHEL), or set PG_CONFIG to another installation's pg_config

ifeq ($(pg_major),)
pg_problem := "$(PG_CONFIG)" is not a working pg_config. $(call pg_packages,NN). \
	NN is your server's major version, from 15 to 18
else ifeq ($(shell test $(pg_major) -ge 15 && echo yes),)
pg_problem := "$(PG_CONFIG)" belongs to PostgreSQL $(pg_major), but gpubitmap needs 15 or later. \
	$(call pg_packages,18)
else ifneq ($(wildcard $(pg_header) $(PGXS)),$(pg_header) $(PGXS))
pg_problem := PostgreSQL $(pg_major)'s server headers or PGXS are missing ($(pg_header)). \
	$(call pg_packages,$(pg_major))
endif

ifdef pg_problem

all install uninstall installcheck:
	$(error $(pg_problem))

clean:
	rm -rf build

else

EXTENSION = gpubitmap
DATA = $(wildcard sql/gpubitmap--*.sql)
EXTRA_CLEAN = build
NO_INSTALLCHECK = 1

include $(PGXS)

# Runs the SQL tests on a running server.  Unlike PGXS's own, it gives each a new database.
sql_tests = $(filter-out setup gpubitmap--%,$(sort $(basename $(notdir $(wildcard sql/*.sql)))))

installcheck:
	@mkdir -p build/installcheck
	@set -e; for name in $(sql_tests); do \
		$(pg_regress_installcheck) --outputdir=build/installcheck --dbname=contrib_regression \
			--load-extension=gpubitmap --encoding=UTF8 --no-locale setup $$name; \
	done

endif
