/* The functions, libraries and runtimes that need special care, known by their names. */
#pragma once

#include "arch/arch.h"

/* `names` ends with NULL. A name that ends in `*` stands for all that start with the rest. */
bool name_is_listed(const char *const *names, const char *name);

/* Whether calls of this import are shown at all. The hooks themselves are not. */
bool library_call_is_traced(const struct arch *arch, const char *name);
/* Whether the function saves or inspects its caller's address, wherever it is defined. */
bool name_needs_return_address(const char *name);
/* SKIP_NONE unless the function must not be patched. */
enum skip_reason function_skip_reason(const struct elf_file *file,
				      const struct elf_function *function);

/* The runtime that makes it unsafe to change the module's code, such as "Go", or NULL. */
const char *fragile_runtime(const struct module_code *module);

/* These take the library's soname, or else its file name. */
bool library_is_never_patched(const char *name); /* the loader and libmcount */
bool library_keeps_its_calls(const char *name); /* even under --nest-libcall */
bool library_is_system(const char *name, const char *real_path);
bool path_is_system(const char *real_path);
