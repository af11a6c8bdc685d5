/* Does a dynamic loader's work for libmcount, in a static program that has yet to run. */
#pragma once

#include "utils/record/target/tracee.h"

/*
 * The tracee has just come out of exec. On failure its program is left to run untraced.
 * `symbol_directory` is that of --with-syms, or NULL.
 */
struct error *static_load(struct tracee *tracee, const char *library_path,
			  const char *symbol_directory);
