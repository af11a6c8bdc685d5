/* Seeded random recordings, kept in memory to check against what a trace gives back. */
#pragma once

#include "utils/trace/event_buffer.h"
#include "utils/trace/format/writer.h"
#include "utils/trace/walk.h"

#define MODEL_TASK_LIMIT 4
#define FIRST_TID 100

struct model_shape {
	size_t tasks;
	size_t events; /* for each task */
	uint32_t arcs;
	unsigned open_percent; /* above 50, the stack grows in the first half and shrinks after */
	unsigned odd_percent; /* of rare kinds, payloads and long pauses */
	size_t events_per_flush;
};

/* The events of each task, as a walk gave them or should. */
struct task_events {
	struct event_buffer tasks[MODEL_TASK_LIMIT];
};

struct model {
	unsigned short random[3];
	struct model_shape shape;
	struct catalog *catalog;
	struct task_events events;
};

/* Fixtures that run a test in an empty directory, with stderr captured. */
void enter_scratch_directory(void);
void leave_scratch_directory(void);

void model_generate(struct model *model, unsigned seed, struct model_shape shape);
void model_free(struct model *model);
uint64_t model_random(struct model *model, uint64_t limit);
/* Opens a writer whose ticks are nanoseconds. */
struct trace_writer *model_open_writer(const struct model *model, const char *directory);
/* Interleaves the tasks in batches of random sizes. Leaves the sinks to be finished. */
void model_feed(struct model *model, struct trace_writer *writer, struct event_sink **sinks);
void model_write(struct model *model, const char *directory);
/* Writes them as the first task's, and closes the writer. */
void write_events(struct trace_writer *writer, struct event_buffer *events);

/* Checks on the way that events nest, that all frames close, and that time is in order. */
void task_events_walk(struct task_events *out, struct trace *trace,
		      const struct walk_options *options);
void task_events_read(struct task_events *out, const char *directory);
void task_events_free(struct task_events *recording);
bool events_are_equal(struct event_buffer *a, size_t in_a, struct event_buffer *b, size_t in_b);
bool task_events_are_equal(struct task_events *a, struct task_events *b);
/* What a walk should give: the definition of the limits, written the slow and plain way. */
void model_expect(struct model *model, const struct walk_limits *limits, struct task_events *out);
