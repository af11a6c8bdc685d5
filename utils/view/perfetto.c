/*
 * Perfetto's TrackEvent protobuf. Each task is a packet sequence with its own interned names, a
 * default track and a clock that counts in deltas, so that a call takes about 26 bytes.
 */
#include <inttypes.h>

#include "utils/base/log.h"
#include "utils/base/text.h"
#include "utils/explain/wakeups.h"
#include "utils/view/durations.h"
#include "utils/view/event_text.h"
#include "utils/view/long_frames.h"
#include "utils/view/protobuf.h"
#include "utils/view/viewers.h"

/* Field numbers and values, from github.com/google/perfetto, protos/perfetto/trace/. */
enum { TRACE_PACKET = 1 };
enum {
	PACKET_CLOCK_SNAPSHOT = 6,
	PACKET_TIMESTAMP = 8,
	PACKET_SEQUENCE_ID = 10,
	PACKET_TRACK_EVENT = 11,
	PACKET_INTERNED_DATA = 12,
	PACKET_SEQUENCE_FLAGS = 13,
	PACKET_DEFAULTS = 59,
	PACKET_TRACK_DESCRIPTOR = 60,
};
enum { SEQUENCE_STATE_CLEARED = 1, SEQUENCE_NEEDS_STATE = 2 };
enum { DEFAULTS_TRACK_EVENT = 11, DEFAULTS_CLOCK_ID = 58 };
enum { SNAPSHOT_CLOCKS = 1, SNAPSHOT_PRIMARY_CLOCK = 2 };
enum { CLOCK_FIELD_ID = 1, CLOCK_FIELD_TIMESTAMP = 2, CLOCK_FIELD_IS_INCREMENTAL = 3 };
enum { MONOTONIC_CLOCK = 3, SEQUENCE_CLOCK = 64 };
enum { TRACK_UUID = 1, TRACK_PROCESS = 3, TRACK_THREAD = 4 };
enum { PROCESS_PID = 1, PROCESS_CMDLINE = 2 };
enum { THREAD_PID = 1, THREAD_TID = 2, THREAD_NAME = 5 };
enum {
	TRACK_EVENT_ANNOTATIONS = 4,
	TRACK_EVENT_TYPE = 9,
	TRACK_EVENT_NAME_IID = 10,
	TRACK_EVENT_TRACK_UUID = 11,
	TRACK_EVENT_NAME = 23,
	TRACK_EVENT_FLOW_IDS = 47,
	TRACK_EVENT_TERMINATING_FLOW_IDS = 48,
};
enum { SLICE_BEGIN = 1, SLICE_END = 2, INSTANT = 3 };
enum { ANNOTATION_NAME_IID = 1, ANNOTATION_STRING_VALUE = 6 };
enum { INTERNED_EVENT_NAMES = 2, INTERNED_ANNOTATION_NAMES = 3 };
enum { INTERNED_IID = 1, INTERNED_NAME = 2 };

enum { ARGUMENTS_IID = 1, RETVAL_IID = 2 };

/* The two packets of a call, when every number in them takes one byte. */
#define FEWEST_BYTES_A_CALL 24
#define FLUSH_SIZE (64 * KIB)

struct interned_name {
	uint32_t sequence;
	uint32_t iid;
};

/* Tasks come one after another, so they share one sink. */
struct perfetto_writer {
	struct walk_visitor visitor;
	struct event_sink sink;
	struct selection *selection;
	bool no_args;
	FILE *out; /* NULL to find the size only */
	uint64_t size;

	uint32_t sequence;
	uint32_t name_count;
	uint64_t last_ns;
	bool has_annotation_names;
	struct interned_name *names; /* by function */
	byte_vec trace, packet, outer, inner, text;
};

static void flush(struct perfetto_writer *self)
{
	if (self->out && self->trace.count)
		fwrite(self->trace.items, 1, self->trace.count, self->out);
	self->size += self->trace.count;
	self->trace.count = 0;
}

static void end_packet(struct perfetto_writer *self)
{
	protobuf_add_number(&self->packet, PACKET_SEQUENCE_ID, self->sequence);
	protobuf_move(&self->trace, TRACE_PACKET, &self->packet);
	if (self->trace.count >= FLUSH_SIZE)
		flush(self);
}

static void intern(struct perfetto_writer *self, uint32_t table, uint32_t iid, const char *name)
{
	protobuf_add_number(&self->inner, INTERNED_IID, iid);
	protobuf_add_string(&self->inner, INTERNED_NAME, name);
	protobuf_move(&self->outer, table, &self->inner);
}

/* Adds to the packet the names that its event is the first to use. Returns the function's. */
static uint32_t intern_names(struct perfetto_writer *self, struct event event, bool is_annotated)
{
	uint32_t function = self->selection->catalog->arcs.items[event.arc].function;
	struct interned_name *name = &self->names[function];
	if (name->sequence != self->sequence) {
		*name = (struct interned_name){ self->sequence, ++self->name_count };
		intern(self, INTERNED_EVENT_NAMES, name->iid,
		       names_function(self->selection->names, function));
	}
	if (is_annotated && !self->has_annotation_names) {
		self->has_annotation_names = true;
		intern(self, INTERNED_ANNOTATION_NAMES, ARGUMENTS_IID, "arguments");
		intern(self, INTERNED_ANNOTATION_NAMES, RETVAL_IID, "retval");
	}
	if (self->outer.count)
		protobuf_move(&self->packet, PACKET_INTERNED_DATA, &self->outer);
	return name->iid;
}

static void describe_frame(struct perfetto_writer *self, struct event event, const char *values)
{
	bool opens = event_opens(event);
	uint32_t name = intern_names(self, event, values);
	protobuf_add_number(&self->outer, TRACK_EVENT_TYPE, opens ? SLICE_BEGIN : SLICE_END);
	if (opens)
		protobuf_add_number(&self->outer, TRACK_EVENT_NAME_IID, name);
	if (values) {
		protobuf_add_number(&self->inner, ANNOTATION_NAME_IID,
				    opens ? ARGUMENTS_IID : RETVAL_IID);
		protobuf_add_string(&self->inner, ANNOTATION_STRING_VALUE, values);
		protobuf_move(&self->outer, TRACK_EVENT_ANNOTATIONS, &self->inner);
	}
	/* The flag matters only after packet loss, which a file has none of, so ends go without. */
	if (opens)
		protobuf_add_number(&self->packet, PACKET_SEQUENCE_FLAGS, SEQUENCE_NEEDS_STATE);
}

static void end_event(struct perfetto_writer *self, uint64_t time)
{
	protobuf_move(&self->packet, PACKET_TRACK_EVENT, &self->outer);
	protobuf_add_number(&self->packet, PACKET_TIMESTAMP, time - self->last_ns);
	self->last_ns = time;
	end_packet(self);
}

static void consume(struct event_sink *sink, const struct event_batch *batch)
{
	struct perfetto_writer *self = CONTAINER_OF(sink, struct perfetto_writer, sink);
	for (size_t at = 0; at < batch->count; at++) {
		struct event event = batch->events[at];
		const char *text = event_text(batch, event, self->selection->names, &self->text);
		if (event.kind != EVENT_NOTE) {
			describe_frame(self, event, self->no_args ? NULL : text);
		} else if (text) {
			protobuf_add_number(&self->outer, TRACK_EVENT_TYPE, INSTANT);
			protobuf_add_string(&self->outer, TRACK_EVENT_NAME, text);
		} else {
			continue;
		}
		end_event(self, event.time);
	}
}

static void finish(struct event_sink *sink)
{
	flush(CONTAINER_OF(sink, struct perfetto_writer, sink));
}

static void add_clock(struct perfetto_writer *self, uint32_t clock)
{
	protobuf_add_number(&self->inner, CLOCK_FIELD_ID, clock);
	protobuf_add_number(&self->inner, CLOCK_FIELD_TIMESTAMP, self->last_ns);
	protobuf_add_number(&self->inner, CLOCK_FIELD_IS_INCREMENTAL, clock == SEQUENCE_CLOCK);
	protobuf_move(&self->outer, SNAPSHOT_CLOCKS, &self->inner);
}

static void start_sequence(struct perfetto_writer *self, uint64_t track)
{
	self->sequence++;
	self->name_count = 0;
	self->has_annotation_names = false;
	self->last_ns = trace_first_ns(self->selection->trace);

	protobuf_add_number(&self->packet, PACKET_SEQUENCE_FLAGS, SEQUENCE_STATE_CLEARED);
	add_clock(self, MONOTONIC_CLOCK);
	add_clock(self, SEQUENCE_CLOCK);
	protobuf_add_number(&self->outer, SNAPSHOT_PRIMARY_CLOCK, MONOTONIC_CLOCK);
	protobuf_move(&self->packet, PACKET_CLOCK_SNAPSHOT, &self->outer);
	protobuf_add_number(&self->inner, TRACK_EVENT_TRACK_UUID, track);
	protobuf_move(&self->outer, DEFAULTS_TRACK_EVENT, &self->inner);
	protobuf_add_number(&self->outer, DEFAULTS_CLOCK_ID, SEQUENCE_CLOCK);
	protobuf_move(&self->packet, PACKET_DEFAULTS, &self->outer);
	end_packet(self);
}

/* `self->inner` holds the process or thread descriptor. */
static void describe_track(struct perfetto_writer *self, uint32_t kind, int32_t id)
{
	protobuf_add_number(&self->outer, TRACK_UUID, map_pair(kind, id));
	protobuf_move(&self->outer, kind, &self->inner);
	protobuf_move(&self->packet, PACKET_TRACK_DESCRIPTOR, &self->outer);
	end_packet(self);
}

static struct event_sink *open_task(struct walk_visitor *visitor, uint32_t index)
{
	struct perfetto_writer *self = CONTAINER_OF(visitor, struct perfetto_writer, visitor);
	const struct catalog *catalog = self->selection->catalog;
	const struct task *task = &catalog->tasks.items[index];
	start_sequence(self, map_pair(TRACK_THREAD, task->tid));

	AUTO_FREE char *program = text_for_terminal(catalog->modules.items[task->executable].path);
	protobuf_add_number(&self->inner, PROCESS_PID, task->pid);
	protobuf_add_string(&self->inner, PROCESS_CMDLINE, program);
	describe_track(self, TRACK_PROCESS, task->pid);

	AUTO_FREE char *name = text_for_terminal(task->name);
	protobuf_add_number(&self->inner, THREAD_PID, task->pid);
	protobuf_add_number(&self->inner, THREAD_TID, task->tid);
	protobuf_add_string(&self->inner, THREAD_NAME, name);
	describe_track(self, TRACK_THREAD, task->tid);
	return &self->sink;
}

/* Each is a flow between two instants. They have sequences of their own, on the threads' tracks. */
static void write_wakeups(struct perfetto_writer *self, const struct waits *waits,
			  uint64_t shortest_ns)
{
	const struct selection *selection = self->selection;
	AUTO_VEC wakeup_end_vec ends = wakeups_list(
		waits, &selection->limits, MAX(shortest_ns, selection->rules->options.min_time_ns));
	VEC_FOR_EACH (end, &ends) {
		const struct lock *lock = &waits->locks.items[end->lock];
		AUTO_FREE char *name =
			format_string("%s (%s %s)", end->is_waker ? "wakes" : "woken",
				      lock_kind_name(lock->kind), lock->name);
		if (end == ends.items || end[-1].task != end->task)
			open_task(&self->visitor, end->task);
		protobuf_add_number(&self->outer, TRACK_EVENT_TYPE, INSTANT);
		protobuf_add_string(&self->outer, TRACK_EVENT_NAME, name);
		protobuf_add_fixed64(&self->outer,
				     end->is_waker ? TRACK_EVENT_FLOW_IDS :
						     TRACK_EVENT_TERMINATING_FLOW_IDS,
				     end->wait + 1ULL);
		end_event(self, end->time);
	}
	flush(self);
}

/* With no `out`, nothing is written. */
static struct error *write_trace(struct selection *selection, const struct waits *waits,
				 bool no_args, uint64_t shortest_ns, FILE *out, uint64_t *size)
{
	struct perfetto_writer writer = {
		.visitor.open_task = open_task,
		.sink = { consume, finish },
		.selection = selection,
		.no_args = no_args,
		.out = out,
		.names = NEW_ARRAY(struct interned_name, selection->catalog->functions.count),
	};
	struct error *error = walk_long_frames(selection, shortest_ns, &writer.visitor);
	write_wakeups(&writer, waits, shortest_ns);
	free(writer.names);
	VEC_FREE(&writer.trace);
	VEC_FREE(&writer.packet);
	VEC_FREE(&writer.outer);
	VEC_FREE(&writer.inner);
	VEC_FREE(&writer.text);
	*size = writer.size;
	return error;
}

/* Starts from the most calls that could fit, and scales that down by each trial's excess. */
static struct error *fit(struct selection *selection, const struct waits *waits,
			 const struct event_format_options *options, uint64_t *shortest_ns)
{
	AUTO_FREE struct durations *durations = NEW(struct durations);
	TRY(durations_add_frames(durations, selection));
	uint64_t calls = options->max_size / FEWEST_BYTES_A_CALL;
	for (;;) {
		*shortest_ns = durations_cutoff_ns(durations, calls);
		calls = durations_at_least(durations, *shortest_ns);
		uint64_t size;
		TRY(write_trace(selection, waits, options->no_args, *shortest_ns, NULL, &size));
		if (size <= options->max_size && (calls || !*shortest_ns))
			break;
		if (!calls)
			return error_new("not one call fits in %" PRIu64
					 " bytes; raise --max-size, "
					 "or choose threads with --tid",
					 options->max_size);
		calls = MIN(calls - 1,
			    (uint64_t)((double)calls * (double)options->max_size / (double)size));
	}
	if (*shortest_ns)
		log_notice("kept %" PRIu64 " of %" PRIu64
			   " calls to fit --max-size: those of %s or more",
			   calls, durations_at_least(durations, 0), cutoff_text(*shortest_ns).text);
	return NULL;
}

struct error *perfetto_write(struct selection *selection,
			     const struct event_format_options *options, FILE *out)
{
	uint64_t shortest_ns = 0;
	AUTO(waits_free) struct waits *waits = NULL;
	TRY(waits_load(selection->trace, selection->names, &waits));
	if (options->max_size)
		TRY(fit(selection, waits, options, &shortest_ns));
	return write_trace(selection, waits, options->no_args, shortest_ns, out, &(uint64_t){ 0 });
}
