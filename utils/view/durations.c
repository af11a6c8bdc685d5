#include "utils/view/durations.h"

#include "utils/base/log_bucket.h"
#include "utils/view/long_frames.h"

void durations_add(struct durations *durations, uint64_t ns, uint64_t count)
{
	durations->counts[log_bucket_of(ns, DURATION_BUCKET_BITS)] += count;
}

uint64_t durations_cutoff_ns(const struct durations *durations, uint64_t limit)
{
	unsigned bucket = DURATION_BUCKETS;
	while (bucket && durations->counts[bucket - 1] <= limit)
		limit -= durations->counts[--bucket];
	return bucket == DURATION_BUCKETS ? UINT64_MAX :
					    log_bucket_start(bucket, DURATION_BUCKET_BITS);
}

struct number_text cutoff_text(uint64_t ns)
{
	struct number_text number = duration_text(ns, false);
	size_t blanks = strspn(number.text, " ");
	memmove(number.text, number.text + blanks, sizeof(number.text) - blanks);
	return number;
}

uint64_t durations_at_least(const struct durations *durations, uint64_t ns)
{
	uint64_t count = 0;
	for (unsigned bucket = log_bucket_of(ns, DURATION_BUCKET_BITS); bucket < DURATION_BUCKETS;
	     bucket++)
		count += durations->counts[bucket];
	return count;
}

/* Tasks come one after another, so they share one sink. */
struct frame_counter {
	struct walk_visitor visitor;
	struct event_sink sink;
	struct durations *durations;
	u64_vec starts;
};

static void count_frames(struct event_sink *sink, const struct event_batch *batch)
{
	struct frame_counter *self = CONTAINER_OF(sink, struct frame_counter, sink);
	for (size_t at = 0; at < batch->count; at++) {
		struct event event = batch->events[at];
		if (event_opens(event))
			VEC_PUSH(&self->starts, event.time);
		else if (event_closes(event))
			durations_add(self->durations, event.time - VEC_POP(&self->starts), 1);
	}
}

static void finish_counting(struct event_sink *sink)
{
	VEC_FREE(&CONTAINER_OF(sink, struct frame_counter, sink)->starts);
}

static struct event_sink *open_counted_task(struct walk_visitor *visitor, uint32_t task)
{
	(void)task;
	return &CONTAINER_OF(visitor, struct frame_counter, visitor)->sink;
}

struct error *durations_add_frames(struct durations *durations, struct selection *selection)
{
	struct frame_counter counter = { .visitor.open_task = open_counted_task,
					 .sink = { count_frames, finish_counting },
					 .durations = durations };
	return walk_long_frames(selection, 0, &counter.visitor);
}
