/*
 * Writes a trace directory. What is on disk is a valid trace at every moment. The first failure to
 * write is kept for trace_writer_error(), and all later output is discarded. For one thread.
 */
#pragma once

#include "utils/trace/catalog.h"
#include "utils/trace/event.h"
#include "utils/trace/run_info.h"
#include "utils/trace/samples/sample.h"

struct trace_writer;

/*
 * Refuses a directory that holds anything but an earlier trace. That stays in place until
 * trace_writer_rotate(), or until this one is closed without an error.
 * Whatever `catalog` gains is written before the events that use it.
 */
struct error *trace_writer_open(const char *directory, const struct catalog *catalog,
				struct trace_writer **out);
/*
 * Takes the earlier trace's place, as in rotation.h. Unless that is for good, withdrawing gives it
 * back. Another thread may do this while one writes.
 */
void trace_writer_rotate(struct trace_writer *writer, bool is_for_good);
/* If an earlier trace is still in place, leaves it there for good, and gives true. */
bool trace_writer_withdraw(struct trace_writer *writer);
/* The sink for one task's events, which it buffers until a chunk is full or flushed. */
struct event_sink *trace_writer_task_sink(struct trace_writer *writer, uint32_t task);
/* Those of one task must come in order of time. */
void trace_writer_sample(struct trace_writer *writer, uint32_t task, const struct sample *sample);
/* Pairs a tick count with CLOCK_MONOTONIC. A trace with no such point has no times. */
void trace_writer_clock_point(struct trace_writer *writer, uint64_t ticks, uint64_t ns);
/* Run info, for `info`. A later value replaces an earlier one. */
void trace_writer_info(struct trace_writer *writer, const char *key, const char *value);
/* Something that is missing from the trace. Every reader shows it as a warning. */
void trace_writer_gap(struct trace_writer *writer, const char *description);
/* Stores bytes that only their reader understands, replacing any earlier section of that name. */
void trace_writer_section(struct trace_writer *writer, const char *name, const void *bytes,
			  size_t size);
/* Makes everything so far visible to readers. */
void trace_writer_flush(struct trace_writer *writer);
/* Makes this a flight recording, before any events: only the newest `size` bytes are held. */
void trace_writer_keep(struct trace_writer *writer, uint64_t size);
/* Writes what is held as a trace of its own, and gives its path to free. It may be retried. */
struct error *trace_writer_snapshot(struct trace_writer *writer, const char *reason, char **path);
const struct error *trace_writer_error(const struct trace_writer *writer);
/* Marks the trace as whole and frees the writer. Finish every sink first. */
struct error *trace_writer_close(struct trace_writer *writer, uint64_t *bytes_written);
