/* What loading libmcount into a static program takes of that program's file. */
#pragma once

#include "utils/base/map.h"
#include "utils/elf/file.h"

static inline bool elf_file_is_static(const struct elf_file *file)
{
	return !elf_file_segment_of_type(file, PT_INTERP);
}

struct static_program {
	struct string_map symbols; /* name -> value, of those that a library could refer to */
	uint64_t constructors; /* the C library calls this when it is ready, before any of them */
};

/*
 * Fails, with the remedy, unless it has the symbols of glibc or musl. `symbol_directory` is that of
 * --with-syms, or NULL. Free `symbols` in any case.
 */
struct error *static_program_read(const struct elf_file *file, const char *symbol_directory,
				  struct static_program *out);

struct elf_relocation {
	uint64_t address;
	uint64_t addend;
	const char *name; /* of its symbol, or "" */
	uint32_t type;
};

typedef VEC(struct elf_relocation) elf_relocation_vec;

/* Appends those of the REL and RELA tables, and those of RELR with the type `relative`. */
void elf_relocations(const struct elf_file *file, uint32_t relative, elf_relocation_vec *out);
