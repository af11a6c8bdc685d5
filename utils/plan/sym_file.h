/* --with-syms for recording: the functions of a stripped file, from an earlier trace. */
#pragma once

#include "utils/elf/file.h"
#include "utils/trace/trace.h"

/*
 * uftrace's DIRECTORY/NAME.sym as a debug file that holds only a symbol table. NULL if there is no
 * such file, or with a warning if it cannot be used.
 */
struct elf_file *sym_file_open(const struct elf_file *file, const char *directory);
/* Likewise, from the functions of that module in one of our own traces. */
struct elf_file *traced_symbols_open(const struct elf_file *file, const struct module *module,
				     const struct trace *earlier);
