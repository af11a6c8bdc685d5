/* What .comment says about the tools that made a file. */
#pragma once

#include "utils/elf/file.h"

/* The major version of the clang that compiled it: the lowest if there were several, 0 if none. */
unsigned elf_llvm_major(const struct elf_file *file);
