#include "utils/trace/format/window.h"

#include <sys/queue.h>

#include "utils/trace/format/chunk.h"

struct held_chunk {
	STAILQ_ENTRY(held_chunk) link;
	struct chunk_entry entry;
	byte_vec body;
};

struct task_window {
	/*
	 * The stack at the start of the chunk dropped last. In deep recursion a chunk stores only
	 * the top of its stack, and this has the rest.
	 */
	frame_stack floor;
	size_t chunks;
	bool has_ended;
};

struct window {
	uint64_t room;
	uint64_t used;
	uint64_t dropped_until;
	STAILQ_HEAD(, held_chunk) chunks; /* oldest first */
	VEC(struct task_window) tasks;
	struct codec codec;
	struct chunk scratch;
};

struct window *window_new(uint64_t size)
{
	struct window *window = NEW(struct window);

	window->room = size;
	STAILQ_INIT(&window->chunks);
	return window;
}

static uint64_t cost_of(const struct held_chunk *chunk)
{
	return sizeof(*chunk) + chunk->body.count;
}

static void raise_to_start(struct window *window, const struct held_chunk *chunk,
			   frame_stack *stack)
{
	if (!chunk_unpack(&window->scratch, &window->codec, &chunk->body, CHUNK_FRAMES + 1))
		return;
	stack->count = MIN(stack->count, window->scratch.first_frame);
	chunk_take_frames(&window->scratch, SIZE_MAX, stack);
}

static void forget_if_over(struct task_window *task)
{
	if (task->has_ended && !task->chunks)
		VEC_FREE(&task->floor);
}

static void drop_oldest(struct window *window)
{
	struct held_chunk *chunk = STAILQ_FIRST(&window->chunks);
	struct task_window *task = &window->tasks.items[chunk->entry.task];

	raise_to_start(window, chunk, &task->floor);
	window->dropped_until = MAX(window->dropped_until, MAX(chunk->entry.last_ticks, 1));
	task->chunks--;
	forget_if_over(task);
	STAILQ_REMOVE_HEAD(&window->chunks, link);
	window->used -= cost_of(chunk);
	VEC_FREE(&chunk->body);
	free(chunk);
}

void window_free(struct window *window)
{
	if (!window)
		return;
	while (!STAILQ_EMPTY(&window->chunks))
		drop_oldest(window);
	VEC_FOR_EACH (task, &window->tasks)
		VEC_FREE(&task->floor);
	VEC_FREE(&window->tasks);
	codec_free(&window->codec);
	chunk_free(&window->scratch);
	free(window);
}

void window_add(struct window *window, const struct chunk_entry *entry, const byte_vec *body)
{
	struct held_chunk *chunk = NEW(struct held_chunk);

	chunk->entry = *entry;
	VEC_APPEND(&chunk->body, body->items, body->count);
	while (window->used && window->used + cost_of(chunk) > window->room)
		drop_oldest(window);
	VEC_RESIZE(&window->tasks, MAX(window->tasks.count, entry->task + (size_t)1));
	window->tasks.items[entry->task].chunks++;
	window->used += cost_of(chunk);
	STAILQ_INSERT_TAIL(&window->chunks, chunk, link);
}

uint64_t window_dropped_until(const struct window *window)
{
	return window->dropped_until;
}

void window_end_task(struct window *window, uint32_t task)
{
	if (task >= window->tasks.count)
		return;
	window->tasks.items[task].has_ended = true;
	forget_if_over(&window->tasks.items[task]);
}

/* A chunk of no events with the stack at the start of `first`, dated from its oldest frame. */
static void write_stack(struct window *window, const struct held_chunk *first,
			struct trace_files *files)
{
	const frame_stack *floor = &window->tasks.items[first->entry.task].floor;
	AUTO_VEC frame_stack stack = { 0 };
	AUTO_VEC byte_vec body = { 0 };
	struct chunk chunk = { .start_ticks = first->entry.first_ticks, .token_size = 2 };

	VEC_APPEND(&stack, floor->items, floor->count);
	raise_to_start(window, first, &stack);
	if (!stack.count)
		return;
	chunk_put_frames(&chunk, &stack, 0);
	chunk_pack(&chunk, &window->codec, &body);
	chunk_free(&chunk);
	struct chunk_entry entry = {
		.task = first->entry.task,
		.first_ticks = stack.items[0].time,
		.last_ticks = first->entry.first_ticks,
	};

	files_add_chunk(files, entry, body.items, body.count);
}

void window_write(struct window *window, struct trace_files *files)
{
	AUTO_FREE bool *started = NEW_ARRAY(bool, window->tasks.count);

	for (const struct held_chunk *chunk = STAILQ_FIRST(&window->chunks); chunk;
	     chunk = STAILQ_NEXT(chunk, link)) {
		if (!started[chunk->entry.task])
			write_stack(window, chunk, files);
		started[chunk->entry.task] = true;
		files_add_chunk(files, chunk->entry, chunk->body.items, chunk->body.count);
	}
}
