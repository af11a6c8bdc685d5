/* The views of `info`. The terminal interface shows the first too. */
#pragma once

#include <stdio.h>

#include "utils/elf/demangle.h"
#include "utils/trace/trace.h"

/*
 * The machine and the run. The section on the trace itself, which uftrace lacks, comes only
 * `with_contents`, for a patched program, or if it is anything but a whole trace of calls.
 */
void info_print(const struct trace *trace, bool with_contents, FILE *out);
void info_print_system(const struct trace *trace, FILE *out);
void info_print_tasks(const struct trace *trace, FILE *out);

/* The module of the program that was run, or NULL. */
const struct module *info_program(const struct trace *trace);

struct error *info_print_file_symbols(const char *path, enum demangle_mode mode, FILE *out);
/* Those of the traced program, from its file if that is still the same build. */
void info_print_symbols(const struct trace *trace, enum demangle_mode mode, FILE *out);

/* "12 of 13 functions (92.3%)", to be freed; NULL if nothing was to be patched. */
char *info_patched_share(const struct trace *trace);
struct error *info_print_unpatched(const struct trace *trace, enum demangle_mode mode, FILE *out);
