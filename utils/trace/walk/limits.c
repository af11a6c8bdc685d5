/* A cursor skips whole chunks; this trims what is left to the very event. */
#include "utils/trace/walk/stages.h"

struct limiter {
	struct event_sink sink;
	struct event_sink *next;
	bool *is_past_limit;
	uint64_t from_ns;
	uint64_t to_ns;
	int64_t depth_limit;
	int64_t depth;
	bool has_started;
	VEC(struct event) early_frames; /* open before from_ns */
	u32_vec stack; /* of the frames passed on, kept only for to_ns */
	VEC(struct event) kept;
};

static void pass_on(struct limiter *limiter, const struct event_batch *batch)
{
	for (size_t i = 0; limiter->to_ns && i < batch->count; i++) {
		if (event_opens(batch->events[i]))
			VEC_PUSH(&limiter->stack, batch->events[i].arc);
		else if (event_closes(batch->events[i]))
			limiter->stack.count--;
	}
	if (batch->count)
		limiter->next->consume(limiter->next, batch);
}

static void limit_depth(struct limiter *limiter, struct event_batch batch)
{
	if (limiter->depth_limit) {
		int64_t room = limiter->depth_limit - limiter->depth;

		VEC_RESERVE(&limiter->kept, batch.count);
		struct event *kept = limiter->kept.items;

		/* Without branches, which would be mispredicted. */
		for (size_t i = 0; i < batch.count; i++) {
			struct event event = batch.events[i];

			room -= event_opens(event);
			*kept = event;
			kept += room >= 0;
			room += event_closes(event);
		}
		limiter->depth = limiter->depth_limit - room;
		batch.events = limiter->kept.items;
		batch.count = (size_t)(kept - limiter->kept.items);
	}
	pass_on(limiter, &batch);
}

/* Takes the events before from_ns off the batch. */
static void skip_early_events(struct limiter *limiter, struct event_batch *batch)
{
	for (; batch->count && batch->events->time < limiter->from_ns; batch->count--) {
		struct event event = *batch->events++;

		event.payload = 0;
		if (event_opens(event))
			VEC_PUSH(&limiter->early_frames, event);
		else if (event_closes(event))
			limiter->early_frames.count--;
	}
	limiter->has_started = batch->count;
	if (limiter->has_started) {
		limit_depth(limiter, (struct event_batch){ .events = limiter->early_frames.items,
							   .count = limiter->early_frames.count });
		VEC_FREE(&limiter->early_frames);
	}
}

static void consume(struct event_sink *sink, const struct event_batch *whole)
{
	struct limiter *limiter = CONTAINER_OF(sink, struct limiter, sink);
	struct event_batch batch = *whole;

	if (*limiter->is_past_limit)
		return;
	if (!limiter->has_started)
		skip_early_events(limiter, &batch);
	while (limiter->to_ns && batch.count &&
	       batch.events[batch.count - 1].time > limiter->to_ns) {
		*limiter->is_past_limit = true;
		batch.count--;
	}
	limit_depth(limiter, batch);
	if (*limiter->is_past_limit)
		close_open_frames(limiter->stack.items, limiter->stack.count, limiter->to_ns,
				  limiter->next);
}

static void finish(struct event_sink *sink)
{
	struct limiter *limiter = CONTAINER_OF(sink, struct limiter, sink);

	limiter->next->finish(limiter->next);
	VEC_FREE(&limiter->early_frames);
	VEC_FREE(&limiter->stack);
	VEC_FREE(&limiter->kept);
	free(limiter);
}

struct event_sink *limits_sink(const struct walk_limits *limits, bool *is_past_limit,
			       struct event_sink *next)
{
	struct limiter *limiter = NEW(struct limiter);

	limiter->sink = (struct event_sink){ consume, finish };
	limiter->next = next;
	limiter->is_past_limit = is_past_limit;
	limiter->from_ns = limits->from_ns;
	limiter->to_ns = limits->to_ns;
	limiter->depth_limit = limits->depth;
	return &limiter->sink;
}
