/* What is written is what a walk gives back, whatever the limits and wherever chunks end. */
#include <criterion/criterion.h>
#include <inttypes.h>
#include <pthread.h>
#include <sys/stat.h>

#include "tests/unit/trace_model.h"
#include "utils/base/file.h"
#include "utils/trace/payload.h"

TestSuite(trace_round_trip, .init = enter_scratch_directory, .fini = leave_scratch_directory);

static void check_walk(struct model *model, struct trace *trace, const struct walk_options *options)
{
	struct task_events expected;
	struct task_events walked;

	model_expect(model, &options->limits, &expected);
	task_events_walk(&walked, trace, options);
	cr_assert(task_events_are_equal(&expected, &walked),
		  "order %d, depth %u, from %" PRIu64 " to %" PRIu64, options->order,
		  options->limits.depth, options->limits.from_ns, options->limits.to_ns);
	task_events_free(&expected);
	task_events_free(&walked);
}

/* The time of some event, or just beside it. */
static uint64_t random_time(struct model *model)
{
	const struct event_buffer *task =
		&model->events.tasks[model_random(model, model->shape.tasks)];

	return task->events.items[model_random(model, task->events.count)].time - 1 +
	       model_random(model, 3);
}

static void check_shape(unsigned seed, struct model_shape shape, size_t walks)
{
	AUTO(trace_close) struct trace *trace = NULL;
	struct model model;

	model_generate(&model, seed, shape);
	model_write(&model, "trace");
	cr_assert_null(trace_open("trace", 0, &trace));
	cr_assert_eq(trace_state(trace), TRACE_WHOLE);
	check_walk(&model, trace, &(struct walk_options){ .order = WALK_BY_TASK });
	check_walk(&model, trace, &(struct walk_options){ .order = WALK_BY_TIME });
	for (size_t i = 0; i < walks; i++) {
		struct walk_options options = { .order = i % 2 ? WALK_BY_TIME : WALK_BY_TASK };
		int32_t tid = model.catalog->tasks.items[model_random(&model, shape.tasks)].tid;

		if (model_random(&model, 2))
			options.limits.depth =
				1 +
				(uint32_t)model_random(&model, 1ULL << model_random(&model, 13));
		options.limits.from_ns = model_random(&model, 2) ? random_time(&model) : 0;
		options.limits.to_ns = model_random(&model, 2) ? random_time(&model) : 0;
		options.limits.tids = &tid;
		options.limits.tid_count = !model_random(&model, 5);
		check_walk(&model, trace, &options);
	}
	uint64_t calls = 0;

	VEC_FOR_EACH (event, &model.events.tasks[0].events)
		calls += event->kind == EVENT_ENTER;
	cr_assert_eq(trace_task_summary(trace, 0).calls, calls);
	cr_assert_eq(trace_task_summary(trace, 0).last_ns,
		     VEC_LAST(&model.events.tasks[0].events).time);
	model_free(&model);
}

Test(trace_round_trip, small_chunks)
{
	for (unsigned seed = 0; seed < 30; seed++)
		check_shape(seed,
			    (struct model_shape){ 1 + seed % 4, 600, 20, 45 + seed / 2, seed,
						  1 + seed },
			    40);
}

Test(trace_round_trip, full_chunks)
{
	check_shape(1, (struct model_shape){ 2, 100000, 3000, 50, 0, SIZE_MAX }, 10);
}

Test(trace_round_trip, payloads_fill_chunks)
{
	check_shape(2, (struct model_shape){ 2, 20000, 30, 50, 90, SIZE_MAX }, 10);
}

Test(trace_round_trip, more_arcs_than_fit_two_bytes)
{
	check_shape(3, (struct model_shape){ 1, 5000, 70000, 50, 1, 10 }, 5);
}

Test(trace_round_trip, deep_recursion)
{
	for (unsigned seed = 0; seed < 3; seed++)
		check_shape(seed, (struct model_shape){ 2, 12000, 20, 75, 1, 150 }, 60);
}

Test(trace_round_trip, size_is_linear_in_depth)
{
	struct model model;
	struct stat events;

	model_generate(&model, 4, (struct model_shape){ 1, 400000, 1, 100, 0, 2000 });
	model_write(&model, "trace");
	cr_assert(!stat("trace/events", &events));
	cr_assert_lt(events.st_size, 3 * 400000);
	model_free(&model);
}

static uint64_t bytes_read_so_far(void)
{
	AUTO_VEC byte_vec text = { 0 };

	cr_assert_null(file_read("/proc/self/io", MIB, &text));
	return strtoull((const char *)text.items + strlen("rchar:"), NULL, 10);
}

/* What it takes to open a trace of small chunks and read ten events from its middle. */
static uint64_t bytes_read_for_a_range(size_t events)
{
	AUTO(trace_close) struct trace *trace = NULL;
	struct model model;

	model_generate(&model, 1, (struct model_shape){ 1, events, 20, 40, 0, 4 });
	model_write(&model, "trace");
	const struct event *middle = &model.events.tasks[0].events.items[events / 2];
	struct walk_options options = { .limits = { .from_ns = middle[0].time,
						    .to_ns = middle[10].time } };
	uint64_t before = bytes_read_so_far();

	cr_assert_null(trace_open("trace", 0, &trace));
	check_walk(&model, trace, &options);
	options.limits.depth = 1;
	check_walk(&model, trace, &options);
	model_free(&model);
	return bytes_read_so_far() - before;
}

Test(trace_round_trip, a_range_is_found_without_reading_the_list_of_chunks)
{
	uint64_t of_short = bytes_read_for_a_range(5000);
	uint64_t of_long = bytes_read_for_a_range(250000);

	cr_assert_lt(of_long, 3 * of_short, "%" PRIu64 " against %" PRIu64, of_long, of_short);
}

Test(trace_round_trip, catalog_run_info_and_sections)
{
	AUTO(catalog_free) struct catalog *catalog = catalog_new();
	AUTO(trace_close) struct trace *trace = NULL;
	AUTO_VEC byte_vec section = { 0 };
	struct trace_writer *writer;
	struct module module = { "/lib/a b.so", "c0ffee", 62, true, false, 0x7f0000001000 };

	cr_assert_null(trace_writer_open("trace", catalog, &writer));
	catalog_add_module(catalog, &module);
	catalog_add_function(
		catalog,
		&(struct function){ .size = 9, .address = 16, .name = "f", .file = "f.c" });
	catalog_add_function(catalog,
			     &(struct function){ .address = 32, .name = "puts", .library = "" });
	catalog_add_arc(catalog, &(struct arc){ 1, NO_INDEX, 0, true });
	catalog_add_task(catalog, &(struct task){ 7, 6, 5, 0, 0, true, "before", 0 });
	trace_writer_info(writer, "key", "old");
	trace_writer_section(writer, "counts", "longer at first", 15);
	trace_writer_flush(writer);
	module.is_executable = true;
	cr_assert_eq(catalog_add_module(catalog, &module), 0);
	cr_assert_eq(catalog_add_function(catalog, &(struct function){ .address = 16 }), 0);
	cr_assert_eq(catalog_add_arc(catalog, &(struct arc){ 1, NO_INDEX, 0, true }), 0);
	catalog_set_source(catalog, 0,
			   &(struct function){ .source_file = "src/f.c",
					       .source_line = 12,
					       .source_base_length = 4 });
	catalog_rename_task(catalog, 0, "after");
	trace_writer_info(writer, "key", "new");
	trace_writer_info(writer, INFO_MODE, "profile");
	trace_writer_gap(writer, "a hole");
	trace_writer_section(writer, "second", "2", 1);
	trace_writer_section(writer, "counts", "new", 3);
	cr_assert_null(trace_writer_close(writer, NULL));

	cr_assert_null(trace_open("trace", 0, &trace));
	const struct catalog *read = trace_catalog(trace);

	cr_assert(read->modules.count == 1 && read->functions.count == 2 && read->arcs.count == 1);
	cr_assert_str_eq(read->modules.items[0].path, "/lib/a b.so");
	cr_assert(read->modules.items[0].is_executable && read->modules.items[0].has_build_id);
	cr_assert_eq(read->modules.items[0].load_bias, module.load_bias);
	cr_assert_str_eq(read->functions.items[0].source_file, "src/f.c");
	cr_assert_str_eq(function_shown_source(&read->functions.items[0]), "f.c");
	cr_assert(read->functions.items[0].source_line == 12 && !read->functions.items[0].library);
	cr_assert_str_eq(read->functions.items[1].library, "");
	cr_assert(read->arcs.items[0].caller_module == NO_INDEX &&
		  read->arcs.items[0].is_tail_call);
	cr_assert_str_eq(read->tasks.items[0].name, "after");
	cr_assert_str_eq(trace_info(trace, "key"), "new");
	cr_assert_str_eq(trace_gaps(trace)->items[0], "a hole");
	cr_assert(trace_content(trace) == HOLDS_PROFILE && !trace_has_times(trace));
	cr_assert_null(trace_read_section(trace, "counts", &section));
	cr_assert(section.count == 3 && !memcmp(section.items, "new", 3));
	cr_assert_null(trace_read_section(trace, "second", &section));
	cr_assert(section.count == 1 && section.items[0] == '2');
	cr_assert(!trace_has_section(trace, "other"));
}

Test(trace_round_trip, ticks_follow_the_clock_points)
{
	static const uint64_t ticks[] = { 900, 1000, 1500, 3000, 3100, 4000, 4300 };
	static const uint64_t ns[] = { 9900, 10000, 10250, 11000, 11200, 13000, 13300 };
	struct event_buffer events = { 0 };
	struct trace_writer *writer;
	struct task_events read;
	struct model model;

	model_generate(&model, 0, (struct model_shape){ .tasks = 1, .arcs = 1 });
	cr_assert_null(trace_writer_open("trace", model.catalog, &writer));
	trace_writer_clock_point(writer, 1000, 10000);
	trace_writer_clock_point(writer, 3000, 11000);
	trace_writer_clock_point(writer, 4000, 13000);
	for (size_t i = 0; i < COUNT_OF(ticks); i++)
		event_buffer_add(&events, (struct event){ .time = ticks[i] },
				 (struct payload){ 0 });
	write_events(writer, &events);
	task_events_read(&read, "trace");
	for (size_t i = 0; i < COUNT_OF(ticks); i++)
		cr_assert_eq(read.tasks[0].events.items[i].time, ns[i], "event %zu", i);
	task_events_free(&read);
	event_buffer_free(&events);
	model_free(&model);
}

Test(trace_round_trip, time_off_the_cpu_as_calls)
{
	static const uint8_t notes[] = { NOTE_SCHED_IN, NOTE_SCHED_OUT, NOTE_SCHED_IN,
					 NOTE_SCHED_PREEMPTED };
	AUTO(trace_close) struct trace *trace = NULL;
	struct event_buffer events = { 0 };
	struct task_events read;
	struct model model;

	model_generate(&model, 0, (struct model_shape){ .tasks = 1, .arcs = 1 });
	event_buffer_add(&events, (struct event){ .time = NS_PER_S * 1000 }, (struct payload){ 0 });
	for (size_t i = 0; i < COUNT_OF(notes); i++)
		event_buffer_add(&events, (struct event){ NS_PER_S * (1001 + i), 0, EVENT_NOTE, 0 },
				 (struct payload){ &notes[i], 1 });
	event_buffer_add(&events, (struct event){ NS_PER_S * 1009, 0, EVENT_EXIT, 0 },
			 (struct payload){ 0 });
	write_events(model_open_writer(&model, "trace"), &events);
	cr_assert_null(trace_open("trace", TRACE_SCHEDULE_AS_CALLS, &trace));
	task_events_walk(&read, trace, &(struct walk_options){ 0 });
	const struct catalog *catalog = trace_catalog(trace);
	const struct event *got = read.tasks[0].events.items;
	uint32_t blocked = catalog->arcs.items[got[1].arc].function;
	uint32_t preempted = catalog->arcs.items[got[3].arc].function;

	cr_assert_eq(read.tasks[0].events.count, 6);
	cr_assert_str_eq(catalog->functions.items[blocked].name, "linux:schedule");
	cr_assert_str_eq(catalog->functions.items[preempted].name, "linux:schedule (pre-empted)");
	cr_assert(trace_is_schedule(trace, blocked) && !trace_is_schedule(trace, 0));
	cr_assert_eq(got[2].time - got[1].time, NS_PER_S);
	cr_assert_eq(got[4].time - got[3].time, 5 * NS_PER_S);
	task_events_free(&read);
	event_buffer_free(&events);
	model_free(&model);
}

Test(trace_round_trip, a_sleep_between_two_batches_survives_reading_ahead)
{
	static const uint8_t sleep = NOTE_SCHED_OUT;
	enum { EVENTS = 600 * 1024, SLEEP_EVERY = 3 * 1024 };
	AUTO(trace_close) struct trace *trace = NULL;
	struct event_buffer events = { 0 };
	struct task_events read;
	struct model model;
	size_t calls = 0;

	model_generate(&model, 0, (struct model_shape){ .tasks = 1, .arcs = 1 });
	for (uint64_t i = 0, step = 0; i <= EVENTS; i++) {
		bool sleeps = i % SLEEP_EVERY == SLEEP_EVERY - 1;
		struct event event = { .time = NS_PER_S * 1000 + i, .kind = EVENT_NOTE };

		if (!sleeps)
			event.kind = !i || step++ % 2 == 0 ? EVENT_ENTER : EVENT_EXIT;
		calls += sleeps || event.kind == EVENT_ENTER;
		event_buffer_add(&events, event, (struct payload){ &sleep, sleeps });
	}
	write_events(model_open_writer(&model, "trace"), &events);
	cr_assert_null(trace_open("trace", TRACE_SCHEDULE_AS_CALLS, &trace));
	task_events_walk(&read, trace, &(struct walk_options){ 0 });
	cr_assert_eq(read.tasks[0].events.count, 2 * calls);
	task_events_free(&read);
	event_buffer_free(&events);
	model_free(&model);
}

struct feeding {
	struct model *model;
	struct trace_writer *writer;
};

static void *feed_and_close(void *argument)
{
	struct feeding *feeding = argument;
	struct event_sink *sinks[MODEL_TASK_LIMIT];

	model_feed(feeding->model, feeding->writer, sinks);
	for (size_t task = 0; task < feeding->model->shape.tasks; task++)
		sinks[task]->finish(sinks[task]);
	return trace_writer_close(feeding->writer, NULL);
}

Test(trace_round_trip, following_a_growing_trace_gives_all_of_it)
{
	AUTO(trace_close) struct trace *trace = NULL;
	struct task_events expected;
	struct task_events followed;
	struct model model;
	pthread_t recorder;
	void *error;

	model_generate(&model, 5, (struct model_shape){ 3, 60000, 100, 52, 2, 5 });
	model_expect(&model, &(struct walk_limits){ 0 }, &expected);
	struct feeding feeding = { &model, model_open_writer(&model, "trace") };

	cr_assert_null(trace_open("trace", TRACE_FOLLOW, &trace));
	cr_assert_eq(trace_state(trace), TRACE_GROWING);
	cr_assert(!pthread_create(&recorder, NULL, feed_and_close, &feeding));
	task_events_walk(&followed, trace,
			 &(struct walk_options){ .order = WALK_BY_TIME, .follow = true });
	cr_assert(!pthread_join(recorder, &error) && !error);
	cr_assert_eq(trace_state(trace), TRACE_WHOLE);
	cr_assert(task_events_are_equal(&expected, &followed));
	task_events_free(&expected);
	task_events_free(&followed);
	model_free(&model);
}

static void check_snapshot(unsigned seed, struct model_shape shape, uint64_t size)
{
	struct event_sink *sinks[MODEL_TASK_LIMIT];
	AUTO_FREE char *path = NULL;
	struct task_events whole;
	struct task_events kept;
	struct model model;
	struct stat events;

	model_generate(&model, seed, shape);
	struct trace_writer *writer = model_open_writer(&model, "flight");

	trace_writer_keep(writer, size);
	model_feed(&model, writer, sinks);
	cr_assert_null(trace_writer_snapshot(writer, "a test", &path));
	for (size_t task = 0; task < shape.tasks; task++)
		sinks[task]->finish(sinks[task]);
	cr_assert_null(trace_writer_close(writer, NULL));
	cr_assert_str_eq(path, "flight/snapshot-1");
	cr_assert(!stat("flight/snapshot-1/events", &events));
	cr_assert((uint64_t)events.st_size > size / 2 && (uint64_t)events.st_size < 2 * size);
	model_expect(&model, &(struct walk_limits){ 0 }, &whole);
	task_events_read(&kept, "flight");
	for (size_t task = 0; task < shape.tasks; task++) {
		struct event_buffer *all = &whole.tasks[task];
		struct event_buffer *some = &kept.tasks[task];
		size_t shared = 0;

		while (shared < some->events.count &&
		       events_are_equal(all, all->events.count - 1 - shared, some,
					some->events.count - 1 - shared))
			shared++;
		/* Before the newest events come only the frames open then, which nest with them. */
		cr_assert(shared > 500 && shared < shape.events / 2);
		for (size_t i = 0; i < some->events.count - shared; i++)
			cr_assert(event_opens(some->events.items[i]));
	}
	task_events_free(&whole);
	task_events_free(&kept);
	model_free(&model);
}

Test(trace_round_trip, snapshot_has_the_newest_events_and_their_stacks)
{
	check_snapshot(6, (struct model_shape){ 3, 60000, 100, 50, 1, SIZE_MAX }, 32 * KIB);
	check_snapshot(7, (struct model_shape){ 1, 30000, 5, 90, 1, 100 }, 32 * KIB);
}

struct stopper {
	struct walk_visitor visitor;
	struct event_sink sink;
	size_t batches;
	size_t finished;
};

static void stop_at_once(struct event_sink *sink, const struct event_batch *batch)
{
	struct stopper *stopper = CONTAINER_OF(sink, struct stopper, sink);

	stopper->batches += batch->count > 0;
	stopper->visitor.stop = true;
}

static void count_finish(struct event_sink *sink)
{
	CONTAINER_OF(sink, struct stopper, sink)->finished++;
}

static struct event_sink *decline_the_first(struct walk_visitor *visitor, uint32_t task)
{
	return task ? &CONTAINER_OF(visitor, struct stopper, visitor)->sink : NULL;
}

Test(trace_round_trip, enough_events_to_read_ahead_and_to_stop_early)
{
	AUTO(trace_close) struct trace *trace = NULL;

	check_shape(8, (struct model_shape){ 3, 200000, 3000, 50, 1, SIZE_MAX }, 4);
	cr_assert_null(trace_open("trace", 0, &trace));
	for (enum walk_order order = WALK_BY_TASK; order <= WALK_BY_TIME; order++) {
		struct stopper stopper = { .visitor = { .open_task = decline_the_first },
					   .sink = { stop_at_once, count_finish } };

		trace_walk(trace, &(struct walk_options){ .order = order }, &stopper.visitor);
		cr_assert(stopper.batches == 1 && stopper.finished == 1);
	}
}
