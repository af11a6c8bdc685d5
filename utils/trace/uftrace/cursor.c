/*
 * Reads a thread's file. Its records need not balance: a forked child starts with an exit, longjmp
 * leaves frames with none, and a library call into traced code has two. The depth in each record
 * says how to make properly nested events of them.
 */
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "utils/base/bytes.h"
#include "utils/base/text.h"
#include "utils/trace/event_buffer.h"
#include "utils/trace/format/directory.h"
#include "utils/trace/uftrace/data.h"
#include "utils/trace/uftrace/record.h"

#define READ_SIZE (32 * KIB)
/* A record with the longest payload that uftrace writes, and the one after it. */
#define LOOKAHEAD (4 * KIB)
#define BATCH_EVENTS 1024
#define FIRST_BUILT_IN_EVENT 100001
#define EVENT_WATCH_CPU 100011

struct thread_cursor {
	struct event_cursor cursor;
	struct uf_data *data;
	uint32_t index;
	struct uf_task *task;
	char *file_name;
	byte_vec bytes;
	struct cursor in; /* what is left of them */
	uint64_t file_offset; /* of their end */
	bool is_at_end_of_file;
	bool is_done;
	bool is_prescan;
	bool has_started;
	uf_frame_vec frames;
	u32_vec stack; /* the arcs of those that are not hidden */
	uf_frame_vec outer_frames; /* that returned with no entry, innermost first */
	uint64_t first_ns;
	uint64_t lost;
	int64_t lowest_depth; /* of any record so far */
	const struct uf_perf_event *perf; /* the next one */
	size_t perf_left;
	bool all_notes; /* see walk_limits */
	byte_vec payload;
	struct event_buffer out;
};

static uint64_t position_of(const struct thread_cursor *cursor)
{
	return cursor->file_offset - cursor_left(&cursor->in);
}

/* Opens the file each time, so that a thousand threads take no thousand descriptors. */
static void read_more(struct thread_cursor *cursor)
{
	struct trace *trace = cursor->data->trace;
	uint64_t position = position_of(cursor);
	int fd = openat(trace->directory, cursor->file_name, OPEN_TO_READ);

	VEC_RESERVE(&cursor->bytes, READ_SIZE);
	ssize_t size = fd < 0 ? 0 : pread(fd, cursor->bytes.items, READ_SIZE, (off_t)position);

	if (size < 0 || (fd < 0 && errno != ENOENT))
		trace_note_damage(trace, cursor->file_name, position);
	if (fd >= 0)
		close(fd);
	cursor->in = cursor_of(cursor->bytes.items, (size_t)MAX(size, 0));
	cursor->file_offset = position + cursor_left(&cursor->in);
	cursor->is_at_end_of_file = size < (ssize_t)READ_SIZE;
}

static uint64_t advance_time(struct thread_cursor *cursor, uint64_t time)
{
	return cursor->cursor.end_ns = MAX(cursor->cursor.end_ns, time);
}

/* Gives the event whatever cursor->payload holds. */
static void emit(struct thread_cursor *cursor, uint64_t time, uint32_t arc, enum event_kind kind)
{
	event_buffer_add(&cursor->out, (struct event){ advance_time(cursor, time), arc, kind, 0 },
			 payload_of(&cursor->payload));
	cursor->payload.count = 0;
}

static void open_frame(struct thread_cursor *cursor, struct uf_frame frame, uint64_t time,
		       enum event_kind kind)
{
	VEC_PUSH(&cursor->frames, frame);
	if (frame.is_hidden)
		return;
	VEC_PUSH(&cursor->stack, frame.arc);
	emit(cursor, time, frame.arc, kind);
}

static void close_frame(struct thread_cursor *cursor, uint64_t time, enum event_kind kind)
{
	if (!VEC_POP(&cursor->frames).is_hidden)
		emit(cursor, time, VEC_POP(&cursor->stack), kind);
}

static void unwind_to(struct thread_cursor *cursor, int64_t depth, uint64_t time)
{
	while (cursor->frames.count && VEC_LAST(&cursor->frames).depth >= depth)
		close_frame(cursor, time, EVENT_UNWIND);
}

/* A record keeps only the low bits of its depth. */
static int64_t full_depth(const struct thread_cursor *cursor, const struct uf_record *record)
{
	int64_t above_top = cursor->frames.count ? VEC_LAST(&cursor->frames).depth + 1 : 0;
	int64_t depth = above_top - ((above_top - record->depth) & (UF_DEPTH_RANGE - 1));

	return depth < 0 ? record->depth : depth;
}

static const struct function *function_of(const struct thread_cursor *cursor, uint32_t arc)
{
	const struct catalog *catalog = cursor->data->trace->catalog;

	return catalog_callee(catalog, arc);
}

static uint32_t arc_of(const struct thread_cursor *cursor, const struct uf_record *record)
{
	return uf_arc_at(cursor->data, cursor->task->session, record->address, record->time);
}

static bool take_values(struct thread_cursor *cursor, const struct uf_record *record, uint32_t arc)
{
	if (!record->has_payload)
		return true;
	struct uf_place place = { cursor->task->session, record->time,
				  cursor->data->trace->catalog->arcs.items[arc].function,
				  record->kind == UF_EXIT };

	return uf_take_values(cursor->data, &place, &cursor->in,
			      cursor->is_prescan ? NULL : &cursor->payload);
}

/* Whether the next record enters the very function that this library call is to. */
static bool is_doubled(const struct thread_cursor *cursor, uint32_t arc)
{
	struct uf_record next;

	if (!function_of(cursor, arc)->library || !uf_peek_record(&cursor->in, &next) ||
	    next.kind != UF_ENTRY)
		return false;
	const struct function *callee = function_of(cursor, arc_of(cursor, &next));

	return !callee->library && !strcmp(callee->name, function_of(cursor, arc)->name);
}

static bool is_fork(const struct function *function)
{
	return function->library &&
	       (text_ends_with(function->name, "fork") || !strcmp(function->name, "daemon"));
}

static bool take_entry(struct thread_cursor *cursor, const struct uf_record *record)
{
	struct uf_frame frame = { record->address, full_depth(cursor, record),
				  arc_of(cursor, record), false };

	unwind_to(cursor, frame.depth, record->time);
	if (!take_values(cursor, record, frame.arc))
		return false;
	frame.is_hidden = is_doubled(cursor, frame.arc);
	open_frame(cursor, frame, record->time, EVENT_ENTER);
	cursor->lowest_depth = MIN(cursor->lowest_depth, frame.depth);
	if (cursor->is_prescan && is_fork(function_of(cursor, frame.arc))) {
		struct uf_fork fork = { .time = record->time };

		fork.pid = cursor->data->trace->catalog->tasks.items[cursor->index].pid;
		VEC_APPEND(&fork.stack, cursor->frames.items, cursor->frames.count);
		VEC_PUSH(&cursor->data->forks, fork);
	}
	return true;
}

static bool take_exit(struct thread_cursor *cursor, const struct uf_record *record)
{
	int64_t depth = full_depth(cursor, record);

	unwind_to(cursor, depth + 1, record->time);
	const struct uf_frame *top = cursor->frames.count ? &VEC_LAST(&cursor->frames) : NULL;

	if (top && top->depth == depth && top->address == record->address) {
		if (!take_values(cursor, record, top->arc))
			return false;
		close_frame(cursor, record->time, EVENT_EXIT);
		return true;
	}
	/* The second return of setjmp(), or that of a frame whose entry was not recorded. */
	struct uf_frame frame = { record->address, depth, arc_of(cursor, record), false };

	advance_time(cursor, record->time);
	unwind_to(cursor, depth, record->time);
	if (cursor->is_prescan && depth < cursor->lowest_depth)
		VEC_PUSH(&cursor->outer_frames, frame);
	cursor->lowest_depth = MIN(cursor->lowest_depth, depth);
	return take_values(cursor, record, frame.arc);
}

static bool take_event(struct thread_cursor *cursor, const struct uf_record *record)
{
	static const enum note_kind counters[] = { NOTE_READ_STATM, NOTE_READ_PAGE_FAULT,
						   NOTE_DIFF_STATM, NOTE_DIFF_PAGE_FAULT };
	size_t size = record->has_payload ? (size_t)cursor_fixed(&cursor->in, 2) : 0;
	const uint8_t *bytes =
		record->has_payload ? cursor_bytes(&cursor->in, ALIGN_UP(size + 2, 8) - 2) : NULL;
	struct cursor in = cursor_of(bytes, bytes ? size : 0);

	if (record->address - FIRST_BUILT_IN_EVENT < COUNT_OF(counters)) {
		payload_put_note(&cursor->payload,
				 counters[record->address - FIRST_BUILT_IN_EVENT]);
		while (cursor_left(&in) >= sizeof(uint64_t))
			payload_put_number(&cursor->payload,
					   (int64_t)cursor_fixed(&in, sizeof(uint64_t)));
	} else {
		AUTO_FREE char *text =
			record->address == EVENT_WATCH_CPU ?
				format_string("watch:cpu (cpu=%d)", (int)cursor_fixed(&in, 4)) :
				format_string("uftrace event %" PRIu64, record->address);

		payload_put_note(&cursor->payload, NOTE_COMMENT);
		payload_put_string(&cursor->payload, text);
	}
	emit(cursor, record->time, 0, EVENT_NOTE);
	return !cursor->in.failed;
}

static bool is_wanted(const struct thread_cursor *cursor, const struct uf_perf_event *event)
{
	if (cursor->frames.count)
		return !event->is_exec;
	return cursor->all_notes && event->time >= cursor->task->since_ns;
}

static void merge_perf_events(struct thread_cursor *cursor, uint64_t before_ns)
{
	for (; cursor->perf_left && cursor->perf->time < before_ns;
	     cursor->perf++, cursor->perf_left--) {
		if (!is_wanted(cursor, cursor->perf))
			continue;
		payload_put_note(&cursor->payload, cursor->perf->kind);
		if (cursor->perf->name)
			payload_put_string(&cursor->payload, cursor->perf->name);
		emit(cursor, cursor->perf->time, 0, EVENT_NOTE);
	}
}

/* A child that starts by returning from fork() has the stack that its parent called that with. */
static void inherit_from_parent(struct thread_cursor *cursor, const struct uf_record *first)
{
	const struct uf_data *data = cursor->data;
	const struct task *task = &data->trace->catalog->tasks.items[cursor->index];
	const struct uf_fork *latest = NULL;

	VEC_FOR_EACH (fork, &data->forks) {
		if (fork->pid == task->parent_pid && fork->time <= first->time &&
		    VEC_LAST(&fork->stack).address == first->address &&
		    VEC_LAST(&fork->stack).depth % UF_DEPTH_RANGE == first->depth &&
		    (!latest || fork->time > latest->time))
			latest = fork;
	}
	if (latest)
		VEC_APPEND(&cursor->task->inherited, latest->stack.items, latest->stack.count);
}

static void start(struct thread_cursor *cursor, const struct uf_record *first)
{
	if (cursor->is_prescan && first->kind == UF_EXIT)
		inherit_from_parent(cursor, first);
	merge_perf_events(cursor, first->time);
	VEC_FOR_EACH (frame, &cursor->task->inherited) {
		open_frame(cursor, *frame, first->time, EVENT_INHERIT);
		cursor->lowest_depth = MIN(cursor->lowest_depth, frame->depth);
	}
	cursor->first_ns = advance_time(cursor, first->time);
	cursor->has_started = true;
}

static bool take_record(struct thread_cursor *cursor, const struct uf_record *record)
{
	if (!cursor->has_started && record->kind != UF_LOST)
		start(cursor, record);
	cursor->payload.count = 0;
	merge_perf_events(cursor, record->time);
	cursor->in.at += UF_RECORD_SIZE;
	switch (record->kind) {
	case UF_ENTRY:
		return take_entry(cursor, record);
	case UF_EXIT:
		return take_exit(cursor, record);
	case UF_EVENT:
		return take_event(cursor, record);
	case UF_LOST:
		cursor->lost += record->address;
		if (cursor->has_started)
			event_buffer_add_gap(&cursor->out, advance_time(cursor, record->time),
					     record->address);
	}
	return true;
}

static bool next(struct event_cursor *base, struct event_batch *batch)
{
	struct thread_cursor *cursor = CONTAINER_OF(base, struct thread_cursor, cursor);
	struct uf_record record;

	event_buffer_clear(&cursor->out);
	while (!cursor->is_done && cursor->out.events.count < BATCH_EVENTS) {
		if (cursor_left(&cursor->in) < LOOKAHEAD && !cursor->is_at_end_of_file)
			read_more(cursor);
		uint64_t position = position_of(cursor);
		bool is_record = uf_peek_record(&cursor->in, &record);

		if (!cursor_left(&cursor->in) ||
		    (is_record && record.time >= cursor->task->until_ns)) {
			cursor->is_done = true;
			cursor->payload.count = 0;
			/* What follows an exec belongs to the next task. */
			if (cursor->task->until_ns == UINT64_MAX)
				merge_perf_events(cursor, UINT64_MAX);
		} else if (!is_record || !take_record(cursor, &record)) {
			cursor->is_done = true;
			trace_note_damage(cursor->data->trace, cursor->file_name, position);
		}
	}
	base->open_arcs = cursor->stack.items;
	base->open_count = cursor->stack.count;
	*batch = event_buffer_batch(&cursor->out);
	return batch->count;
}

static void close_cursor(struct event_cursor *base)
{
	struct thread_cursor *cursor = CONTAINER_OF(base, struct thread_cursor, cursor);

	free(cursor->file_name);
	VEC_FREE(&cursor->bytes);
	VEC_FREE(&cursor->frames);
	VEC_FREE(&cursor->outer_frames);
	VEC_FREE(&cursor->payload);
	event_buffer_free(&cursor->out);
	VEC_FREE(&cursor->stack);
	free(cursor);
}

static struct thread_cursor *new_cursor(struct uf_data *data, uint32_t task)
{
	struct thread_cursor *cursor = NEW(struct thread_cursor);

	cursor->cursor = (struct event_cursor){ .next = next, .close = close_cursor };
	cursor->data = data;
	cursor->index = task;
	cursor->task = &data->tasks.items[task];
	cursor->file_name = format_string("%d.dat", cursor->task->tid);
	cursor->file_offset = cursor->task->offset;
	cursor->lowest_depth = INT64_MAX;
	const uf_perf_vec *perf = uf_perf_of(data, cursor->task->tid);

	if (perf) {
		cursor->perf = perf->items;
		cursor->perf_left = perf->count;
	}
	return cursor;
}

struct event_cursor *uf_open_cursor(struct trace_source *source, uint32_t task,
				    const struct walk_limits *limits)
{
	struct thread_cursor *cursor =
		new_cursor(CONTAINER_OF(source, struct uf_data, source), task);

	/* The file has no index to skip by. */
	cursor->all_notes = limits->all_notes;
	return &cursor->cursor;
}

void uf_prescan_task(struct uf_data *data, uint32_t task, struct task_summary *summary)
{
	struct thread_cursor *cursor = new_cursor(data, task);
	uf_frame_vec *inherited = &cursor->task->inherited;
	struct event_batch batch;

	for (size_t i = 0; i < cursor->perf_left && !summary->born_ns; i++) {
		if (cursor->perf[i].time >= cursor->task->since_ns)
			summary->born_ns = cursor->perf[i].time;
	}
	cursor->is_prescan = true;
	while (next(&cursor->cursor, &batch)) {
		summary->events += batch.count;
		for (size_t i = 0; i < batch.count; i++)
			summary->calls += batch.events[i].kind == EVENT_ENTER;
	}
	summary->events += cursor->outer_frames.count;
	summary->first_ns = cursor->first_ns;
	if (summary->born_ns >= summary->first_ns)
		summary->born_ns = 0;
	summary->last_ns = cursor->cursor.end_ns;
	summary->bytes = position_of(cursor) - cursor->task->offset;
	/* Frames that returned without having been entered were open from the start. */
	AUTO_VEC uf_frame_vec from_parent = *inherited;

	*inherited = (uf_frame_vec){ 0 };
	while (cursor->outer_frames.count)
		VEC_PUSH(inherited, VEC_POP(&cursor->outer_frames));
	VEC_APPEND(inherited, from_parent.items, from_parent.count);
	if (cursor->lost) {
		AUTO_FREE char *gap = format_string("uftrace lost %" PRIu64 " records of thread %d",
						    cursor->lost, cursor->task->tid);

		trace_add_gap(data->trace, gap);
	}
	close_cursor(&cursor->cursor);
}
