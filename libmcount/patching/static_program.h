/* What stands in for the loader's knowledge in a static program: see the header below. */
#pragma once

#include <link.h>

#include "libmcount/guest.h"
#include "utils/protocol/static_program.h"

extern HIDDEN struct static_start static_program;

static inline bool is_static_program(void)
{
	return static_program.stack;
}

/* Takes back what the recorder wrote into the program. */
void static_program_restore(void);

/* Notes where the program has the function with that index, and gives the name of its wrapper. */
const char *static_function_place(size_t index, uintptr_t address);
/* What was noted for that name, or NULL. */
void *static_function(const char *name);

/* libmcount, as a loader would list it. */
struct dl_phdr_info static_own_module(void);
