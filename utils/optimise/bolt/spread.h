/*
 * BOLT, up to 22 at least, stores the new value of a packed relocation at the file offset that
 * equals its address. Where the two differ, as they do for data with every linker, that overwrites
 * something else. So such a binary is given to BOLT as a copy in which they are the same.
 */
#pragma once

#include "utils/elf/file.h"

bool bolt_needs_spreading(const struct elf_file *file);
struct error *bolt_spread(const struct elf_file *file, const char *path);
