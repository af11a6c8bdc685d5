/*
 * A trace opened for reading: one of ours (doc/trace-format.md) or a uftrace.data directory. This
 * gives what is known without reading the events; walk.h gives those. For one thread at a time.
 *
 * Whatever is missing (gaps, a cut, damage) is logged as a warning here and by the walk, once, so a
 * command need not. Every index in the catalog and in events has been checked.
 */
#pragma once

#include "utils/trace/catalog.h"
#include "utils/trace/extent.h"
#include "utils/trace/run_info.h"

/* Users may put these in any trace: text for `info` to show, and messages (external.h). */
#define NOTE_FILE "note.txt"
#define EXTERNAL_FILE "extern.dat"

/* The functions that stand for time off the CPU. The first name starts the second. */
#define SCHEDULE_NAME "linux:schedule"
#define PREEMPTION_NAME SCHEDULE_NAME " (pre-empted)"

enum trace_flag {
	TRACE_FOLLOW = 1 << 0, /* for walk_options.follow: that it is growing earns no warning */
	/*
	 * Walks give time off the CPU as calls of "linux:schedule" and "linux:schedule
	 * (pre-empted)" instead of pairs of notes, and the catalog has these. TRACE_FOLLOW
	 * overrides it.
	 */
	TRACE_SCHEDULE_AS_CALLS = 1 << 1,
	TRACE_QUIET = 1 << 2, /* what it lacks earns no warning */
	TRACE_STRICT = 1 << 3, /* damage is an ERROR_DAMAGED, of the opening or of the walk */
	TRACE_UP_TO_A_CALL = 1 << 4, /* only to see whether it has any; the rest may seem damaged */
};

struct trace;

/*
 * Fails with ERROR_NO_TRACE, ERROR_DENIED, ERROR_DAMAGED or ERROR_TOO_NEW. Later layers call
 * library_open() instead.
 */
struct error *trace_open(const char *directory, unsigned flags, struct trace **out);
void trace_close(struct trace *trace);
DEFINE_AUTO(trace_close, struct trace *)

/* Whether `directory` is meant to be a trace, however damaged. */
bool is_trace_directory(const char *directory);
/* Whether it is one of ours with no call, count or snapshot in it. Nothing is logged. */
bool trace_holds_nothing(const char *directory);

const char *trace_directory(const struct trace *trace);
/* Grows only while a walk follows the trace. */
const struct catalog *trace_catalog(const struct trace *trace);
enum trace_state trace_state(const struct trace *trace);
enum trace_content trace_content(const struct trace *trace);
const char *trace_mode_name(const struct trace *trace);
/* "tracer" or "uftrace": what recorded it. */
const char *trace_recorder_name(const struct trace *trace);
/* That name with its version, as --version prints it, safe for a terminal. To free. */
char *trace_recorder_version(const struct trace *trace);
/* Whether a walk from a late time is spared the reading of what comes before. */
bool trace_can_seek(const struct trace *trace);
/* Lines of "label = value". */
const char *trace_file_header(const struct trace *trace);
/* Of the traced program, in bytes. */
uint8_t trace_word_size(const struct trace *trace);
/* An id for the image that a task which is not forked starts. */
uint64_t trace_session_of(const struct trace *trace, const struct task *task);
/* If not, the times of events only put them in order. */
bool trace_has_times(const struct trace *trace);
/* The times of the first and last events, on CLOCK_MONOTONIC; 0 if there are none. */
uint64_t trace_first_ns(const struct trace *trace);
uint64_t trace_last_ns(const struct trace *trace);
struct task_summary trace_task_summary(const struct trace *trace, uint32_t task);

/* `key` is an INFO_* name. NULL if it was not recorded. */
const char *trace_info(const struct trace *trace, const char *key);
/* For a value in decimal; 0 if there is none. */
uint64_t trace_info_number(const struct trace *trace, const char *key);
const string_vec *trace_gaps(const struct trace *trace);

bool trace_has_section(const struct trace *trace, const char *name);
/* Replaces the contents of `out`. Fails if the section is missing or damaged. */
struct error *trace_read_section(const struct trace *trace, const char *name, byte_vec *out);

/* Whether `function` is one of the two that TRACE_SCHEDULE_AS_CALLS adds. */
bool trace_is_schedule(const struct trace *trace, uint32_t function);
