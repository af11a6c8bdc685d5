/* Learns from the dynamic loader which modules come and go, and has each new one hooked. */
#pragma once

#include "libmcount/patching/modules.h"

/* Hooks the modules that the process starts with, and arranges to hear of later ones. */
void loader_start(void);
/* Hooks the new modules and forgets the unloaded ones. Calls libc. */
void loader_rescan(void);

typedef int module_lister(module_visitor *visitor, void *data);
typedef void module_patcher(struct module *module, const char *path, uint32_t executable);
/* The same by other means, for a caller that keeps the loader and other rescans out. */
void loader_update(module_lister *list, module_patcher *patch);
/* For such a caller: false if the module was unloaded with no one noticing. */
bool loader_has(const struct module *module);
