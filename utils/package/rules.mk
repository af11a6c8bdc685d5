# make install, uninstall, dist and deb. The installed tree can be moved as a whole, since tracer
# looks for libmcount in ../lib/tracer/ beside itself, and the Python module for libtracer above itself.
.PHONY: install uninstall dist deb

PACKAGE_FILES := $(srcdir)/utils/package
# Prints the manual pages. For a cross build, name a native tracer or put an emulator in front.
NATIVE_TRACER ?= ./tracer

# Below the prefix: where the system's Python looks, if that is anywhere there.
pythondir ?= $(shell $(PYTHON) $(PACKAGE_FILES)/python_directory.py '$(subst ','\'',$(prefix))' 2>/dev/null || echo lib/python3/dist-packages)

# The recipes take the path from the environment, so that it may hold any character.
install uninstall: export ROOT = $(DESTDIR)$(prefix)
install uninstall: export MODULE = $(DESTDIR)$(prefix)/$(pythondir)/tracer

install: all
	install -d "$$ROOT/bin" "$$ROOT/lib/tracer" "$$ROOT/share/doc/tracer/images" \
		"$$ROOT/share/man/man1" "$$ROOT/share/man/man5"
	install -m 755 tracer "$$ROOT/bin"
	install -m 644 build/libmcount-*.so "$$ROOT/lib/tracer"
	install -m 644 build/lib/$(SONAME) "$$ROOT/lib"
	ln -sf $(SONAME) "$$ROOT/lib/libtracer.so"
	install -D -m 644 build/include/tracer.h "$$ROOT/include/tracer.h"
	install -D -m 644 build/lib/pkgconfig/tracer.pc "$$ROOT/lib/pkgconfig/tracer.pc"
	install -D -m 644 -t "$$MODULE" $(PYTHON_MODULE)
	install -m 644 $(srcdir)/doc/*.md "$$ROOT/share/doc/tracer"
	install -m 644 $(srcdir)/doc/images/* "$$ROOT/share/doc/tracer/images"
	install -D -m 644 $(PACKAGE_FILES)/completion.bash "$$ROOT/share/bash-completion/completions/tracer"
	install -D -m 644 $(PACKAGE_FILES)/completion.zsh "$$ROOT/share/zsh/site-functions/_tracer"
	$(PACKAGE_FILES)/manuals.sh "$$ROOT/share/man" $(srcdir)/doc $(NATIVE_TRACER)

uninstall:
	rm -rf "$$ROOT/lib/tracer" "$$ROOT/share/doc/tracer" "$$MODULE"
	rm -f "$$ROOT/lib/$(SONAME)" "$$ROOT/lib/libtracer.so" "$$ROOT/include/tracer.h" "$$ROOT/lib/pkgconfig/tracer.pc"
	rm -f "$$ROOT/bin/tracer" "$$ROOT/share/bash-completion/completions/tracer" \
		"$$ROOT/share/zsh/site-functions/_tracer" "$$ROOT/share/man/man5/tracer.data.5" \
		"$$ROOT/share/man/man1/tracer.1" "$$ROOT"/share/man/man1/tracer-*.1

DIST_FILES := configure Makefile tracer.c libmcount cmds arch utils tests doc \
	$(notdir $(wildcard $(srcdir)/*.md)) .ci .clang-format .clang-tidy .gitignore

dist:
	@mkdir -p build
	tar -C $(srcdir) -czf build/tracer-$(VERSION).tar.gz --sort=name --owner=0 --group=0 \
		--exclude=__pycache__ --exclude='.*_cache' --exclude='*.data' --exclude='*.data.old' \
		--transform='s,^,tracer-$(VERSION)/,' $(DIST_FILES)

deb: deps all
	rm -rf build/deb
	$(MAKE) install DESTDIR=build/deb/debian/tracer prefix=/usr pythondir=lib/python3/dist-packages
	$(PACKAGE_FILES)/deb.sh build/deb $(VERSION) $(ARCH) \
		$(abspath $(patsubst --sysroot=%,%,$(filter --sysroot=%,$(CC))))
