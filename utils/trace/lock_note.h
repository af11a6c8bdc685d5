/* The notes of `record --locks`. utils/explain/waits.h pairs them up. */
#pragma once

#include "utils/protocol/locks.h"
#include "utils/trace/payload.h"

/* A place is a VALUE_POINTER. Its text, if any, is a symbol or a module, with perhaps `+OFFSET`. */
struct lock_note {
	enum lock_step step;
	int32_t number; /* as in struct ring_lock. The end of a wait has nothing more. */
	enum lock_kind kind;
	unsigned flags;
	struct value object;
	struct value caller;
	struct value mutex; /* only in a wait for a condition variable */
};

void lock_note_put(byte_vec *bytes, const struct lock_note *note);
/* False for any other note, and for one of a newer tracer that has no meaning here. */
bool lock_note_read(struct payload payload, struct lock_note *out);

/* "mutex", "condition variable" */
const char *lock_kind_name(enum lock_kind kind);
/* "table+40", or else the address. Safe for a terminal, and to be freed. `names` may be NULL. */
char *lock_place_text(const struct value *place, struct names *names);
/* "lock:wait (mutex table_lock)", to be freed. */
char *lock_note_text(const struct lock_note *note);
