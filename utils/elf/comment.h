/* What .comment, the notes and the symbols say about the tools that made a file. */
#pragma once

#include "utils/elf/file.h"

/* The major version of the clang that compiled it: the lowest if there were several, 0 if none. */
unsigned elf_llvm_major(const struct elf_file *file);
bool elf_comment_mentions(const struct elf_file *file, const char *text);
/* Whether it is BOLT's output. */
bool elf_is_bolted(const struct elf_file *file);

/* What gcc calls the source of the code that it compiles at the link. */
#define GCC_LTO_SOURCE "<artificial>"
/* Whether some of it came from gcc's -flto objects, which lld cannot link. */
bool elf_has_gcc_lto(const struct elf_file *file);
