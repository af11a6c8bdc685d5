/* A NAME.sym file: a module's symbols as text, much as nm lists them. uftrace writes these. */
#pragma once

#include <elf.h>

#include "utils/base/text_file.h"

struct listed_symbol {
	uint64_t address; /* from the start of the module */
	uint64_t size;
	const char *name;
	char type; /* as nm's, and 'P' for a PLT entry */
};

/* The strings point into the file. */
struct symbol_list {
	struct text_file file;
	const char *build_id; /* or NULL */
	const char *damage; /* where it first makes no sense, or NULL */
	VEC(struct listed_symbol) symbols;
};

/* Free the list even after an error. */
struct error *symbol_list_read(const char *path, struct symbol_list *list);
void symbol_list_free(struct symbol_list *list);
#define AUTO_SYMBOL_LIST __attribute__((cleanup(symbol_list_free)))

/* Sorts it, and gives each symbol a size and its code's address. Only then can it be searched. */
void symbol_list_settle(struct symbol_list *list, uint16_t machine);
const struct listed_symbol *symbol_list_at(const struct symbol_list *list, uint64_t offset);

/* The address of a Thumb function is listed as a pointer to it would be, with bit 0 set. */
static inline uint64_t symbol_list_code_address(uint64_t address, uint16_t machine)
{
	return machine == EM_ARM ? address & ~UINT64_C(1) : address;
}
