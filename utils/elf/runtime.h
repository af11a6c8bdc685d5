/* Tells a static program's own functions from those of the C and C++ libraries inside it. */
#pragma once

#include "utils/elf/symbols.h"

/*
 * Gives, by function, whether it is of those libraries; the caller frees that. Such a function also
 * takes the name that programs call it by: malloc, not __libc_malloc.
 */
bool *elf_runtime_mark(const struct elf_file *file, struct elf_symbols *symbols);
