/* The names of a file's functions and variables, with their exact addresses. */
#pragma once

#include "utils/base/map.h"
#include "utils/elf/file.h"

/* The values are pointers to names, which last as long as the file. */
void elf_name_addresses(const struct elf_file *file, struct map *names);

struct elf_sized_symbol {
	uint64_t address;
	uint64_t size;
	const char *name;
};

typedef VEC(struct elf_sized_symbol) elf_sized_symbol_vec;

/* Appends those that have a size, from .symtab or else .dynsym, in the table's order. */
void elf_list_sized_symbols(const struct elf_file *file, elf_sized_symbol_vec *out);
