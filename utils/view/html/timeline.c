#include "utils/view/html/timeline.h"

#include "utils/base/text.h"
#include "utils/view/html/tiles.h"

/* As base64. A compiler takes 1.6, and a finer clock or recorded values take more. */
#define LEAST_BYTES_PER_CALL 1
#define AMPLE_BYTES_PER_CALL 4

#define MOST_SLOW_TILES 400
#define CALLS_PER_SLOW_TILE 50000
#define CALLS_IN_SLOW_TILES 500000
/* The page shows a little on each side of a call. */
#define LEAST_MARGIN_NS 1000
#define MOST_MARGIN_NS 20000

static json_int_t page_time(const struct overview *overview, uint64_t ns)
{
	return (json_int_t)(ns - MIN(ns, overview->naming.origin_ns));
}

json_t *timeline_threads(const struct overview *overview, struct pack_list *packs)
{
	const struct call_naming *naming = &overview->naming;
	const struct call_list *longest = &overview->longest;
	json_t *threads = json_array();
	size_t next = 0;
	VEC_FOR_EACH (thread, &overview->threads) {
		struct call_stretch stretch = { longest->calls.items + next, 0, thread->first_ns,
						thread->last_ns, thread->calls };
		for (;
		     next < longest->calls.count && longest->calls.items[next].task == thread->task;
		     next++)
			stretch.count++;
		const struct task *task = &naming->selection->catalog->tasks.items[thread->task];
		AUTO_FREE char *name = text_for_terminal(task->name);
		json_t *entry = json_pack(
			"{ss si si sI sI sI sI so}", "name", name, "tid", task->tid, "pid",
			task->pid, "from", page_time(overview, thread->first_ns), "to",
			page_time(overview, thread->last_ns), "depth", (json_int_t)thread->depth,
			"calls", (json_int_t)thread->calls, "longest",
			pack_list_add(packs, call_stretch_pack(&stretch, naming)));
		if (thread->outermost_arc != NO_INDEX)
			json_object_set_new(
				entry, "outermost",
				json_integer(naming->label_of_arc[thread->outermost_arc]));
		json_array_append_new(threads, entry);
	}
	return threads;
}

struct place_columns {
	struct pack_column *function, *thread, *depth, *start, *duration;
};

static struct place_columns add_place_columns(struct pack *pack)
{
	struct place_columns columns;
	columns.function = pack_numbers(pack, "function");
	columns.thread = pack_numbers(pack, "thread");
	columns.depth = pack_numbers(pack, "depth");
	columns.start = pack_numbers(pack, "start");
	columns.duration = pack_numbers(pack, "duration");
	return columns;
}

static void put_place(const struct place_columns *columns, const struct overview *overview,
		      const struct single_call *call)
{
	pack_put(columns->function, overview->naming.label_of_arc[call->arc]);
	pack_put(columns->thread, overview_find_thread(overview, call->task));
	pack_put(columns->depth, call->depth);
	pack_put(columns->start, page_time(overview, call->start_ns));
	pack_put(columns->duration, call->end_ns - call->start_ns);
}

byte_vec timeline_pack_spreads(const struct overview *overview)
{
	struct pack pack = { 0 };
	struct place_columns place = add_place_columns(&pack);
	struct pack_column *bucket = pack_numbers(&pack, "bucket");
	struct pack_column *count = pack_numbers(&pack, "count");
	VEC_FOR_EACH (spread, &overview->spreads) {
		if (!*spread)
			continue;
		VEC_FOR_EACH (call, &(*spread)->examples) {
			unsigned index = spread_bucket(call->end_ns - call->start_ns);
			put_place(&place, overview, call);
			pack_put(bucket, index);
			pack_put(count, (*spread)->counts[index]);
		}
	}
	return pack_finish(&pack);
}

byte_vec timeline_pack_slowest(const struct overview *overview)
{
	struct pack pack = { 0 };
	struct place_columns place = add_place_columns(&pack);
	struct pack_column *caller = pack_numbers(&pack, "caller"); /* + 1 */
	struct pack_column *arguments = pack_texts(&pack, "arguments");
	struct pack_column *result = pack_texts(&pack, "result");
	VEC_FOR_EACH (spread, &overview->spreads) {
		if (!*spread)
			continue;
		VEC_FOR_EACH (call, &(*spread)->slowest) {
			put_place(&place, overview, call);
			pack_put(caller,
				 call->depth ? overview->naming.label_of_arc[call->caller_arc] + 1 :
					       0);
			pack_put_values(arguments, call->arguments, &overview->naming);
			pack_put_values(result, call->result, &overview->naming);
		}
	}
	return pack_finish(&pack);
}

struct tile_adder {
	struct tile_consumer consumer;
	const struct overview *overview;
	struct pack_list *packs;
	uint64_t page_bytes;
	json_t *threads;
	json_t *tiles; /* of the current thread */
	bool is_full;
};

static bool add_tile(struct tile_consumer *consumer, struct tile tile)
{
	struct tile_adder *self = CONTAINER_OF(consumer, struct tile_adder, consumer);
	json_t *pack = pack_list_add(self->packs, tile.stream);
	if (self->packs->page_bytes > self->page_bytes) {
		pack_list_truncate(self->packs, self->packs->streams.count - 1);
		json_decref(pack);
		self->is_full = true;
		return false;
	}
	json_array_append_new(self->tiles,
			      json_pack("{sI sI sI so}", "from",
					page_time(self->overview, tile.range.from_ns), "to",
					page_time(self->overview, tile.range.to_ns), "calls",
					(json_int_t)tile.calls, "pack", pack));
	return true;
}

static struct error *add_tiles_of_thread(struct tile_adder *self, size_t thread,
					 const tile_range_vec *ranges)
{
	self->tiles = json_array();
	json_object_set_new(json_array_get(self->threads, thread), "tiles", self->tiles);
	return tiles_cut(self->overview, self->overview->threads.items[thread].task, ranges,
			 EVERY_CALL, &self->consumer);
}

static struct error *add_every_call(struct tile_adder *self)
{
	for (size_t index = 0; index < self->overview->threads.count && !self->is_full; index++) {
		const struct thread_overview *thread = &self->overview->threads.items[index];
		AUTO_VEC tile_range_vec ranges = { 0 };
		uint64_t from_ns = thread->first_ns;
		VEC_FOR_EACH (mark_ns, &thread->marks_ns) {
			if (*mark_ns > from_ns)
				VEC_PUSH(&ranges, { from_ns, *mark_ns });
			from_ns = *mark_ns;
		}
		VEC_PUSH(&ranges, { from_ns, thread->last_ns + 1 });
		TRY(add_tiles_of_thread(self, index, &ranges));
	}
	return NULL;
}

static int compare_places(const void *left, const void *right)
{
	const struct single_call *a = left, *b = right;
	return COMPARE(a->task, b->task) ?: COMPARE(a->start_ns, b->start_ns);
}

static struct error *add_slowest_calls(struct tile_adder *self, const u32_vec *labels)
{
	AUTO_VEC VEC(struct single_call) chosen = { 0 };
	uint64_t room = MIN(CALLS_IN_SLOW_TILES,
			    (self->page_bytes - self->packs->page_bytes) / AMPLE_BYTES_PER_CALL);
	VEC_FOR_EACH (label, labels) {
		const struct spread *spread = self->overview->spreads.items[*label];
		if (!spread || chosen.count == MOST_SLOW_TILES)
			continue;
		struct single_call call = spread->slowest.items[0];
		uint64_t calls = call.ended_after - call.ended_before;
		if (calls > MIN(room, CALLS_PER_SLOW_TILE))
			continue;
		room -= calls;
		uint64_t margin_ns = MAX((call.end_ns - call.start_ns) / 16, LEAST_MARGIN_NS);
		margin_ns = MIN(margin_ns, MOST_MARGIN_NS);
		call.start_ns -= MIN(call.start_ns, margin_ns);
		call.end_ns += margin_ns;
		VEC_PUSH(&chosen, call);
	}
	VEC_SORT(&chosen, compare_places);
	for (size_t at = 0; at < chosen.count && !self->is_full;) {
		uint32_t task = chosen.items[at].task;
		AUTO_VEC tile_range_vec ranges = { 0 };
		for (; at < chosen.count && chosen.items[at].task == task; at++) {
			const struct single_call *call = &chosen.items[at];
			if (ranges.count && call->start_ns <= VEC_LAST(&ranges).to_ns)
				VEC_LAST(&ranges).to_ns =
					MAX(VEC_LAST(&ranges).to_ns, call->end_ns);
			else
				VEC_PUSH(&ranges, { call->start_ns, call->end_ns });
		}
		TRY(add_tiles_of_thread(self, overview_find_thread(self->overview, task), &ranges));
	}
	return NULL;
}

struct error *timeline_add_tiles(const struct overview *overview, json_t *threads,
				 const u32_vec *labels, uint64_t page_bytes,
				 struct pack_list *packs, bool *has_every_call)
{
	*has_every_call = overview->longest.calls.count == overview->calls;
	if (*has_every_call || packs->page_bytes >= page_bytes)
		return NULL;
	struct tile_adder adder = {
		{ add_tile }, overview, packs, page_bytes, threads, NULL, false
	};
	size_t packs_before = packs->streams.count;
	if (overview->calls * LEAST_BYTES_PER_CALL <= page_bytes - packs->page_bytes) {
		TRY(add_every_call(&adder));
		*has_every_call = !adder.is_full;
	}
	if (*has_every_call)
		return NULL;
	pack_list_truncate(packs, packs_before);
	for (size_t thread = 0; thread < overview->threads.count; thread++)
		json_object_del(json_array_get(threads, thread), "tiles");
	adder.is_full = false;
	return add_slowest_calls(&adder, labels);
}

uint64_t timeline_tile_bytes(const struct overview *overview)
{
	return overview->calls * AMPLE_BYTES_PER_CALL;
}
