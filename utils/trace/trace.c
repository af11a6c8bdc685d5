#include "utils/trace/trace.h"

#include <elf.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "utils/base/inputs.h"
#include "utils/base/text.h"
#include "utils/base/text_file.h"
#include "utils/trace/format/directory.h"
#include "utils/trace/format/format.h"
#include "utils/trace/format/reader.h"
#include "utils/trace/uftrace/uftrace.h"

#define NOTE_SIZE_LIMIT (16 * MIB)

static struct error *load(struct trace *trace)
{
	trace->directory = open(trace->path, OPEN_DIRECTORY);
	if (trace->directory < 0) {
		struct error *error = error_errno("cannot open trace %s", trace->path);

		if (error->code == ENOENT || error->code == ENOTDIR)
			return error_as(ERROR_NO_TRACE, error);
		return error_as(ERROR_DENIED, error_hint(error, TRACES_ARE_PRIVATE));
	}
	if (directory_kind(trace->directory) == DIRECTORY_UFTRACE)
		return uftrace_load(trace);
	TRY(reader_load(trace));
	const char *mode = trace_info(trace, INFO_MODE);

	if (mode && !trace_content_of_mode(mode, &trace->content))
		return error_as(
			ERROR_TOO_NEW,
			error_new(
				"%s was recorded with --mode=%s, which this tracer does not know; upgrade tracer",
				trace->path, mode));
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

static struct error *open_one(const char *directory, unsigned flags, struct trace **out)
{
	AUTO(trace_close) struct trace *trace = NEW(struct trace);

	trace->path = copy_string(directory);
	trace->catalog = catalog_new();
	trace->is_quiet = flags & TRACE_QUIET;
	trace->is_strict = flags & TRACE_STRICT;
	trace->stops_at_a_call = flags & TRACE_UP_TO_A_CALL;
	TRY(error_as(ERROR_DAMAGED, load(trace)));
	TRY(trace_refuse_damage(trace));
	*out = TAKE(trace);
	return NULL;
}

bool trace_holds_nothing(const char *directory)
{
	AUTO_FREE char *meta = format_string("%s/" META_FILE, directory);
	AUTO(trace_close) struct trace *trace = NULL;
	struct stat status;

	if (stat(meta, &status))
		return false;
	AUTO(error_free)
	struct error *error = open_one(directory, TRACE_QUIET | TRACE_UP_TO_A_CALL, &trace);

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
	AUTO_FREE char *first_file = format_string("%s/%s", trace->path, trace->source->first_file);

	inputs_note(trace->path);
	inputs_note(first_file);
}

/* A flight recording stands for its newest snapshot. */
static struct error *open_newest_snapshot(const struct trace *recording, unsigned flags,
					  struct trace **out)
{
	if (!recording->snapshots)
		return error_new("%s is a flight recording with no snapshot; %s", recording->path,
				 recording->state == TRACE_GROWING ?
					 "send SIGUSR2 to its recorder to write one" :
					 "its recorder was killed, so record again");
	AUTO_FREE char *path = format_string("%s/" SNAPSHOT_PREFIX "%" PRIu64, recording->path,
					     recording->snapshots);

	if (recording->snapshots > 1 && !recording->is_quiet)
		log_message(MESSAGE_NOTICE, ERROR_SEVERAL_SNAPSHOTS,
			    "reading the newest snapshot, %s", path);
	return open_one(path, flags, out);
}

static const char *const schedule_names[] = { SCHEDULE_NAME, PREEMPTION_NAME };

static void add_schedule_functions(struct trace *trace)
{
	if (!trace->has_notes)
		return;
	uint32_t module = catalog_add_module(trace->catalog, &(struct module){ .path = "[event]" });

	for (size_t i = 0; i < COUNT_OF(schedule_names); i++) {
		struct function function = { .module = module,
					     .address = note_number(i ? NOTE_SCHED_PREEMPTED :
									NOTE_SCHED_OUT),
					     .name = schedule_names[i] };
		struct arc arc = { .function = catalog_add_function(trace->catalog, &function),
				   .caller_module = NO_INDEX };

		trace->schedule_arcs[i] = catalog_add_arc(trace->catalog, &arc);
	}
	trace->schedule_as_calls = true;
}

bool trace_is_schedule(const struct trace *trace, uint32_t function)
{
	const struct arc *arcs = trace->catalog->arcs.items;

	return trace->schedule_as_calls && (function == arcs[trace->schedule_arcs[0]].function ||
					    function == arcs[trace->schedule_arcs[1]].function);
}

struct error *trace_open(const char *directory, unsigned flags, struct trace **out)
{
	struct trace *trace;

	TRY(open_one(directory, flags, &trace));
	note_as_input(trace);
	if (trace_info(trace, INFO_KEEP) && !trace_info(trace, INFO_SNAPSHOT)) {
		AUTO(trace_close) struct trace *recording = trace;

		TRY(open_newest_snapshot(recording, flags, &trace));
	}
	load_note(trace);
	trace->is_open = true;
	VEC_FOR_EACH (gap, &trace->gaps)
		trace_warn(trace, "%s: %s", trace->path, *gap);
	if (trace->state == TRACE_GROWING && !(flags & TRACE_FOLLOW))
		trace_warn(trace, "%s is still being recorded; using what it holds so far",
			   directory);
	if (flags & TRACE_SCHEDULE_AS_CALLS && !(flags & TRACE_FOLLOW))
		add_schedule_functions(trace);
	*out = trace;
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
	VEC_FOR_EACH (samples, &trace->samples)
		VEC_FREE(samples);
	VEC_FREE(&trace->samples);
	string_map_free(&trace->run_info);
	VEC_FREE(&trace->info_values);
	VEC_FREE(&trace->gaps);
	VEC_FREE(&trace->sections);
	string_map_free(&trace->damaged_files);
	free(trace->refusal);
	free(trace->path);
	free(trace);
}

bool is_trace_directory(const char *directory)
{
	return directory_kind_at(directory) != DIRECTORY_OTHER;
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

const char *trace_recorder_name(const struct trace *trace)
{
	return trace->source->recorder;
}

char *trace_recorder_version(const struct trace *trace)
{
	AUTO_FREE char *version = text_for_terminal(trace_info(trace, INFO_VERSION) ?: "");

	return format_string("%s %s", trace_recorder_name(trace), version);
}

bool trace_can_seek(const struct trace *trace)
{
	return trace->source->can_seek;
}

const char *trace_file_header(const struct trace *trace)
{
	return trace->source->header;
}

uint8_t trace_word_size(const struct trace *trace)
{
	const struct catalog *catalog = trace->catalog;
	bool is_arm = catalog->tasks.count &&
		      catalog->modules.items[catalog->tasks.items[0].executable].machine == EM_ARM;

	return trace->source->word_size ?: is_arm ? 4 : 8;
}

uint64_t trace_session_of(const struct trace *trace, const struct task *task)
{
	if (task->session)
		return task->session;
	return XXH3_64bits_withSeed(&task->process, sizeof(task->process), trace_first_ns(trace));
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

uint64_t trace_info_number(const struct trace *trace, const char *key)
{
	return strtoull(trace_info(trace, key) ?: "", NULL, 10);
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
