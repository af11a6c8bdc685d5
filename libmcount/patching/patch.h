/* Gets a module's plan (utils/protocol/plan.h) from the recorder and carries it out. */
#pragma once

#include "libmcount/patching/modules.h"
#include "utils/protocol/control.h"

/*
 * Sets the module's handle and area. On any failure its code stays as it is, and the recorder says
 * so.
 */
void patch_module(struct module *module, const char *path, uint32_t executable);
/* Likewise with no need to ask, and perhaps in a spare area. False if the area cannot be had. */
bool patch_as_planned(struct module *module, const struct planned_module *planned, bool has_area);
/* For a module that has its area, but whose patches are out. */
void patch_again(struct module *module);
/*
 * Leads the module's thunks to the hooks. Without a shared glibc the patches have to stay while
 * tracing is off, since some lead to wrappers, and the thunks are then led to a bare return.
 */
void patch_link_hooks(const struct module *module);
/* A module's path may name another file by now, and /proc/self/exe the loader. */
bool patch_is_file_of(const ElfW(Phdr) *headers, size_t count, int descriptor);
