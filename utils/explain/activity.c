#include "utils/explain/activity.h"

#include "utils/trace/event_buffer.h"
#include "utils/trace/lock_note.h"
#include "utils/trace/walk.h"

/* A compiler's main() has millions of paths. Past so many, a brief call keeps no new callees. */
#define ROOMY_PATHS 100000
#define BRIEF_CALLS_IN_STRETCH 1000
#define SAMPLES_TO_TELL_COST 32
#define COST_FACTOR_LIMIT 3 /* the samples in libmcount include its start-up */

struct frame {
	uint64_t start;
	uint32_t function;
	uint32_t path; /* these two once the stretch has begun */
	uint32_t later_paths;
	uint32_t arguments; /* where they start in the reader's */
};

struct reader {
	struct walk_visitor visitor;
	struct event_sink sink;
	const struct catalog *catalog;
	struct stretch stretch;
	struct activity *activity;
	VEC(struct frame) frames; /* the first stands for the task */
	byte_vec arguments; /* of the open frames */
	size_t own_depth; /* of the stretch's call */
	uint64_t time; /* all before it is accounted for */
	uint64_t task_end;
	struct absences absences;
	size_t next_absence;
	enum time_use
		use; /* by the notes, which filters may have dropped and which show no stall */
	bool has_begun, has_ended;
};

int64_t time_split_total(const struct time_split *split)
{
	uint64_t total = 0;
	for (size_t use = 0; use < USE_COUNT; use++)
		total += (uint64_t)split->ns[use];
	return (int64_t)total;
}

enum time_use time_split_main_use(const struct time_split *split)
{
	enum time_use most = USE_RUNNING;
	for (enum time_use use = 0; use < USE_COUNT; use++)
		most = split->ns[use] > split->ns[most] ? use : most;
	return most;
}

void time_split_add(struct time_split *to, const struct time_split *from, int sign)
{
	for (size_t use = 0; use < USE_COUNT; use++)
		to->ns[use] += sign * from->ns[use];
}

static struct activity_node *top_node(struct reader *self)
{
	return &self->activity->nodes.items[VEC_LAST(&self->frames).path];
}

static struct payload arguments_of(const struct reader *self, const struct frame *frame)
{
	size_t end = frame == &VEC_LAST(&self->frames) ? self->arguments.count : frame[1].arguments;
	return end > frame->arguments ? (struct payload){ self->arguments.items + frame->arguments,
							  end - frame->arguments } :
					(struct payload){ 0 };
}

static void keep_stack(struct reader *self, size_t depth)
{
	for (size_t i = 1; i <= depth; i++) {
		struct activity_frame kept = { .function = self->frames.items[i].function };
		struct payload arguments = arguments_of(self, &self->frames.items[i]);
		VEC_APPEND(&kept.arguments, arguments.bytes, arguments.size);
		VEC_PUSH(&self->activity->stack, kept);
	}
}

static void give_path(struct reader *self, struct frame *frame)
{
	struct activity *activity = self->activity;
	frame->path = paths_child(activity->paths, frame[-1].path, frame->function);
	frame->later_paths = (uint32_t)activity->paths->all.count;
	VEC_RESIZE(&activity->nodes, activity->paths->all.count);
	activity->nodes.items[frame->path].calls++;
}

/* `own_depth` is 0 if the stretch is no call. */
static void begin(struct reader *self, size_t own_depth)
{
	self->has_begun = true;
	self->own_depth = own_depth;
	keep_stack(self, own_depth);
	for (size_t i = own_depth ?: 1; i < self->frames.count; i++)
		give_path(self, &self->frames.items[i]);
}

/* A time range may have cut the start off the call. */
static void begin_in_progress(struct reader *self)
{
	size_t depth = 1;
	while (depth < self->frames.count &&
	       self->frames.items[depth].function != self->stretch.function)
		depth++;
	begin(self, depth < self->frames.count ? depth : 0);
}

static inline void charge(struct reader *self, enum time_use use, uint64_t until)
{
	if (until <= self->time)
		return;
	top_node(self)->self.ns[use] += (int64_t)(until - self->time);
	self->time = until;
}

static void pass_time(struct reader *self, uint64_t time)
{
	if (time <= self->stretch.from)
		return;
	if (!self->has_begun)
		begin_in_progress(self);
	for (; self->next_absence < self->absences.all.count; self->next_absence++) {
		const struct absence *absence = &self->absences.all.items[self->next_absence];
		charge(self, self->use, MIN(absence->from, time));
		charge(self, absence->use, MIN(absence->to, time));
		if (absence->to > time)
			break;
	}
	charge(self, self->use, time);
}

static void fold_new_paths(struct reader *self, const struct frame *frame)
{
	struct activity *activity = self->activity;
	struct activity_node *node = &activity->nodes.items[frame->path];
	while (activity->nodes.count > frame->later_paths) {
		struct activity_node callee = VEC_POP(&activity->nodes);
		time_split_add(&node->self, &callee.self, 1);
		node->hooks += callee.hooks;
		if (callee.arguments) {
			VEC_FREE(&activity->arguments.items[callee.arguments - 1]);
			activity->arguments.count -= callee.arguments == activity->arguments.count;
		}
		paths_drop_last(activity->paths);
	}
}

static void count_call(struct reader *self)
{
	struct activity *activity = self->activity;
	const struct frame *frame = &VEC_LAST(&self->frames);
	struct activity_node *node = top_node(self);
	struct payload arguments = arguments_of(self, frame);
	uint64_t ns = self->time - MIN(self->time, MAX(frame->start, self->stretch.from));
	node->total_ns += ns;
	if (ns >= node->longest_ns && (arguments.size || node->arguments)) {
		if (!node->arguments) {
			VEC_PUSH(&activity->arguments, { 0 });
			node->arguments = (uint32_t)activity->arguments.count;
		}
		byte_vec *kept = &activity->arguments.items[node->arguments - 1];
		kept->count = 0;
		VEC_APPEND(kept, arguments.bytes, arguments.size);
	}
	node->longest_ns = MAX(node->longest_ns, ns);
	if (activity->nodes.count > ROOMY_PATHS &&
	    ns < (self->stretch.to - self->stretch.from) / BRIEF_CALLS_IN_STRETCH)
		fold_new_paths(self, frame);
}

static void open_frame(struct reader *self, struct event event, struct payload arguments)
{
	uint32_t function = self->catalog->arcs.items[event.arc].function;
	if (self->has_begun)
		top_node(self)->hooks++;
	VEC_PUSH(&self->frames, { .start = event.time,
				  .function = function,
				  .arguments = (uint32_t)self->arguments.count });
	if (UNLIKELY(arguments.size))
		VEC_APPEND(&self->arguments, arguments.bytes, arguments.size);
	if (self->has_begun)
		give_path(self, &VEC_LAST(&self->frames));
	else if (event.time == self->stretch.from && function == self->stretch.function)
		begin(self, self->frames.count - 1);
}

static void close_frame(struct reader *self, struct event event, struct payload result)
{
	if (self->has_begun) {
		top_node(self)->hooks += event.kind != EVENT_LEFT_OPEN;
		count_call(self);
	}
	if (self->frames.count - 1 == self->own_depth) {
		if (event.kind == EVENT_EXIT)
			VEC_APPEND(&self->activity->result, result.bytes, result.size);
		self->has_ended = true;
	}
	self->arguments.count = VEC_POP(&self->frames).arguments;
}

static void take_note(struct reader *self, struct payload payload)
{
	enum note_kind kind = note_kind_of(payload);
	struct lock_note note;
	if (kind == NOTE_SCHED_OUT)
		self->use = USE_WAITING;
	else if (kind == NOTE_SCHED_PREEMPTED)
		self->use = USE_PREEMPTED;
	else if (kind == NOTE_SCHED_IN || kind == NOTE_TASK_EXIT)
		self->use = USE_RUNNING;
	else if (lock_note_read(payload, &note))
		self->use = note.step == LOCK_WAIT ? USE_WAITING : USE_RUNNING;
}

/* A thread that is blocked at its last event stays so. */
static void reach_end(struct reader *self)
{
	pass_time(self, self->use == USE_RUNNING ? MIN(self->task_end, self->stretch.to) :
						   self->stretch.to);
	if (!self->own_depth && !self->activity->stack.count)
		keep_stack(self, self->frames.count - 1);
}

static void consume(struct event_sink *sink, const struct event_batch *batch)
{
	struct reader *self = CONTAINER_OF(sink, struct reader, sink);
	for (size_t i = 0; i < batch->count && !self->has_ended; i++) {
		struct event event = batch->events[i];
		struct payload payload = event_payload(batch, event);
		if (UNLIKELY(event.kind == EVENT_LEFT_OPEN))
			reach_end(self);
		pass_time(self, event.time);
		if (event.kind == EVENT_NOTE) {
			take_note(self, payload);
			continue;
		}
		if (event_opens(event))
			open_frame(self, event, payload);
		else
			close_frame(self, event, payload);
		if (event.kind != EVENT_LEFT_OPEN)
			self->use = USE_RUNNING;
	}
}

static void finish(struct event_sink *sink)
{
	struct reader *self = CONTAINER_OF(sink, struct reader, sink);
	if (!self->has_ended)
		reach_end(self);
}

static struct event_sink *open_task(struct walk_visitor *visitor, uint32_t task)
{
	struct reader *self = CONTAINER_OF(visitor, struct reader, visitor);
	return task == self->stretch.task ? &self->sink : NULL;
}

/* Hooks cost more among a large program's cache misses than where `record` measured them. */
static double cost_of_hook(const struct activity *activity, const struct trace *trace,
			   const struct absences *absences)
{
	double least = (double)trace_info_number(trace, INFO_HOOK_COST) / 2000, hooks = 1;
	double running = 0;
	if (absences->ticks_in_hooks < SAMPLES_TO_TELL_COST)
		return least;
	VEC_FOR_EACH (node, &activity->nodes) {
		hooks += (double)node->hooks;
		running += (double)node->self.ns[USE_RUNNING];
	}
	double sampled =
		running * (double)absences->ticks_in_hooks / (double)absences->ticks / hooks;
	return MIN(sampled, least * COST_FACTOR_LIMIT);
}

static void take_out_hooks(struct activity *activity, const struct trace *trace,
			   const struct absences *absences)
{
	double cost = cost_of_hook(activity, trace, absences);
	VEC_FOR_EACH (node, &activity->nodes) {
		int64_t *ns = node->self.ns;
		int64_t hooks = (int64_t)MIN((double)ns[USE_RUNNING], (double)node->hooks * cost);
		ns[USE_RUNNING] -= hooks;
		ns[USE_TRACER] += hooks;
		time_split_add(&activity->total, &node->self, 1);
	}
}

struct error *activity_load(struct trace *trace, struct stretch stretch, struct paths *paths,
			    struct activity *out)
{
	struct task_summary summary = trace_task_summary(trace, stretch.task);
	struct reader reader = { .visitor.open_task = open_task,
				 .sink = { consume, finish },
				 .catalog = trace_catalog(trace),
				 .stretch = stretch,
				 .activity = out,
				 .absences = absences_load(trace, stretch.task, stretch.from,
							   stretch.to),
				 .time = MAX(stretch.from, summary.first_ns),
				 .task_end = summary.last_ns };
	/* From the task's start, for the callers' arguments and for a wait that is under way. */
	struct walk_options options = {
		.limits = { .to_ns = stretch.to,
			    .tids = &reader.catalog->tasks.items[stretch.task].tid,
			    .tid_count = 1 }
	};
	*out = (struct activity){ .paths = paths };
	VEC_RESIZE(&out->nodes, paths->all.count);
	VEC_RESIZE(&reader.frames, 1);
	struct error *error = trace_walk(trace, &options, &reader.visitor);
	take_out_hooks(out, trace, &reader.absences);
	out->has_switches = reader.absences.has_switches;
	VEC_FREE(&reader.absences.all);
	VEC_FREE(&reader.frames);
	VEC_FREE(&reader.arguments);
	return error;
}

void activity_free(struct activity *activity)
{
	VEC_FOR_EACH (arguments, &activity->arguments)
		VEC_FREE(arguments);
	VEC_FOR_EACH (frame, &activity->stack)
		VEC_FREE(&frame->arguments);
	VEC_FREE(&activity->arguments);
	VEC_FREE(&activity->stack);
	VEC_FREE(&activity->nodes);
	VEC_FREE(&activity->result);
}

static struct activity_node node_of(const struct activity *activity, uint32_t path)
{
	return activity && path < activity->nodes.count ? activity->nodes.items[path] :
							  (struct activity_node){ 0 };
}

struct payload activity_arguments(const struct activity *activity, uint32_t path)
{
	struct activity_node node = node_of(activity, path);
	if (!node.arguments || node.longest_ns < node.total_ns - node.longest_ns)
		return (struct payload){ 0 };
	const byte_vec *kept = &activity->arguments.items[node.arguments - 1];
	return payload_of(kept);
}

static int compare_findings(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;
	return COMPARE(time_split_total(&b->extra), time_split_total(&a->extra)) ?:
		       COMPARE(a->path, b->path);
}

void activity_compare(const struct activity *activity, const struct activity *base,
		      int64_t least_ns, finding_vec *findings)
{
	const struct paths *paths = activity->paths;
	AUTO_FREE struct time_split *unnamed = NEW_ARRAY(struct time_split, paths->all.count);
	findings->count = 0;
	for (uint32_t path = (uint32_t)paths->all.count; path--;) {
		struct activity_node own = node_of(activity, path), other = node_of(base, path);
		time_split_add(&unnamed[path], &own.self, 1);
		time_split_add(&unnamed[path], &other.self, -1);
		if (time_split_total(&unnamed[path]) >= MAX(least_ns, 1))
			VEC_PUSH(findings, { path, unnamed[path], own.calls, other.calls });
		else if (path != EMPTY_PATH)
			time_split_add(&unnamed[paths->all.items[path].parent], &unnamed[path], 1);
	}
	VEC_SORT(findings, compare_findings);
}
