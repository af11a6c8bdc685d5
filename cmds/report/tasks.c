/* report --task: a row for each thread. Its total is the clock's, and its self time is on the CPU.
 */
#include "cmds/options/fields.h"
#include "cmds/options/times.h"
#include "cmds/report/views.h"
#include "utils/profile/count.h"
#include "utils/profile/task_times.h"

#define NAME_WIDTH 16

enum { TOTAL, SELF, TID, CALLS };

static const struct field fields[] = {
	[TOTAL] = { "total", "Total time", CELL_TIME },
	[SELF] = { "self", "Self time", CELL_TIME },
	[TID] = { "tid", "TID", CELL_TID },
	[CALLS] = { "func", "Num funcs", CELL_COUNT },
};

static struct error *choose_columns(const struct report_options *options, struct table *table,
				    struct sort_keys *keys)
{
	*table = (struct table){ .fields = fields,
				 .field_count = COUNT_OF(fields),
				 .name_title = "Task name" };
	TRY(error_wrap(fields_parse(FIELD_NAMES(fields), options->fields,
				    (1U << COUNT_OF(fields)) - 1, &table->shown),
		       "--output-fields"));
	*keys = (struct sort_keys){ 0 };
	TRY(sort_keys_parse(table, options->sort ?: "total", "name", NULL, keys));
	return sort_keys_parse(table, "tid", "name", NULL, keys);
}

struct error *check_task_options(const struct report_options *options)
{
	if (options->average || options->compensate)
		return error_new(
			"--avg-total, --avg-self and --compensate are about functions; leave them or --task out");
	return choose_columns(options, &(struct table){ 0 }, &(struct sort_keys){ 0 });
}

/* Tasks are walked one after another. */
struct task_counter {
	struct walk_visitor visitor;
	struct event_sink sink;
	const struct selection *selection;
	bool *is_schedule; /* by arc */
	const uint64_t *own_ns; /* by task; NULL for measured times */
	uint32_t task;
	size_t depth;
	uint64_t outermost_start, wait_start;
	uint64_t exec_start; /* the time that an exec takes counts too */
	uint64_t total, waiting, calls;
	uint64_t weight;
	struct table *table;
	struct map row_of_tid; /* + 1; a thread keeps its row across exec */
	struct map left_open_at; /* by tid: when its last image ended inside a call, or 0 */
};

static uint64_t *left_open_at(struct task_counter *self)
{
	return map_at(&self->left_open_at,
		      (uint32_t)self->selection->catalog->tasks.items[self->task].tid);
}

static void consume(struct event_sink *sink, const struct event_batch *batch)
{
	struct task_counter *self = CONTAINER_OF(sink, struct task_counter, sink);
	for (const struct event *event = batch->events; event < batch->events + batch->count;
	     event++) {
		if (event_opens(*event)) {
			if (!self->depth++) {
				self->outermost_start = self->exec_start ?: event->time;
				self->exec_start = 0;
			}
			if (self->is_schedule[event->arc])
				self->wait_start = event->time;
			self->calls += !(self->own_ns && self->is_schedule[event->arc]) &&
				       event_counts_as_call(*event, self->selection->catalog->tasks
									    .items[self->task]
									    .is_forked);
		} else if (event_closes(*event)) {
			if (!--self->depth)
				self->total +=
					event->time - MIN(self->outermost_start, event->time);
			if (event->kind == EVENT_LEFT_OPEN)
				*left_open_at(self) = event->time;
			if (self->is_schedule[event->arc])
				self->waiting += event->time - self->wait_start;
		}
	}
}

static uint64_t *cells_of_task(struct task_counter *self, uint32_t index)
{
	const struct task *task = &self->selection->catalog->tasks.items[index];
	uint64_t *number = map_at(&self->row_of_tid, (uint32_t)task->tid);
	if (!*number) {
		table_add_row(self->table, "", NULL);
		*number = self->table->rows.count;
	}
	struct table_row *row = &self->table->rows.items[*number - 1];
	table_rename_row(row, task->name);
	row->cells[TID] = (uint32_t)task->tid;
	return row->cells;
}

static void finish(struct event_sink *sink)
{
	struct task_counter *self = CONTAINER_OF(sink, struct task_counter, sink);
	if (!self->calls && !self->total)
		return;
	uint64_t *cells = cells_of_task(self, self->task);
	uint64_t time_weight = trace_has_times(self->selection->trace) ? self->weight : 0;
	count_add(&cells[TOTAL], count_times(self->total, time_weight));
	if (!self->own_ns)
		count_add(&cells[SELF], count_times(self->total - self->waiting, time_weight));
	count_add(&cells[CALLS], count_times(self->calls, self->weight));
}

/* What no event shows: the calls that were only counted, and own times. */
static void add_samples(struct task_counter *self, struct selection *selection)
{
	AUTO_VEC counted_calls_vec counted = { 0 };

	selection_counted_calls(selection, &counted);
	VEC_FOR_EACH (calls, &counted)
		count_add(&cells_of_task(self, calls->task)[CALLS],
			  count_times(calls->count, self->weight));
	for (uint32_t task = 0; self->own_ns && task < selection->catalog->tasks.count; task++) {
		if (!self->own_ns[task])
			continue;
		uint64_t *cells = cells_of_task(self, task);

		count_add(&cells[SELF], count_times(self->own_ns[task], self->weight));
		cells[TOTAL] = MAX(cells[TOTAL], cells[SELF]);
	}
}

static struct event_sink *open_task(struct walk_visitor *visitor, uint32_t task)
{
	struct task_counter *self = CONTAINER_OF(visitor, struct task_counter, visitor);
	const struct task *run_info = &self->selection->catalog->tasks.items[task];
	self->task = task;
	/* Any other task with that id is a new thread. */
	self->exec_start =
		run_info->tid == run_info->pid && !run_info->is_forked ? *left_open_at(self) : 0;
	*left_open_at(self) = 0;
	self->total = self->waiting = self->calls = 0;
	return &self->sink;
}

static struct error *add_input(const struct report *report, const struct profile_input *input,
			       struct table *table)
{
	AUTO(tracer_calls_free) struct tracer_calls *calls = NULL;
	TRY(reading_select(report->reading, input->path,
			   SELECT_SCHEDULE_AS_CALLS | SELECT_OWN_TIMES | SELECT_KNOWING_OF_COUNTS,
			   "report --task", &calls));
	struct selection *selection = calls->selection;
	AUTO_FREE uint64_t *own_ns = NULL;
	TRY(task_own_times(selection, &own_ns));
	table->has_own_times = own_ns;
	const struct catalog *catalog = selection->catalog;
	AUTO_FREE bool *is_schedule = NEW_ARRAY(bool, catalog->arcs.count);
	for (size_t i = 0; i < catalog->arcs.count; i++)
		is_schedule[i] =
			trace_is_schedule(selection->trace, catalog->arcs.items[i].function);
	struct task_counter counter = { .visitor.open_task = open_task,
					.sink = { consume, finish },
					.selection = selection,
					.is_schedule = is_schedule,
					.own_ns = own_ns,
					.weight = input->weight,
					.table = table };
	struct error *error = selection_walk(selection, WALK_BY_TASK, &counter.visitor);
	add_samples(&counter, selection);
	map_free(&counter.row_of_tid);
	map_free(&counter.left_open_at);
	return error;
}

struct error *report_tasks(const struct report *report)
{
	AUTO_TABLE struct table table = { 0 };
	struct sort_keys keys;
	struct table_style style;
	TRY(choose_columns(report->options, &table, &keys));
	VEC_FOR_EACH (input, &report->reading->inputs)
		TRY(add_input(report, input, &table));
	table_sort(&table, &keys);
	TRY(report_start_output(report, &style));
	style.name_width = NAME_WIDTH;
	table_print(&table, &style);
	fflush(style.stream);
	if (table.has_own_times && table.shown & 1U << SELF)
		times_explain(&report->reading->inputs, true, NULL);
	return NULL;
}
