/* The identity of this process. */
#pragma once

#include "libmcount/guest.h"

/* What all of the process's rings have in common. */
extern struct ring_owner process_identity;

/* Then it sends no events, though the programs that it starts may. */
extern bool process_is_left_out;

/* Starts a generation: once at start-up, and again in each forked child. */
void process_begin(void);
/* For a child that shares its parent's thread pointer, before its first event. */
struct child;
void process_begin_child(struct child *child);
/* As in struct ring_owner: 0 unless its ids mean something else to the recorder. */
uint32_t process_foreign_namespace(void);
/* False if it cannot tell. */
bool process_has_one_thread(void);
