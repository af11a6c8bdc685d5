/* The identity of this process. */
#pragma once

#include "libmcount/guest.h"

/* What all of the process's rings have in common. */
extern struct ring_owner process_identity;

/* Then it sends no events, though the programs that it starts may. */
extern bool process_is_left_out;

/* Starts a generation: once at start-up, and again in each forked child. */
void process_begin(void);
/* As in struct ring_owner: 0 unless its ids mean something else to the recorder. */
uint32_t process_foreign_namespace(void);
/* False if it cannot tell. */
bool process_has_one_thread(void);
