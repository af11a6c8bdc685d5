# The names of this machine's system calls, for -k.
build/system_call_names.h: config.mk
	@mkdir -p $(@D)
	$(call quiet,GEN) echo '#include <sys/syscall.h>' | $(CC) $(CPPFLAGS) $(CFLAGS) -dM -E - | \
		sed -n 's/^#define SYS_\([a-z0-9_]*\) .*/{ SYS_\1, "\1" },/p' | LC_ALL=C sort > $@

build/tool/utils/record/kernel/system_calls.o lint: build/system_call_names.h
