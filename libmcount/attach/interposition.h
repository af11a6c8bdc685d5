/*
 * Does for a libmcount that came late what the loader does for a preloaded one. Bindings that were
 * made are changed in the GOTs, and those still to come in libc's symbol table. All threads have to
 * be stopped.
 */
#pragma once

#include <link.h>

#include "libmcount/guest.h"

/* Binds libmcount's own imports, by the modules from `program` on. */
void interposition_bind_imports(const struct link_map *program);
/* Puts each function that libmcount exports in front of libc's. */
void interposition_begin(void);
/* Unwinders go on asking libmcount, since threads may still be inside it. */
void interposition_end(void);

/* The port's forwarder in front of fork() calls this. */
void *forward_machine_fork(uintptr_t unused);
