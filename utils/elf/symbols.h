/*
 * The functions of an ELF file, gathered from .symtab, a separate debug file, .dynsym and
 * .eh_frame. Addresses carry no Thumb bit. Names are raw, and point into the files, which must stay
 * open. Nothing changes after loading, so threads may share the result.
 */
#pragma once

#include "utils/elf/frames.h"

struct elf_symbol {
	uint64_t address;
	const char *name;
	const char *file; /* for a local symbol its STT_FILE name, else "" */
	uint32_t size;
	uint8_t binding; /* STB_* */
	uint8_t visibility; /* STV_* */
	bool is_thumb;
};

/* One address at which code starts, with all the symbols that name it. */
struct elf_function {
	uint64_t address;
	const char *name; /* of the first alias; "" if only the unwind table knows the function */
	const char *file;
	const struct elf_symbol *aliases; /* those with a size first; global, weak, then local */
	uint32_t alias_count;
	uint32_t size; /* if no symbol gives one, from the unwind table or the next function */
	bool is_thumb;
};

/* From here on, a section holds this: the mapping symbols of ARM and AArch64. */
struct elf_mapping {
	uint64_t address;
	char kind; /* 'a' ARM, 't' Thumb, 'x' A64, 'd' data */
};

struct elf_symbols {
	VEC(struct elf_function) functions; /* by address */
	VEC(struct elf_symbol) symbols; /* by address */
	VEC(struct elf_mapping) mappings; /* by address */
	const struct elf_file *names_file; /* whose bytes hold the names */
	bool has_symtab; /* false if only exported functions have names */
};

/*
 * `debug` is the separate debug file (utils/elf/debug/debug_file.h) or NULL. With `frames`, code
 * that no symbol covers becomes functions with no name. Damaged entries are skipped.
 */
struct elf_symbols *elf_symbols_load(const struct elf_file *file, const struct elf_file *debug,
				     const struct elf_frames *frames);
void elf_symbols_free(struct elf_symbols *symbols);
DEFINE_AUTO(elf_symbols_free, struct elf_symbols *)

/* The function that covers `address`, or NULL. */
const struct elf_function *elf_symbols_at(const struct elf_symbols *symbols, uint64_t address);
/* The kind of the mapping symbol in force at `address`, or 0. */
char elf_symbols_mapping_at(const struct elf_symbols *symbols, uint64_t address);

/* Whether the name is that of a part split off a function, such as "parse.cold" or "f.cold.1". */
bool elf_name_is_fragment(const char *name);

/* Finds symbols by name. Building it hashes every name, so it is apart from loading. */
struct elf_name_index;

struct elf_name_index *elf_name_index_new(const struct elf_symbols *symbols);
void elf_name_index_free(struct elf_name_index *index);
DEFINE_AUTO(elf_name_index_free, struct elf_name_index *)

/* The symbols of that name by address: pass NULL for the first, then the previous one. */
const struct elf_symbol *elf_name_index_find(const struct elf_name_index *index, const char *name,
					     const struct elf_symbol *previous);
/* The function that a fragment was split off, or NULL. */
const struct elf_function *elf_fragment_owner(const struct elf_symbols *symbols,
					      const struct elf_name_index *names,
					      const struct elf_function *fragment);
