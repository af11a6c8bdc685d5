/* What stream.c, which reads a ring's cells, shares with stream_tasks.c. */
#pragma once

#include "utils/record/rebuild/call_stack.h"
#include "utils/record/rebuild/counters.h"
#include "utils/record/rebuild/dormant_feed.h"
#include "utils/record/rebuild/process.h"
#include "utils/record/rebuild/values.h"

struct task_state {
	uint32_t task;
	int32_t tid;
	struct event_sink *sink; /* NULL until the task has started */
	struct call_stack stack;
	struct task_values values;
	struct event_buffer held; /* see call_stack_ends_in_library_call() */
};

struct stream {
	struct streams *streams;
	struct ring_owner owner;
	struct process *process;
	module_table modules;
	uint32_t unloads; /* as in struct ring_module */
	struct task_state own, vfork_child;
	struct task_state *current;
	struct ring *ring; /* only if it is throttled */
	struct counters *counters; /* once such a task has started */
	uint64_t next_counts_ns;
	uint64_t exit_time; /* or 0 */
	uint64_t turn_end, awaited_turn;
	ring_cell_vec taken_early; /* by stream_take_dormant_entries() */
	bool is_waking;
	bool has_crashed;
	bool is_damaged; /* so nothing is worth waiting for */
	bool is_in_gap;
};

bool stream_start_task(struct stream *stream, uint64_t time, bool gives_up);
/* The events gather in the streams' one buffer between these two. */
void stream_take_up_held(struct stream *stream);
void stream_pass_on(struct stream *stream, bool may_hold);
void stream_finish_task(struct stream *stream);
void stream_give_back(struct stream *stream);
void stream_lend(struct stream *stream, uint64_t time, int32_t child);
void stream_keep_last_stack(struct stream *stream, int signal);
void stream_keep_fork_stack(struct stream *stream, uint32_t token);
void stream_place_module(struct stream *stream, uint32_t module, uint64_t load_bias);
