/*
 * The pseudo-probes of -fpseudo-probe-for-profiling: which blocks and calls of the source function,
 * numbered before optimisation, each address stands for. doc/profile-formats.md has the encoding.
 */
#pragma once

#include "utils/base/map.h"
#include "utils/elf/symbols.h"

#define PROBE_SECTION ".pseudo_probe"
#define PROBE_DESCRIPTOR_SECTION ".pseudo_probe_desc"
/* The sections have no version. Their encoding and numbering are the same from this release on. */
#define PROBE_OLDEST_LLVM 19

#define NO_PROBE_FRAME UINT32_MAX
#define ENTRY_PROBE 1

struct probe_descriptor {
	char *name;
	uint64_t checksum; /* of the function's control flow before optimisation */
};

/* A function's body, on its own or inlined. Parents come before their children. */
struct probe_frame {
	uint32_t descriptor;
	uint32_t parent; /* NO_PROBE_FRAME unless inlined */
	uint32_t call_index; /* the parent's probe at which it was */
};

struct probe {
	uint64_t address;
	uint32_t frame;
	uint32_t index;
	bool is_call;
};

struct probe_table {
	VEC(struct probe_descriptor) descriptors;
	VEC(struct probe_frame) frames;
	VEC(struct probe) probes; /* by address */
	struct map descriptor_by_guid;
};

/* The first 8 bytes of the name's MD5, by which the sections refer to a function or symbol. */
uint64_t probe_guid(const char *name);

/* Decode the descriptors first. `addresses` gives the address of each symbol by its guid. */
struct error *probe_decode_descriptors(const uint8_t *bytes, size_t size,
				       struct probe_table *table);
struct error *probe_decode(const uint8_t *bytes, size_t size, const struct map *addresses,
			   struct probe_table *table);

/* Both of the above, for a file that has both sections. */
struct error *probe_table_load(const struct elf_file *file, const struct elf_symbols *symbols,
			       struct probe_table *table);
void probe_table_free(struct probe_table *table);

/* NULL if the table has no function of that name. */
const struct probe_descriptor *probe_find_descriptor(const struct probe_table *table,
						     const char *name);

static inline bool elf_has_probes(const struct elf_file *file)
{
	return elf_file_section(file, PROBE_SECTION) &&
	       elf_file_section(file, PROBE_DESCRIPTOR_SECTION);
}
