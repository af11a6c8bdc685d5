/*
 * A walk that starts or stops inside a call misstates its length and loses its values. But a tile
 * lists only calls below the overview's cutoff, so a margin of that length on each side is enough
 * to see them whole, and whatever crosses the margin is long and left unlisted.
 */
#include "utils/view/html/tiles.h"

/* Reading this much of a busy thread costs about as much as seeking. */
#define WORTH_SEEKING_NS (2 * NS_PER_MS)

struct open_tile {
	struct call_list list;
	uint64_t ended_earlier; /* calls of this walk that ended before the range */
	uint64_t ended; /* calls that touch the range */
};

struct cutter {
	struct walk_visitor visitor;
	struct event_sink sink;
	const struct overview *overview;
	struct tile_consumer *consumer;
	uint64_t cutoff_ns;
	uint32_t task;
	const struct tile_range *ranges;
	struct open_tile *tiles; /* beside the ranges */
	size_t first, end; /* the unfinished tiles of this walk */
	struct begun_calls open;
	uint64_t ended;
	bool is_wanted;
};

static void add_call(struct cutter *self, size_t index, struct single_call call)
{
	struct open_tile *tile = &self->tiles[index];
	if (!tile->ended)
		tile->ended_earlier = self->ended;
	call.ended_before -= MIN(call.ended_before, tile->ended_earlier);
	call.ended_after = ++tile->ended;
	if (call.end_ns - call.start_ns >= tile->list.shortest_ns)
		call_list_add(&tile->list, &call);
}

static struct single_call unlisted(struct single_call call)
{
	call.arc = UNLISTED_ARC;
	call.arguments = call.result = (struct payload){ 0 };
	call.opening = EVENT_ENTER;
	call.closing = EVENT_EXIT;
	return call;
}

static void finish_tile(struct cutter *self)
{
	size_t index = self->first++;
	struct tile_range range = self->ranges[index];
	struct open_tile *tile = &self->tiles[index];
	struct event end = { .time = range.to_ns + self->cutoff_ns, .kind = EVENT_SUSPEND };
	for (size_t depth = self->open.calls.count; depth--;) {
		const struct begun_call *call = &self->open.calls.items[depth];
		if (call->start_ns < range.to_ns)
			add_call(self, index,
				 unlisted(begun_call_end(&self->open, call, NULL, end)));
	}
	call_list_trim(&tile->list);
	struct call_stretch stretch = { tile->list.calls.items, tile->list.calls.count,
					range.from_ns, range.to_ns, tile->ended };
	byte_vec stream = call_stretch_pack(&stretch, &self->overview->naming);
	self->is_wanted =
		self->consumer->take(self->consumer, (struct tile){ range, stretch.count, stream });
	call_list_free(&tile->list);
	self->visitor.stop = !self->is_wanted || self->first == self->end;
}

static void end_call(struct cutter *self, const struct event_batch *batch, struct event event)
{
	const struct begun_call *open = &VEC_POP(&self->open.calls);
	self->open.arguments.count -= open->argument_bytes;
	struct single_call call = begun_call_end(&self->open, open, batch, event);
	if (call.end_ns - call.start_ns >= self->cutoff_ns)
		call = unlisted(call);
	for (size_t at = self->first; at < self->end && self->ranges[at].from_ns <= call.end_ns;
	     at++)
		if (call.start_ns < self->ranges[at].to_ns)
			add_call(self, at, call);
	self->ended++;
}

static void consume(struct event_sink *sink, const struct event_batch *batch)
{
	struct cutter *self = CONTAINER_OF(sink, struct cutter, sink);
	for (size_t at = 0; at < batch->count; at++) {
		struct event event = batch->events[at];
		while (!self->visitor.stop &&
		       event.time >= self->ranges[self->first].to_ns + self->cutoff_ns)
			finish_tile(self);
		if (self->visitor.stop)
			return;
		if (event.arc == HIDDEN_ARC)
			continue;
		if (event_opens(event))
			VEC_PUSH(&self->open.calls,
				 begun_call_of(&self->open, batch, event, self->ended));
		else if (event_closes(event))
			end_call(self, batch, event);
	}
}

static struct event_sink *open_task(struct walk_visitor *visitor, uint32_t task)
{
	struct cutter *self = CONTAINER_OF(visitor, struct cutter, visitor);
	return task == self->task ? &self->sink : NULL;
}

/* A walk that skips the start misses the switches and arguments that some filters act on. */
static bool can_seek(const struct selection *selection)
{
	VEC_FOR_EACH (trigger, &selection->rules->triggers)
		if (trigger->condition.argument)
			return false;
	return !filter_needs_scouts(selection->filter) && trace_can_seek(selection->trace);
}

static struct error *walk_from(struct cutter *self, uint64_t from_ns)
{
	struct selection *whole = self->overview->naming.selection, rest = *whole;
	rest.limits.from_ns = MAX(rest.limits.from_ns, from_ns);
	return selection_walk_thread(can_seek(whole) ? &rest : whole,
				     whole->catalog->tasks.items[self->task].tid, &self->visitor);
}

/* The end of the run of ranges from self->first that one walk should read. */
static size_t end_of_walk(const struct cutter *self, size_t count)
{
	if (!can_seek(self->overview->naming.selection))
		return count;
	size_t end = self->first + 1;
	while (end < count && self->ranges[end].from_ns - self->ranges[end - 1].to_ns <
				      2 * self->cutoff_ns + WORTH_SEEKING_NS)
		end++;
	return end;
}

struct error *tiles_cut(const struct overview *overview, uint32_t task,
			const tile_range_vec *ranges, uint64_t room, struct tile_consumer *consumer)
{
	AUTO_FREE struct open_tile *tiles = NEW_ARRAY(struct open_tile, ranges->count);
	struct cutter cutter = { .visitor.open_task = open_task,
				 .sink = { consume, event_sink_ignore_end },
				 .overview = overview,
				 .consumer = consumer,
				 .cutoff_ns = overview->longest.shortest_ns,
				 .task = task,
				 .ranges = ranges->items,
				 .tiles = tiles,
				 .is_wanted = true };
	for (size_t at = 0; at < ranges->count; at++)
		tiles[at].list = call_list_of(room, cutter.cutoff_ns);
	struct error *error = NULL;
	while (!error && cutter.is_wanted && cutter.first < ranges->count) {
		uint64_t from_ns = ranges->items[cutter.first].from_ns;
		cutter.end = end_of_walk(&cutter, ranges->count);
		cutter.open.calls.count = cutter.open.arguments.count = 0;
		cutter.visitor.stop = false;
		error = walk_from(&cutter, from_ns - MIN(from_ns, cutter.cutoff_ns));
		while (!error && cutter.is_wanted && cutter.first < cutter.end)
			finish_tile(&cutter);
	}
	for (size_t at = cutter.first; at < ranges->count; at++)
		call_list_free(&tiles[at].list);
	VEC_FREE(&cutter.open.calls);
	VEC_FREE(&cutter.open.arguments);
	return error;
}
