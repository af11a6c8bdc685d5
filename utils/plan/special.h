/* The functions, libraries and runtimes that need special care, known by their names. */
#pragma once

#include "arch/arch.h"

/* `names` ends with NULL. A name that ends in `*` stands for all that start with the rest. */
bool name_is_listed(const char *const *names, const char *name);

/* Whether calls of this import are shown at all. The hooks themselves are not. */
bool library_call_is_traced(const struct arch *arch, const char *name);
/* The traits of a function that tells of an exception, wherever it is defined; 0 for any other. */
unsigned exception_traits(const char *name);
/* Whether the name is bound to the vDSO, whose exits cannot be watched. */
bool name_is_of_vdso(const char *name);
/* SKIP_NONE unless the function must not be patched. */
enum skip_reason function_skip_reason(const struct elf_file *file,
				      const struct elf_function *function);

/* The runtime that makes it unsafe to change the module's code, such as "Go", or NULL. */
const char *fragile_runtime(const struct module_code *module);

/* These take the library's soname, or else its file name. */
bool library_is_never_patched(const char *name); /* the loader */
bool library_is_never_hooked(const char *name); /* libmcount, whose exits may be watched */
bool library_keeps_its_calls(const char *name); /* even under --nest-libcall */
bool library_is_system(const char *name, const char *real_path);
/* Whether it does nothing but start the program that it is given, as env does. */
bool program_is_launcher(const char *name);
bool program_is_system_shell(const char *real_path);
bool path_is_system(const char *real_path);
