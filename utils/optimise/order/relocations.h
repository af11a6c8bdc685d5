/*
 * The loader reads all of a position-independent binary's relocations, so they are resident in
 * every process whatever the order. In a large C++ program they outweigh the code that a short run
 * needs.
 */
#pragma once

#include "utils/elf/file.h"

#define PACK_RELOCATIONS_FLAG "-Wl,-z,pack-relative-relocs"

struct packing {
	uint64_t saved_bytes; /* by that flag; 0 if too few to mention */
	bool is_free; /* the binary needs glibc 2.36 already, as it would with the flag */
};

struct packing relocations_packing(const struct elf_file *file);
