#include "utils/trace/format/reader.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "utils/base/log.h"
#include "utils/trace/format/directory.h"
#include "utils/trace/format/records.h"

/* Not blocking, in case something that is no file has taken the name. */
#define OPEN_TO_READ (O_RDONLY | O_NONBLOCK | O_CLOEXEC)

static bool take_chunk_entry(struct reader *reader, struct cursor *fields)
{
	struct trace *trace = reader->trace;
	struct chunk_entry entry = { 0 };

	if (!chunk_entry_take(fields, &entry) || entry.task >= reader->tasks.count)
		return false;
	struct task_index *index = &reader->tasks.items[entry.task];
	struct task_summary *summary = &trace->summaries.items[entry.task];

	if (entry.first_ticks < index->last.last_ticks || entry.offset < reader->events_end ||
	    entry.offset > INT64_MAX)
		return false;
	if (!index->entries.count)
		index->first_ticks = entry.first_ticks;
	chunk_entry_put(&index->entries, &entry, &index->last);
	index->last = entry;
	reader->events_end = entry.offset + MAX(entry.size, 1);
	/* A chunk with only a stack still gives events, those that opened its frames. */
	summary->events += MAX(entry.events, 1);
	summary->calls += entry.calls;
	summary->bytes += entry.size;
	trace->has_notes |= entry.flags & CHUNK_HAS_NOTES;
	return true;
}

static bool take_item(struct reader *reader, enum catalog_table table, struct cursor *fields)
{
	struct trace *trace = reader->trace;

	if (!record_take_item(fields, table, trace->catalog))
		return false;
	VEC_RESIZE(&reader->tasks, trace->catalog->tasks.count);
	VEC_RESIZE(&trace->summaries, trace->catalog->tasks.count);
	return true;
}

static bool take_text(struct trace *trace, uint64_t type, struct cursor *fields)
{
	const char *text = cursor_string(fields);
	const char *value = type == RECORD_FACT ? cursor_string(fields) : NULL;

	if (fields->failed)
		return false;
	if (type == RECORD_FACT)
		trace_set_fact(trace, text, value);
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
	case RECORD_FACT:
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

static bool take_block(struct reader *reader, byte_vec *records)
{
	struct cursor in = cursor_of(reader->block.items, reader->block.count);
	struct cursor fields;
	uint64_t type;

	if (!stream_take(&in, &reader->codec, records))
		return false;
	in = cursor_of(records->items, records->count);
	while (record_take(&in, &type, &fields)) {
		if (!take_record(reader, type, &fields))
			return false;
	}
	return !in.failed;
}

/* Reads the blocks that are there by now. False if one with a good checksum makes no sense. */
static bool take_blocks(struct reader *reader)
{
	struct trace *trace = reader->trace;
	AUTO_VEC byte_vec records = { 0 };

	while (trace->state == TRACE_GROWING &&
	       block_read(reader->meta, (struct block_place){ trace->id, reader->meta_offset },
			  &reader->block)) {
		if (!take_block(reader, &records))
			return false;
		reader->meta_offset += BLOCK_HEADER_SIZE + reader->block.count;
	}
	return true;
}

static uint64_t size_of(int fd)
{
	struct stat status;

	return fstat(fd, &status) ? 0 : (uint64_t)status.st_size;
}

static void summarize_times(struct reader *reader)
{
	struct trace *trace = reader->trace;

	trace->has_times = reader->clock.count;
	for (size_t task = 0; task < reader->tasks.count; task++) {
		const struct task_index *index = &reader->tasks.items[task];
		struct task_summary *summary = &trace->summaries.items[task];

		if (summary->events) {
			summary->first_ns = clock_ns(&reader->clock, index->first_ticks);
			summary->last_ns = clock_ns(&reader->clock, index->last.last_ticks);
		}
	}
}

static void refresh(struct trace_source *source)
{
	struct reader *reader = CONTAINER_OF(source, struct reader, source);
	struct trace *trace = reader->trace;
	/* Asked first: a recorder that ends after this has not been killed, only read too early. */
	bool is_being_written = meta_is_being_written(reader->meta);
	bool makes_sense = take_blocks(reader);
	bool has_stopped = trace->state == TRACE_GROWING && !is_being_written;

	if (!makes_sense || (has_stopped && reader->meta_offset < size_of(reader->meta))) {
		trace_note_damage(trace, META_FILE, reader->meta_offset);
	} else if (has_stopped) {
		trace->state = TRACE_CUT;
		log_warning(
			"%s/" META_FILE
			" is cut short: the recorder was killed or ran out of space; using the trace up to there",
			trace->path);
	}
	if (size_of(reader->events) < reader->events_end)
		trace_note_damage(trace, EVENTS_FILE, size_of(reader->events));
	summarize_times(reader);
}

static void close_reader(struct trace_source *source)
{
	struct reader *reader = CONTAINER_OF(source, struct reader, source);

	if (reader->meta >= 0)
		close(reader->meta);
	if (reader->events >= 0)
		close(reader->events);
	VEC_FOR_EACH (index, &reader->tasks)
		VEC_FREE(&index->entries);
	VEC_FREE(&reader->tasks);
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
		return error_new("%s is not a trace: it has no " META_FILE
				 " file; " HOW_TO_GET_A_TRACE,
				 path);
	ssize_t size = reader->meta < 0 ? -1 : pread(reader->meta, &header, sizeof(header), 0);

	if (size < 0)
		return error_hint(error_errno("cannot read %s/" META_FILE, path),
				  TRACES_ARE_PRIVATE);
	if (memcmp(header.magic, TRACE_MAGIC, MIN((size_t)size, TRACE_MAGIC_SIZE)) != 0)
		return error_new("%s/" META_FILE
				 " is damaged, or not part of a trace; " HOW_TO_GET_A_TRACE,
				 path);
	if ((size_t)size < sizeof(header))
		return error_new("%s/" META_FILE " ends within its header; record the trace again",
				 path);
	if (le32toh(header.version) != TRACE_VERSION)
		return error_new(
			"%s/" META_FILE
			" has format version %u, and this tracer reads version %d; upgrade tracer, or record the trace again",
			path, le32toh(header.version), TRACE_VERSION);
	reader->trace->id = le32toh(header.id);
	reader->meta_offset = sizeof(header);
	return NULL;
}

struct error *reader_load(struct trace *trace)
{
	struct reader *reader = NEW(struct reader);

	reader->source = (struct trace_source){ reader_open_cursor, refresh, close_reader };
	reader->trace = trace;
	reader->events = -1;
	reader->meta = openat(trace->directory, META_FILE, OPEN_TO_READ);
	trace->source = &reader->source;
	trace->state = TRACE_GROWING;
	TRY(read_header(reader));
	/* Only now: a recorder that is just starting creates it before it writes the header. */
	reader->events = openat(trace->directory, EVENTS_FILE, OPEN_TO_READ);
	refresh(&reader->source);
	return NULL;
}

struct error *reader_read_section(const struct trace *trace, size_t index, byte_vec *out)
{
	struct reader *reader = CONTAINER_OF(trace->source, struct reader, source);
	AUTO_FREE char *name = format_string(SECTION_PREFIX "%zu", index);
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
