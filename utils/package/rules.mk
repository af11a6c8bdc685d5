# make install, uninstall, dist and deb. The installed tree can be moved as a whole, since tracer
# looks for libmcount in ../lib/tracer/ beside itself.
.PHONY: install uninstall dist deb

PACKAGE_FILES := $(srcdir)/utils/package
# Prints the manual pages. For a cross build, name a native tracer or put an emulator in front.
NATIVE_TRACER ?= ./tracer

# The recipes take the path from the environment, so that it may hold any character.
install uninstall: export ROOT = $(DESTDIR)$(prefix)

install: all
	install -d "$$ROOT/bin" "$$ROOT/lib/tracer" "$$ROOT/share/doc/tracer/images" \
		"$$ROOT/share/man/man1" "$$ROOT/share/man/man5"
	install -m 755 tracer "$$ROOT/bin"
	install -m 644 build/libmcount-*.so "$$ROOT/lib/tracer"
	install -m 644 $(srcdir)/doc/*.md "$$ROOT/share/doc/tracer"
	install -m 644 $(srcdir)/doc/images/* "$$ROOT/share/doc/tracer/images"
	install -D -m 644 $(PACKAGE_FILES)/completion.bash "$$ROOT/share/bash-completion/completions/tracer"
	install -D -m 644 $(PACKAGE_FILES)/completion.zsh "$$ROOT/share/zsh/site-functions/_tracer"
	$(PACKAGE_FILES)/manuals.sh "$$ROOT/share/man" $(srcdir)/doc $(NATIVE_TRACER)

uninstall:
	rm -rf "$$ROOT/lib/tracer" "$$ROOT/share/doc/tracer"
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
	$(MAKE) install DESTDIR=build/deb/debian/tracer prefix=/usr
	$(PACKAGE_FILES)/deb.sh build/deb $(VERSION) $(ARCH)
