/* Makes a debug file in memory, for symbols that come from elsewhere than one symbol table. */
#pragma once

#include "utils/elf/file.h"

/* A zeroed one is empty. */
struct symbol_image {
	VEC(Elf64_Sym) symbols;
	byte_vec names;
};

/* Its name and section are set here. All but an STT_FILE are taken to lie in code. */
void symbol_image_add(struct symbol_image *image, const char *name, Elf64_Sym symbol);
/* Adds what the file's SHT_SYMTAB or SHT_DYNSYM has for its code. */
void symbol_image_add_table(struct symbol_image *image, const struct elf_file *file, uint32_t type);
/* A file that holds only these symbols, to stand beside `file`. */
struct error *symbol_image_open(const struct symbol_image *image, const struct elf_file *file,
				struct elf_file **out);
void symbol_image_free(struct symbol_image *image);
#define AUTO_SYMBOL_IMAGE __attribute__((cleanup(symbol_image_free)))
