# make fuzz: each tests/fuzz/NAME.c is a libFuzzer target. FUZZERS='NAME...' picks some, and
# FUZZ_SECONDS says how long each runs. Inputs worth keeping gather in build/fuzz/NAME.corpus,
# starting from tests/fuzz/NAME.seeds if there is one. One that fails is left as build/fuzz/NAME-*.
FUZZ_CC ?= clang-19
FUZZ_SECONDS ?= 30
FUZZERS ?= $(basename $(notdir $(call find_files,tests/fuzz,*.c)))
FUZZ_FLAGS := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all
FUZZED_OBJECTS := $(call objects_of,build/fuzz/objects,$(ENGINE_SOURCES))

.PHONY: fuzz
.SECONDARY: $(FUZZED_OBJECTS) $(FUZZERS:%=build/fuzz/objects/tests/fuzz/%.o)

fuzz: deps
	$(MAKE) -j$(JOBS) $(FUZZERS:%=build/fuzz/%.fuzzer)
	$(MAKE) -j$(JOBS) $(FUZZERS:%=fuzz-%)

fuzz-%: build/fuzz/%.fuzzer
	@mkdir -p build/fuzz/$*.corpus
	$< -max_total_time=$(FUZZ_SECONDS) -timeout=20 -len_control=0 -close_fd_mask=2 -verbosity=0 \
		-print_final_stats=1 -artifact_prefix=build/fuzz/$*- \
		build/fuzz/$*.corpus $(wildcard $(srcdir)/tests/fuzz/$*.seeds)

build/fuzz/%.fuzzer: build/fuzz/objects/tests/fuzz/%.o $(FUZZED_OBJECTS)
	$(call quiet,LINK) $(FUZZ_CC) $(FUZZ_FLAGS) -fsanitize=fuzzer $^ $(TOOL_LIBS) -o $@

build/fuzz/objects/%.o: $(srcdir)/%.c config.mk
	@mkdir -p $(@D)
	$(call quiet,CC) $(FUZZ_CC) $(TOOL_CFLAGS) -Wno-missing-prototypes $(CPPFLAGS) $(FUZZ_FLAGS) \
		-fsanitize=fuzzer-no-link -MMD -MP -c $< -o $@

# The ELF target starts from small real files, built here so that no binary is kept in the tree.
ELF_SEED_FLAGS_plain := -O2
ELF_SEED_FLAGS_profiled := -O2 -pg -fno-plt -fexceptions
ELF_SEED_FLAGS_padded := -Os -fpatchable-function-entry=5 -fno-pie -no-pie -s
ELF_SEED_FLAGS_aarch64 := -O2 -pg -Wl,-z,max-page-size=4096
ELF_SEED_FLAGS_arm := -O2 -funwind-tables -Wl,-z,max-page-size=4096
fuzz-elf: $(addprefix build/fuzz/elf.corpus/,plain profiled padded aarch64 arm)
build/fuzz/elf.corpus/%: $(srcdir)/tests/programs/patching/app.c $(srcdir)/tests/programs/patching/shapes.c
	@mkdir -p $(@D)
	$(call quiet,CC) $(or $(CROSS_CC_$*),$(CC)) $(ELF_SEED_FLAGS_$*) -Wl,-z,noseparate-code,-z,norelro $^ -o $@

# The decoders of LLVM's sections start from those of a real program.
build/fuzz/layout: $(srcdir)/tests/programs/export/layout.c $(srcdir)/tests/programs/export/other.c
	@mkdir -p $(@D) $(@D)/address_map.corpus $(@D)/probes.corpus $(@D)/bat.corpus
	$(FUZZ_CC) -O2 -Wl,-q -fbasic-block-address-map -fpseudo-probe-for-profiling $^ -o $@
	llvm-bolt-19 $@ -o $@.bolt -enable-bat -split-functions -split-strategy=all >/dev/null
	llvm-objcopy-19 --dump-section .note.bolt_bat=$(@D)/bat.corpus/layout $@.bolt $@.copy
	llvm-objcopy-19 --dump-section .llvm_bb_addr_map=$(@D)/address_map.corpus/layout \
		--dump-section .pseudo_probe_desc=$@.names --dump-section .pseudo_probe=$@.probes $@ $@.copy
	perl -0777 -pe '$$_ = pack("v", length) . $$_ unless $$seen++' $@.names $@.probes \
		>$(@D)/probes.corpus/layout
fuzz-address_map fuzz-probes fuzz-bat: build/fuzz/layout

# Chance seldom makes calls that earn a counter and then come deferred.
fuzz-ring: build/fuzz/ring.corpus/throttled
build/fuzz/ring.corpus/throttled:
	@mkdir -p $(@D)
	perl -e 'sub call { pack("QLLQQ", 1, $$_[0], 4096, 97, 1) . pack("QLL", 2, 0, 4096) }' \
		-e 'print call(33) x 5, call(63) x 5, "abc"' >$@
