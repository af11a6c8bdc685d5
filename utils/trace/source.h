/*
 * What a reader of one format gives the rest of this layer: it fills in a struct trace, and opens
 * cursors. format/ reads ours and uftrace/ reads uftrace's. Nothing outside utils/trace needs this.
 */
#pragma once

#include "utils/base/log.h"
#include "utils/trace/catalog.h"
#include "utils/trace/extent.h"
#include "utils/trace/format/clock.h"
#include "utils/trace/run_info.h"
#include "utils/trace/scheduler_records.h"

#define TRACES_ARE_PRIVATE "a trace is private to the user who recorded it"

#define LENT_EVENTS 1024

/* Reads one task's events, properly nested. */
struct event_cursor {
	/* The batch lasts until the next call. False when there is no more, at least for now. */
	bool (*next)(struct event_cursor *cursor, struct event_batch *batch);
	void (*close)(struct event_cursor *cursor);
	/* If set, room for LENT_EVENTS, in which next() may put a batch that has no payloads. */
	struct event *lent;
	/* Set it before next() if this thread is the busiest, so that another should help. */
	bool is_busiest;
	/* The frames open after the last batch. */
	const uint32_t *open_arcs;
	size_t open_count;
	uint64_t end_ns; /* once next() has failed: the last event's time, even if left out */
};

struct trace_source {
	const char *recorder; /* the name of the program that writes this format */
	const char *first_file; /* which every such trace has */
	const char *header; /* that file's, as lines of "label = value" */
	bool can_seek; /* its cursors skip to a time without reading what comes before */
	uint8_t word_size; /* of the traced program, if its module does not tell */
	/* The cursor may leave out what `limits` would, and may then misstate what they exclude. */
	struct event_cursor *(*open_cursor)(struct trace_source *source, uint32_t task,
					    const struct walk_limits *limits);
	/* Takes in what a growing trace has gained. */
	void (*refresh)(struct trace_source *source);
	/* Optional, for a source that keeps them apart from its tasks' events. In any order. */
	void (*list_scheduler_records)(struct trace_source *source, scheduler_record_vec *out);
	void (*close)(struct trace_source *source);
};

struct trace {
	char *path;
	int directory;
	struct trace_source *source;
	struct catalog *catalog; /* owns the strings below too */
	enum trace_state state;
	enum trace_content content;
	bool is_open; /* and no longer being loaded */
	bool is_quiet;
	bool is_strict;
	bool stops_at_a_call;
	char *refusal; /* of a strict one: the first damage met */
	bool has_times;
	bool has_notes;
	VEC(struct task_summary) summaries; /* one per task */
	VEC(byte_vec) samples; /* by task, as far as they have any: see samples/sample.h */
	const clock_points *clock; /* for those */
	struct string_map run_info; /* key -> index into info_values */
	string_vec info_values;
	string_vec gaps;
	string_vec sections;
	uint32_t id;
	uint64_t snapshots; /* of a flight recording */
	bool schedule_as_calls;
	uint32_t schedule_arcs[2]; /* blocked, then pre-empted */
	struct string_map damaged_files;
};

void trace_set_info(struct trace *trace, const char *key, const char *value);

/* Logs what the trace lacks, unless it was opened quietly. */
#define trace_warn(trace, ...) ((trace)->is_quiet ? (void)0 : log_warning(__VA_ARGS__))

void trace_add_gap(struct trace *trace, const char *description);
/* Warns, once for each file, that some of it cannot be read. */
void trace_note_damage(struct trace *trace, const char *file, uint64_t offset);
/* Fails if a strict trace has met any. */
struct error *trace_refuse_damage(const struct trace *trace);
