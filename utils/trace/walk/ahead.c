/*
 * Reads ahead on a second thread. That one walks the trace as far as the limits, into a ring of
 * buffers, and the calling thread takes the buffers through the filter to the visitor.
 */
#include "utils/base/threads.h"
#include "utils/trace/event_buffer.h"
#include "utils/trace/walk/stages.h"

#define SLOTS 16
#define SLOT_EVENTS (7 * KIB)
#define SLOT_PAYLOAD_BYTES (256 * KIB)
/* Waking a thread costs as much as a slot's work, so each is left asleep until it has several. */
#define SLOTS_PER_WAKE 4

struct slot {
	struct event_buffer buffer;
	uint32_t task;
	bool ends_task;
};

struct ring {
	struct trace *trace;
	struct log_keeper *log_keeper;
	struct walk_options options;
	struct event_sink sink;
	struct event *lent; /* the free end of the slot being filled */
	bool stops; /* the reading thread's copy of is_abandoned */
	uint32_t task;
	struct slot slots[SLOTS];
	/* For changing the rest, and for reading what the other thread changes. */
	pthread_mutex_t lock;
	pthread_cond_t change;
	size_t filled;
	size_t emptied;
	bool is_finished;
	bool is_abandoned;
};

static void hand_over(struct ring *ring, bool ends_task)
{
	ring->slots[ring->filled % SLOTS].task = ring->task;
	ring->slots[ring->filled % SLOTS].ends_task = ends_task;
	pthread_mutex_lock(&ring->lock);
	if (++ring->filled - ring->emptied >= SLOTS_PER_WAKE)
		pthread_cond_signal(&ring->change);
	while (ring->filled - ring->emptied == SLOTS)
		pthread_cond_wait(&ring->change, &ring->lock);
	ring->stops = ring->is_abandoned;
	pthread_mutex_unlock(&ring->lock);
	event_buffer_clear(&ring->slots[ring->filled % SLOTS].buffer);
}

static void fill(struct event_sink *sink, const struct event_batch *batch)
{
	struct ring *ring = CONTAINER_OF(sink, struct ring, sink);
	struct event_buffer *buffer = &ring->slots[ring->filled % SLOTS].buffer;

	if (batch->events == ring->lent)
		buffer->events.count += batch->count;
	else
		event_buffer_add_batch(buffer, batch);
	if (buffer->events.count >= SLOT_EVENTS || buffer->bytes.count >= SLOT_PAYLOAD_BYTES)
		hand_over(ring, false);
}

static void end_task(struct event_sink *sink)
{
	hand_over(CONTAINER_OF(sink, struct ring, sink), true);
}

/* Most events are decoded or retimed straight into their slot. */
struct event *walk_room_in(struct event_sink *sink, size_t count)
{
	if (sink->consume != fill)
		return NULL;
	struct ring *ring = CONTAINER_OF(sink, struct ring, sink);
	struct event_buffer *buffer = &ring->slots[ring->filled % SLOTS].buffer;

	VEC_RESERVE(&buffer->events, buffer->events.count + count);
	return ring->lent = buffer->events.items + buffer->events.count;
}

static void read_task(struct ring *ring)
{
	struct task_reader reader;

	task_reader_open(&reader, ring->trace, ring->task, &ring->options, &ring->sink);
	reader.cursor->is_busiest = ring->options.filter;
	while (!ring->stops &&
	       task_reader_pump_into(&reader, walk_room_in(&ring->sink, LENT_EVENTS)))
		;
	task_reader_close(&reader, !ring->stops);
}

static void *read_ahead(void *argument)
{
	struct ring *ring = argument;

	log_keeper = ring->log_keeper;
	for (; ring->task < ring->trace->catalog->tasks.count && !ring->stops; ring->task++) {
		if (task_is_within(ring->trace, ring->task, &ring->options.limits))
			read_task(ring);
	}
	pthread_mutex_lock(&ring->lock);
	ring->is_finished = true;
	pthread_cond_signal(&ring->change);
	pthread_mutex_unlock(&ring->lock);
	return NULL;
}

/* Gives back the slot taken before, if any. NULL at the end. */
static struct slot *take_slot(struct ring *ring, const struct slot *used, bool is_abandoned)
{
	pthread_mutex_lock(&ring->lock);
	ring->is_abandoned = is_abandoned;
	ring->emptied += used != NULL;
	if (ring->filled - ring->emptied <= SLOTS - SLOTS_PER_WAKE)
		pthread_cond_signal(&ring->change);
	while (ring->filled == ring->emptied && !ring->is_finished)
		pthread_cond_wait(&ring->change, &ring->lock);
	struct slot *slot =
		ring->filled > ring->emptied ? &ring->slots[ring->emptied % SLOTS] : NULL;

	pthread_mutex_unlock(&ring->lock);
	return slot;
}

static void empty_ring(struct ring *ring, struct walk_filter *filter, struct walk_visitor *visitor)
{
	struct event_sink *first = NULL;
	struct lazy_sink lazy;

	for (struct slot *slot = NULL; (slot = take_slot(ring, slot, visitor->stop));) {
		struct event_batch batch = event_buffer_batch(&slot->buffer);

		if (!first && !visitor->stop) {
			lazy = lazy_sink_for(visitor, slot->task);
			first = filter ? filter->wrap(filter, slot->task, &lazy.sink) : &lazy.sink;
		}
		if (batch.count && !visitor->stop)
			first->consume(first, &batch);
		if (first && slot->ends_task) {
			first->finish(first);
			first = NULL;
		}
	}
}

bool walk_by_task_ahead(struct trace *trace, const struct walk_options *options,
			struct walk_visitor *visitor)
{
	struct ring ring = {
		.trace = trace,
		.log_keeper = log_keeper,
		.options = { .limits = options->limits,
			     .filter = options->filters_ahead ? options->filter : NULL },
		.sink = { fill, end_task },
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.change = PTHREAD_COND_INITIALIZER,
	};
	pthread_t thread;

	if (!thread_start_unsignalled(&thread, read_ahead, &ring))
		return false;
	empty_ring(&ring, options->filters_ahead ? NULL : options->filter, visitor);
	pthread_join(thread, NULL);
	for (size_t i = 0; i < SLOTS; i++)
		event_buffer_free(&ring.slots[i].buffer);
	return true;
}
