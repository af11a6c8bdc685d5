/* Feeds cells to the recorder's streams with no guest, and checks the events that come out. */
#pragma once

#include "utils/record/rebuild/stream.h"

typedef VEC(struct ring_cell) cell_vec;

struct ring_rig {
	struct streams streams;
	VEC(char) text; /* "a{" opens a call of the function a; see ring_rig.c */
	struct throttle throttle;
	VEC(struct ring *) rings;
	bool is_well_formed; /* the events nested properly, in order of time */
};

/*
 * The rig makes up a program. A site is a function's letter, and above that its frame_flag bits.
 * A return address below RIG_FOREIGN_CODE lies in the same module.
 */
#define RIG_FUNCTION_SIZE 0x100
#define RIG_FOREIGN_CODE 0x10000

static inline uint64_t rig_site(char function, unsigned flags)
{
	return (uint64_t)function | flags << 8;
}

static inline uint64_t rig_address_of(char function)
{
	return (uint64_t)function * RIG_FUNCTION_SIZE;
}

void ring_rig_start(struct ring_rig *rig);
/* Gives the stream a ring with counters. Every call of under 10,000 ticks is short. */
struct ring *ring_rig_throttle(struct ring_rig *rig, struct stream *stream);
void ring_rig_free(struct ring_rig *rig);
/* Puts the made-up program's calls among these cells into the cache of the owner's process. */
void ring_rig_learn(struct ring_rig *rig, const struct ring_owner *owner,
		    const struct ring_cell *cells, size_t count);
/* Feeds all the cells, `step` at a time, giving up on any that is held up. */
void ring_rig_feed(struct stream *stream, const struct ring_cell *cells, size_t count, size_t step);
