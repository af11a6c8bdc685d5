/* What the AArch64 and ARM ports share: a link register, and jumps and PLTs made of whole words. */
#pragma once

#include "arch/arch.h"

#define CODE_WORD_SIZE 4

/* 0 outside the file's code. */
uint32_t code_word_at(const struct elf_file *file, uint64_t address);

/* Whether the low `size` bytes of `bits` lie in the section, at a multiple of that size. */
bool section_has_instruction(const struct elf_file *file, const struct elf_section *section,
			     uint32_t bits, size_t size);

/* Calls `visit` with the address of each word of the PLT. */
void scan_plt_words(const struct module_code *module,
		    void (*visit)(const struct module_code *module, uint64_t address,
				  plt_entry_vec *entries),
		    plt_entry_vec *entries);
/* An entry that runs from `start` to the instruction at `jump`, which is its site. */
void add_plt_entry(const struct module_code *module, const struct elf_import *import,
		   uint64_t start, uint64_t jump, plt_entry_vec *entries);

/* A site of one word. The function is hooked at its entry, wherever `address` is. */
struct site site_in_function(const struct elf_function *function, enum site_kind kind,
			     uint64_t address);

/* The target with that PLT entry, or NULL. */
const struct hook_target *hook_target_at(const hook_target_vec *targets, uint64_t address);

/* Whether clang cut it out of other functions, which may jump there with lr in other use. */
bool function_is_outlined(const struct elf_function *function);
