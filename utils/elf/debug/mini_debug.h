/* MiniDebugInfo: the symbols that Fedora and Android keep, compressed, in .gnu_debugdata. */
#pragma once

#include "utils/elf/file.h"

/* A debug file of its functions. NULL if it has no such section, or with a warning if damaged. */
struct elf_file *elf_mini_debug_open(const struct elf_file *file);
