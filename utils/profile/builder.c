/*
 * Everything is summed per edge (an arc and the function that was running when it was taken), so
 * that a call touches one record. A snapshot derives the functions' own sums from the edges.
 */
#include "utils/profile/builder.h"

#include <inttypes.h>
#include <sys/queue.h>
#include <xxhash.h>

#include "utils/base/sort.h"
#include "utils/trace/sum.h"

struct edge {
	struct call_sums sums;
	uint32_t caller;
	uint32_t arc;
	uint64_t estimated_calls;
	uint64_t counted_calls;
};

/* Nearly every arc has one caller, so remembering the last saves the hash lookup. */
struct arc_cache {
	uint32_t caller;
	uint32_t callee;
	uint32_t edge_number; /* 1 + an index into the edges, or 0 */
};

struct first_call {
	uint64_t time;
	uint32_t function;
};

struct process {
	VEC(struct first_call) first_calls; /* of each of its threads */
	struct map positions; /* function -> 1 + its position in first_calls */
	size_t unfinished_tasks;
};

/* A profile, with the numbers that the catalog's modules and functions have in it. */
struct target {
	struct profile *profile;
	u32_vec modules;
	u32_vec functions;
};

struct profile_builder {
	const struct catalog *catalog;
	unsigned contents;
	const struct own_times *own; /* or NULL */
	struct map samples; /* function and offset -> time */
	struct target ended; /* the sequences of processes that have ended */
	struct profile *tree; /* only contexts, whose `call` is an edge */
	VEC(struct edge) edges;
	struct map edge_numbers; /* caller and arc -> as in struct arc_cache */
	VEC(struct arc_cache) arcs;
	struct map processes; /* number -> struct process, until its last task ends */
	LIST_HEAD(, task_builder) live_tasks;
	u32_vec task_processes; /* the number for each task seen so far */
	struct map pid_processes; /* pid -> the number for its latest task */
};

struct task_builder {
	struct event_sink sink;
	struct profile_builder *builder;
	LIST_ENTRY(task_builder) link;
	uint32_t process;
	struct summed_stack calls; /* keyed by edge, grouped by function, with a context to spare */
	u32_vec activations; /* for each function: 0 if it never ran, else 1 + its open frames */
	uint64_t last_time;
};

struct profile_builder *profile_builder_new(const struct catalog *catalog, unsigned contents)
{
	struct profile_builder *builder = NEW(struct profile_builder);

	builder->catalog = catalog;
	builder->contents = contents;
	builder->ended.profile = profile_new();
	builder->tree = profile_new();
	return builder;
}

struct profile_builder *profile_builder_for_own_times(const struct catalog *catalog,
						      unsigned contents,
						      const struct own_times *own)
{
	struct profile_builder *builder =
		profile_builder_new(catalog, contents | PROFILE_OWN_TIMES);

	builder->own = own;
	return builder;
}

static struct process *process_of(uint64_t map_value)
{
	return (struct process *)(uintptr_t)map_value;
}

static void process_free(struct process *process)
{
	VEC_FREE(&process->first_calls);
	map_free(&process->positions);
	free(process);
}

void profile_builder_free(struct profile_builder *builder)
{
	MAP_FOR_EACH (entry, &builder->processes)
		process_free(process_of(entry->value));
	map_free(&builder->processes);
	VEC_FREE(&builder->task_processes);
	map_free(&builder->pid_processes);
	profile_free(builder->ended.profile);
	VEC_FREE(&builder->ended.modules);
	VEC_FREE(&builder->ended.functions);
	profile_free(builder->tree);
	VEC_FREE(&builder->edges);
	map_free(&builder->edge_numbers);
	map_free(&builder->samples);
	VEC_FREE(&builder->arcs);
	free(builder);
}

static struct process *find_process(struct profile_builder *builder, uint32_t number)
{
	uint64_t *value = map_at(&builder->processes, number);

	if (!*value)
		*value = (uintptr_t)NEW(struct process);
	return process_of(*value);
}

/* A reader knows every task from the start, and may visit a process's threads one after another. */
static void count_new_tasks(struct profile_builder *builder)
{
	while (builder->task_processes.count < builder->catalog->tasks.count) {
		const struct task *task =
			&builder->catalog->tasks.items[builder->task_processes.count];
		int32_t owner = task->tid == task->pid ? task->parent_pid : task->pid;
		const uint64_t *inherited =
			task->is_forked ? map_find(&builder->pid_processes, owner) : NULL;
		uint32_t number = inherited ? *inherited : task->process;

		*map_at(&builder->pid_processes, task->pid) = number;
		VEC_PUSH(&builder->task_processes, number);
		find_process(builder, number)->unfinished_tasks++;
	}
}

static void copy_new_functions(struct target *target, const struct catalog *catalog)
{
	VEC_RESIZE(&target->modules, catalog->modules.count);
	for (size_t i = 0; i < catalog->modules.count; i++) {
		struct module module = catalog->modules.items[i];
		AUTO_FREE char *path_hash = NULL;

		/* In a profile, an empty identity would mean that the addresses are invented. */
		if (!*module.identity)
			module.identity = path_hash = format_string(
				"%016" PRIx64, XXH3_64bits(module.path, strlen(module.path)));
		target->modules.items[i] = profile_add_module(target->profile, &module);
	}
	for (size_t i = target->functions.count; i < catalog->functions.count; i++) {
		struct function function = catalog->functions.items[i];

		function.module = target->modules.items[function.module];
		VEC_PUSH(&target->functions, profile_add_function(target->profile, &function));
	}
}

static int compare_first_calls(const void *left, const void *right, void *context)
{
	const struct first_call *calls = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return calls[a].time != calls[b].time ? COMPARE(calls[a].time, calls[b].time) :
						COMPARE(a, b);
}

static void add_process(const struct target *target, const struct process *process)
{
	AUTO_VEC u32_vec order = sorted_indices(process->first_calls.count, compare_first_calls,
						process->first_calls.items);

	VEC_FOR_EACH (item, &order)
		*item = target->functions.items[process->first_calls.items[*item].function];
	profile_add_process(target->profile, order.items, order.count);
}

static void add_first_call(struct process *process, uint32_t function, uint64_t time)
{
	uint64_t *position = map_at(&process->positions, function);

	if (!*position) {
		VEC_PUSH(&process->first_calls, (struct first_call){ time, function });
		*position = process->first_calls.count;
	}

	struct first_call *call = &process->first_calls.items[*position - 1];

	call->time = MIN(call->time, time);
}

void profile_builder_add_first_call(struct profile_builder *builder, uint32_t task,
				    uint32_t function, uint64_t time)
{
	add_first_call(find_process(builder, builder->task_processes.items[task]), function, time);
}

static void note_first_call(struct task_builder *task, uint32_t function, uint64_t time)
{
	if (task->builder->contents & PROFILE_SEQUENCES)
		add_first_call(find_process(task->builder, task->process), function, time);
	task->activations.items[function]++;
}

static void fill_arc_cache(struct profile_builder *builder, uint32_t arc, uint32_t caller)
{
	uint64_t *number = map_at(&builder->edge_numbers, map_pair(caller, arc));

	if (!*number) {
		VEC_PUSH(&builder->edges, (struct edge){ .sums.extremes = NO_EXTREMES,
							 .caller = caller,
							 .arc = arc });
		*number = builder->edges.count;
	}
	builder->arcs.items[arc] = (struct arc_cache){
		.caller = caller,
		.callee = builder->catalog->arcs.items[arc].function,
		.edge_number = *number,
	};
}

static struct edge *edge_of(struct profile_builder *builder, uint32_t caller, uint32_t arc)
{
	VEC_RESIZE(&builder->arcs, builder->catalog->arcs.count);
	if (builder->arcs.items[arc].caller != caller || !builder->arcs.items[arc].edge_number)
		fill_arc_cache(builder, arc, caller);
	return &builder->edges.items[builder->arcs.items[arc].edge_number - 1];
}

void profile_builder_add_sample(struct profile_builder *builder, const struct sample *sample)
{
	uint32_t function = builder->own ? sample_function(sample, builder->catalog) : NO_INDEX;

	if (sample->kind == SAMPLE_COUNT && sample->amount)
		edge_of(builder, sample->detail, sample->item)->counted_calls += sample->amount;
	else if (function != NO_INDEX)
		*map_at(&builder->samples, map_pair(function, sample->detail)) += sample->amount;
}

void profile_builder_add_lone_time(struct profile_builder *builder, const struct sample *sample)
{
	call_sums_add(&edge_of(builder, NO_INDEX, sample->item)->sums,
		      (struct ended_call){ NULL, sample->amount, sample->amount }, true, false);
}

/* Copies, since the compiler must assume that any store changes the originals. */
struct batch_state {
	struct task_builder *task;
	const struct arc_cache *arcs;
	struct edge *edges;
	uint32_t *activations;
};

SUM_STEP void open_call(void *user, struct summed_call *call, const struct event *event)
{
	struct batch_state *state = user;
	struct profile_builder *builder = state->task->builder;
	const struct arc_cache *arc = &state->arcs[event->arc];

	if (UNLIKELY(arc->caller != call[-1].group || !arc->edge_number)) {
		fill_arc_cache(builder, event->arc, call[-1].group);
		state->edges = builder->edges.items;
	}
	call->key = arc->edge_number - 1;
	call->group = arc->callee;
	__builtin_prefetch(&state->edges[call->key]);
	__builtin_prefetch(&state->edges[call->key].sums.extremes.self_max);
	if (UNLIKELY(!state->activations[call->group]++))
		note_first_call(state->task, call->group, event->time);
	if (UNLIKELY(builder->contents & PROFILE_CONTEXTS))
		call->spare = profile_add_context(
			builder->tree,
			&(struct profile_context){ call[-1].spare, call->key, call->is_call });
}

SUM_STEP void close_call(void *user, struct summed_call *call, struct ended_call ended)
{
	struct batch_state *state = user;
	struct edge *edge = &state->edges[call->key];

	if (UNLIKELY(ended.event->kind == EVENT_EXIT_ESTIMATED))
		edge->estimated_calls += call->is_call;
	call_sums_add(&edge->sums, ended, --state->activations[call->group] == 1, call->is_call);
}

static void consume(struct event_sink *sink, const struct event_batch *batch)
{
	struct task_builder *task = CONTAINER_OF(sink, struct task_builder, sink);
	struct profile_builder *builder = task->builder;

	VEC_RESIZE(&builder->arcs, builder->catalog->arcs.count);
	VEC_RESIZE(&task->activations, builder->catalog->functions.count);
	struct batch_state state = { task, builder->arcs.items, builder->edges.items,
				     task->activations.items };

	sum_events(&task->calls, batch, &state, open_call, close_call);
	if (batch->count)
		task->last_time = batch->events[batch->count - 1].time;
}

static void close_and_free_stack(struct task_builder *task, struct edge *edges)
{
	struct batch_state state = { task, .edges = edges, .activations = task->activations.items };
	const struct event end = { .time = task->last_time, .kind = EVENT_LEFT_OPEN };

	while (task->calls.stack.count > 1)
		sum_events(&task->calls, &(struct event_batch){ .events = &end, .count = 1 },
			   &state, open_call, close_call);
	VEC_FREE(&task->calls.stack);
	VEC_FREE(&task->activations);
}

static void finish(struct event_sink *sink)
{
	struct task_builder *task = CONTAINER_OF(sink, struct task_builder, sink);
	struct profile_builder *builder = task->builder;

	close_and_free_stack(task, builder->edges.items);
	LIST_REMOVE(task, link);
	count_new_tasks(builder);

	struct process *process = find_process(builder, task->process);

	if (--process->unfinished_tasks == 0) {
		copy_new_functions(&builder->ended, builder->catalog);
		add_process(&builder->ended, process);
		process_free(process);
		map_remove(&builder->processes, task->process);
	}
	free(task);
}

struct event_sink *profile_builder_task_sink(struct profile_builder *builder, uint32_t task_index)
{
	struct task_builder *task = NEW(struct task_builder);

	task->sink = (struct event_sink){ .consume = consume, .finish = finish };
	task->builder = builder;
	LIST_INSERT_HEAD(&builder->live_tasks, task, link);
	count_new_tasks(builder);
	task->process = builder->task_processes.items[task_index];
	task->calls.is_forked = builder->catalog->tasks.items[task_index].is_forked;
	VEC_PUSH(&task->calls.stack, { .group = NO_INDEX, .spare = NO_INDEX });
	return &task->sink;
}

static uint64_t to_ns(uint64_t ticks, double ns_per_tick)
{
	double ns = (double)ticks * ns_per_tick;

	return ns < 0x1p64 ? (uint64_t)ns : UINT64_MAX;
}

static struct function_stats edge_stats(const struct edge *edge, unsigned contents,
					double ns_per_tick)
{
	const struct call_sums *sums = &edge->sums;
	struct function_stats stats = { .calls = sums->calls + edge->counted_calls };

	if (!(contents & PROFILE_TIMES))
		return stats;
	stats.total = to_ns(sums->outermost_total, ns_per_tick);
	stats.nested_total = to_ns(sums->total, ns_per_tick);
	stats.self = to_ns(sums->self, ns_per_tick);
	/* Samples supply the time of counted calls. */
	stats.timed_calls = contents & PROFILE_OWN_TIMES && sums->calls ? stats.calls : sums->calls;
	stats.estimated_calls = edge->estimated_calls;
	if (sums->calls) {
		stats.total_range.min = to_ns(sums->extremes.total_min, ns_per_tick);
		stats.total_range.max = to_ns(sums->extremes.total_max, ns_per_tick);
		stats.self_range.min = to_ns(sums->extremes.self_min, ns_per_tick);
		stats.self_range.max = to_ns(sums->extremes.self_max, ns_per_tick);
	}
	return stats;
}

static uint32_t add_call(const struct target *target, const struct edge *edge,
			 const struct arc *arc, const struct function_stats *stats)
{
	bool has_site = !arc->is_tail_call && arc->caller_module != NO_INDEX;
	struct profile_call call = {
		.caller =
			edge->caller == NO_INDEX ? NO_INDEX : target->functions.items[edge->caller],
		.callee = target->functions.items[arc->function],
		.site_module = has_site ? target->modules.items[arc->caller_module] : NO_INDEX,
		.is_tail_call = arc->is_tail_call,
		.return_address = has_site ? arc->return_address : 0,
		.count = stats->calls,
		.total = stats->total,
		.self = stats->self,
	};

	return profile_add_call(target->profile, &call);
}

/* A copy of the edges as they would be if every task ended now. */
static struct edge *settled_edges(const struct profile_builder *builder)
{
	VEC(struct edge) edges = { 0 };

	VEC_APPEND(&edges, builder->edges.items, builder->edges.count);
	for (const struct task_builder *task = LIST_FIRST(&builder->live_tasks); task;
	     task = LIST_NEXT(task, link)) {
		struct task_builder copy = { .last_time = task->last_time };

		VEC_APPEND(&copy.calls.stack, task->calls.stack.items, task->calls.stack.count);
		VEC_APPEND(&copy.activations, task->activations.items, task->activations.count);
		close_and_free_stack(&copy, edges.items);
	}
	return edges.items;
}

static void add_waits_and_samples(const struct profile_builder *builder,
				  const struct target *target, double ns_per_tick)
{
	for (uint32_t function = 0; function < target->functions.count; function++) {
		struct waiting waiting = own_times_waiting(builder->own, function);

		profile_add_stats(
			target->profile, target->functions.items[function],
			&(struct function_stats){ .wait = to_ns(waiting.total, ns_per_tick),
						  .self_wait = to_ns(waiting.self, ns_per_tick) });
	}
	MAP_FOR_EACH (entry, &builder->samples) {
		const struct function *function =
			&builder->catalog->functions.items[entry->key >> 32];

		profile_add_sample(target->profile,
				   &(struct profile_block){
					   .module = target->modules.items[function->module],
					   .address = function->address + (uint32_t)entry->key,
					   .count = to_ns(entry->value, ns_per_tick) });
	}
}

struct profile *profile_builder_snapshot(const struct profile_builder *builder, double ns_per_tick)
{
	struct profile *profile = profile_new();
	struct target target = { .profile = profile };
	AUTO_FREE struct edge *edges = settled_edges(builder);
	AUTO_FREE uint32_t *calls = NEW_ARRAY(uint32_t, builder->edges.count);
	AUTO_FREE uint32_t *contexts = NEW_ARRAY(uint32_t, builder->tree->contexts.count);

	profile->contents = builder->contents;
	copy_new_functions(&target, builder->catalog);
	profile_merge(profile, builder->ended.profile, 1);
	MAP_FOR_EACH (entry, &builder->processes)
		add_process(&target, process_of(entry->value));

	for (size_t i = 0; i < builder->edges.count; i++) {
		const struct edge *edge = &edges[i];
		const struct arc *arc = &builder->catalog->arcs.items[edge->arc];
		struct function_stats stats = edge_stats(edge, builder->contents, ns_per_tick);

		profile_add_stats(profile, target.functions.items[arc->function], &stats);
		if (builder->contents & PROFILE_CALLS)
			calls[i] = add_call(&target, edge, arc, &stats);
	}
	for (size_t i = 0; i < builder->tree->contexts.count; i++) {
		struct profile_context context = builder->tree->contexts.items[i];

		context.parent = context.parent == NO_INDEX ? NO_INDEX : contexts[context.parent];
		context.call = calls[context.call];
		contexts[i] = profile_add_context(profile, &context);
	}
	if (builder->own)
		add_waits_and_samples(builder, &target, ns_per_tick);
	VEC_FREE(&target.modules);
	VEC_FREE(&target.functions);
	return profile;
}
