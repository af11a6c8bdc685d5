/* Finds a function's DWARF entry by its address, and with it the place where it is defined. */
#pragma once

#include <elfutils/libdw.h>

#include "utils/elf/dwarf/class_index.h"
#include "utils/elf/file.h"

/* One thread at a time may use it. What it gives lasts as long as it does. */
struct elf_sources;

/* Reads every unit once. The arguments are as for debug_info_open(). */
struct elf_sources *elf_sources_load(const struct elf_file *file, const char *directory);
void elf_sources_free(struct elf_sources *sources);
DEFINE_AUTO(elf_sources_free, struct elf_sources *)

/* The subprogram that starts at `address`, or has a cold part that does; or NULL. */
Dwarf_Die *elf_sources_entry(const struct elf_sources *sources, uint64_t address);
struct class_index *elf_sources_classes(struct elf_sources *sources);
const struct debug_info *elf_sources_info(const struct elf_sources *sources);

struct source_place {
	const char *file; /* NULL if unknown */
	uint32_t line;
	uint32_t base_length; /* of the start of `file` that names where most units were compiled */
};

struct source_place elf_sources_place(const struct elf_sources *sources, uint64_t address);
/* The place of the instruction at `address`, inside the function that starts at `function`. */
struct source_place elf_sources_code_place(const struct elf_sources *sources, uint64_t function,
					   uint64_t address);
