/* Empties the rings into their streams, and takes rings back from the threads that have ended. */
#pragma once

#include "utils/record/rebuild/stream.h"
#include "utils/record/transport/channel.h"

struct drain;

struct drain *drain_new(struct channel *channel, struct streams *streams);
/* Threads in other pid namespaces get the ids that they have in this one. */
void drain_translate_ids(struct drain *drain);

struct drain_progress {
	size_t largest_backlog; /* the most bytes that one ring held */
	bool is_held_up; /* some ring waits for another, so the next round is due at once */
};

/* Reads every ring, at least up to `now`, which is in the ticks of the trace's clock. */
struct drain_progress drain_round(struct drain *drain, uint64_t now);
/* Opens the calls that these threads were in. Call it before their next events are read. */
void drain_take_stopped_threads(struct drain *drain, const struct stopped_threads *stopped);
/* Its calls that were open are not to be taken for finished. */
void drain_note_killed(struct drain *drain, int32_t pid);
/* Reads what is left, closes every stream and frees the drain. Close the session first. */
void drain_finish(struct drain *drain);
/* Whether any thread is about to enter a function that may switch tracing on. */
bool drain_has_waking_thread(const struct drain *drain);
