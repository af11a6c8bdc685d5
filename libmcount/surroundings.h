/* What libmcount learns of its process at start-up. */
#pragma once

#include "libmcount/guest.h"

extern uintptr_t page_size;
extern uintptr_t first_stack, first_break; /* where the stack and the heap began to grow */
extern const char *executable_path; /* good until the program's own code runs */
extern char name_as_run[SESSION_NAME_SIZE];

void surroundings_read(int argc, char **argv, char **environment);
