# The release archive, made from the last commit, and Debian packages, made from that.  A folder that
# works anywhere, made from the working tree, and an OCI image of it.

version := $(shell sed -n 's/^  "version": "\(.*\)",$$/\1/p' META.json)
release := gpubitmap-$(version)

.PHONY: dist deb test-install
dist:
	$(if $(wildcard .git),,$(error "make dist" and "make deb" need a git clone, not an unpacked archive))
	@mkdir -p build
	git archive --prefix=$(release)/ -o build/$(release).zip HEAD
	git archive --prefix=$(release)/ -o build/$(release).tar.gz HEAD

deb: dist
	@PG_CONFIG='$(PG_CONFIG)' tools/install-packages package
	rm -rf build/deb
	tools/build-debs build/$(release).tar.gz build/deb

test-install:
	@PG_CONFIG='$(PG_CONFIG)' tools/install-packages package
	+@$(run_module) harness.installs $(release)

folder := build/folder
image := build/image:$(version)-pg$(pg_major)

.PHONY: folder image test-image
folder:
	$(if $(pg_problem),$(error $(pg_problem)))
	$(if $(filter 15 16 17,$(pg_major)),$(error PostgreSQL $(pg_major) looks for extensions only in \
		its own folders. Use "make install", or set PG_CONFIG to the pg_config of 18 or later))
	rm -rf $(folder)
	@umask 022 && $(MAKE) install DESTDIR=$(folder) pkglibdir=/lib datadir=/share
	install -D -m 644 LICENSE $(folder)/licenses/gpubitmap/LICENSE

image: folder
	@PG_CONFIG='$(PG_CONFIG)' tools/install-packages image
	tools/build-image $(folder) $(image)

test-image: test-packages image
	+@$(run_module) harness.image $(image) $(if $(OLD_PG_CONFIG),--old-pg-config '$(OLD_PG_CONFIG)')
