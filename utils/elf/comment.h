/* What .comment and the notes say about the tools that made a file. */
#pragma once

#include "utils/elf/file.h"

/* The major version of the clang that compiled it: the lowest if there were several, 0 if none. */
unsigned elf_llvm_major(const struct elf_file *file);
bool elf_comment_mentions(const struct elf_file *file, const char *text);
/* Whether it is BOLT's output. */
bool elf_is_bolted(const struct elf_file *file);
