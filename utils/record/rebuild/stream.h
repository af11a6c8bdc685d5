/* Turns the cells of the rings into tasks and their events. Any cells are safe to give it. */
#pragma once

#include "utils/record/rebuild/locks.h"
#include "utils/record/rebuild/open_calls.h"
#include "utils/record/rebuild/sampler.h"
#include "utils/record/rebuild/throttle.h"

/* The innermost frames of a thread that did not end well. */
struct last_stack {
	int32_t tid; /* 0 if there is none */
	int signal; /* 0 if the thread did not report one */
	uint64_t time;
	size_t depth;
	uint32_t arcs[CRASH_FRAME_LIMIT]; /* innermost first */
};

/* What all the streams share. Set the first seven fields, and zero the rest. */
struct streams {
	struct namer namer;
	struct event_sink *(*sink_for_task)(void *context, uint32_t task);
	void *context;
	struct scheduler *scheduler; /* these three may be NULL */
	struct sampler *sampler;
	struct throttle *throttle;
	bool estimates_returns; /* -e */

	int32_t watched_pid; /* a stack of this process is kept in case it is killed */
	struct last_stack last_stack;
	int32_t crashed_pid; /* of the latest other process to crash, until it is taken */
	int crash_signal;
	uint64_t calls; /* of the tasks that have ended */
	uint64_t damaged_cells;
	uint64_t dormant_until; /* no dormant hook's entry is later; UINT64_MAX if that is not known
				 */

	struct processes processes;
	struct map fork_stacks; /* token -> frame_vec */
	struct event_buffer out;
	struct lock_names lock_names;
};

void streams_free(struct streams *streams);

struct stream;

struct stream *stream_open(struct streams *streams, const struct ring_owner *owner);
/* With a throttle, has it use the counters behind the ring. */
void stream_use_counters(struct stream *stream, struct ring *ring);
/* Passes on their counts now and then. The ring has been read up to `tail`. */
void stream_collect_counts(struct stream *stream, uint32_t tail, uint64_t now_ns);
/*
 * Gives the number of cells taken. It stops once it has `enough`, or at a cell that depends on what
 * another ring has yet to deliver. With `gives_up`, it goes on even so.
 */
size_t stream_feed(struct stream *stream, const struct ring_cell *cells, size_t count,
		   size_t enough, bool gives_up);
/* Makes the thread's stack that which was found when its hooks went in. */
void stream_take_open_calls(struct stream *stream, const struct stopped_threads *stopped,
			    const struct stopped_thread *thread);
/* Takes the entries that dormant hooks have deferred, and passes over them when they come again. */
void stream_take_dormant_entries(struct stream *stream, const struct ring_cell *cells,
				 size_t count);
/* Whether the thread is about to enter a function that may switch tracing on. */
bool stream_is_waking(const struct stream *stream);
#define NO_TURN UINT64_MAX
/*
 * The time of the cell at which the last feed stopped, if that may resume a fiber; else NO_TURN.
 * Fibers move between threads, so such cells of one process have to be taken in order of time.
 */
uint64_t stream_awaited_turn(const struct stream *stream);
/* Has it take those that are earlier than `end`, which is 0 to begin with. */
void stream_allow_turns(struct stream *stream, uint64_t end);
/* Passes on the library call that the thread may be blocked in, which is otherwise held back. */
void stream_flush(struct stream *stream);
/* Marks the place where the ring was found overwritten. */
void stream_note_damage(struct stream *stream);
/* NO_INDEX until its first event. */
uint32_t stream_task(const struct stream *stream);
void stream_close(struct stream *stream, bool was_killed);
