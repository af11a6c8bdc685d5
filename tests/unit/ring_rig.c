#include "tests/unit/ring_rig.h"

#include <sys/mman.h>

#include "utils/protocol/counters.h"

struct checker {
	struct event_sink sink;
	struct ring_rig *rig;
	u32_vec open_arcs;
	uint64_t time;
};

static void describe(struct ring_rig *rig, struct event event)
{
	static const char marks[] = {
		[EVENT_ENTER] = '{',   [EVENT_RESUME] = '(',	     [EVENT_INHERIT] = '[',
		[EVENT_EXIT] = '}',    [EVENT_EXIT_ESTIMATED] = '~', [EVENT_UNWIND] = '!',
		[EVENT_SUSPEND] = ')', [EVENT_NOTE] = '?',
	};
	const struct catalog *catalog = rig->streams.namer.catalog;

	if (event_opens(event))
		VEC_PUSH(&rig->text,
			 *catalog->functions.items[catalog->arcs.items[event.arc].function].name);
	VEC_PUSH(&rig->text, marks[event.kind]);
	VEC_PUSH(&rig->text, '\0');
	rig->text.count--;
}

static void check(struct event_sink *sink, const struct event_batch *batch)
{
	struct checker *checker = CONTAINER_OF(sink, struct checker, sink);

	for (const struct event *event = batch->events; event < batch->events + batch->count;
	     event++) {
		if (event_opens(*event))
			VEC_PUSH(&checker->open_arcs, event->arc);
		if (event->time < checker->time ||
		    (event_closes(*event) &&
		     (!checker->open_arcs.count || VEC_POP(&checker->open_arcs) != event->arc)))
			checker->rig->is_well_formed = false;
		checker->time = event->time;
		describe(checker->rig, *event);
	}
}

static void finish(struct event_sink *sink)
{
	struct checker *checker = CONTAINER_OF(sink, struct checker, sink);

	VEC_FREE(&checker->open_arcs);
	free(checker);
}

static struct event_sink *new_checker(void *context, uint32_t task)
{
	struct ring_rig *rig = context;
	struct checker *checker = NEW(struct checker);

	(void)task;
	*checker = (struct checker){ .sink = { check, finish }, .rig = rig };
	return rig->streams.throttle ? throttle_sink(&rig->throttle, &checker->sink) :
				       &checker->sink;
}

void ring_rig_start(struct ring_rig *rig)
{
	*rig = (struct ring_rig){
		.streams = { .namer.catalog = catalog_new(),
			     .sink_for_task = new_checker,
			     .context = rig },
		.is_well_formed = true,
	};
}

static void check_count(void *context, uint32_t task, const struct sample *sample)
{
	struct ring_rig *rig = context;

	(void)task;
	rig->is_well_formed &= sample->item < rig->throttle.catalog->arcs.count;
}

struct ring *ring_rig_throttle(struct ring_rig *rig, struct stream *stream)
{
	if (!rig->streams.throttle)
		rig->throttle = (struct throttle){ .catalog = rig->streams.namer.catalog,
						   .take = check_count,
						   .context = rig,
						   .leaves_notes = true,
						   .ticks_per_ns = 1 };
	rig->streams.throttle = &rig->throttle;
	VEC_PUSH(&rig->rings, mmap(NULL, RING_SIZE + COUNTERS_SPAN, PROT_READ | PROT_WRITE,
				   MAP_SHARED | MAP_ANONYMOUS, -1, 0));
	stream_use_counters(stream, VEC_LAST(&rig->rings));
	return VEC_LAST(&rig->rings);
}

void ring_rig_free(struct ring_rig *rig)
{
	VEC_FOR_EACH (ring, &rig->rings)
		munmap(*ring, RING_SIZE + COUNTERS_SPAN);
	VEC_FREE(&rig->rings);
	throttle_free(&rig->throttle);
	streams_free(&rig->streams);
	catalog_free(rig->streams.namer.catalog);
	VEC_FREE(&rig->text);
}

static struct known_call make_up_call(struct catalog *catalog, struct ring_call call)
{
	const char name[] = { (char)(call.site & 0x7f), '\0' };
	uint8_t flags = (uint8_t)(call.site >> 8);
	struct function function = { .module = NO_INDEX,
				     .address = rig_address_of(*name),
				     .size = RIG_FUNCTION_SIZE,
				     .name = name,
				     .library = flags & FRAME_IS_LIBRARY_CALL ? "lib" : NULL };
	struct known_call known = {
		call, { NO_INDEX, FRAME_CALL, flags, 0 }, (uint32_t)function.address, NO_INDEX
	};

	if (flags & FRAME_IS_SILENT)
		return known;
	if (function.library)
		function.address += RIG_FOREIGN_CODE; /* its PLT entry */
	struct arc arc = { .function = catalog_add_function(catalog, &function),
			   .caller_module = NO_INDEX };

	if (call.return_address < RIG_FOREIGN_CODE) {
		arc.caller_module = catalog->functions.items[arc.function].module;
		arc.return_address = call.return_address;
	}
	known.start.arc = catalog_add_arc(catalog, &arc);
	return known;
}

void ring_rig_learn(struct ring_rig *rig, const struct ring_owner *owner,
		    const struct ring_cell *cells, size_t count)
{
	struct site_cache *sites = &processes_get(&rig->streams.processes, owner)->sites;

	for (size_t i = 1; i < count; i++) {
		struct ring_call call;

		memcpy(&call, &cells[i], sizeof(call));
		if (cells_of(cells[i - 1]) != 2 || !call.site || call.site > UINT16_MAX ||
		    site_cache_find(sites, call))
			continue;
		struct known_call known = make_up_call(rig->streams.namer.catalog, call);

		site_cache_add(sites, &known);
	}
}

void ring_rig_feed(struct stream *stream, const struct ring_cell *cells, size_t count, size_t step)
{
	for (size_t taken = 0; taken < count;)
		taken += stream_feed(stream, cells + taken, count - taken, step, true);
}
