/* --mode=profile sums the events as they come: once by the clock, and once in own time. */
#include "utils/profile/builder.h"
#include "utils/record/mode/mode.h"

#define CONTENTS (PROFILE_COUNTS | PROFILE_CALLS)
/* The samples of a task that makes no events wait until there are this many. */
#define SAMPLE_BACKLOG (256 * KIB)

struct profiler {
	struct profile_builder *measured;
	struct own_times *own_times; /* these two come with the first task, if there is a clock */
	struct profile_builder *own;
	struct map tasks; /* index -> struct task_profiler, while it has a sink */
};

struct task_profiler {
	struct event_sink sink;
	struct event_sink *measured, *own;
	struct profiler *profiler;
	uint32_t task;
	byte_vec sample_bytes;
	struct sample_reader samples;
};

static bool has_times(const struct collector *collector)
{
	return collector->clock->kind != SESSION_CLOCK_NONE;
}

static void open_profiler(struct collector *collector)
{
	struct profiler *profiler = collector->state = NEW(struct profiler);

	profiler->measured = profile_builder_new(
		collector->catalog,
		CONTENTS | PROFILE_SEQUENCES | (has_times(collector) ? PROFILE_TIMES : 0));
}

static void close_profiler(struct collector *collector)
{
	AUTO_FREE struct profiler *profiler = collector->state;

	profile_builder_free(profiler->measured);
	map_free(&profiler->tasks);
	if (profiler->own) {
		profile_builder_free(profiler->own);
		own_times_free(profiler->own_times);
	}
}

static void consume(struct event_sink *sink, const struct event_batch *batch)
{
	struct task_profiler *self = CONTAINER_OF(sink, struct task_profiler, sink);

	self->measured->consume(self->measured, batch);
	self->own->consume(self->own, batch);
}

/* Or else the calls that are open would end at the task's last event. */
static void catch_up(struct task_profiler *self)
{
	struct event now = { .time = own_times_catch_up(self->own), .kind = EVENT_NOTE };

	self->measured->consume(self->measured, &(struct event_batch){ &now, 1, NULL });
}

static void finish(struct event_sink *sink)
{
	AUTO_FREE struct task_profiler *self = CONTAINER_OF(sink, struct task_profiler, sink);

	catch_up(self);
	self->measured->finish(self->measured);
	self->own->finish(self->own);
	map_remove(&self->profiler->tasks, self->task);
	VEC_FREE(&self->sample_bytes);
}

/* The first process has measured its hooks before its first event. */
static void start_own_times(const struct collector *collector, struct profiler *profiler)
{
	profiler->own_times = own_times_new(&(struct own_times_options){
		.catalog = collector->catalog,
		.hook_cost = (double)collector->session->hook_cost / HOOK_COST_CALLS,
		.sees_kernel = collector->samples_kernel,
		.period = (uint64_t)((double)collector->sample_period_ns *
				     trace_clock_ticks_per_ns(collector->clock)),
	});
	profiler->own = profile_builder_for_own_times(collector->catalog, CONTENTS | PROFILE_TIMES,
						      profiler->own_times);
}

static struct event_sink *task_sink(struct collector *collector, uint32_t task)
{
	struct profiler *profiler = collector->state;
	struct event_sink *measured = profile_builder_task_sink(profiler->measured, task);

	if (!has_times(collector))
		return measured;
	if (!profiler->own)
		start_own_times(collector, profiler);
	struct task_profiler *self = NEW(struct task_profiler);

	*self = (struct task_profiler){ .sink = { consume, finish },
					.measured = measured,
					.profiler = profiler,
					.task = task,
					.samples = { &self->sample_bytes, collector->catalog, NULL,
						     0 } };
	self->own = own_times_sink(profiler->own_times, &self->samples,
				   profile_builder_task_sink(profiler->own, task));
	*map_at(&profiler->tasks, task) = (uintptr_t)self;
	return &self->sink;
}

static void take_sample(struct collector *collector, uint32_t task, const struct sample *sample)
{
	struct profiler *profiler = collector->state;
	const uint64_t *found = map_find(&profiler->tasks, task);

	profile_builder_add_sample(profiler->measured, sample);
	profile_builder_add_sample(profiler->own, sample);
	if (!found) {
		if (sample->kind == SAMPLE_UNTIMED)
			profile_builder_add_lone_time(profiler->own, sample);
		return;
	}
	struct task_profiler *self = (struct task_profiler *)(uintptr_t)*found;
	byte_vec *bytes = &self->sample_bytes;

	if (sample->kind == SAMPLE_COUNT && sample->amount)
		return;
	if (bytes->count - self->samples.position > SAMPLE_BACKLOG && sample->kind != SAMPLE_CALLER)
		catch_up(self);
	if (self->samples.position > bytes->count / 2) {
		VEC_REMOVE_FIRST(bytes, self->samples.position);
		self->samples.position = 0;
	}
	sample_put(bytes, sample);
}

static void take_first_call(struct collector *collector, uint32_t task, uint32_t function,
			    uint64_t time)
{
	profile_builder_add_first_call(((struct profiler *)collector->state)->measured, task,
				       function, time);
}

static struct profile *snapshot(const struct collector *collector,
				const struct profile_builder *builder)
{
	return builder ? profile_builder_snapshot(builder,
						  1 / trace_clock_ticks_per_ns(collector->clock)) :
			 NULL;
}

static struct profile *measured_profile(struct collector *collector, bool is_last)
{
	struct profiler *profiler = collector->state;

	(void)is_last;
	MAP_FOR_EACH (entry, &profiler->tasks)
		catch_up((struct task_profiler *)(uintptr_t)entry->value);
	return snapshot(collector, profiler->measured);
}

static struct profile *own_profile(struct collector *collector)
{
	return snapshot(collector, ((struct profiler *)collector->state)->own);
}

const struct record_mode profile_mode = {
	.name = "profile",
	.instrumentation = INSTRUMENT_CALLS,
	.throttles = true,
	.next_command = "report",
	.open = open_profiler,
	.close = close_profiler,
	.task_sink = task_sink,
	.take_sample = take_sample,
	.take_first_call = take_first_call,
	.profile = measured_profile,
	.own_profile = own_profile,
};
