/* For the fuzzers of trace directories: a place to write one, and a reader that uses all of it. */
#pragma once

#include <assert.h>
#include <sys/stat.h>

#include "utils/base/bytes.h"
#include "utils/base/file.h"
#include "utils/profile/load.h"
#include "utils/profile/summary.h"
#include "utils/profile/tree/summary.h"
#include "utils/trace/format/files.h"
#include "utils/trace/names.h"
#include "utils/trace/payload.h"
#include "utils/trace/walk.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* Each call makes a new directory, to be removed by read_and_remove(). */
static char *new_directory(void)
{
	char *path = copy_string("/dev/shm/tracer-fuzz-XXXXXX");

	if (!mkdtemp(path))
		abort();
	return path;
}

#define TASKS 2

static inline void write_catalog(struct trace_files *files)
{
	AUTO(catalog_free) struct catalog *catalog = catalog_new();

	catalog_add_function(catalog, &(struct function){ .module = NO_INDEX, .name = "f" });
	record_put_item(&files->records, catalog, CATALOG_MODULES, 0, true);
	record_put_item(&files->records, catalog, CATALOG_FUNCTIONS, 0, true);
	for (uint32_t i = 0; i < TASKS; i++) {
		catalog_add_arc(catalog, &(struct arc){ .return_address = i });
		catalog_add_task(catalog, &(struct task){ .tid = (int32_t)i });
		record_put_item(&files->records, catalog, CATALOG_ARCS, i, true);
		record_put_item(&files->records, catalog, CATALOG_TASKS, i, true);
	}
}

/* The next bytes of the input, as many as the first of them says. */
static struct cursor take_piece(struct cursor *in)
{
	size_t wanted = cursor_fixed(in, 1);
	size_t size = MIN(wanted, cursor_left(in));

	return cursor_of(cursor_bytes(in, size), size);
}

struct checker {
	struct walk_visitor visitor;
	const struct catalog *catalog;
	struct names *names;
};

struct task_checker {
	struct event_sink sink;
	struct checker *all;
	u32_vec stack;
	uint64_t time;
};

static void check_events(struct event_sink *sink, const struct event_batch *batch)
{
	struct task_checker *task = CONTAINER_OF(sink, struct task_checker, sink);
	const struct catalog *catalog = task->all->catalog;
	AUTO_VEC byte_vec text = { 0 };
	AUTO_VEC byte_vec painted = { 0 };

	for (size_t i = 0; i < batch->count; i++) {
		struct event event = batch->events[i];

		assert(event.time >= task->time);
		task->time = event.time;
		if (event_opens(event)) {
			assert(event.arc < catalog->arcs.count);
			names_function(task->all->names, catalog->arcs.items[event.arc].function);
			VEC_PUSH(&task->stack, event.arc);
		} else if (event_closes(event)) {
			assert(task->stack.count && VEC_LAST(&task->stack) == event.arc);
			task->stack.count--;
		}
		if (event.kind == EVENT_NOTE) {
			payload_format_note(event_payload(batch, event), &text);
			continue;
		}
		payload_format_values(event_payload(batch, event), task->all->names, &text);
		payload_paint_values(event_payload(batch, event), task->all->names, &painted);
	}
	VEC_FOR_EACH (byte, &text)
		assert(*byte >= ' ' || *byte == '\t');
}

static void finish_checking(struct event_sink *sink)
{
	struct task_checker *task = CONTAINER_OF(sink, struct task_checker, sink);

	assert(!task->stack.count);
	VEC_FREE(&task->stack);
	free(task);
}

static struct event_sink *open_checker(struct walk_visitor *visitor, uint32_t index)
{
	struct task_checker *task = NEW(struct task_checker);

	task->sink = (struct event_sink){ check_events, finish_checking };
	task->all = CONTAINER_OF(visitor, struct checker, visitor);
	assert(index < task->all->catalog->tasks.count);
	return &task->sink;
}

/* In own times and with counted calls, as the views that sum do. */
static void sum_up(struct trace *trace, const struct walk_limits *limits)
{
	struct selection_options options = { .filter.depth = limits->depth,
					     .from = { limits->from_ns, .ns = limits->from_ns },
					     .to = { limits->to_ns, .ns = limits->to_ns } };
	profile_input_vec inputs = { &(struct profile_input){ trace_directory(trace), 1 }, 1, 1 };
	AUTO(profile_free) struct profile *profile = NULL;
	AUTO(selection_free) struct selection *selection = NULL;
	AUTO(call_summary_free)
	struct call_summary *tree = call_summary_new(GROUP_ALL, DETAIL_SELF);
	AUTO_SUMMARY struct summary rows = { 0 };

	if (!trace_has_own_times(trace))
		return;
	error_free(profile_load(&inputs, &(struct profile_load_options){ .own_times = true },
				&profile));
	error_free(selection_new(trace, &options, SELECT_FOR_SUMMARY, &selection));
	if (!selection)
		return;
	error_free(summary_add_trace(&rows, &(struct summary_input){ selection, 1, 0 }, NULL));
	error_free(call_summary_add_trace(tree, selection, 1));
	call_summary_finish(tree);
}

/* `choices` picks the limits of the second walk. */
static void read_and_remove(char *directory, uint32_t choices)
{
	AUTO(trace_close) struct trace *trace = NULL;
	AUTO(error_free)
	struct error *error =
		trace_open(directory, choices & 1U << 31 ? 0 : TRACE_SCHEDULE_AS_CALLS, &trace);

	if (!error) {
		AUTO(names_free)
		struct names *names = names_new(trace_catalog(trace), DEMANGLE_SIMPLE);
		struct checker checker = { { .open_task = open_checker },
					   trace_catalog(trace),
					   names };
		uint64_t first = trace_first_ns(trace);
		uint64_t step = (trace_last_ns(trace) - first) / 256;
		uint8_t from = (uint8_t)(choices >> 8);
		uint8_t to = (uint8_t)(choices >> 16);
		struct walk_options limited = {
			.order = WALK_BY_TIME,
			.limits = { .depth = choices & 7,
				    .from_ns = from ? first + step * from : 0,
				    .to_ns = to ? first + step * to : 0 },
		};

		trace_walk(trace, &(struct walk_options){ 0 }, &checker.visitor);
		if (choices & 8)
			limited.limits.all_notes = true;
		trace_walk(trace, &limited, &checker.visitor);
		sum_up(trace, &limited.limits);
	}
	error_free(file_remove_tree(directory));
	free(directory);
}
