/* Samples, and the program's own clock that they give. Times are nanoseconds. */
#include "utils/trace/samples/own_times.h"

#include <criterion/criterion.h>

#include "utils/base/text.h"
#include "utils/trace/sum.h"

#define FUNCTIONS 6 /* each has the arc of its number */
#define PERIOD 10000
#define HOOK_COST 60

struct run {
	unsigned short random[3];
	struct catalog *catalog;
	VEC(struct event) events;
	byte_vec samples;
	uint64_t now, next_tick;
	uint64_t true_self[FUNCTIONS], true_wait[FUNCTIONS];

	struct event_sink sink;
	struct summed_stack calls;
	uint64_t time, entries;
	uint64_t self[FUNCTIONS], total[FUNCTIONS];
	struct waiting waiting[FUNCTIONS];
};

static uint64_t roll(struct run *run, uint64_t limit)
{
	return (uint64_t)nrand48(run->random) % limit;
}

SUM_STEP void open_call(void *user, struct summed_call *call, const struct event *event)
{
	((struct run *)user)->entries += event->kind == EVENT_ENTER;
	call->key = event->arc;
}

SUM_STEP void close_call(void *user, struct summed_call *call, struct ended_call ended)
{
	struct run *run = user;

	if (call->key != ended.event->arc || call->key >= FUNCTIONS)
		cr_assert_fail("the events do not nest");
	run->self[call->key] += ended.self;
	run->total[call->key] += ended.total;
}

static void sum(struct event_sink *sink, const struct event_batch *batch)
{
	struct run *run = CONTAINER_OF(sink, struct run, sink);

	for (size_t i = 0; i < batch->count; run->time = batch->events[i++].time) {
		if (batch->events[i].time < run->time)
			cr_assert_fail("time went back");
	}
	sum_events(&run->calls, batch, run, open_call, close_call);
}

static void finish(struct event_sink *sink)
{
	cr_assert_eq(CONTAINER_OF(sink, struct run, sink)->calls.stack.count, 1);
}

static struct run run_start(unsigned short seed)
{
	struct run run = { { seed, 1, 2 },
			   catalog_new(),
			   .now = 1,
			   .next_tick = PERIOD / 2,
			   .sink = { sum, finish } };

	for (uint32_t i = 0; i < FUNCTIONS; i++) {
		AUTO_FREE char *name = format_string("f%u", i);

		catalog_add_function(run.catalog, &(struct function){ .module = NO_INDEX,
								      .address = 16 + 16 * i,
								      .size = 16,
								      .name = name });
		catalog_add_arc(run.catalog,
				&(struct arc){ .function = i, .caller_module = NO_INDEX });
	}
	VEC_RESIZE(&run.calls.stack, 1);
	return run;
}

static void run_free(struct run *run)
{
	catalog_free(run->catalog);
	VEC_FREE(&run->events);
	VEC_FREE(&run->samples);
	VEC_FREE(&run->calls.stack);
}

#define AUTO_RUN __attribute__((cleanup(run_free))) struct run

static void spend(struct run *run, uint64_t length, enum sample_kind kind, uint32_t item)
{
	for (run->now += length; run->next_tick < run->now; run->next_tick += PERIOD)
		sample_put(&run->samples,
			   &(struct sample){ run->next_tick, PERIOD, item, 0, kind });
	if (kind != SAMPLE_TRACER)
		run->true_self[item] += length;
}

static void be_absent(struct run *run, uint64_t length, enum sample_kind kind, uint32_t function)
{
	sample_put(&run->samples, &(struct sample){ run->now, length, NO_INDEX, 0, kind });
	run->now += length;
	run->next_tick += length;
	run->true_wait[function] += kind == SAMPLE_WAIT ? length : 0;
}

static void add_event(struct run *run, uint32_t arc, enum event_kind kind)
{
	VEC_PUSH(&run->events, { run->now, arc, kind, 0 });
}

/* In batches of random sizes. */
static void retime(struct run *run, struct own_times_options options)
{
	options.catalog = run->catalog;
	AUTO(own_times_free) struct own_times *own = own_times_new(&options);
	struct sample_reader samples = { .bytes = &run->samples, .catalog = run->catalog };
	struct event_sink *sink = own_times_sink(own, &samples, &run->sink);

	for (size_t done = 0, count; done < run->events.count; done += count) {
		count = 1 + roll(run, MIN(run->events.count - done, 300));
		sink->consume(sink, &(struct event_batch){ run->events.items + done, count, NULL });
	}
	sink->finish(sink);
	for (uint32_t i = 0; i < FUNCTIONS; i++)
		run->waiting[i] = own_times_waiting(own, i);
}

Test(own_times, a_long_stretch_loses_exactly_what_was_not_its_own)
{
	AUTO_RUN run = run_start(0);

	add_event(&run, 0, EVENT_ENTER);
	add_event(&run, 1, EVENT_ENTER);
	spend(&run, 7 * PERIOD, SAMPLE_PROGRAM, 1);
	be_absent(&run, 500, SAMPLE_WAIT, 1);
	spend(&run, 2 * PERIOD, SAMPLE_TRACER, NO_INDEX);
	be_absent(&run, 700, SAMPLE_PREEMPTION, 1);
	spend(&run, 3 * PERIOD, SAMPLE_UNTIMED, 2);
	be_absent(&run, 900, SAMPLE_STALL, 1);
	add_event(&run, 1, EVENT_EXIT);
	add_event(&run, 0, EVENT_EXIT);
	retime(&run, (struct own_times_options){ .period = PERIOD });
	cr_assert_arr_eq(run.self, run.true_self, sizeof(run.self));
	cr_assert_eq(run.total[0], 10 * PERIOD);
	cr_assert_eq(run.entries, 2);
	cr_assert(run.waiting[0].total == 500 && !run.waiting[0].self &&
		  run.waiting[1].self == 500);
}

Test(own_times, time_with_no_ticks_is_the_kernel_s_or_else_stolen)
{
	for (unsigned sees_kernel = 0; sees_kernel < 2; sees_kernel++) {
		AUTO_RUN run = run_start(0);

		add_event(&run, 0, EVENT_ENTER);
		spend(&run, 5 * PERIOD, SAMPLE_PROGRAM, 0);
		run.now += 100 * PERIOD;
		run.next_tick += 100 * PERIOD;
		spend(&run, PERIOD, SAMPLE_PROGRAM, 0);
		add_event(&run, 0, EVENT_EXIT);
		retime(&run,
		       (struct own_times_options){ .period = PERIOD, .sees_kernel = sees_kernel });
		cr_assert_eq(run.self[0], (sees_kernel ? 6 : 106) * PERIOD);
	}
}

Test(own_times, a_tick_before_a_task_s_first_call_does_not_move_its_start)
{
	AUTO_RUN run = run_start(0);

	run.now += 100 * PERIOD;
	run.next_tick += 100 * PERIOD;
	spend(&run, PERIOD, SAMPLE_PROGRAM, 0);
	add_event(&run, 0, EVENT_ENTER);
	add_event(&run, 0, EVENT_EXIT);
	retime(&run, (struct own_times_options){ .period = PERIOD, .sees_kernel = true });
	cr_assert_geq(run.time, 100 * PERIOD);
}

Test(own_times, calls_that_never_return_last_as_long_as_the_samples)
{
	AUTO_RUN run = run_start(0);

	add_event(&run, 0, EVENT_ENTER);
	add_event(&run, 1, EVENT_ENTER);
	add_event(&run, 1, EVENT_LEFT_OPEN);
	add_event(&run, 0, EVENT_LEFT_OPEN);
	spend(&run, 50 * PERIOD, SAMPLE_PROGRAM, 1);
	be_absent(&run, 777, SAMPLE_WAIT, 1);
	retime(&run, (struct own_times_options){ .period = PERIOD });
	cr_assert(run.self[1] == 50 * PERIOD && run.total[0] == 50 * PERIOD);
	cr_assert_eq(run.waiting[1].self, 777);
}

Test(own_times, nothing_counts_outside_the_bounds)
{
	AUTO_RUN run = run_start(0);

	add_event(&run, 0, EVENT_ENTER);
	add_event(&run, 0, EVENT_LEFT_OPEN);
	spend(&run, 50 * PERIOD, SAMPLE_UNTIMED, 1);
	retime(&run, (struct own_times_options){
			     .period = PERIOD, .from = 10 * PERIOD, .to = 30 * PERIOD });
	cr_assert(run.self[1] == 20 * PERIOD && run.total[0] == 20 * PERIOD);
}

/* Each function is ten times as long as the next, and the last is shorter than its hooks. */
static void simulate_call(struct run *run, uint32_t function, uint64_t hook_cost)
{
	static const uint64_t lengths[FUNCTIONS] = { 0, 200000, 20000, 2000, 200, 20 };

	spend(run, hook_cost / 4, SAMPLE_TRACER, NO_INDEX);
	add_event(run, function, EVENT_ENTER);
	spend(run, hook_cost / 4, SAMPLE_TRACER, NO_INDEX);
	spend(run, roll(run, 2 * lengths[function] + 1), SAMPLE_PROGRAM, function);
	if (!roll(run, 200))
		be_absent(run, 1 + roll(run, 100 * PERIOD), SAMPLE_WAIT + roll(run, 3), function);
	for (uint64_t calls = function ? 5 + roll(run, 3) : 100;
	     function + 1 < FUNCTIONS && calls--;)
		simulate_call(run, function + 1, hook_cost);
	spend(run, hook_cost / 4, SAMPLE_TRACER, NO_INDEX);
	add_event(run, function, EVENT_EXIT);
	spend(run, hook_cost / 4, SAMPLE_TRACER, NO_INDEX);
}

Test(own_times, random_runs_come_near_the_truth_though_the_hooks_cost_more_than_was_measured)
{
	for (unsigned short seed = 0; seed < 4; seed++) {
		AUTO_RUN run = run_start(seed);

		simulate_call(&run, 0, HOOK_COST + 20 * seed);
		retime(&run,
		       (struct own_times_options){ .period = PERIOD, .hook_cost = HOOK_COST });
		cr_assert_eq(run.entries, run.events.count / 2);
		for (uint32_t i = 1; i < FUNCTIONS; i++) {
			cr_assert_float_eq((double)run.self[i] / (double)run.true_self[i], 1,
					   i < 4 ? 0.1 : 0.4, "seed %u, function %u: %g", seed, i,
					   (double)run.self[i] / (double)run.true_self[i]);
			cr_assert_eq(run.waiting[i].self, run.true_wait[i]);
		}
	}
}

Test(own_times, any_samples_leave_the_calls_whole_and_in_order)
{
	for (unsigned short seed = 0; seed < 200; seed++) {
		AUTO_RUN run = run_start(seed);

		simulate_call(&run, 3, HOOK_COST);
		run.samples.count = 0;
		for (uint64_t time = 0, left = roll(&run, 200); left--; time += roll(&run, 300))
			sample_put(
				&run.samples,
				&(struct sample){ roll(&run, 20) ? time : roll(&run, 2 * run.now),
						  roll(&run, 1ULL << roll(&run, 32)),
						  (uint32_t)roll(&run, FUNCTIONS + 2) - 1,
						  (uint32_t)roll(&run, FUNCTIONS + 2) - 1,
						  roll(&run, SAMPLE_KINDS + 1) });
		run.samples.count -= MIN(run.samples.count, roll(&run, 4));
		retime(&run, (struct own_times_options){ .period = roll(&run, 3) * 100,
							 .hook_cost = (double)roll(&run, 200) });
		cr_assert_eq(run.entries, run.events.count / 2);
	}
}

Test(samples, those_that_make_no_sense_are_passed_over)
{
	AUTO_RUN run = run_start(0);
	const struct sample good[] = { { 5, 7, NO_INDEX, 0, SAMPLE_PROGRAM },
				       { 0, UINT64_MAX, FUNCTIONS - 1, NO_INDEX, SAMPLE_COUNT },
				       { 1ULL << 60, 3, 2, 9, SAMPLE_UNTIMED } };
	const struct sample bad[] = {
		{ 1, 1, FUNCTIONS, 0, SAMPLE_PROGRAM }, { 1, 1, NO_INDEX, 0, SAMPLE_UNTIMED },
		{ 1, 1, FUNCTIONS, 0, SAMPLE_CALLER },	{ 0, 1, 0, FUNCTIONS, SAMPLE_COUNT },
		{ 2, UINT64_MAX, 0, 0, SAMPLE_WAIT },	{ 1, 1, 0, 0, SAMPLE_KINDS }
	};
	struct sample_reader reader = { .bytes = &run.samples, .catalog = run.catalog };
	struct sample sample;

	for (const struct sample *wanted = good; wanted < good + COUNT_OF(good); wanted++) {
		for (size_t i = 0; i < COUNT_OF(bad); i++)
			sample_put(&run.samples, &bad[i]);
		cr_assert_not(sample_read(&reader, &sample));
		sample_put(&run.samples, wanted);
		cr_assert(sample_read(&reader, &sample));
		cr_assert_arr_eq(&sample, wanted,
				 offsetof(struct sample, kind) + sizeof(sample.kind));
	}
	sample_put(&run.samples, good);
	run.samples.count--;
	cr_assert_not(sample_read(&reader, &sample));
}
