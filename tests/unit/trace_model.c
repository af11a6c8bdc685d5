#include "tests/unit/trace_model.h"

#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/trace/payload.h"

#define START_NS (1000 * NS_PER_S)

static char scratch[] = "/tmp/tracer-test-XXXXXX";

void enter_scratch_directory(void)
{
	cr_assert(mkdtemp(scratch) && !chdir(scratch));
	cr_redirect_stderr();
}

void leave_scratch_directory(void)
{
	error_free(file_remove_tree(scratch));
}

uint64_t model_random(struct model *model, uint64_t limit)
{
	return ((uint64_t)nrand48(model->random) << 31 | (uint64_t)nrand48(model->random)) % limit;
}

static void generate_catalog(struct model *model)
{
	struct catalog *catalog = model->catalog = catalog_new();
	uint32_t module = catalog_add_module(catalog, &(struct module){ .path = "/bin/model" });

	for (uint32_t i = 0; i < model->shape.arcs; i++) {
		AUTO_FREE char *name = format_string("f%u", i % 50);
		struct function function = { .module = module, .address = i % 50, .name = name };

		catalog_add_arc(catalog, &(struct arc){ catalog_add_function(catalog, &function),
							module, i, false });
	}
	for (size_t i = 0; i < model->shape.tasks; i++)
		catalog_add_task(catalog, &(struct task){ .tid = FIRST_TID + (int32_t)i });
}

static void generate_task(struct model *model, struct event_buffer *out)
{
	static const enum event_kind odd_opens[] = { EVENT_ENTER, EVENT_RESUME, EVENT_INHERIT };
	static const enum event_kind odd_closes[] = { EVENT_EXIT, EVENT_EXIT_ESTIMATED,
						      EVENT_UNWIND, EVENT_SUSPEND };
	const struct model_shape *shape = &model->shape;
	AUTO_VEC u32_vec stack = { 0 };
	uint64_t time = START_NS + model_random(model, 100000);
	uint8_t bytes[40];

	for (size_t i = 0; i < shape->events; i++) {
		bool is_odd = model_random(model, 100) < shape->odd_percent;
		unsigned opens =
			i < shape->events / 2 ? shape->open_percent : 100 - shape->open_percent;
		struct payload payload = { bytes, is_odd ? model_random(model, sizeof(bytes)) : 0 };

		time += model_random(model, 1ULL << model_random(model, is_odd ? 24 : 12));
		struct event event = { .time = time, .kind = EVENT_NOTE };

		for (size_t k = 0; k < payload.size; k++)
			bytes[k] = (uint8_t)(NOTE_KINDS + model_random(model, 200));
		if (is_odd && !model_random(model, 4)) {
			event.arc = 0;
		} else if (!stack.count || model_random(model, 100) < opens) {
			event.kind =
				odd_opens[is_odd ? model_random(model, COUNT_OF(odd_opens)) : 0];
			event.arc = VEC_PUSH(&stack, (uint32_t)model_random(model, shape->arcs));
		} else {
			event.kind =
				odd_closes[is_odd ? model_random(model, COUNT_OF(odd_closes)) : 0];
			event.arc = VEC_POP(&stack);
		}
		event_buffer_add(out, event, payload);
	}
}

void model_generate(struct model *model, unsigned seed, struct model_shape shape)
{
	*model = (struct model){ .random = { 7, (unsigned short)seed, 11 }, .shape = shape };
	generate_catalog(model);
	for (size_t task = 0; task < shape.tasks; task++)
		generate_task(model, &model->events.tasks[task]);
}

void model_free(struct model *model)
{
	catalog_free(model->catalog);
	task_events_free(&model->events);
}

struct trace_writer *model_open_writer(const struct model *model, const char *directory)
{
	struct trace_writer *writer;

	cr_assert_null(trace_writer_open(directory, model->catalog, &writer));
	trace_writer_clock_point(writer, START_NS + 50000, START_NS + 50000);
	trace_writer_clock_point(writer, START_NS + NS_PER_MS, START_NS + NS_PER_MS);
	return writer;
}

void model_feed(struct model *model, struct trace_writer *writer, struct event_sink **sinks)
{
	const struct model_shape *shape = &model->shape;

	for (uint32_t task = 0; task < shape->tasks; task++)
		sinks[task] = trace_writer_task_sink(writer, task);
	for (size_t done = 0, unflushed = 0; done < shape->events;) {
		size_t count = 1 + model_random(model, MIN(shape->events_per_flush, 3000));

		count = MIN(count, shape->events - done);
		for (size_t task = 0; task < shape->tasks; task++) {
			struct event_batch batch = event_buffer_batch(&model->events.tasks[task]);

			batch.events += done;
			batch.count = count;
			sinks[task]->consume(sinks[task], &batch);
		}
		done += count;
		unflushed += count;
		if (unflushed >= shape->events_per_flush) {
			trace_writer_flush(writer);
			unflushed = 0;
		}
	}
}

void write_events(struct trace_writer *writer, struct event_buffer *events)
{
	struct event_sink *sink = trace_writer_task_sink(writer, 0);
	struct event_batch batch = event_buffer_batch(events);

	sink->consume(sink, &batch);
	sink->finish(sink);
	cr_assert_null(trace_writer_close(writer, NULL));
}

void model_write(struct model *model, const char *directory)
{
	struct trace_writer *writer = model_open_writer(model, directory);
	struct event_sink *sinks[MODEL_TASK_LIMIT];

	model_feed(model, writer, sinks);
	for (size_t task = 0; task < model->shape.tasks; task++)
		sinks[task]->finish(sinks[task]);
	cr_assert_null(trace_writer_close(writer, NULL));
}

struct collector {
	struct walk_visitor visitor;
	struct task_events *out;
	bool is_merged;
	uint64_t time;
};

struct task_collector {
	struct event_sink sink;
	struct collector *all;
	struct event_buffer *out;
	u32_vec stack;
	uint64_t time;
};

/* Criterion's assertions are too slow to make for each event. */
static void collect(struct event_sink *sink, const struct event_batch *batch)
{
	struct task_collector *task = CONTAINER_OF(sink, struct task_collector, sink);
	uint64_t *time = task->all->is_merged ? &task->all->time : &task->time;

	for (size_t i = 0; i < batch->count; i++) {
		struct event event = batch->events[i];

		if (event.time < *time)
			cr_assert_fail("time runs backwards");
		*time = event.time;
		if (event_opens(event))
			VEC_PUSH(&task->stack, event.arc);
		if (event_closes(event) &&
		    (!task->stack.count || VEC_POP(&task->stack) != event.arc))
			cr_assert_fail("an event closes a frame that is not the innermost");
	}
	event_buffer_add_batch(task->out, batch);
}

static void finish_collecting(struct event_sink *sink)
{
	struct task_collector *task = CONTAINER_OF(sink, struct task_collector, sink);

	cr_assert_eq(task->stack.count, 0);
	VEC_FREE(&task->stack);
	free(task);
}

static struct event_sink *open_task(struct walk_visitor *visitor, uint32_t index)
{
	struct task_collector *task = NEW(struct task_collector);

	task->sink = (struct event_sink){ collect, finish_collecting };
	task->all = CONTAINER_OF(visitor, struct collector, visitor);
	task->out = &task->all->out->tasks[index];
	return &task->sink;
}

void task_events_walk(struct task_events *out, struct trace *trace,
		      const struct walk_options *options)
{
	struct collector collector = { .visitor = { .open_task = open_task },
				       .out = out,
				       .is_merged =
					       options->order == WALK_BY_TIME && !options->follow };

	*out = (struct task_events){ 0 };
	trace_walk(trace, options, &collector.visitor);
}

void task_events_read(struct task_events *out, const char *directory)
{
	AUTO(trace_close) struct trace *trace = NULL;

	cr_assert_null(trace_open(directory, 0, &trace));
	task_events_walk(out, trace, &(struct walk_options){ .order = WALK_BY_TIME });
}

void task_events_free(struct task_events *recording)
{
	for (size_t task = 0; task < MODEL_TASK_LIMIT; task++)
		event_buffer_free(&recording->tasks[task]);
}

static struct payload payload_at(struct event_buffer *buffer, size_t index)
{
	uint32_t payload = buffer->events.items[index].payload;

	if (payload && !VEC_LAST(&buffer->payloads).bytes)
		event_buffer_batch(buffer);
	return payload ? buffer->payloads.items[payload - 1] : (struct payload){ 0 };
}

bool events_are_equal(struct event_buffer *a, size_t in_a, struct event_buffer *b, size_t in_b)
{
	struct event x = a->events.items[in_a];
	struct event y = b->events.items[in_b];
	struct payload p = payload_at(a, in_a);
	struct payload q = payload_at(b, in_b);

	return x.time == y.time && x.arc == y.arc && x.kind == y.kind && p.size == q.size &&
	       (!p.size || !memcmp(p.bytes, q.bytes, p.size));
}

bool task_events_are_equal(struct task_events *a, struct task_events *b)
{
	for (size_t task = 0; task < MODEL_TASK_LIMIT; task++) {
		if (a->tasks[task].events.count != b->tasks[task].events.count)
			return false;
		for (size_t i = 0; i < a->tasks[task].events.count; i++) {
			if (!events_are_equal(&a->tasks[task], i, &b->tasks[task], i))
				return false;
		}
	}
	return true;
}

static void expect_task(struct event_buffer *all, const struct walk_limits *limits,
			struct event_buffer *out)
{
	size_t depth_limit = limits->depth ? limits->depth : SIZE_MAX;
	uint64_t last = VEC_LAST(&all->events).time;
	uint64_t end = limits->to_ns ? MIN(limits->to_ns, last) : last;
	AUTO_VEC VEC(struct event) stack = { 0 };
	bool has_started = false;

	if (last < limits->from_ns || end < limits->from_ns)
		return;
	for (size_t i = 0; i < all->events.count; i++) {
		struct event event = all->events.items[i];

		if (!has_started && event.time >= limits->from_ns) {
			has_started = true;
			for (size_t depth = 0; depth < MIN(stack.count, depth_limit); depth++)
				event_buffer_add(out, stack.items[depth], (struct payload){ 0 });
		}
		if (event.time > end)
			break;
		if (event_opens(event))
			VEC_PUSH(&stack, event);
		if (has_started && stack.count <= depth_limit)
			event_buffer_add(out, event, payload_at(all, i));
		stack.count -= event_closes(event);
	}
	for (size_t depth = MIN(stack.count, depth_limit); depth--;)
		event_buffer_add(out,
				 (struct event){ end, stack.items[depth].arc, EVENT_LEFT_OPEN, 0 },
				 (struct payload){ 0 });
}

void model_expect(struct model *model, const struct walk_limits *limits, struct task_events *out)
{
	*out = (struct task_events){ 0 };
	for (size_t task = 0; task < model->shape.tasks; task++) {
		if (!limits->tid_count || limits->tids[0] == FIRST_TID + (int32_t)task)
			expect_task(&model->events.tasks[task], limits, &out->tasks[task]);
	}
}
