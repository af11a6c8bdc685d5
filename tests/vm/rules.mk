# make test-vm: the end-to-end tests under Debian's kernels. ARGS=--help says how to narrow it.
.PHONY: test-vm

test-vm: deps
	JOBS=$(JOBS) $(PYTHON) -B $(srcdir)/tests/vm/run.py $(ARGS)
