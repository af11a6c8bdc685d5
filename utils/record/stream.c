#include "utils/record/stream.h"

#include "utils/record/scheduler.h"
#include "utils/record/values.h"

/* Small enough for the events to stay in the first-level cache on their way to the sink. */
#define BATCH_SIZE ((size_t)512)

struct task_state {
	uint32_t task;
	int32_t tid;
	struct event_sink *sink; /* NULL until the task has started */
	struct call_stack stack;
	struct task_values values;
	bool is_leaving_vfork; /* a child whose first event is yet to come */
	struct event_buffer held; /* see call_stack_ends_in_library_call() */
};

struct stream {
	struct streams *streams;
	struct ring_owner owner;
	struct process *process;
	struct task_state own, vfork_child;
	struct task_state *current;
	uint64_t exit_time; /* or 0 */
	bool has_crashed;
	bool is_damaged; /* so nothing is worth waiting for */
	bool is_in_gap;
};

static void free_frames(frame_vec *frames)
{
	if (frames)
		VEC_FREE(frames);
	free(frames);
}

void streams_free(struct streams *streams)
{
	processes_free(&streams->processes);
	MAP_FOR_EACH (entry, &streams->fork_stacks)
		free_frames((frame_vec *)(uintptr_t)entry->value);
	map_free(&streams->fork_stacks);
	event_buffer_free(&streams->out);
	namer_free(&streams->namer);
}

struct stream *stream_open(struct streams *streams, const struct ring_owner *owner)
{
	struct stream *stream = NEW(struct stream);

	stream->streams = streams;
	stream->owner = *owner;
	stream->owner.name[sizeof(owner->name) - 1] = '\0';
	stream->process = processes_get(&streams->processes, owner);
	stream->process->stream_count++;
	stream->current = &stream->own;
	stream->own.task = NO_INDEX;
	return stream;
}

uint32_t stream_task(const struct stream *stream)
{
	return stream->own.task;
}

static void start_task(struct stream *stream, struct task task, uint64_t time,
		       const frame_vec *inherited)
{
	struct streams *streams = stream->streams;
	struct task_state *state = stream->current;

	task.name = stream->owner.name;
	task.executable = namer_module(&streams->namer, stream->owner.executable, true);
	*state = (struct task_state){
		.task = catalog_add_task(streams->namer.catalog, &task),
		.tid = task.tid,
		.stack = { .catalog = streams->namer.catalog,
			   .fibers = &stream->process->fibers,
			   .out = &streams->out,
			   .estimates_all = streams->estimates_returns },
	};
	state->sink = streams->sink_for_task(streams->context, state->task);
	call_stack_start(&state->stack, time, inherited);
}

static frame_vec *take_fork_stack(struct streams *streams, uint32_t token)
{
	const uint64_t *kept = map_find(&streams->fork_stacks, token);
	frame_vec *frames = kept ? (frame_vec *)(uintptr_t)*kept : NULL;

	map_remove(&streams->fork_stacks, token);
	return frames;
}

/* A child's return from fork() takes no time: until then it ran only libmcount's code. */
static uint64_t start_time(const struct ring_owner *owner, const struct ring_cell *cells,
			   size_t count)
{
	for (size_t at = 0; owner->fork_token && at < count;) {
		struct ring_cell cell = *(const volatile struct ring_cell *)&cells[at];

		if (cell.code % RING_CODE_UNIT <= RING_PAIRED_EXIT)
			return cell.time;
		at += 1 + cell.code / RING_CODE_UNIT;
	}
	return owner->start_time;
}

static bool start_own_task(struct stream *stream, uint64_t time, bool gives_up)
{
	const struct ring_owner *owner = &stream->owner;
	frame_vec *inherited = take_fork_stack(stream->streams, owner->fork_token);

	if (owner->fork_token && !inherited && !gives_up)
		return false;
	start_task(stream,
		   (struct task){ .tid = owner->tid,
				  .pid = owner->pid,
				  .parent_pid = owner->parent_pid,
				  .process = stream->process->index,
				  .is_forked = owner->is_forked },
		   time, inherited);
	free_frames(inherited);
	return true;
}

/* The events gather in the streams' one buffer between these two. */
static void take_up_held(struct stream *stream)
{
	struct event_buffer *held = &stream->current->held;

	if (!held->events.count)
		return;
	struct event_batch batch = event_buffer_batch(held);

	event_buffer_add_batch(&stream->streams->out, &batch);
	event_buffer_clear(held);
}

static void pass_on(struct stream *stream, bool may_hold)
{
	struct task_state *state = stream->current;
	struct event_batch batch = event_buffer_batch(&stream->streams->out);

	if (may_hold && call_stack_ends_in_library_call(&state->stack)) {
		struct event_batch last = { &batch.events[--batch.count], 1, batch.payloads };

		event_buffer_add_batch(&state->held, &last);
	}
	if (batch.count)
		state->sink->consume(state->sink, &batch);
	event_buffer_clear(&stream->streams->out);
}

static void finish_task(struct stream *stream)
{
	struct task_state *state = stream->current;

	pass_on(stream, false);
	state->sink->finish(state->sink);
	stream->streams->calls += state->stack.calls;
	call_stack_free(&state->stack);
	task_values_free(&state->values);
	event_buffer_free(&state->held);
}

static void give_back(struct stream *stream)
{
	if (stream->current == &stream->own)
		return;
	finish_task(stream);
	stream->current = &stream->own;
}

/* Shows the current task, which may be a vfork child, where its process has the module. */
static void place_for_task(struct stream *stream, uint32_t module, uint64_t load_bias)
{
	struct catalog *catalog = stream->streams->namer.catalog;
	uint32_t process = catalog->tasks.items[stream->current->task].process;

	catalog_place_module(catalog, (struct placement){ process, module, load_bias });
}

static void lend(struct stream *stream, uint64_t time, int32_t child)
{
	give_back(stream);
	pass_on(stream, false);
	stream->current = &stream->vfork_child;
	start_task(stream,
		   (struct task){ .tid = child,
				  .pid = child,
				  .parent_pid = stream->owner.pid,
				  .process = stream->streams->processes.count++,
				  .is_forked = true },
		   time, &stream->own.stack.frames);
	MAP_FOR_EACH (entry, &stream->process->load_biases)
		place_for_task(stream, (uint32_t)entry->key, entry->value);
}

static void keep_last_stack(struct stream *stream, int signal)
{
	const struct call_stack *stack = &stream->current->stack;
	struct last_stack *last = &stream->streams->last_stack;

	if (last->signal || (!signal && stack->time < last->time))
		return;
	*last = (struct last_stack){
		stream->current->tid, signal, stack->time, stack->frames.count - 1, { 0 }
	};
	for (size_t i = 0; i < MIN(last->depth, COUNT_OF(last->arcs)); i++)
		last->arcs[i] = stack->frames.items[last->depth - i].arc;
}

static void keep_fork_stack(struct stream *stream, uint32_t token)
{
	const frame_vec *frames = &stream->current->stack.frames;
	frame_vec *copy = NEW(frame_vec);

	VEC_APPEND(copy, frames->items, frames->count);
	free_frames(take_fork_stack(stream->streams, token));
	*map_at(&stream->streams->fork_stacks, token) = (uintptr_t)copy;
}

static bool place_module(struct stream *stream, uint32_t handle, const void *body, size_t size)
{
	struct namer *namer = &stream->streams->namer;
	uint32_t module = namer_module(namer, handle, false);

	if (!size || module == NO_INDEX)
		return false;
	uint64_t load_bias = *(const volatile uint64_t *)body;

	*map_at(&stream->process->load_biases, module) = load_bias;
	catalog_place_module(namer->catalog,
			     (struct placement){ stream->process->index, module, load_bias });
	place_for_task(stream, module, load_bias);
	return true;
}

/* False if it makes no sense. */
static bool obey(struct stream *stream, struct ring_cell cell, const void *body, size_t size)
{
	struct call_stack *stack = &stream->current->stack;

	switch (cell.code % RING_CODE_UNIT) {
	case RING_PADDING:
		break;
	case RING_LINK:
		return process_define_link(stream->process, &stream->streams->namer, body, size);
	case RING_EXITING:
		stream->exit_time = cell.time;
		break;
	case RING_MODULE:
		return place_module(stream, cell.slot, body, size);
	case RING_UNWOUND:
		call_stack_unwound(stack, cell.time);
		break;
	case RING_RELEASED:
		call_stack_released(stack, cell.slot);
		break;
	case RING_JUMPED:
		task_values_drop_waiting(&stream->current->values);
		call_stack_jumped(stack, cell.time, cell.slot);
		break;
	case RING_SWITCHED:
		stack->has_switched = true;
		break;
	case RING_STACK:
		if (size)
			fibers_add_range(stack->fibers, cell.slot, *(const uint32_t *)body);
		return size;
	case RING_FORKING:
		keep_fork_stack(stream, cell.slot);
		break;
	case RING_BORROWED:
		lend(stream, cell.time, (int32_t)cell.slot);
		stream->current->is_leaving_vfork =
			call_stack_vfork_returned(&stream->current->stack, cell.time);
		break;
	case RING_GIVEN_BACK:
		give_back(stream);
		call_stack_vfork_returned(&stream->current->stack, cell.time);
		break;
	case RING_ARGUMENTS:
	case RING_RESULT:
		return task_values_receive(&stream->current->values, stack, cell, body, size);
	case RING_CRASHED:
		stream->has_crashed = true;
		if (stream->owner.pid != stream->streams->watched_pid) {
			stream->streams->crashed_pid = stream->owner.pid;
			stream->streams->crash_signal = (int)cell.slot;
		}
		keep_last_stack(stream, (int)cell.slot);
		break;
	default:
		return false;
	}
	return true;
}

static void add_gap(struct stream *stream)
{
	if (!stream->is_in_gap)
		event_buffer_add_gap(&stream->streams->out, stream->current->stack.time, 0);
	stream->is_in_gap = stream->is_damaged = true;
	stream->streams->damaged_cells++;
}

/* Deals with a cell that the call stack would not take. Gives the number of cells used. */
static size_t take_other(struct stream *stream, const struct ring_cell *cells, size_t count,
			 bool gives_up)
{
	struct ring_cell cell = *(const volatile struct ring_cell *)cells;
	uint32_t type = cell.code % RING_CODE_UNIT, body_cells = cell.code / RING_CODE_UNIT;

	if (type > RING_PAIRED_EXIT) {
		struct task_state *state = stream->current;
		size_t taken =
			state->values.waiting.count || state->is_leaving_vfork ?
				0 :
				task_values_take_calls(&state->values, &stream->streams->namer,
						       &state->stack, &stream->process->links,
						       cells, count, BATCH_SIZE);

		stream->is_in_gap &= !taken;
		if (taken)
			return taken;
		if (body_cells < count &&
		    obey(stream, cell, cells + 1, body_cells * RING_CELL_SIZE))
			return 1 + body_cells;
	} else if (!gives_up && !stream->is_damaged) {
		return 0;
	} else if (type == RING_EXIT) {
		return 1; /* of a frame from before a raw fork, or a second return */
	}
	add_gap(stream);
	return 1;
}

/* As from fork(), a child's return takes no time. `start` is when the child began. */
static void leave_vfork(struct stream *stream, size_t first_event, uint64_t start)
{
	struct event_buffer *out = &stream->streams->out;

	stream->current->is_leaving_vfork = false;
	if (first_event < out->events.count && out->events.items[first_event].kind == EVENT_EXIT)
		out->events.items[first_event].time = start;
}

size_t stream_feed(struct stream *stream, const struct ring_cell *cells, size_t count,
		   size_t enough, bool gives_up)
{
	size_t taken = 0;

	if (!stream->own.sink &&
	    !start_own_task(stream, start_time(&stream->owner, cells, count), gives_up))
		return 0;
	take_up_held(stream);
	while (taken < MIN(count, enough)) {
		struct task_values *values = &stream->current->values;
		size_t wanted = values->waiting.count ? 1 : MIN(count - taken, BATCH_SIZE);
		size_t first_event = stream->streams->out.events.count;
		uint64_t time_before = stream->current->stack.time;
		size_t step = call_stack_take(&stream->current->stack, &stream->process->links,
					      cells + taken, wanted);

		if (step && stream->current->is_leaving_vfork)
			leave_vfork(stream, first_event, time_before);
		if (step && values->waiting.count)
			task_values_attach(values, &stream->streams->namer, &stream->current->stack,
					   cells[taken], first_event);
		stream->is_in_gap &= !step;
		taken += step;
		if (step < wanted) {
			step = take_other(stream, cells + taken, count - taken, gives_up && !taken);
			taken += step;
			if (!step)
				break;
		}
		if (stream->streams->out.events.count >= BATCH_SIZE) {
			pass_on(stream, true);
			take_up_held(stream);
		}
	}
	pass_on(stream, true);
	return taken;
}

void stream_flush(struct stream *stream)
{
	if (!stream->current->held.events.count)
		return;
	take_up_held(stream);
	call_stack_let_library_call_go(&stream->current->stack);
	pass_on(stream, false);
}

void stream_note_damage(struct stream *stream)
{
	stream_feed(stream, NULL, 0, 0, true);
	stream_flush(stream);
	add_gap(stream);
	pass_on(stream, false);
}

static uint64_t end_time(const struct stream *stream)
{
	struct scheduler *scheduler = stream->streams->scheduler;

	if (stream->exit_time || !scheduler)
		return stream->exit_time;
	return scheduler_exit_time(scheduler, stream->own.tid, stream->own.task);
}

void stream_close(struct stream *stream, bool was_killed)
{
	if (stream->own.sink) {
		take_up_held(stream);
		give_back(stream);
		if (stream->owner.pid == stream->streams->watched_pid &&
		    stream->own.stack.frames.count > 1)
			keep_last_stack(stream, 0);
		if (!was_killed && !stream->has_crashed)
			call_stack_close_estimated(&stream->own.stack, end_time(stream));
		finish_task(stream);
	}
	stream->process->stream_count--;
	free(stream);
}
