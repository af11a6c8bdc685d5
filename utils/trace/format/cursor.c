/*
 * Reads one task's chunks, passing over those that the limits exclude and those that are damaged.
 * After such a jump it closes the frames that ended meanwhile and opens those that began.
 */
#include "utils/trace/event_buffer.h"
#include "utils/trace/format/decoder.h"
#include "utils/trace/format/reader.h"
#include "utils/trace/format/unpacker.h"

#define CHUNKS_WORTH_A_THREAD 32

/* A place in a task's list of chunks: `entry` has been read, and the next is at `next`. */
struct list_position {
	uint64_t next;
	struct chunk_entry entry;
};

struct chunk_cursor {
	struct event_cursor cursor;
	struct reader *reader;
	uint32_t task;
	struct walk_limits limits;
	struct list_position position;
	struct chunk_page page;
	bool owes_early_notes;
	bool has_started;
	uint64_t last_ns; /* of the events given */
	bool is_in_gap; /* damaged chunks in a row make one gap */
	u32_vec stack;
	struct decoder decoder;
	struct event_buffer made_up;
	struct unpacker *unpacker; /* or NULL */
	uint64_t unasked; /* the position of the first chunk that it has not been asked for */
	struct chunk_page later_page; /* for those */
};

static const struct chunk_entry *entry_at(struct chunk_cursor *cursor, uint64_t position)
{
	return reader_chunk(cursor->reader, cursor->task, position, &cursor->page);
}

static bool next_entry(struct chunk_cursor *cursor, struct list_position *position)
{
	const struct chunk_entry *entry = entry_at(cursor, position->next);

	if (entry)
		*position = (struct list_position){ position->next + 1, *entry };
	return entry;
}

static uint64_t ns_at(const struct chunk_cursor *cursor, uint64_t ticks)
{
	return clock_ns(&cursor->reader->clock, ticks);
}

static bool is_too_early(const struct chunk_cursor *cursor, const struct chunk_entry *entry)
{
	return ns_at(cursor, entry->last_ticks) < cursor->limits.from_ns;
}

/* Finds the last chunk before the range that has a whole stack. None before it can matter. */
static uint64_t find_start(struct chunk_cursor *cursor)
{
	uint64_t low = 0;
	uint64_t high = reader_chunk_count(cursor->reader, cursor->task);
	const struct chunk_entry *entry;

	while (high - low > 1) {
		uint64_t middle = low + (high - low) / 2;

		entry = entry_at(cursor, middle);
		*(entry && is_too_early(cursor, entry) ? &low : &high) = middle;
	}
	while (low && (entry = entry_at(cursor, low)) && entry->flags & CHUNK_PARTIAL_STACK)
		low--;
	return low;
}

static bool is_wanted(struct chunk_cursor *cursor, struct list_position position)
{
	bool has_notes = position.entry.flags & CHUNK_HAS_NOTES;

	/* One event past the range is what ends a walk, at whatever depth. */
	if (cursor->limits.to_ns &&
	    ns_at(cursor, position.entry.first_ticks) > cursor->limits.to_ns)
		return true;
	if (cursor->has_started)
		return !cursor->limits.depth ||
		       position.entry.min_depth < (uint64_t)cursor->limits.depth + has_notes;
	/* The chunk just before may end with the thread going to sleep. */
	return !is_too_early(cursor, &position.entry) ||
	       (has_notes && next_entry(cursor, &position) &&
		!is_too_early(cursor, &position.entry));
}

static bool unpack(struct chunk_cursor *cursor, const struct chunk_entry *entry,
		   size_t stream_count)
{
	struct reader *reader = cursor->reader;

	return block_read(reader->events, (struct block_place){ reader->trace->id, entry->offset },
			  &reader->block) &&
	       chunk_unpack(&cursor->decoder.chunk, &reader->codec, &reader->block, stream_count);
}

/* Asks for several at a time, since each time wakes a thread. */
static void ask_ahead(struct chunk_cursor *cursor, uint64_t position)
{
	uint64_t offsets[UNPACKER_CHUNKS];
	const struct chunk_entry *entry;
	size_t count = 0;

	if (cursor->unasked > position + UNPACKER_CHUNKS / 2)
		return;
	for (; cursor->unasked < position + UNPACKER_CHUNKS &&
	       (entry = reader_chunk(cursor->reader, cursor->task, cursor->unasked,
				     &cursor->later_page));
	     cursor->unasked++)
		offsets[count++] = entry->offset;
	unpacker_ask(cursor->unpacker, offsets, count);
}

static bool unpack_wanted(struct chunk_cursor *cursor, struct list_position wanted)
{
	struct reader *reader = cursor->reader;
	const struct walk_limits *limits = &cursor->limits;

	/* With these limits it wants every chunk in turn. */
	if (cursor->cursor.is_busiest && wanted.next == 1 && !limits->depth && !limits->from_ns &&
	    reader_chunk_count(reader, cursor->task) >= CHUNKS_WORTH_A_THREAD)
		cursor->unpacker = unpacker_start(reader->events, reader->trace->id);
	if (cursor->unpacker) {
		ask_ahead(cursor, wanted.next - 1);
		if (unpacker_take(cursor->unpacker, wanted.entry.offset, &cursor->decoder.chunk))
			return true;
	}
	return unpack(cursor, &wanted.entry, CHUNK_STREAMS);
}

static void make_up(struct chunk_cursor *cursor, struct event event)
{
	event.time = cursor->last_ns = MAX(event.time, cursor->last_ns);
	event_buffer_add(&cursor->made_up, event, (struct payload){ 0 });
}

static void close_frames(struct chunk_cursor *cursor, size_t depth)
{
	while (arc_stack_depth(&cursor->stack) > depth)
		make_up(cursor, (struct event){ .arc = VEC_POP(&cursor->stack),
						.kind = EVENT_EXIT_ESTIMATED });
}

/* Opens the frames that the stack of the unpacked chunk has above those still open. */
static bool open_frames(struct chunk_cursor *cursor)
{
	const struct chunk *chunk = &cursor->decoder.chunk;
	u32_vec *stack = &cursor->stack;
	AUTO_VEC frame_stack frames = { 0 };

	close_frames(cursor, chunk->start_depth);
	if (arc_stack_depth(stack) == chunk->start_depth)
		return true;
	if (arc_stack_depth(stack) < chunk->first_frame ||
	    !chunk_take_frames(chunk, cursor->reader->trace->catalog->arcs.count, &frames))
		return false;
	while (arc_stack_depth(stack) < chunk->start_depth) {
		struct event frame = frames.items[arc_stack_depth(stack) - chunk->first_frame];

		frame.time = ns_at(cursor, frame.time);
		make_up(cursor, frame);
		VEC_PUSH(stack, frame.arc);
	}
	return true;
}

static void note_loss(struct chunk_cursor *cursor, const struct chunk_entry *entry)
{
	trace_note_damage(cursor->reader->trace, EVENTS_FILE, entry->offset);
	if (!cursor->is_in_gap) {
		cursor->last_ns = MAX(cursor->last_ns, ns_at(cursor, entry->first_ticks));
		event_buffer_add_gap(&cursor->made_up, cursor->last_ns, 0);
	}
	cursor->is_in_gap = true;
	cursor->decoder.failed = false;
	cursor->decoder.position = cursor->decoder.chunk.events = 0;
	close_frames(cursor, entry->min_depth);
}

/*
 * Moves to the next chunk that is wanted, and starts decoding it. Deep in a recursion its stack is
 * partial, and is built up from the last chunk before it that has a whole one.
 */
static bool start_next_chunk(struct chunk_cursor *cursor)
{
	struct list_position wanted = cursor->position;
	struct list_position restart = cursor->position;
	uint32_t untouched = UINT32_MAX;
	uint32_t lowest = UINT32_MAX;

	for (struct list_position before = wanted;; before = wanted) {
		if (!next_entry(cursor, &wanted)) {
			bool has_skipped = wanted.next != cursor->position.next;

			cursor->cursor.end_ns =
				MAX(cursor->last_ns,
				    has_skipped ? ns_at(cursor, wanted.entry.last_ticks) : 0);
			return false;
		}
		if (!(wanted.entry.flags & CHUNK_PARTIAL_STACK)) {
			restart = before;
			untouched = lowest;
		}
		if (is_wanted(cursor, wanted))
			break;
		lowest = MIN(lowest, wanted.entry.min_depth);
	}
	close_frames(cursor, untouched);
	while (next_entry(cursor, &restart) && restart.next < wanted.next) {
		if (unpack(cursor, &restart.entry, CHUNK_FRAMES + 1) && open_frames(cursor))
			close_frames(cursor, restart.entry.min_depth);
		else
			note_loss(cursor, &restart.entry);
	}
	cursor->position = wanted;
	cursor->has_started = !is_too_early(cursor, &wanted.entry);
	if (unpack_wanted(cursor, wanted) && open_frames(cursor)) {
		decoder_start(&cursor->decoder, &cursor->reader->clock,
			      cursor->reader->trace->catalog->arcs.count);
		cursor->is_in_gap = false;
	} else {
		note_loss(cursor, &wanted.entry);
	}
	return true;
}

static void give_early_notes(struct chunk_cursor *cursor)
{
	struct event_batch notes =
		event_buffer_batch(&cursor->reader->early_notes.items[cursor->task]);

	event_buffer_add_batch(&cursor->made_up, &notes);
	VEC_FOR_EACH (note, &cursor->made_up.events)
		note->time = cursor->last_ns = MAX(ns_at(cursor, note->time), cursor->last_ns);
	cursor->owes_early_notes = false;
}

static bool read_batch(struct event_cursor *base, struct event_batch *batch)
{
	struct chunk_cursor *cursor = CONTAINER_OF(base, struct chunk_cursor, cursor);

	event_buffer_clear(&cursor->made_up);
	if (UNLIKELY(cursor->owes_early_notes))
		give_early_notes(cursor);
	while (!cursor->made_up.events.count) {
		*batch =
			decoder_next(&cursor->decoder, &cursor->stack, cursor->last_ns, base->lent);
		if (batch->count) {
			cursor->last_ns = batch->events[batch->count - 1].time;
			return true;
		}
		if (cursor->decoder.failed) {
			note_loss(cursor, &cursor->position.entry);
		} else if (!start_next_chunk(cursor)) {
			decoder_free(&cursor->decoder);
			return false;
		}
	}
	*batch = event_buffer_batch(&cursor->made_up);
	return true;
}

static bool next(struct event_cursor *base, struct event_batch *batch)
{
	struct chunk_cursor *cursor = CONTAINER_OF(base, struct chunk_cursor, cursor);
	bool has_batch = read_batch(base, batch);

	base->open_arcs = cursor->stack.items + 1;
	base->open_count = arc_stack_depth(&cursor->stack);
	return has_batch;
}

static void close_cursor(struct event_cursor *base)
{
	struct chunk_cursor *cursor = CONTAINER_OF(base, struct chunk_cursor, cursor);

	if (cursor->unpacker)
		unpacker_free(cursor->unpacker);
	decoder_free(&cursor->decoder);
	event_buffer_free(&cursor->made_up);
	VEC_FREE(&cursor->stack);
	free(cursor);
}

struct event_cursor *reader_open_cursor(struct trace_source *source, uint32_t task,
					const struct walk_limits *limits)
{
	struct chunk_cursor *cursor = NEW(struct chunk_cursor);

	cursor->cursor = (struct event_cursor){ .next = next, .close = close_cursor };
	cursor->reader = CONTAINER_OF(source, struct reader, source);
	cursor->task = task;
	cursor->limits = *limits;
	cursor->owes_early_notes = limits->all_notes;
	if (limits->from_ns)
		cursor->position.next = find_start(cursor);
	VEC_PUSH(&cursor->stack, NO_INDEX);
	return &cursor->cursor;
}
