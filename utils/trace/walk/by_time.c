/*
 * Merges tasks by time. Each task is a lane whose filtered events wait in a queue, and a heap
 * orders the lanes by their next event. A lane is opened only when its turn comes and freed when it
 * ends, so memory follows the tasks that are alive together.
 */
#include <time.h>

#include "utils/trace/event_buffer.h"
#include "utils/trace/walk/stages.h"

#define FOLLOW_POLL_NS (50 * NS_PER_MS)

struct lane {
	struct event_sink sink; /* fills the queue */
	struct task_reader reader; /* has no cursor once closed */
	struct event_buffer queue;
	struct event_batch waiting; /* what is left of the queue */
	struct event_sink *consumer;
};

struct turn {
	uint64_t time; /* of the lane's next event, or no later than that */
	uint32_t task;
};

struct lane_slot {
	struct lane *lane;
	bool is_over;
};

struct merge {
	struct trace *trace;
	const struct walk_options *options;
	struct walk_visitor *visitor;
	VEC(struct lane_slot) slots; /* one per task */
	VEC(struct turn) heap;
	bool may_grow;
};

static bool is_before(struct turn a, struct turn b)
{
	return a.time != b.time ? a.time < b.time : a.task < b.task;
}

static int compare_turns(const void *a, const void *b)
{
	return is_before(*(const struct turn *)a, *(const struct turn *)b) ? -1 : 1;
}

/* Puts `turn` in place of the first. */
static void sift_down(struct merge *merge, struct turn turn)
{
	struct turn *heap = merge->heap.items;
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < merge->heap.count; at = child) {
		child += child + 1 < merge->heap.count && is_before(heap[child + 1], heap[child]);
		if (!is_before(heap[child], turn))
			break;
		heap[at] = heap[child];
	}
	heap[at] = turn;
}

static struct turn second_turn(const struct merge *merge)
{
	struct turn second = { UINT64_MAX, NO_INDEX };

	for (size_t child = 1; child <= 2 && child < merge->heap.count; child++) {
		if (is_before(merge->heap.items[child], second))
			second = merge->heap.items[child];
	}
	return second;
}

static void enqueue(struct event_sink *sink, const struct event_batch *batch)
{
	event_buffer_add_batch(&CONTAINER_OF(sink, struct lane, sink)->queue, batch);
}

static struct lane *lane_of(struct merge *merge, uint32_t task)
{
	struct lane_slot *slot = &merge->slots.items[task];

	if (!slot->lane) {
		slot->lane = NEW(struct lane);
		/* The lane outlives its reader, until the queue is empty. */
		slot->lane->sink = (struct event_sink){ enqueue, event_sink_ignore_end };
		task_reader_open(&slot->lane->reader, merge->trace, task, merge->options,
				 &slot->lane->sink);
	}
	return slot->lane;
}

static void end_lane(struct lane_slot *slot)
{
	struct lane *lane = slot->lane;

	if (lane->reader.cursor)
		task_reader_close(&lane->reader, false);
	if (lane->consumer)
		lane->consumer->finish(lane->consumer);
	event_buffer_free(&lane->queue);
	free(lane);
	*slot = (struct lane_slot){ .is_over = true };
}

static void refill(const struct merge *merge, struct lane *lane)
{
	event_buffer_clear(&lane->queue);
	while (lane->reader.cursor && !lane->queue.events.count) {
		if (task_reader_pump(&lane->reader))
			continue;
		if (merge->may_grow) {
			event_buffer_free(&lane->queue);
			break;
		}
		task_reader_close(&lane->reader, true);
	}
	lane->waiting = event_buffer_batch(&lane->queue);
}

/* Gives the lane's events that come before any other lane's. False if the visitor declines it. */
static bool deliver(struct merge *merge, struct lane *lane, uint32_t task)
{
	struct turn second = second_turn(merge);
	struct event_batch run = lane->waiting;
	size_t count = 0;

	if (is_before((struct turn){ run.events[run.count - 1].time, task }, second))
		count = run.count;
	while (count < run.count &&
	       is_before((struct turn){ run.events[count].time, task }, second))
		count++;
	run.count = count;
	if (!lane->consumer)
		lane->consumer = merge->visitor->open_task(merge->visitor, task);
	if (!lane->consumer)
		return false;
	lane->consumer->consume(lane->consumer, &run);
	lane->waiting.events += count;
	lane->waiting.count -= count;
	return true;
}

static void take_turn(struct merge *merge)
{
	uint32_t task = merge->heap.items[0].task;
	struct lane *lane = lane_of(merge, task);
	bool is_declined = lane->waiting.count && !deliver(merge, lane, task);

	if (!lane->waiting.count)
		refill(merge, lane);
	if (lane->waiting.count && !is_declined) {
		sift_down(merge, (struct turn){ lane->waiting.events->time, task });
		return;
	}
	if (is_declined || !lane->reader.cursor)
		end_lane(&merge->slots.items[task]);
	struct turn last = VEC_POP(&merge->heap);

	sift_down(merge, last);
}

/* Merges all that the trace holds by now. */
static void merge_instalment(struct merge *merge)
{
	const struct trace *trace = merge->trace;

	VEC_RESIZE(&merge->slots, trace->catalog->tasks.count);
	for (uint32_t task = 0; task < merge->slots.count; task++) {
		if (!merge->slots.items[task].is_over &&
		    task_is_within(trace, task, &merge->options->limits))
			VEC_PUSH(&merge->heap,
				 { task_start_ns(trace, task, &merge->options->limits), task });
	}
	/* A sorted array is a heap. */
	VEC_SORT(&merge->heap, compare_turns);
	while (merge->heap.count && !merge->visitor->stop)
		take_turn(merge);
}

void walk_by_time(struct trace *trace, const struct walk_options *options,
		  struct walk_visitor *visitor)
{
	struct merge merge = { .trace = trace, .options = options, .visitor = visitor };

	for (;;) {
		merge.may_grow = options->follow && trace->state == TRACE_GROWING;
		merge_instalment(&merge);
		if (merge.may_grow && visitor->idle)
			visitor->idle(visitor);
		if (!merge.may_grow || visitor->stop)
			break;
		nanosleep(&(struct timespec){ .tv_nsec = FOLLOW_POLL_NS }, NULL);
		if (trace->state == TRACE_GROWING)
			trace->source->refresh(trace->source);
	}
	VEC_FOR_EACH (slot, &merge.slots) {
		if (slot->lane)
			end_lane(slot);
	}
	VEC_FREE(&merge.slots);
	VEC_FREE(&merge.heap);
}
