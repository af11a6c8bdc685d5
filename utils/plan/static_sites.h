/* What a static program's C library gets in the place of library calls and preloading. */
#pragma once

#include "utils/plan/module.h"

/* The index in STATIC_FUNCTIONS of one of the function's names, or NO_INDEX. */
uint32_t static_function_index(const struct elf_function *function);
/* The name of the wrapper of the function with that index, or NULL. */
const char *static_function_wrapper(uint32_t index);

/* By function: whether it is one of the runtime's that the program's own code calls. To be freed.
 */
bool *static_runtime_callees(const struct module_plan *plan);
