#include "utils/record/rebuild/sampler.h"

#include "utils/base/text.h"
#include "utils/plan/blocks.h"
#include "utils/plan/special.h"

/* Code with no hooks, or a thread with no events, gets a row after this many. Fewer would add rows
 * by chance. */
#define TICKS_WORTH_A_ROW 16
/* The clock's rate is taken again after this many. */
#define TICKS_PER_RATE 64
/* Ended processes are looked for each time that this many more have come. */
#define IMAGES_PER_SWEEP 1024

/* A process's modules, which outlast its streams: its threads with no events are seen late. */
struct image {
	module_table modules;
	uint32_t task; /* one of its own */
	uint64_t lone_ticks; /* of all its threads with no events, which may be many and brief */
	bool seemed_gone;
};

static struct image *image_at(const uint64_t *value)
{
	return value ? (struct image *)(uintptr_t)*value : NULL;
}

static void image_free(struct image *image)
{
	VEC_FREE(&image->modules);
	free(image);
}

void sampler_free(struct sampler *sampler)
{
	MAP_FOR_EACH (entry, &sampler->images)
		image_free(image_at(&entry->value));
	map_free(&sampler->images);
	map_free(&sampler->functions);
	map_free(&sampler->hooked_modules);
	map_free(&sampler->unhooked_ticks);
	VEC_FREE(&sampler->untimed_arcs);
	VEC_FREE(&sampler->path);
}

static void forget_ended_images(struct sampler *sampler)
{
	AUTO_VEC u64_vec ended = { 0 };

	MAP_FOR_EACH (entry, &sampler->images) {
		struct image *image = image_at(&entry->value);
		bool is_gone = thread_is_gone((int32_t)entry->key);

		if (is_gone && image->seemed_gone) {
			VEC_PUSH(&ended, entry->key);
			image_free(image);
		} else {
			image->seemed_gone = is_gone;
		}
	}
	VEC_FOR_EACH (pid, &ended)
		map_remove(&sampler->images, *pid);
}

void sampler_note_module(struct sampler *sampler, uint32_t task, uint32_t number,
			 const struct ring_module *module)
{
	const struct task *tasks = sampler->namer->catalog->tasks.items;
	uint32_t pid = (uint32_t)tasks[task].pid;
	struct image *image = image_at(map_find(&sampler->images, pid));

	if (!image) {
		if (tasks[task].process % IMAGES_PER_SWEEP == IMAGES_PER_SWEEP - 1)
			forget_ended_images(sampler);
		image = NEW(struct image);
		*map_at(&sampler->images, pid) = (uintptr_t)image;
	} else if (tasks[image->task].process != tasks[task].process) {
		image->modules.count = 0;
	}
	image->task = task;
	image->seemed_gone = false;
	VEC_RESIZE(&image->modules, MAX(image->modules.count, number + 1));
	image->modules.items[number] = *module;
}

static uint32_t adopt(struct scheduler_listener *listener, const struct perf_record *tick,
		      size_t tick_count)
{
	struct sampler *sampler = CONTAINER_OF(listener, struct sampler, listener);
	struct image *image = image_at(map_find(&sampler->images, (uint32_t)tick->tick.pid));
	struct catalog *catalog = sampler->namer->catalog;

	if (!image || sampler->makes_no_frames)
		return NO_INDEX;
	image->lone_ticks += tick_count;
	if (image->lone_ticks < TICKS_WORTH_A_ROW)
		return NO_INDEX;
	struct task task = catalog->tasks.items[image->task];

	task.tid = tick->tid;
	return catalog_add_task(catalog, &task);
}

static void take_absence(struct scheduler_listener *listener, uint32_t task,
			 const struct sample *absence)
{
	struct sampler *sampler = CONTAINER_OF(listener, struct sampler, listener);

	struct sample sample = *absence;

	if (sample.kind == SAMPLE_WAIT && !filter_was_on(sampler->filter, sample.time) &&
	    !filter_was_on(sampler->filter, sample.time + sample.amount))
		sample.kind = SAMPLE_PREEMPTION;
	sampler->tracing += sample.kind == SAMPLE_STALL ? sample.amount : 0;
	sampler->waiting += sample.kind == SAMPLE_WAIT ? sample.amount : 0;
	sampler->take(sampler->context, task, &sample);
}

/* Whatever has come into the catalog by another way than a tick has events. */
static void follow_catalog(struct sampler *sampler)
{
	const struct catalog *catalog = sampler->namer->catalog;

	VEC_RESIZE(&sampler->untimed_arcs, catalog->functions.count);
	for (size_t *next = &sampler->indexed_functions; *next < catalog->functions.count;
	     ++*next) {
		const struct function *function = &catalog->functions.items[*next];

		if (function->library)
			continue;
		*map_at(&sampler->functions,
			map_pair(function->module, (uint32_t)function->address)) = *next;
		if (!sampler->untimed_arcs.items[*next])
			map_at(&sampler->hooked_modules, function->module);
	}
}

/* Of a function's names, the one that the program calls it by. */
static const char *name_as_called(const struct catalog *catalog, const struct module_plan *plan,
				  const struct function *function)
{
	AUTO_VEC elf_export_vec exports = { 0 };

	module_plan_exports(plan, &exports);
	VEC_FOR_EACH (export, &exports) {
		for (size_t i = 0;
		     export->address == function->address && i < catalog->functions.count; i++) {
			const struct function *call = &catalog->functions.items[i];

			if (call->library && !strcmp(call->name, export->name))
				return call->name;
		}
	}
	return function->name;
}

static uint32_t add_unhooked(struct sampler *sampler, uint32_t handle,
			     const struct module_plan *plan, struct function function)
{
	struct catalog *catalog = sampler->namer->catalog;
	AUTO_FREE char *rest =
		format_string("[%s]", text_base_name(module_plan_module(plan)->path));

	function.module = namer_module(sampler->namer, handle, false);
	const char *symbol = name_as_called(catalog, plan, &function);
	/* A file of debugging symbols has versions in its names. */
	AUTO_FREE char *name = copy_prefix(symbol, strcspn(symbol, "@"));

	function.name = function.size ? name : rest;
	uint32_t index = catalog_add_function(catalog, &function);

	VEC_RESIZE(&sampler->untimed_arcs, catalog->functions.count);
	sampler->untimed_arcs.items[index] =
		1 + catalog_add_arc(catalog,
				    &(struct arc){ .function = index, .caller_module = NO_INDEX });
	return index;
}

/* From 2.41, glibc's read(), write() and the like all enter the kernel through a few of these. */
static bool is_shared_way_to_kernel(const char *name)
{
	return text_starts_with(name, "__syscall_cancel") ||
	       !strcmp(name, "__internal_syscall_cancel");
}

/* NO_INDEX if its time had better stay with the call that it ran in. */
static uint32_t function_at(struct sampler *sampler, struct code_place place,
			    const struct module_plan *plan)
{
	const uint64_t *module = map_find(&sampler->namer->modules, place.module);
	struct function function = { .name = "" };
	bool is_found = module_plan_symbol_at(plan, place.address, &function);

	follow_catalog(sampler);
	const uint64_t *known =
		module && is_found ?
			map_find(&sampler->functions,
				 map_pair((uint32_t)*module, (uint32_t)function.address)) :
			NULL;

	if (known)
		return (uint32_t)*known;
	if (elf_name_is_fragment(function.name) || is_shared_way_to_kernel(function.name) ||
	    sampler->makes_no_frames)
		return NO_INDEX;
	if (!*function.name) {
		if (module && map_find(&sampler->hooked_modules, *module))
			return NO_INDEX;
		known = module ? map_find(&sampler->functions, map_pair((uint32_t)*module, 0)) :
				 NULL;
		function = (struct function){ .name = "" };
	}
	if (known)
		return (uint32_t)*known;
	if (++*map_at(&sampler->unhooked_ticks,
		      map_pair(place.module, (uint32_t)function.address)) < TICKS_WORTH_A_ROW)
		return NO_INDEX;
	if (function.size)
		module_plan_function_at(plan, place.address, &function);
	return add_unhooked(sampler, place.module, plan, function);
}

/* With a POSIX clock, nearly all that runs in the vDSO runs for the hooks. */
static bool is_in_clock(const struct sampler *sampler, const struct image *image, uint64_t address)
{
	VEC_FOR_EACH (module, &image->modules) {
		if (address - module->start < module->size)
			return sampler->clock->kind == SESSION_CLOCK_POSIX;
	}
	return false;
}

static void place_tick(struct sampler *sampler, const struct perf_record *tick,
		       struct sample *sample)
{
	const struct image *image = image_at(map_find(&sampler->images, (uint32_t)tick->tick.pid));
	struct known_module known;
	uint64_t bias;

	if (!image)
		return;
	struct code_place place = module_table_find(&image->modules, tick->tick.address, &bias);

	if (!request_server_module(sampler->namer->server, place.module, &known)) {
		sample->kind = is_in_clock(sampler, image, tick->tick.address) ? SAMPLE_TRACER :
										 SAMPLE_PROGRAM;
	} else if ((place.is_thunk && !module_plan_find_original(known.plan, &place.address)) ||
		   library_is_never_hooked(text_base_name(module_plan_module(known.plan)->path))) {
		sample->kind = SAMPLE_TRACER;
	} else if ((sample->item = function_at(sampler, place, known.plan)) != NO_INDEX) {
		sample->detail =
			(uint32_t)(place.address -
				   sampler->namer->catalog->functions.items[sample->item].address);
	}
}

/* Leaves in `path` the frames that the tick lies in and that may have no events. True if a
 * library call stands for the function. */
static bool find_untimed(struct sampler *sampler, uint32_t task, const struct perf_record *tick,
			 uint32_t function)
{
	uint32_t arc = function == NO_INDEX ? 0 : sampler->untimed_arcs.items[function];

	sampler->path.count = 0;
	if (arc)
		VEC_PUSH(&sampler->path, arc - 1);
	if (sampler->find_counted)
		sampler->find_counted(sampler->counting_context, task, arc ? NO_INDEX : function,
				      tick->tick.stack, &sampler->path);
	if (!arc || sampler->path.count < 2)
		return false;
	const struct catalog *catalog = sampler->namer->catalog;
	const struct function *code = &catalog->functions.items[function];
	const struct function *call = catalog_callee(catalog, sampler->path.items[1]);

	if (!library_call_covers(call, code))
		return false;
	VEC_REMOVE_FIRST(&sampler->path, 1);
	return true;
}

static void take_tick(struct scheduler_listener *listener, uint32_t task,
		      const struct perf_record *tick)
{
	struct sampler *sampler = CONTAINER_OF(listener, struct sampler, listener);

	if (sampler->tick_count++ % TICKS_PER_RATE == 0)
		sampler->period = (uint64_t)((double)sampler->period_ns *
					     trace_clock_ticks_per_ns(sampler->clock));
	struct sample sample = { tick->time, sampler->period, NO_INDEX, 0, SAMPLE_PROGRAM };

	if (!filter_was_on(sampler->filter, tick->time)) {
		sample.kind = SAMPLE_PAUSED;
		sampler->take(sampler->context, task, &sample);
		return;
	}
	place_tick(sampler, tick, &sample);
	*(sample.kind == SAMPLE_TRACER ? &sampler->tracing : &sampler->own) += sample.amount;
	if (sample.kind == SAMPLE_PROGRAM && find_untimed(sampler, task, tick, sample.item))
		sample.detail = 0;
	if (sample.kind == SAMPLE_TRACER || !sampler->path.count) {
		sampler->take(sampler->context, task, &sample);
		return;
	}
	sample.kind = SAMPLE_UNTIMED;
	VEC_FOR_EACH (arc, &sampler->path) {
		sample.item = *arc;
		sampler->take(sampler->context, task, &sample);
		sample = (struct sample){ .time = tick->time, .kind = SAMPLE_CALLER };
	}
}

static bool is_for_tracing(struct scheduler_listener *listener, const struct perf_record *call)
{
	struct sampler *sampler = CONTAINER_OF(listener, struct sampler, listener);
	const struct image *image = image_at(map_find(&sampler->images, (uint32_t)call->call.pid));
	struct known_module known;
	uint64_t bias;

	if (!image)
		return false;
	struct code_place place = module_table_find(&image->modules, call->call.address, &bias);

	/* The vDSO asks the kernel where it cannot read the machine's clock itself. */
	if (!request_server_module(sampler->namer->server, place.module, &known))
		return is_in_clock(sampler, image, call->call.address);
	return library_is_never_hooked(text_base_name(module_plan_module(known.plan)->path));
}

void sampler_start(struct sampler *sampler)
{
	sampler->listener =
		(struct scheduler_listener){ take_tick, take_absence, is_for_tracing, adopt };
}
