# The release archive, made from the last commit, and Debian packages, made from that.

release := gpubitmap-$(shell sed -n 's/^  "version": "\(.*\)",$$/\1/p' META.json)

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
