/* Finds the separate files that hold the symbols and DWARF of a stripped one. */
#pragma once

#include "utils/elf/file.h"

/*
 * Looks in `directory` (--with-syms, or NULL) under the file's name, its debug link and its build
 * id, then beside the file and under /usr/lib/debug. For a file with no symbol table it then asks
 * debuginfod, and last takes .gnu_debugdata. Gives NULL unless the candidate is proved to be of the
 * same build: by build id, by the debug link's checksum, or by holding the same code.
 */
struct elf_file *elf_debug_file_open(const struct elf_file *file, const char *directory);
/* Only asks debuginfod. */
struct elf_file *elf_debug_file_fetch(const struct elf_file *file);
/* The file to which dwz moved what several files share. `*out` is NULL if `file` refers to none. */
struct error *elf_supplement_open(const struct elf_file *file, const char *directory,
				  struct elf_file **out);
