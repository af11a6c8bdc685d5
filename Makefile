# Builds ./tracer and build/libmcount-ARCH.so. The rules.mk files below add the other targets.
VERSION := 0.1.0
srcdir ?= .

.PHONY: all clean distclean deps
.DELETE_ON_ERROR:
.SUFFIXES:
all:

# A goal that needs more than the compiler installs its packages and configures by itself.
PURPOSE_test := test
PURPOSE_stress := stress
PURPOSE_fuzz := test
PURPOSE_bench := test
PURPOSE_cross := cross
PURPOSE_demo := demo
PURPOSE_lint := lint
PURPOSE_deb := package
PURPOSE_newest := newest
PURPOSE_test-vm := vm
PURPOSES := $(sort $(foreach goal,$(MAKECMDGOALS),$(PURPOSE_$(goal))))
INSTALL_DEPS = $(if $(PURPOSES),--install-deps='$(PURPOSES)')

config.mk:
	$(srcdir)/configure $(INSTALL_DEPS)
deps:
	@$(srcdir)/configure $(INSTALL_DEPS) --only-deps

ifeq ($(filter clean distclean,$(MAKECMDGOALS)),)
include config.mk
endif

# The files under the folders $(1) whose names match $(2), as paths from the top.
find_files = $(sort $(patsubst $(srcdir)/%,%,$(shell \
	find $(wildcard $(addprefix $(srcdir)/,$(1))) /dev/null -name '$(2)')))
objects_of = $(patsubst %,$(1)/%.o,$(basename $(2)))
quiet = $(if $(V),,@echo '  $(1) $@';)

# Warnings are errors only with WERROR=1, since each new compiler brings new ones.
BASE_CFLAGS := -std=gnu11 -Wall -Wextra $(if $(WERROR),-Werror) -Wshadow -Wmissing-prototypes \
	-I$(srcdir) -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64
TOOL_CFLAGS = $(BASE_CFLAGS) -pthread -Ibuild $(LIBRARY_CFLAGS) \
	-DTRACER_VERSION='"$(VERSION)"' -DTRACER_ARCH='"$(ARCH)"' \
	-DTRACER_MACHINE_HEADER='"arch/$(ARCH)/guest/machine.h"'
# A function that arch/capstone.c lacks has to fail the link, or every command would load that library.
TOOL_LIBS = -pthread -Wl,--as-needed $(filter-out -lcapstone,$(LIBRARY_LIBS)) -lm

ENGINE_SOURCES := $(call find_files,utils,*.c) \
	$(filter-out $(call find_files,arch/*/guest,*.c),$(call find_files,arch,*.c))
COMMAND_SOURCES := tracer.c $(call find_files,cmds,*.c)
TOOL_OBJECTS := $(call objects_of,build/tool,$(COMMAND_SOURCES) $(ENGINE_SOURCES))

all: tracer

tracer: $(TOOL_OBJECTS)
	$(call quiet,LINK) $(CC) $(CFLAGS) $(LDFLAGS) $(TOOL_OBJECTS) $(TOOL_LIBS) -o $@

build/tool/%.o: $(srcdir)/%.c config.mk
	@mkdir -p $(@D)
	$(call quiet,CC) $(CC) $(TOOL_CFLAGS) $(TUNING_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

clean:
	rm -rf build tracer
distclean: clean
	rm -f config.mk config.log

include $(wildcard $(srcdir)/*/rules.mk $(srcdir)/*/*/rules.mk)
-include $(shell find build -path build/vm -prune -o -name '*.d' -print 2>/dev/null)
