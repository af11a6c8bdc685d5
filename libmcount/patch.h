/* Gets a module's plan (utils/protocol/plan.h) from the recorder and carries it out. */
#pragma once

#include "libmcount/modules.h"

/*
 * Sets the module's handle and area. On any failure its code stays as it is, and the recorder says
 * so.
 */
void patch_module(struct module *module, const char *path, uint32_t executable);
/* A module's path may name another file by now, and /proc/self/exe the loader. */
bool patch_is_file_of(const ElfW(Phdr) *headers, size_t count, int descriptor);
