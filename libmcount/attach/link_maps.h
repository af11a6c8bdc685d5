/*
 * Reads the loader's list of modules without its lock, which a stopped thread may hold. So either
 * all threads are stopped, or the caller runs inside the loader.
 */
#pragma once

#include "libmcount/patching/modules.h"

/* For CONTROL_ATTACH. False if the loader is not one that this knows. */
bool link_maps_start(void);
/* As dl_iterate_phdr(), but with libmcount at the end even if the loader does not know it. */
int link_maps_visit(module_visitor *visitor, void *data);
/* Has each later change rescanned, for a libmcount that the loader does not know. */
void link_maps_watch(void);
void link_maps_stop_watching(void);

/* The port's machine_on_loader_change() calls this. */
void link_maps_note_change(void);
