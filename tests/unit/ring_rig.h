/* Feeds cells to the recorder's streams with no guest, and checks the events that come out. */
#pragma once

#include "utils/record/stream.h"

typedef VEC(struct ring_cell) cell_vec;

struct ring_rig {
	struct streams streams;
	VEC(char) text; /* "a{" opens a call of the function at address 'a'; see ring_rig.c */
	bool is_well_formed; /* the events nested properly, in order of time */
};

void ring_rig_start(struct ring_rig *rig);
void ring_rig_free(struct ring_rig *rig);
/* Feeds all the cells, `step` at a time, giving up on any that is held up. */
void ring_rig_feed(struct stream *stream, const struct ring_cell *cells, size_t count, size_t step);
