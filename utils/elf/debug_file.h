/* Finds the separate file that holds the symbols and DWARF of a stripped one. */
#pragma once

#include "utils/elf/file.h"

/*
 * Looks in `directory` (--with-syms, or NULL) under the file's name, its debug link and its build
 * id, then beside the file and under /usr/lib/debug. Gives NULL unless the candidate is proved to
 * be of the same build: by build id, by the debug link's checksum, or by holding the same code.
 */
struct elf_file *elf_debug_file_open(const struct elf_file *file, const char *directory);
