/* What libmcount learns of its process at start-up. */
#pragma once

#include <link.h>

#include "libmcount/guest.h"

/* The linker's name for this library's first byte. */
extern HIDDEN const ElfW(Ehdr) own_header __asm__("__ehdr_start");

extern const ElfW(Ehdr) *vdso; /* or NULL */
extern const ElfW(Phdr) *program_headers;
extern size_t program_header_count;
extern uintptr_t page_size;
extern uintptr_t first_stack, first_break; /* where the stack and the heap began to grow */
extern uintptr_t stack_end; /* of the arguments and the environment, or 0 */
extern const char *executable_path; /* good until the program's own code runs */
/* What a libmcount that came late preloads into other programs. */
extern char own_path[SESSION_PATH_SIZE];
extern char name_as_run[SESSION_NAME_SIZE];

/* A part of the next, which makes no system call. It gives the size of a page. */
void surroundings_read_vector(char **environment);
void surroundings_read(int argc, char **argv, char **environment);
