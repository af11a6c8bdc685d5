/* --with-syms for recording: the functions of a stripped file, from a .sym file of uftrace's. */
#pragma once

#include "utils/elf/file.h"

/*
 * DIRECTORY/NAME.sym as a debug file that holds only a symbol table. NULL if there is no such
 * file, or with a warning if it cannot be used.
 */
struct elf_file *sym_file_open(const struct elf_file *file, const char *directory);
