/* A file's functions and variables, with the addresses that they cover. */
#pragma once

#include "utils/base/vec.h"
#include "utils/elf/file.h"

/* Its name lasts as long as the file. */
struct elf_sized_symbol {
	uint64_t address;
	uint64_t size;
	const char *name;
};

typedef VEC(struct elf_sized_symbol) elf_sized_symbol_vec;

/* Appends those that have a size, from .symtab or else .dynsym, in the table's order. */
void elf_list_sized_symbols(const struct elf_file *file, elf_sized_symbol_vec *out);

/* The second looks among those of the first for what covers the address. It may give NULL. */
void elf_name_addresses(const struct elf_file *file, elf_sized_symbol_vec *out);
const char *elf_name_of_address(const elf_sized_symbol_vec *symbols, uint64_t address);
