#include "utils/trace/format/reader.h"

#include <endian.h>
#include <errno.h>
#include <unistd.h>

#include "utils/trace/format/directory.h"
#include "utils/trace/format/records.h"
#include "utils/trace/payload.h"

/* Which of a block's records to take. */
enum { TAKE_CHUNKS = 1, TAKE_OTHERS = 2 };

static bool take_chunk_entry(struct reader *reader, struct cursor *fields)
{
	struct chunk_entry entry = { 0 };

	if (!chunk_entry_take(fields, &entry) || entry.task >= reader->lists.count)
		return false;
	struct chunk_list *list = &reader->lists.items[entry.task];

	if (entry.first_ticks < list->totals.last_ticks || entry.offset < reader->events_end ||
	    entry.offset > INT64_MAX)
		return false;
	chunk_list_add(list, &entry);
	reader->has_enough |= entry.calls && reader->trace->stops_at_a_call;
	reader->events_end = entry.offset + MAX(entry.size, 1);
	return true;
}

static bool take_item(struct reader *reader, enum catalog_table table, struct cursor *fields)
{
	struct trace *trace = reader->trace;

	if (!record_take_item(fields, table, trace->catalog))
		return false;
	VEC_RESIZE(&reader->lists, trace->catalog->tasks.count);
	VEC_RESIZE(&reader->early_notes, trace->catalog->tasks.count);
	VEC_RESIZE(&trace->summaries, trace->catalog->tasks.count);
	return true;
}

static bool take_early_note(struct reader *reader, struct cursor *fields)
{
	uint64_t task = cursor_uleb(fields), ticks = cursor_uleb(fields),
		 size = cursor_uleb(fields);
	const uint8_t *note = cursor_bytes(fields, size);

	if (fields->failed || !size || task >= reader->early_notes.count ||
	    reader->early_notes.items[task].events.count == EARLY_NOTE_LIMIT)
		return false;
	event_buffer_add(&reader->early_notes.items[task],
			 (struct event){ .time = ticks, .kind = EVENT_NOTE },
			 (struct payload){ note, (size_t)size });
	reader->trace->has_notes = true;
	return true;
}

static bool take_samples(struct trace *trace, struct cursor *fields)
{
	uint64_t task = cursor_uleb(fields), size = cursor_uleb(fields);
	const uint8_t *samples = cursor_bytes(fields, size);

	if (fields->failed || task >= trace->catalog->tasks.count)
		return false;
	VEC_RESIZE(&trace->samples, trace->catalog->tasks.count);
	VEC_APPEND(&trace->samples.items[task], samples, (size_t)size);
	return true;
}

static bool take_text(struct trace *trace, uint64_t type, struct cursor *fields)
{
	const char *text = cursor_string(fields);
	const char *value = type == RECORD_INFO ? cursor_string(fields) : NULL;

	if (fields->failed)
		return false;
	if (type == RECORD_INFO)
		trace_set_info(trace, text, value);
	else if (type == RECORD_GAP)
		trace_add_gap(trace, text);
	else
		VEC_PUSH(&trace->sections, catalog_keep_string(trace->catalog, text));
	return true;
}

static bool take_record(struct reader *reader, uint64_t type, struct cursor *fields)
{
	struct trace *trace = reader->trace;
	struct clock_point point;

	switch (type) {
	case RECORD_MODULE:
	case RECORD_FUNCTION:
	case RECORD_ARC:
	case RECORD_TASK:
		return take_item(reader, (enum catalog_table)(type - RECORD_MODULE), fields);
	case RECORD_CHUNK:
		return take_chunk_entry(reader, fields);
	case RECORD_PLACEMENT:
		return record_take_placement(fields, trace->catalog);
	case RECORD_EARLY_NOTE:
		return take_early_note(reader, fields);
	case RECORD_SAMPLES:
		return take_samples(trace, fields);
	case RECORD_INFO:
	case RECORD_GAP:
	case RECORD_SECTION:
		return take_text(trace, type, fields);
	case RECORD_CLOCK_POINT:
		point.ticks = cursor_uleb(fields);
		point.ns = cursor_uleb(fields);
		clock_add_point(&reader->clock, point);
		break;
	case RECORD_SNAPSHOTS:
		trace->snapshots = cursor_uleb(fields);
		break;
	case RECORD_END:
		trace->state = TRACE_WHOLE;
		break;
	default:
		break;
	}
	return !fields->failed;
}

/* Takes from the block just read. False if it makes no sense, for all its good checksum. */
static bool take_records(struct reader *reader, unsigned wanted)
{
	struct cursor in = cursor_of(reader->block.items, reader->block.count);
	AUTO_VEC byte_vec records = { 0 };
	struct cursor fields;
	uint64_t type;

	if (!stream_take(&in, &reader->codec, &records))
		return false;
	in = cursor_of(records.items, records.count);
	while (record_take(&in, &type, &fields)) {
		if (wanted & (type == RECORD_CHUNK ? TAKE_CHUNKS : TAKE_OTHERS) &&
		    !take_record(reader, type, &fields))
			return false;
	}
	return !in.failed;
}

static bool read_meta_block(struct reader *reader, uint64_t offset)
{
	return block_read(reader->meta, (struct block_place){ reader->trace->id, offset },
			  &reader->block);
}

/* Reads the blocks that are there by now. False if one makes no sense. */
static bool take_new_blocks(struct reader *reader)
{
	while (reader->trace->state == TRACE_GROWING && !reader->has_enough &&
	       read_meta_block(reader, reader->meta_offset)) {
		if (!take_records(reader, TAKE_CHUNKS | TAKE_OTHERS))
			return false;
		reader->meta_offset += BLOCK_HEADER_SIZE + reader->block.count;
	}
	return true;
}

/* Gives up on the index, and lists the chunks from as much of the meta file as has been passed. */
static void drop_index(struct reader *reader)
{
	index_close(TAKE(reader->index));
	reader->events_end = 0;
	for (uint64_t offset = sizeof(struct meta_header); offset < reader->meta_offset;
	     offset += BLOCK_HEADER_SIZE + reader->block.count) {
		if (!read_meta_block(reader, offset) || !take_records(reader, TAKE_CHUNKS)) {
			trace_note_damage(reader->trace, META_FILE, offset);
			return;
		}
	}
}

/* Reads only those blocks of the meta file that the index cannot stand in for. */
static void take_indexed_blocks(struct reader *reader)
{
	const struct index_scope *scope = &reader->index->scope;

	VEC_FOR_EACH (offset, &scope->meta_blocks) {
		reader->meta_offset = *offset;
		if (!read_meta_block(reader, *offset) || !take_records(reader, TAKE_OTHERS)) {
			/* Later chunks may need what that block had. */
			drop_index(reader);
			trace_note_damage(reader->trace, META_FILE, reader->meta_offset);
			return;
		}
	}
	reader->meta_offset = scope->meta_size;
	reader->events_end = scope->events_size;
}

static struct chunk_totals totals_of(const struct reader *reader, uint32_t task)
{
	if (reader->index && task < reader->index->tasks.count)
		return reader->index->tasks.items[task].totals;
	return reader->lists.items[task].totals;
}

uint64_t reader_chunk_count(const struct reader *reader, uint32_t task)
{
	return totals_of(reader, task).chunks;
}

const struct chunk_entry *reader_chunk(struct reader *reader, uint32_t task, uint64_t position,
				       struct chunk_page *page)
{
	if (position - page->first >= page->count) {
		if (position >= reader_chunk_count(reader, task))
			return NULL;
		if (reader->index && !index_read_page(reader->index, task, position, page)) {
			page->count = 0;
			drop_index(reader);
		}
		if (!reader->index &&
		    !chunk_list_read_page(&reader->lists.items[task], position, page))
			return NULL;
	}
	return &page->entries[position - page->first];
}

static void summarize_tasks(struct reader *reader)
{
	struct trace *trace = reader->trace;

	trace->has_times = reader->clock.count;
	for (uint32_t task = 0; task < reader->lists.count; task++) {
		struct chunk_totals totals = totals_of(reader, task);
		const struct event_buffer *early = &reader->early_notes.items[task];

		if (early->events.count)
			trace->summaries.items[task].born_ns =
				clock_ns(&reader->clock, early->events.items[0].time);
		if (!totals.chunks)
			continue;
		trace->has_notes |= totals.flags & CHUNK_HAS_NOTES;
		trace->summaries.items[task] = (struct task_summary){
			.first_ns = clock_ns(&reader->clock, totals.first_ticks),
			.last_ns = clock_ns(&reader->clock, totals.last_ticks),
			.born_ns = trace->summaries.items[task].born_ns,
			.events = totals.events,
			.calls = totals.calls,
			.bytes = totals.bytes,
		};
	}
}

static void refresh(struct trace_source *source)
{
	struct reader *reader = CONTAINER_OF(source, struct reader, source);
	struct trace *trace = reader->trace;
	/* Asked first: a recorder that ends after this has not been killed, only read too early. */
	bool is_being_written = meta_is_being_written(reader->meta);
	bool makes_sense = take_new_blocks(reader);
	bool has_stopped = trace->state == TRACE_GROWING && !is_being_written;

	if (!makes_sense || (has_stopped && reader->meta_offset < size_of_file(reader->meta))) {
		trace_note_damage(trace, META_FILE, reader->meta_offset);
	} else if (has_stopped) {
		trace->state = TRACE_CUT;
		trace_warn(
			trace,
			"%s/" META_FILE
			" is cut short: the recorder was killed or ran out of space; using the trace up to there",
			trace->path);
	}
	if (size_of_file(reader->events) < reader->events_end)
		trace_note_damage(trace, EVENTS_FILE, size_of_file(reader->events));
	summarize_tasks(reader);
}

static void close_reader(struct trace_source *source)
{
	struct reader *reader = CONTAINER_OF(source, struct reader, source);

	if (reader->meta >= 0)
		close(reader->meta);
	if (reader->events >= 0)
		close(reader->events);
	if (reader->index)
		index_close(reader->index);
	VEC_FOR_EACH (list, &reader->lists)
		chunk_list_free(list);
	VEC_FREE(&reader->lists);
	VEC_FOR_EACH (notes, &reader->early_notes)
		event_buffer_free(notes);
	VEC_FREE(&reader->early_notes);
	VEC_FREE(&reader->clock);
	VEC_FREE(&reader->block);
	codec_free(&reader->codec);
	free(reader);
}

static struct error *read_header(struct reader *reader)
{
	const char *path = reader->trace->path;
	struct meta_header header;

	if (reader->meta < 0 && errno == ENOENT &&
	    !faccessat(reader->trace->directory, "task.txt", F_OK, 0))
		return error_new(
			"%s is a uftrace recording with no usable info file; let uftrace finish, or record again",
			path);
	if (reader->meta < 0 && errno == ENOENT)
		return error_as(ERROR_NO_TRACE,
				error_new("%s is not a trace: it has no " META_FILE " file", path));
	ssize_t size = reader->meta < 0 ? -1 : pread(reader->meta, &header, sizeof(header), 0);

	if (size < 0)
		return error_as(ERROR_DENIED,
				error_hint(error_errno("cannot read %s/" META_FILE, path),
					   TRACES_ARE_PRIVATE));
	if (memcmp(header.magic, TRACE_MAGIC, MIN((size_t)size, TRACE_MAGIC_SIZE)) != 0)
		return error_as(
			ERROR_NO_TRACE,
			error_new("%s/" META_FILE " is damaged, or not part of a trace", path));
	if ((size_t)size < sizeof(header))
		return error_new("%s/" META_FILE " ends within its header; record the trace again",
				 path);
	if (le32toh(header.version) != TRACE_VERSION)
		return error_as(
			ERROR_TOO_NEW,
			error_new(
				"%s/" META_FILE
				" has format version %u, and this tracer reads version %d; upgrade tracer, or record the trace again",
				path, le32toh(header.version), TRACE_VERSION));
	AUTO_FREE char *listed = format_string("version       = %d\n", TRACE_VERSION);

	reader->source.header = catalog_keep_string(reader->trace->catalog, listed);
	reader->trace->id = le32toh(header.id);
	reader->meta_offset = sizeof(header);
	return NULL;
}

struct error *reader_load(struct trace *trace)
{
	struct reader *reader = NEW(struct reader);

	reader->source = (struct trace_source){ .recorder = "tracer",
						.first_file = META_FILE,
						.can_seek = true,
						.open_cursor = reader_open_cursor,
						.refresh = refresh,
						.close = close_reader };
	reader->trace = trace;
	reader->events = -1;
	reader->meta = openat(trace->directory, META_FILE, OPEN_TO_READ);
	trace->source = &reader->source;
	trace->clock = &reader->clock;
	trace->state = TRACE_GROWING;
	TRY(read_header(reader));
	/* Only now: a recorder that is just starting creates it before it writes the header. */
	reader->events = openat(trace->directory, EVENTS_FILE, OPEN_TO_READ);
	if (!trace->stops_at_a_call)
		reader->index = index_open(trace->directory, trace->id, size_of_file(reader->meta));
	if (reader->index)
		take_indexed_blocks(reader);
	refresh(&reader->source);
	return NULL;
}

struct error *reader_read_section(const struct trace *trace, size_t index, byte_vec *out)
{
	struct reader *reader = CONTAINER_OF(trace->source, struct reader, source);
	AUTO_FREE char *name = section_file_name(index);
	AUTO_VEC byte_vec block = { 0 };
	int fd = openat(trace->directory, name, OPEN_TO_READ);

	if (fd < 0)
		return error_hint(error_errno("cannot read %s/%s", trace->path, name),
				  "record the trace again");
	bool is_intact =
		block_read(fd, (struct block_place){ trace->id + (uint32_t)index, 0 }, &block);
	struct cursor in = cursor_of(block.items, block.count);

	close(fd);
	if (!is_intact || !stream_take(&in, &reader->codec, out))
		return error_new("%s/%s is damaged or cut short; record the trace again",
				 trace->path, name);
	return NULL;
}
