/*
 * What an ELF file tells the dynamic loader: its libraries, the symbols that it takes and gives,
 * and the pointers that it wants relocated. Strings point into the file. Damaged entries are
 * skipped.
 */
#pragma once

#include "utils/elf/file.h"

/* A GOT slot that the loader fills with the address of a function. */
struct elf_import {
	uint64_t slot;
	const char *name;
	const char *library; /* the one that the symbol's version names, or NULL */
	bool is_jump_slot; /* only the PLT uses it */
	bool is_defined; /* by this file too, which calls it through the GOT to allow interposing */
};

struct elf_dynamic {
	const char *soname; /* or NULL */
	string_vec needed;
	VEC(struct elf_import) imports; /* by slot */
	bool has_text_relocations;
};

struct elf_dynamic *elf_dynamic_load(const struct elf_file *file);
void elf_dynamic_free(struct elf_dynamic *dynamic);
DEFINE_AUTO(elf_dynamic_free, struct elf_dynamic *)

/* The import whose GOT slot is at `slot`, or NULL. */
const struct elf_import *elf_dynamic_import(const struct elf_dynamic *dynamic, uint64_t slot);

/* A function that other modules may call. A name with several versions has one for each. */
struct elf_export {
	uint64_t address; /* with no Thumb bit */
	const char *name;
	bool is_resolver; /* an IFUNC: the function at `address` chooses the one that is called */
};

typedef VEC(struct elf_export) elf_export_vec;

void elf_dynamic_exports(const struct elf_file *file, elf_export_vec *exports);
/* Appends the names of the dynamic symbols that the file defines, or those that it only uses. */
void elf_dynamic_names(const struct elf_file *file, bool defined, string_vec *names);

/*
 * Appends the pointers that a section holds once it is loaded at bias 0. Some linkers leave zeroes
 * in the file and keep the values in the relocations.
 */
void elf_section_pointers(const struct elf_file *file, const struct elf_section *section,
			  u64_vec *pointers);
/* Appends what each relative relocation points at, where it holds that itself, as in RELA. */
void elf_relative_targets(const struct elf_file *file, u64_vec *targets);
/* Appends every value in the file's data that may be a pointer into its code, in no order. */
void elf_code_pointers(const struct elf_file *file, u64_vec *pointers);
