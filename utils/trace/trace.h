/*
 * A trace opened for reading: one of ours (doc/trace-format.md) or a uftrace.data directory. This
 * gives what is known without reading the events; walk.h gives those. For one thread at a time.
 *
 * Whatever is missing (gaps, a cut, damage) is logged as a warning here and by the walk, once, so a
 * command need not. Every index in the catalog and in events has been checked.
 */
#pragma once

#include "utils/trace/catalog.h"
#include "utils/trace/run_info.h"

/* Users may put these in any trace: text for `info` to show, and messages (external.h). */
#define NOTE_FILE "note.txt"
#define EXTERNAL_FILE "extern.dat"

#define HOW_TO_GET_CALLS "record with looser filters, or with -P . to patch the program"

enum trace_state {
	TRACE_WHOLE,
	TRACE_GROWING, /* its recorder is still running */
	TRACE_CUT, /* its recorder was killed or ran out of space, or the files are damaged */
};

struct task_summary {
	uint64_t first_ns; /* of its first and last events; 0 if it has none */
	uint64_t last_ns;
	uint64_t born_ns; /* when it was first seen, if that is before first_ns; else 0 */
	uint64_t events;
	uint64_t calls;
	uint64_t bytes; /* that its events take on disk */
};

struct trace;

/* Fails with cause and remedy if `directory` is missing, is no trace, or is of a newer format. */
struct error *trace_open(const char *directory, struct trace **out);
/* The same for a trace to be followed (walk.h): that it is still growing earns no warning. */
struct error *trace_open_to_follow(const char *directory, struct trace **out);
void trace_close(struct trace *trace);
DEFINE_AUTO(trace_close, struct trace *)

/* Whether `directory` is meant to be a trace, however damaged. */
bool is_trace_directory(const char *directory);
/* Whether it opens, and with HOLDS_CALLS. Nothing is logged. */
bool trace_holds_calls(const char *directory);
/* Whether it is one of ours with no call, count or snapshot in it. Nothing is logged. */
bool trace_holds_nothing(const char *directory);

const char *trace_directory(const struct trace *trace);
/* Grows only while a walk follows the trace. */
const struct catalog *trace_catalog(const struct trace *trace);
enum trace_state trace_state(const struct trace *trace);
enum trace_content trace_content(const struct trace *trace);
const char *trace_mode_name(const struct trace *trace);
/* Fails, naming the mode to record with, unless it holds every call. */
struct error *trace_require_calls(const struct trace *trace, const char *command);
/* Fails, as uftrace does, if the program ended with no traced call. Filtered calls count. */
struct error *trace_refuse_empty(const struct trace *trace);
bool trace_is_from_uftrace(const struct trace *trace);
/* If not, the times of events only put them in order. */
bool trace_has_times(const struct trace *trace);
/* The times of the first and last events, on CLOCK_MONOTONIC; 0 if there are none. */
uint64_t trace_first_ns(const struct trace *trace);
uint64_t trace_last_ns(const struct trace *trace);
struct task_summary trace_task_summary(const struct trace *trace, uint32_t task);

/* `key` is an INFO_* name. NULL if it was not recorded. */
const char *trace_info(const struct trace *trace, const char *key);
const string_vec *trace_gaps(const struct trace *trace);

bool trace_has_section(const struct trace *trace, const char *name);
/* Replaces the contents of `out`. Fails if the section is missing or damaged. */
struct error *trace_read_section(const struct trace *trace, const char *name, byte_vec *out);

/*
 * Makes later walks give all the scheduler's notes from outside any call, even those that lie
 * outside their task's summary.
 */
void trace_keep_outer_notes(struct trace *trace);

/*
 * Makes later walks give time off the CPU as calls of "linux:schedule" and "linux:schedule
 * (pre-empted)" instead of pairs of notes. It adds these to the catalog, so call it before sizing
 * anything by that, and not on a trace to be followed.
 */
void trace_schedule_as_calls(struct trace *trace);
/* Whether `function` is one of those two. */
bool trace_is_schedule(const struct trace *trace, uint32_t function);
