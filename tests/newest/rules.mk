# make newest: the build, the hazards and the exports on Debian unstable, for its gcc, clangs and glibc.
.PHONY: newest

NEWEST_ROOT ?= /var/cache/tracer/unstable

newest: deps
	$(srcdir)/tests/newest/enter.sh '$(NEWEST_ROOT)' env JOBS=$(JOBS) /src/tests/newest/check.sh $(ARGS)
