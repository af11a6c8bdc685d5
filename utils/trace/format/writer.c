#include "utils/trace/format/writer.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/trace/format/directory.h"
#include "utils/trace/format/encoder.h"
#include "utils/trace/format/rotation.h"
#include "utils/trace/format/window.h"
#include "utils/trace/payload.h"

/* Longer chunks compress better. With many tasks alive, shorter ones keep memory in bounds. */
#define CHUNK_EVENTS (32 * KIB)
#define CROWDED_CHUNK_EVENTS (8 * KIB)
#define CROWD 128
/* Clock points are kept further apart as the run goes on, up to this. */
#define CLOCK_POINT_SPACING_NS (10 * NS_PER_S)

/* Samples are written in larger lots than chunks, since no index can stand in for their blocks. */
#define SAMPLE_BYTES (64 * KIB)
#define FLUSHES_PER_SAMPLE_LOT 8

struct task_writer {
	struct event_sink sink;
	struct trace_writer *writer;
	LIST_ENTRY(task_writer) link;
	uint32_t task;
	uint32_t early_room; /* for more early notes; 0 after any other event */
	bool was_busy; /* since the last flush */
	struct encoder encoder;
};

struct trace_writer {
	struct trace_files files;
	struct rotation rotation;
	struct error *rotation_error;
	const struct catalog *catalog;
	size_t items_written[CATALOG_TASKS + 1];
	size_t changes_written;
	size_t placements_written;
	LIST_HEAD(, task_writer) tasks;
	size_t task_count;
	struct string_map sections; /* in the order of their files */
	struct clock_point first_point;
	struct clock_point written_point;
	struct clock_point latest_point;
	struct window *window; /* takes the chunks of a flight recording */
	size_t window_events; /* a chunk of this many is a small part of the window */
	unsigned snapshots;
	uint64_t snapshot_bytes;
	byte_vec body;
	VEC(byte_vec) samples; /* by task, until they are made into records */
	u32_vec sampled_tasks; /* those that have any */
	size_t sample_bytes;
	uint64_t latest_sample_end;
	unsigned flushes;
	byte_vec window_samples[2]; /* a flight recording's records of them, the newer last */
	size_t window_sample_limit;
	uint64_t samples_until[3]; /* the end of those dropped, and of those two */
};

struct error *trace_writer_open(const char *directory, const struct catalog *catalog,
				struct trace_writer **out)
{
	__attribute__((cleanup(rotation_free))) struct rotation rotation = { 0 };
	int fd;

	TRY(rotation_begin(directory, &rotation, &fd));
	struct trace_writer *writer = NEW(struct trace_writer);

	writer->rotation = rotation;
	rotation = (struct rotation){ 0 };
	writer->catalog = catalog;
	writer->window_events = CHUNK_EVENTS;
	files_open(&writer->files, directory, fd);
	if (writer->files.error)
		return error_hint(trace_writer_close(writer, NULL),
				  "name another directory with -d");
	*out = writer;
	return NULL;
}

void trace_writer_rotate(struct trace_writer *writer, bool is_for_good)
{
	writer->rotation_error = writer->rotation_error ?: rotation_finish(&writer->rotation);
	if (is_for_good)
		rotation_settle(&writer->rotation);
}

bool trace_writer_withdraw(struct trace_writer *writer)
{
	rotation_undo(&writer->rotation);
	bool has_earlier = writer->rotation.staging;

	rotation_free(&writer->rotation);
	return has_earlier;
}

static void write_catalog(struct trace_writer *writer)
{
	const struct catalog *catalog = writer->catalog;
	const size_t counts[] = { catalog->modules.count, catalog->functions.count,
				  catalog->arcs.count, catalog->tasks.count };
	struct trace_files *files = &writer->files;

	for (enum catalog_table table = CATALOG_MODULES; table <= CATALOG_TASKS; table++) {
		for (size_t *next = &writer->items_written[table]; *next < counts[table]; ++*next) {
			record_put_item(&files->records, catalog, table, (uint32_t)*next, true);
			files_records_added(files);
		}
	}
	while (writer->changes_written < catalog->changes.count) {
		struct catalog_change change = catalog->changes.items[writer->changes_written++];

		record_put_item(&files->records, catalog, change.table, change.index, false);
		files_records_added(files);
	}
	while (writer->placements_written < catalog->placements.count) {
		record_put_placement(&files->records,
				     &catalog->placements.items[writer->placements_written++]);
		files_records_added(files);
	}
}

static void seal_chunk(struct task_writer *task)
{
	struct trace_writer *writer = task->writer;
	struct chunk_entry entry = { .task = task->task };

	writer->body.count = 0;
	encoder_seal(&task->encoder, &writer->files.codec, &writer->body, &entry);
	write_catalog(writer);
	if (writer->window)
		window_add(writer->window, &entry, &writer->body);
	else
		files_add_chunk(&writer->files, entry, writer->body.items, writer->body.count);
}

static bool is_early_note(const struct event_batch *batch, struct event event)
{
	if (event.kind != EVENT_NOTE)
		return false;
	enum note_kind kind = note_kind_of(event_payload(batch, event));

	return note_is_from_scheduler(kind) && kind != NOTE_TASK_EXIT;
}

/* They stay out of the chunks, so that a task's time begins with its first call. Gives how many. */
static size_t write_early_notes(struct task_writer *task, const struct event_batch *batch)
{
	struct trace_files *files = &task->writer->files;
	size_t done = 0;

	for (; done < batch->count && task->early_room && is_early_note(batch, batch->events[done]);
	     done++, task->early_room--) {
		struct payload note = event_payload(batch, batch->events[done]);

		write_catalog(task->writer);
		size_t record = record_begin(&files->records, RECORD_EARLY_NOTE);

		bytes_put_uleb(&files->records, task->task);
		bytes_put_uleb(&files->records, batch->events[done].time);
		bytes_put_uleb(&files->records, note.size);
		VEC_APPEND(&files->records, note.bytes, note.size);
		record_end(&files->records, record);
		files_records_added(files);
	}
	if (done < batch->count)
		task->early_room = 0;
	return done;
}

static void consume(struct event_sink *sink, const struct event_batch *batch)
{
	struct task_writer *task = CONTAINER_OF(sink, struct task_writer, sink);
	const struct trace_writer *writer = task->writer;
	size_t limit = MIN(writer->task_count > CROWD ? CROWDED_CHUNK_EVENTS : CHUNK_EVENTS,
			   writer->window_events);

	task->was_busy = true;
	for (size_t done = write_early_notes(task, batch);
	     done < batch->count && !writer->files.error;) {
		done += encoder_add(&task->encoder, batch, done, limit);
		if (encoder_is_full(&task->encoder, limit))
			seal_chunk(task);
	}
}

/* A window may have dropped an idle thread's last chunk, but where it waits is of interest. */
static bool has_news(const struct task_writer *task)
{
	return task->encoder.chunk.events || (task->writer->window && task->encoder.stack.count);
}

static void finish(struct event_sink *sink)
{
	struct task_writer *task = CONTAINER_OF(sink, struct task_writer, sink);

	if (has_news(task))
		seal_chunk(task);
	if (task->writer->window)
		window_end_task(task->writer->window, task->task);
	LIST_REMOVE(task, link);
	task->writer->task_count--;
	encoder_free(&task->encoder);
	free(task);
}

struct event_sink *trace_writer_task_sink(struct trace_writer *writer, uint32_t task)
{
	struct task_writer *added = NEW(struct task_writer);

	*added = (struct task_writer){ .sink = { consume, finish },
				       .writer = writer,
				       .task = task,
				       .early_room = EARLY_NOTE_LIMIT };
	LIST_INSERT_HEAD(&writer->tasks, added, link);
	writer->task_count++;
	return &added->sink;
}

static void write_samples(struct trace_writer *writer)
{
	byte_vec *held = writer->window_samples;
	byte_vec *records = writer->window ? &held[1] : &writer->files.records;

	write_catalog(writer);
	if (held[1].count > writer->window_sample_limit) {
		VEC_FREE(&held[0]);
		held[0] = held[1];
		held[1] = (byte_vec){ 0 };
		writer->samples_until[0] = writer->samples_until[1];
		writer->samples_until[1] = writer->samples_until[2];
	}
	writer->samples_until[2] = writer->latest_sample_end;
	VEC_FOR_EACH (task, &writer->sampled_tasks) {
		byte_vec *samples = &writer->samples.items[*task];
		size_t record = record_begin(records, RECORD_SAMPLES);

		bytes_put_uleb(records, *task);
		bytes_put_uleb(records, samples->count);
		VEC_APPEND(records, samples->items, samples->count);
		record_end(records, record);
		VEC_FREE(samples);
	}
	files_records_added(&writer->files);
	writer->sampled_tasks.count = writer->sample_bytes = 0;
}

void trace_writer_sample(struct trace_writer *writer, uint32_t task, const struct sample *sample)
{
	VEC_RESIZE(&writer->samples, writer->catalog->tasks.count);
	byte_vec *samples = &writer->samples.items[task];
	size_t before = samples->count;

	if (!before)
		VEC_PUSH(&writer->sampled_tasks, task);
	sample_put(samples, sample);
	writer->latest_sample_end = MAX(writer->latest_sample_end, sample_end(sample));
	writer->sample_bytes += samples->count - before;
	if (writer->sample_bytes >= SAMPLE_BYTES)
		write_samples(writer);
}

static void write_latest_point(struct trace_writer *writer)
{
	byte_vec *records = &writer->files.records;

	if (writer->latest_point.ns == writer->written_point.ns)
		return;
	size_t record = record_begin(records, RECORD_CLOCK_POINT);

	bytes_put_uleb(records, writer->latest_point.ticks);
	bytes_put_uleb(records, writer->latest_point.ns);
	record_end(records, record);
	writer->written_point = writer->latest_point;
}

void trace_writer_clock_point(struct trace_writer *writer, uint64_t ticks, uint64_t ns)
{
	writer->latest_point = (struct clock_point){ ticks, ns };
	if (!writer->first_point.ns)
		writer->first_point = writer->latest_point;
	if (ns - writer->written_point.ns >=
	    MIN((ns - writer->first_point.ns) / 4, CLOCK_POINT_SPACING_NS))
		write_latest_point(writer);
}

static void put_strings(struct trace_files *files, enum record_type type, const char *first,
			const char *second)
{
	size_t record = record_begin(&files->records, type);

	bytes_put_string(&files->records, first);
	if (second)
		bytes_put_string(&files->records, second);
	record_end(&files->records, record);
	files_records_added(files);
}

void trace_writer_info(struct trace_writer *writer, const char *key, const char *value)
{
	put_strings(&writer->files, RECORD_INFO, key, value);
}

void trace_writer_gap(struct trace_writer *writer, const char *description)
{
	put_strings(&writer->files, RECORD_GAP, description, NULL);
}

void trace_writer_section(struct trace_writer *writer, const char *name, const void *bytes,
			  size_t size)
{
	size_t known = writer->sections.entries.count;
	const struct string_map_entry *entry = string_map_at(&writer->sections, name);
	size_t index = (size_t)(entry - writer->sections.entries.items);

	/* The section may refer to the catalog, and the record refers to the section. */
	write_catalog(writer);
	files_commit(&writer->files);
	files_put_section(&writer->files, index, bytes, size);
	if (index == known) {
		put_strings(&writer->files, RECORD_SECTION, name, NULL);
		files_commit(&writer->files);
	}
}

void trace_writer_flush(struct trace_writer *writer)
{
	for (struct task_writer *task = LIST_FIRST(&writer->tasks); task;
	     task = LIST_NEXT(task, link)) {
		if (task->encoder.chunk.events)
			seal_chunk(task);
		if (!task->was_busy)
			encoder_shrink(&task->encoder);
		task->was_busy = false;
	}
	if (++writer->flushes % FLUSHES_PER_SAMPLE_LOT == 0)
		write_samples(writer);
	write_catalog(writer);
	files_commit(&writer->files);
}

static void put_snapshot_count(struct trace_files *files, unsigned count)
{
	size_t record = record_begin(&files->records, RECORD_SNAPSHOTS);

	bytes_put_uleb(&files->records, count);
	record_end(&files->records, record);
}

void trace_writer_keep(struct trace_writer *writer, uint64_t size)
{
	writer->window = window_new(size);
	writer->window_sample_limit = (size_t)(size / 8);
	writer->window_events = (size_t)MIN(MAX(size / 8, 1), CHUNK_EVENTS);
	AUTO_FREE char *text = format_string("%" PRIu64, size);

	trace_writer_info(writer, INFO_KEEP, text);
	files_commit(&writer->files);
}

/* Own times need both the calls and the samples: with none, a wait would count as work. */
static void put_held_samples(const struct trace_writer *writer, struct trace_files *snapshot)
{
	uint64_t start = window_dropped_until(writer->window);
	AUTO_FREE char *text = format_string("%" PRIu64, start);

	if (writer->samples_until[0] > start)
		put_strings(snapshot, RECORD_INFO, INFO_SAMPLES_DROPPED, "yes");
	else if (start)
		put_strings(snapshot, RECORD_INFO, INFO_OWN_TIMES_FROM, text);
	for (size_t i = 0; i < COUNT_OF(writer->window_samples); i++) {
		const byte_vec *held = &writer->window_samples[i];

		VEC_APPEND(&snapshot->records, held->items, held->count);
		files_records_added(snapshot);
	}
}

static struct error *write_snapshot(struct trace_writer *writer, const char *name, const char *path,
				    const char *reason)
{
	struct trace_files *parent = &writer->files;
	struct trace_files snapshot;
	uint64_t size;
	int fd = -1;

	if (!mkdirat(parent->directory, name, S_IRWXU))
		fd = openat(parent->directory, name, OPEN_DIRECTORY);
	if (fd < 0)
		return error_errno("cannot create %s", path);
	files_open_copy(&snapshot, path, fd, parent);
	put_strings(&snapshot, RECORD_INFO, INFO_SNAPSHOT, reason);
	if (window_dropped_until(writer->window))
		put_strings(
			&snapshot, RECORD_GAP,
			"older calls were dropped, and count as self time of those open at the start",
			NULL);
	put_held_samples(writer, &snapshot);
	window_write(writer->window, &snapshot);
	TRY(files_close(&snapshot, &size));
	writer->snapshot_bytes += size;
	return NULL;
}

struct error *trace_writer_snapshot(struct trace_writer *writer, const char *reason, char **path)
{
	struct trace_files *files = &writer->files;

	if (files->error)
		return error_new("%s", files->error->message);
	for (struct task_writer *task = LIST_FIRST(&writer->tasks); task;
	     task = LIST_NEXT(task, link)) {
		if (has_news(task))
			seal_chunk(task);
	}
	write_samples(writer);
	write_latest_point(writer);
	AUTO_FREE char *name = format_string(SNAPSHOT_PREFIX "%u", writer->snapshots + 1);
	AUTO_FREE char *unfinished = format_string("%s" UNFINISHED_SUFFIX, name);
	AUTO_FREE char *whole_path = format_string("%s/%s", files->path, name);
	struct error *error = write_snapshot(writer, unfinished, whole_path, reason);

	if (!error && renameat(files->directory, unfinished, files->directory, name))
		error = error_errno("cannot create %s", whole_path);
	if (error) {
		AUTO_FREE char *remains = format_string("%s" UNFINISHED_SUFFIX, whole_path);

		error_free(file_remove_tree(remains));
		return error;
	}
	put_snapshot_count(files, ++writer->snapshots);
	files_commit(files);
	*path = TAKE(whole_path);
	return NULL;
}

const struct error *trace_writer_error(const struct trace_writer *writer)
{
	return writer->files.error;
}

struct error *trace_writer_close(struct trace_writer *writer, uint64_t *bytes_written)
{
	uint64_t size;

	write_samples(writer);
	write_latest_point(writer);
	struct error *error = files_close(&writer->files, &size);

	if (!error)
		trace_writer_rotate(writer, true);
	rotation_free(&writer->rotation);
	if (error)
		error_free(writer->rotation_error);
	else
		error = writer->rotation_error;
	if (bytes_written)
		*bytes_written = size + writer->snapshot_bytes;
	window_free(writer->window);
	string_map_free(&writer->sections);
	VEC_FREE(&writer->body);
	VEC_FREE(&writer->samples);
	VEC_FREE(&writer->sampled_tasks);
	VEC_FREE(&writer->window_samples[0]);
	VEC_FREE(&writer->window_samples[1]);
	free(writer);
	return error;
}
