/* Chooses which of one thread's calls are counted, and passes the counts on. */
#pragma once

#include "utils/record/rebuild/stack_state.h"
#include "utils/record/rebuild/throttle.h"

struct counters;

struct counters *counters_new(struct throttle *throttle, struct ring *ring, uint32_t task,
			      const module_table *modules);
/* Passes on the last counts, empties the table, and frees them. The thread has ended. */
void counters_finish(struct counters *counters);

/*
 * How many cells lead up to the next entry that is worth a look, with that entry; or else up to
 * what is no event, or one thing of that kind. Each cell may be scanned only once.
 */
size_t counters_scan(struct counters *counters, const struct ring_cell *cells, size_t count,
		     bool *ends_with_candidate);
/*
 * Has such calls counted from now on, if they deserve it. The stack has just taken `entry`, and
 * `before` is the event before that, or NULL.
 */
void counters_consider(struct counters *counters, struct call_stack *stack,
		       const struct ring_cell *entry, const struct ring_cell *before);
/*
 * The processes of a build make much the same calls. So a thread that has just sent that many cells
 * of events gets some of the counters that others have had.
 */
void counters_inherit(struct counters *counters, size_t cells);
/* A deferred entry has come after all, and is a timed call now. */
void counters_take_back(struct counters *counters, uint64_t key);
/* Addresses may mean something else from here on, if `unloads` has changed. */
void counters_follow_unloads(struct counters *counters, uint32_t unloads);
/* Passes on the counts so far. The ring has been read up to `tail`. */
void counters_collect(struct counters *counters, uint32_t tail);

/* For struct sampler. `function` is NO_INDEX for code that is not hooked. */
void counters_find_path(void *throttle, uint32_t task, uint32_t function, const uint64_t *stack,
			u32_vec *arcs);
