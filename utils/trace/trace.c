#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "utils/base/inputs.h"
#include "utils/base/log.h"
#include "utils/base/text.h"
#include "utils/base/text_file.h"
#include "utils/trace/format/directory.h"
#include "utils/trace/format/format.h"
#include "utils/trace/format/reader.h"
#include "utils/trace/uftrace/data.h"

#define EXIT_NO_TRACE 255 /* as uftrace */
#define NOTE_SIZE_LIMIT (16 * MIB)

void trace_set_info(struct trace *trace, const char *key, const char *value)
{
	string_map_at(&trace->run_info, key)->value = trace->info_values.count;
	VEC_PUSH(&trace->info_values, catalog_keep_string(trace->catalog, value));
}

void trace_add_gap(struct trace *trace, const char *description)
{
	VEC_PUSH(&trace->gaps, catalog_keep_string(trace->catalog, description));
	if (trace->is_open)
		log_warning("%s: %s", trace->path, description);
}

void trace_note_damage(struct trace *trace, const char *file, uint64_t offset)
{
	trace->state = TRACE_CUT;
	if (string_map_at(&trace->damaged_files, file)->value++)
		return;
	log_warning("%s/%s is damaged or cut short at byte %" PRIu64 "; using what is intact",
		    trace->path, file, offset);
}

static struct error *load(struct trace *trace)
{
	trace->directory = open(trace->path, OPEN_DIRECTORY);
	if (trace->directory < 0) {
		bool is_absent = errno == ENOENT || errno == ENOTDIR;

		return error_hint(error_errno("cannot open trace %s", trace->path), "%s",
				  is_absent ? HOW_TO_GET_A_TRACE : TRACES_ARE_PRIVATE);
	}
	if (directory_kind(trace->directory) == DIRECTORY_UFTRACE)
		return uftrace_load(trace);
	TRY(reader_load(trace));
	const char *mode = trace_info(trace, INFO_MODE);

	if (mode && !trace_content_of_mode(mode, &trace->content))
		return error_new(
			"%s was recorded with --mode=%s, which this tracer does not know; upgrade tracer",
			trace->path, mode);
	return NULL;
}

static void load_note(struct trace *trace)
{
	AUTO_FREE char *path = format_string("%s/" NOTE_FILE, trace->path);
	AUTO_TEXT_FILE struct text_file file = { 0 };
	struct error *error = text_file_open(path, NOTE_SIZE_LIMIT, &file);
	const char *note = error ? "" : text_trim(file.next);

	if (*note)
		trace_set_info(trace, INFO_NOTE, note);
	if (error && error->code == ENOENT)
		error_free(error);
	else
		log_and_free(error);
}

static struct error *open_quietly(const char *directory, struct trace **out)
{
	AUTO(trace_close) struct trace *trace = NEW(struct trace);

	trace->path = copy_string(directory);
	trace->catalog = catalog_new();
	struct error *error = load(trace);

	if (error) {
		error->exit_status = EXIT_NO_TRACE;
		return error;
	}
	*out = TAKE(trace);
	return NULL;
}

bool trace_holds_calls(const char *directory)
{
	AUTO(trace_close) struct trace *trace = NULL;

	log_is_muted = true;
	AUTO(error_free) struct error *error = open_quietly(directory, &trace);

	log_is_muted = false;
	return !error && trace->content == HOLDS_CALLS;
}

bool trace_holds_nothing(const char *directory)
{
	AUTO_FREE char *meta = format_string("%s/" META_FILE, directory);
	AUTO(trace_close) struct trace *trace = NULL;
	struct stat status;

	if (stat(meta, &status))
		return false;
	log_is_muted = true;
	AUTO(error_free) struct error *error = open_quietly(directory, &trace);

	log_is_muted = false;
	if (error)
		return (size_t)status.st_size < sizeof(struct meta_header);
	if (trace->content == HOLDS_PROFILE)
		return !trace->sections.count || trace_info(trace, INFO_EMPTY_PROFILE);
	VEC_FOR_EACH (summary, &trace->summaries) {
		if (summary->calls)
			return false;
	}
	/* Merged first calls are in a section, and have no program. */
	return !trace->snapshots && (!trace->sections.count || trace_info(trace, INFO_PROGRAM));
}

/* Its directory may be open to all and its files not. */
static void note_as_input(const struct trace *trace)
{
	AUTO_FREE char *first_file = format_string(
		"%s/%s", trace->path, trace->is_from_uftrace ? UFTRACE_INFO_FILE : META_FILE);

	inputs_note(trace->path);
	inputs_note(first_file);
}

/* A flight recording stands for its newest snapshot. */
static struct error *open_newest_snapshot(const struct trace *recording, struct trace **out)
{
	if (!recording->snapshots)
		return error_new("%s is a flight recording with no snapshot; %s", recording->path,
				 recording->state == TRACE_GROWING ?
					 "send SIGUSR2 to its recorder to write one" :
					 "its recorder was killed, so record again");
	AUTO_FREE char *path = format_string("%s/" SNAPSHOT_PREFIX "%" PRIu64, recording->path,
					     recording->snapshots);

	if (recording->snapshots > 1)
		log_notice("reading the newest snapshot, %s; name another with -d", path);
	return open_quietly(path, out);
}

struct error *trace_open_to_follow(const char *directory, struct trace **out)
{
	struct trace *trace;

	TRY(open_quietly(directory, &trace));
	note_as_input(trace);
	if (trace_info(trace, INFO_KEEP) && !trace_info(trace, INFO_SNAPSHOT)) {
		AUTO(trace_close) struct trace *recording = trace;

		TRY(open_newest_snapshot(recording, &trace));
	}
	load_note(trace);
	trace->is_open = true;
	VEC_FOR_EACH (gap, &trace->gaps)
		log_warning("%s: %s", trace->path, *gap);
	*out = trace;
	return NULL;
}

struct error *trace_open(const char *directory, struct trace **out)
{
	TRY(trace_open_to_follow(directory, out));
	if ((*out)->state == TRACE_GROWING)
		log_warning("%s is still being recorded; using what it holds so far", directory);
	return NULL;
}

void trace_close(struct trace *trace)
{
	if (!trace)
		return;
	if (trace->source)
		trace->source->close(trace->source);
	if (trace->directory >= 0)
		close(trace->directory);
	catalog_free(trace->catalog);
	VEC_FREE(&trace->summaries);
	VEC_FREE(&trace->uftrace_tasks);
	string_map_free(&trace->run_info);
	VEC_FREE(&trace->info_values);
	VEC_FREE(&trace->gaps);
	VEC_FREE(&trace->sections);
	string_map_free(&trace->damaged_files);
	free(trace->path);
	free(trace);
}

bool is_trace_directory(const char *directory)
{
	int fd = open(directory, OPEN_DIRECTORY);

	if (fd < 0)
		return false;
	enum directory_kind kind = directory_kind(fd);

	close(fd);
	return kind != DIRECTORY_OTHER;
}

const char *trace_directory(const struct trace *trace)
{
	return trace->path;
}

const struct catalog *trace_catalog(const struct trace *trace)
{
	return trace->catalog;
}

enum trace_state trace_state(const struct trace *trace)
{
	return trace->state;
}

enum trace_content trace_content(const struct trace *trace)
{
	return trace->content;
}

const char *trace_mode_name(const struct trace *trace)
{
	return trace_info(trace, INFO_MODE) ?: "trace";
}

struct error *trace_require_calls(const struct trace *trace, const char *command)
{
	if (trace->content == HOLDS_CALLS)
		return NULL;
	return error_new(
		"%s needs every call, but %s was recorded with --mode=%s; record with --mode=trace",
		command, trace->path, trace_mode_name(trace));
}

struct error *trace_refuse_empty(const struct trace *trace)
{
	if (trace->catalog->functions.count || trace->state != TRACE_WHOLE)
		return NULL;
	struct error *error = error_new("%s holds no calls; " HOW_TO_GET_CALLS, trace->path);

	error->exit_status = EXIT_NO_TRACE;
	return error;
}

bool trace_is_from_uftrace(const struct trace *trace)
{
	return trace->is_from_uftrace;
}

void trace_keep_outer_notes(struct trace *trace)
{
	trace->wants_outer_notes = true;
}

bool trace_has_times(const struct trace *trace)
{
	return trace->has_times;
}

uint64_t trace_first_ns(const struct trace *trace)
{
	uint64_t first = trace_last_ns(trace);

	VEC_FOR_EACH (summary, &trace->summaries) {
		if (summary->events)
			first = MIN(first, summary->first_ns);
	}
	return first;
}

uint64_t trace_last_ns(const struct trace *trace)
{
	uint64_t last = 0;

	VEC_FOR_EACH (summary, &trace->summaries)
		last = MAX(last, summary->last_ns);
	return last;
}

struct task_summary trace_task_summary(const struct trace *trace, uint32_t task)
{
	return trace->summaries.items[task];
}

const char *trace_info(const struct trace *trace, const char *key)
{
	const uint64_t *index = string_map_find(&trace->run_info, key);

	return index ? trace->info_values.items[*index] : NULL;
}

const string_vec *trace_gaps(const struct trace *trace)
{
	return &trace->gaps;
}

static size_t find_section(const struct trace *trace, const char *name)
{
	size_t index = 0;

	while (index < trace->sections.count && strcmp(trace->sections.items[index], name) != 0)
		index++;
	return index;
}

bool trace_has_section(const struct trace *trace, const char *name)
{
	return find_section(trace, name) < trace->sections.count;
}

struct error *trace_read_section(const struct trace *trace, const char *name, byte_vec *out)
{
	if (!trace_has_section(trace, name))
		return error_new("%s holds no %s data; record it again", trace->path, name);
	return reader_read_section(trace, find_section(trace, name), out);
}
