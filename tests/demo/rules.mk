# make demo: the whole job on a real program, which is tracer itself.
.PHONY: demo

DEMO_OBJECTS := $(call objects_of,build/demo/release,$(COMMAND_SOURCES) $(ENGINE_SOURCES))
DEMO_PG_OBJECTS := $(call objects_of,build/demo/pg,$(COMMAND_SOURCES) $(ENGINE_SOURCES))
DEMO_CFLAGS = $(TOOL_CFLAGS) $(CPPFLAGS) -O2 -ffunction-sections
# Debian's libunwind-ptrace uses liblzma without naming it, which only lld objects to.
# lld also warns of any ordered static that shares its name with a library's function.
DEMO_LINK = $(CC) -B/usr/lib/llvm-19/bin -fuse-ld=lld $(LDFLAGS) \
	-Wl,--allow-shlib-undefined,--no-warn-symbol-ordering

demo: deps
	$(MAKE) -j$$(nproc) all build/demo/tracer-pg build/demo/tracer-plain
	@cd build/demo && LINK='$(DEMO_LINK) $(DEMO_OBJECTS:build/demo/%=%) $(TOOL_LIBS)' \
		'$(abspath $(srcdir))/tests/demo/demo.sh' '$(CURDIR)/tracer'

build/demo/tracer-pg: $(DEMO_PG_OBJECTS)
	$(call quiet,LINK) $(DEMO_LINK) -pg $(DEMO_PG_OBJECTS) $(TOOL_LIBS) -o $@

build/demo/tracer-plain: $(DEMO_OBJECTS)
	$(call quiet,LINK) $(DEMO_LINK) $(DEMO_OBJECTS) $(TOOL_LIBS) -o $@

build/demo/pg/%.o: $(srcdir)/%.c config.mk
	@mkdir -p $(@D)
	$(call quiet,CC) $(CC) $(DEMO_CFLAGS) -pg -MMD -MP -c $< -o $@

build/demo/release/%.o: $(srcdir)/%.c config.mk
	@mkdir -p $(@D)
	$(call quiet,CC) $(CC) $(DEMO_CFLAGS) -MMD -MP -c $< -o $@
