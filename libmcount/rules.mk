# libmcount takes none of the user's CFLAGS: -pg, a sanitizer or vector code would break a hook.
# The exits of its wrappers are watched, and a tail call would have those of the hooks' helpers be too.
GUEST_CFLAGS = $(BASE_CFLAGS) -O2 -g -fPIC -fvisibility=hidden -ftls-model=initial-exec \
	-fno-builtin -ffreestanding -fno-stack-protector -fno-stack-clash-protection -fcf-protection=none -U_FORTIFY_SOURCE \
	-fasynchronous-unwind-tables -mgeneral-regs-only -fno-optimize-sibling-calls
# It names no library and no symbol version, so that it loads whatever libc a program has.
GUEST_LDFLAGS := -shared -nostartfiles -nolibc -Wl,-Bsymbolic-functions,-z,initfirst,-z,now,-z,noexecstack

# Outlined atomics bring a constructor that calls libc. The trampolines reach `generations` by a load that
# spans 1 MiB, so that has to come first in .bss.
GUEST_CFLAGS_aarch64 := -mno-outline-atomics -mbranch-protection=none -fdata-sections
GUEST_LDFLAGS_aarch64 := -Wl,--sort-section=alignment
# libc's inline functions include some that return a double, which these flags forbid. With a 64-bit
# time_t, which is Debian 13's default, struct stat64 is not the kernel's.
GUEST_CFLAGS_arm := -marm -funwind-tables -D__NO_INLINE__ -U_TIME_BITS

# The rules for the libmcount of architecture $(1), built by compiler $(2).
define guest_rules
GUEST_OBJECTS_$(1) := $$(call objects_of,build/guest-$(1),$$(filter-out \
	$$(if $$(wildcard $$(srcdir)/arch/$(1)/guest/attach.c),,libmcount/attach/%), \
	$$(call find_files,libmcount utils/protocol arch/$(1)/guest,*.[cS])))
LOCK_OBJECTS_$(1) := $$(filter build/guest-$(1)/libmcount/locks/%,$$(GUEST_OBJECTS_$(1)))
PLAIN_OBJECTS_$(1) := $$(filter-out $$(LOCK_OBJECTS_$(1)),$$(GUEST_OBJECTS_$(1)))

build/libmcount-$(1).so: $$(PLAIN_OBJECTS_$(1))
build/libmcount-$(1)-locks.so: $$(PLAIN_OBJECTS_$(1)) $$(LOCK_OBJECTS_$(1))
build/libmcount-$(1).so build/libmcount-$(1)-locks.so:
	$$(call quiet,LINK) $(2) $$(GUEST_LDFLAGS) $$(GUEST_LDFLAGS_$(1)) $$^ -o $$@

build/guest-$(1)/%.o: $$(srcdir)/%.c config.mk
	@mkdir -p $$(@D)
	$$(call quiet,CC) $(2) $$(GUEST_CFLAGS) $$(GUEST_CFLAGS_$(1)) -I$$(srcdir)/arch/$(1)/guest -MMD -MP -c $$< -o $$@

build/guest-$(1)/%.o: $$(srcdir)/%.S config.mk
	@mkdir -p $$(@D)
	$$(call quiet,AS) $(2) $$(filter-out -g,$$(GUEST_CFLAGS)) $$(GUEST_CFLAGS_$(1)) -I$$(srcdir)/arch/$(1)/guest -MMD -MP -c $$< -o $$@
endef

$(eval $(call guest_rules,$(ARCH),$(CC)))

all: build/libmcount-$(ARCH).so build/libmcount-$(ARCH)-locks.so

# `make cross` adds the libmcounts of the other ports, for `record --emulator`.
CROSS_CC_aarch64 ?= aarch64-linux-gnu-gcc
CROSS_CC_arm ?= arm-linux-gnueabihf-gcc
CROSS_ARCHES := $(filter-out $(ARCH),aarch64 arm)
$(foreach arch,$(CROSS_ARCHES),$(eval $(call guest_rules,$(arch),$(CROSS_CC_$(arch)))))

.PHONY: cross
cross: all $(CROSS_ARCHES:%=build/libmcount-%.so) $(CROSS_ARCHES:%=build/libmcount-%-locks.so)
