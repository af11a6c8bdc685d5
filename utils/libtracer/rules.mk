# libtracer, its header and the Python module. build/ has them as an installed tree does.
LIBTRACER := $(srcdir)/utils/libtracer
SONAME := libtracer.so.0
LIBTRACER_OBJECTS := $(call objects_of,build/tool,$(call find_files,utils/libtracer,*.c))
# Through an archive, so that the library takes only the files that it needs.
READING_OBJECTS := $(call objects_of,build/tool,$(call find_files,utils/base utils/elf utils/trace,*.c))
PYTHON_MODULE := $(patsubst $(LIBTRACER)/python/%,build/lib/python3/dist-packages/%, \
	$(wildcard $(LIBTRACER)/python/tracer/*.py $(LIBTRACER)/python/tracer/py.typed))

all: build/lib/$(SONAME) build/lib/libtracer.so build/lib/pkgconfig/tracer.pc build/include/tracer.h $(PYTHON_MODULE)

# tracer links the same objects. With hidden symbols, their code is as fast as an executable's.
$(LIBTRACER_OBJECTS) $(READING_OBJECTS): TOOL_CFLAGS += -fPIC -fvisibility=hidden
$(LIBTRACER_OBJECTS) $(READING_OBJECTS): $(LIBTRACER)/rules.mk

build/reading.a: $(READING_OBJECTS)
	$(call quiet,AR) rm -f $@ && $(AR) rcsT $@ $(READING_OBJECTS)

build/lib/$(SONAME): $(LIBTRACER_OBJECTS) build/reading.a $(LIBTRACER)/exports.map
	@mkdir -p $(@D)
	$(call quiet,LINK) $(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(SONAME),--version-script,$(LIBTRACER)/exports.map \
		$(LIBTRACER_OBJECTS) build/reading.a $(TOOL_LIBS) -o $@

build/lib/libtracer.so: | build/lib/$(SONAME)
	@ln -sf $(SONAME) $@

build/lib/pkgconfig/tracer.pc: $(LIBTRACER)/tracer.pc.in $(srcdir)/Makefile
	@mkdir -p $(@D)
	@sed 's/@VERSION@/$(VERSION)/' $< >$@

build/include/tracer.h: $(LIBTRACER)/tracer.h
	@install -D -m 644 $< $@

build/lib/python3/dist-packages/%: $(LIBTRACER)/python/%
	@install -D -m 644 $< $@
