/* The tasks of a ring: its thread, and a child of vfork that borrows it. */
#include "utils/record/rebuild/stream_state.h"

#include "utils/record/rebuild/stream.h"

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
	lock_names_free(&streams->lock_names);
	namer_free(&streams->namer);
}

/* The task and the ring come in either order. */
static void start_counters(struct stream *stream)
{
	if (stream->ring && stream->own.sink)
		stream->counters = counters_new(stream->streams->throttle, stream->ring,
						stream->own.task, &stream->modules);
}

void stream_use_counters(struct stream *stream, struct ring *ring)
{
	stream->ring = stream->streams->throttle ? ring : NULL;
	start_counters(stream);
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
			   .sites = &stream->process->sites,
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

bool stream_start_task(struct stream *stream, uint64_t time, bool gives_up)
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
	start_counters(stream);
	return true;
}

void stream_take_up_held(struct stream *stream)
{
	struct event_buffer *held = &stream->current->held;

	if (!held->events.count)
		return;
	struct event_batch batch = event_buffer_batch(held);

	event_buffer_add_batch(&stream->streams->out, &batch);
	event_buffer_clear(held);
}

void stream_pass_on(struct stream *stream, bool may_hold)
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

void stream_finish_task(struct stream *stream)
{
	struct task_state *state = stream->current;

	stream_pass_on(stream, false);
	state->sink->finish(state->sink);
	stream->streams->calls += state->stack.calls;
	call_stack_free(&state->stack);
	task_values_free(&state->values);
	event_buffer_free(&state->held);
}

void stream_give_back(struct stream *stream)
{
	if (stream->current == &stream->own)
		return;
	stream_finish_task(stream);
	stream->current = &stream->own;
}

/* Shows the current task, which may be a vfork child, where its process has the module. */
static void place_for_task(struct stream *stream, uint32_t module, uint64_t load_bias)
{
	struct catalog *catalog = stream->streams->namer.catalog;
	uint32_t process = catalog->tasks.items[stream->current->task].process;

	catalog_place_module(catalog, (struct placement){ process, module, load_bias });
}

void stream_lend(struct stream *stream, uint64_t time, int32_t child)
{
	stream_give_back(stream);
	stream_pass_on(stream, false);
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

void stream_keep_last_stack(struct stream *stream, int signal)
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

void stream_keep_fork_stack(struct stream *stream, uint32_t token)
{
	const frame_vec *frames = &stream->current->stack.frames;
	frame_vec *copy = NEW(frame_vec);

	VEC_APPEND(copy, frames->items, frames->count);
	free_frames(take_fork_stack(stream->streams, token));
	*map_at(&stream->streams->fork_stacks, token) = (uintptr_t)copy;
}

void stream_place_module(struct stream *stream, uint32_t module, uint64_t load_bias)
{
	const uint64_t *placed = map_find(&stream->process->load_biases, module);

	if (placed && *placed == load_bias)
		return;
	*map_at(&stream->process->load_biases, module) = load_bias;
	catalog_place_module(stream->streams->namer.catalog,
			     (struct placement){ stream->process->index, module, load_bias });
	place_for_task(stream, module, load_bias);
}
