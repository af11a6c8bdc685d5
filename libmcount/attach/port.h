/* What libmcount/attach/ needs from a port's guest/attach.c and its trampolines. */
#pragma once

#include "libmcount/patching/modules.h"

/* Changes a place (see FOR_EACH_PLACE) to one from which it can go on once the patches are out. */
void machine_leave_patches(const struct module *module, uintptr_t *pc);

#define MACHINE_LOADER_HOOK_SIZE 16
/*
 * Makes this copy of an empty function lead to link_maps_note_change(), if there is room. It may
 * use the copy of as many spare bytes at `island`, unless that is 0.
 */
bool machine_hook_loader(uintptr_t function, uint8_t *code, uintptr_t island, uint8_t *island_code);
uintptr_t machine_leave_loader_hook(uintptr_t function, uintptr_t pc);
HIDDEN void machine_on_loader_change(void);

/* libmcount's, in the form of an area's. */
const void *machine_own_unwind_table(void);
long machine_call_keeping_vectors(long (*function)(void));
HIDDEN void machine_fork(void); /* a forwarder */
HIDDEN void machine_finish_transfer(void);
