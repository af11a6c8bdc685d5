/* Gets a module's plan (utils/protocol/plan.h) from the recorder and carries it out. */
#pragma once

#include "libmcount/modules.h"

/*
 * Sets the module's handle and area. On any failure its code stays as it is, and the recorder says
 * so.
 */
void patch_module(struct module *module, const char *path, uint32_t executable);
/* Writes to a read-only part of the module, if that is allowed. */
void patch_word(const struct module *module, void *address, uintptr_t value);
/* Leaves the module's code writable for good, if that is allowed. Safe in a hook. */
bool patch_unprotect_code(const struct module *module);
/* A module's path may name another file by now, and /proc/self/exe the loader. */
bool patch_is_file_of(const ElfW(Phdr) *headers, size_t count, int descriptor);
