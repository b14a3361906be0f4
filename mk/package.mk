# The release archive, made from the last commit, and Debian packages, made from that.

release := gpubitmap-$(shell sed -n 's/^  "version": "\(.*\)",$$/\1/p' META.json)

.PHONY: dist deb test-install
dist:
	@mkdir -p build
	git archive --prefix=$(release)/ -o build/$(release).zip HEAD
	git archive --prefix=$(release)/ -o build/$(release).tar.gz HEAD

# One package for each version that the system's postgresql-common supports.
deb: dist
	@PG_CONFIG='$(PG_CONFIG)' tools/install-packages package
	rm -rf build/deb
	mkdir build/deb
	tar -C build/deb -xf build/$(release).tar.gz
	cd build/deb/$(release) && unset MAKEFLAGS PG_CONFIG && touch debian/control && \
		pg_buildext updatecontrol && dpkg-buildpackage --build=binary --no-sign

test-install:
	@PG_CONFIG='$(PG_CONFIG)' tools/install-packages package
	+@$(run_module) harness.installs $(release)
