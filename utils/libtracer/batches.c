#include "utils/libtracer/batches.h"

#include "utils/base/log.h"
#include "utils/base/pages.h"
#include "utils/libtracer/values.h"
#include "utils/trace/sum.h"

/* Enough to hide a script's cost for each batch, and few enough to stay in the cache. */
#define BATCH_ROWS (16 * KIB)
/* A taker in C costs little for each, so its batches stay in a nearer cache. */
#define FED_ROWS KIB
/* From here on, faults of small pages would take longer than the reading. */
#define HUGE_PAGE_ROWS MIB
/* Columns that began alike within their pages would all compete for one set of the cache. */
#define SKEW(name) (offsetof(struct columns, name) / sizeof(void *) * 5 * 64)
#define SKEW_ROOM (4 * KIB)

#define COLUMNS(EACH) \
	EACH(int64_t, id) \
	EACH(int64_t, parent) \
	EACH(int64_t, start_ns) \
	EACH(int64_t, total_ns) \
	EACH(int64_t, self_ns) \
	EACH(uint32_t, function) \
	EACH(uint32_t, thread) \
	EACH(uint32_t, depth) \
	EACH(uint8_t, began) \
	EACH(uint8_t, ended)

#define DECLARE_COLUMN(type, name) type *restrict name;
struct columns {
	COLUMNS(DECLARE_COLUMN)
};

/* Where a row's payloads are, one after the other. */
struct row_values {
	size_t offset;
	uint32_t arguments_size, result_size;
};

struct batch {
	struct tracer_batch rows;
	struct columns columns;
	struct columns blocks; /* that the columns lie in */
	size_t capacity; /* of those, in rows */
	VEC(struct row_values) values; /* up to the last row that has any */
	byte_vec payloads;
	enum demangle_mode demangling;
	struct value_decoder decoder;
};

/* A selected call that has not ended. */
struct open_row {
	int64_t id;
	uint32_t arguments_size;
	uint8_t began;
};

/* Tasks come one after another, so they share one sink. */
struct batcher {
	struct walk_visitor visitor;
	struct event_sink sink;
	struct selection *selection;
	struct stepwise_walk *walk; /* NULL once it has ended */
	bool owes_whole_walk; /* which gives the one batch */
	struct batch_taker *taker; /* or NULL */
	uint64_t from_ns;
	bool in_one_batch;
	uint32_t *function_of_arc; /* a sixth of the catalog's arcs in the cache */
	uint32_t task;
	/* Keyed by function, and placeholders by NO_INDEX. `spare` counts the hooked callees. */
	struct summed_stack calls;
	VEC(struct open_row) open; /* after one that stands for the thread */
	byte_vec arguments; /* of those */
	int64_t next_id;
	struct batch *batch;
};

static void *grow_column(void *column, size_t size, size_t old_rows, size_t rows)
{
	if (rows < HUGE_PAGE_ROWS)
		return reallocate(column, rows, size);
	if (old_rows >= HUGE_PAGE_ROWS)
		return reallocate_pages(column, old_rows * size, rows, size);
	AUTO_FREE void *small = column;
	void *pages = reallocate_pages(NULL, 0, rows, size);

	return small ? memcpy(pages, small, old_rows * size) : pages;
}

static void reserve_rows(struct batch *batch, size_t rows)
{
	size_t old_rows = batch->capacity;

	rows += SKEW_ROOM;
	if (rows <= old_rows)
		return;
	/* A power of two keeps large columns in whole huge pages. */
	for (batch->capacity = MAX(old_rows, 2 * BATCH_ROWS); batch->capacity < rows;)
		batch->capacity *= 2;
#define GROW_COLUMN(type, name) \
	batch->blocks.name = \
		grow_column(batch->blocks.name, sizeof(type), old_rows, batch->capacity); \
	batch->rows.name = batch->columns.name = batch->blocks.name + SKEW(name) / sizeof(type);
	COLUMNS(GROW_COLUMN)
}

static void free_column(void *column, size_t size, size_t rows)
{
	if (rows < HUGE_PAGE_ROWS)
		free(column);
	else
		free_pages(column, rows * size);
}

void tracer_batch_free(struct tracer_batch *rows)
{
	if (!rows)
		return;
	struct batch *batch = CONTAINER_OF(rows, struct batch, rows);

#define FREE_COLUMN(type, name) free_column(batch->blocks.name, sizeof(type), batch->capacity);
	COLUMNS(FREE_COLUMN)
	VEC_FREE(&batch->values);
	VEC_FREE(&batch->payloads);
	values_clear(&batch->decoder);
	names_free(batch->decoder.names);
	free(batch);
}

void batch_payloads(const struct tracer_batch *rows, size_t row, struct payload *arguments,
		    struct payload *result)
{
	const struct batch *batch = CONTAINER_OF(rows, struct batch, rows);

	*arguments = *result = (struct payload){ 0 };
	if (row >= batch->values.count)
		return;
	struct row_values values = batch->values.items[row];
	const uint8_t *bytes = batch->payloads.items + values.offset;

	*arguments = (struct payload){ bytes, values.arguments_size };
	*result = (struct payload){ bytes + values.arguments_size, values.result_size };
}

void tracer_values(struct tracer_batch *rows, size_t row, const struct tracer_value **arguments,
		   const struct tracer_value **result)
{
	struct batch *batch = CONTAINER_OF(rows, struct batch, rows);
	struct payload of_arguments, of_result;

	batch_payloads(rows, row, &of_arguments, &of_result);
	values_clear(&batch->decoder);
	/* Its own, since a batch may outlive its trace. */
	batch->decoder.names = batch->decoder.names ?: names_new(NULL, batch->demangling);
	*arguments = values_decode(&batch->decoder, of_arguments);
	*result = values_decode(&batch->decoder, of_result);
}

/* What the loop over one batch of events needs, where no store to a column can change it. */
struct filling {
	struct batcher *batcher;
	const struct event_batch *events;
	const uint32_t *function_of_arc;
	struct columns columns;
	struct open_row *top;
	uint32_t depth;
	uint32_t task;
	int64_t next_id;
	size_t count;
	uint64_t from_ns;
	uint64_t hook_cost_ps;
	bool in_one_batch;
};

static uint32_t hold_arguments(struct batcher *batcher, struct payload arguments)
{
	VEC_APPEND(&batcher->arguments, arguments.bytes, arguments.size);
	return (uint32_t)arguments.size;
}

static void keep_values(struct batcher *batcher, size_t row, uint32_t arguments_size,
			const struct event_batch *events, const struct event *end)
{
	struct batch *batch = batcher->batch;
	/* A suspension's payload is the filter's mark, and no result. */
	struct payload result =
		end->kind == EVENT_SUSPEND ? (struct payload){ 0 } : event_payload(events, *end);

	batch->rows.has_values = true;
	VEC_RESIZE(&batch->values, MAX(batch->values.count, row + 1));
	batch->values.items[row] =
		(struct row_values){ batch->payloads.count, arguments_size, (uint32_t)result.size };
	batcher->arguments.count -= arguments_size;
	VEC_APPEND(&batch->payloads, batcher->arguments.items + batcher->arguments.count,
		   arguments_size);
	VEC_APPEND(&batch->payloads, result.bytes, result.size);
}

SUM_STEP void open_call(void *user, struct summed_call *call, const struct event *event)
{
	struct filling *fill = user;

	call->key = NO_INDEX;
	call->spare = 0;
	if (UNLIKELY(event->arc == HIDDEN_ARC))
		return;
	struct open_row *row = ++fill->top;

	call->key = fill->function_of_arc[event->arc];
	fill->depth++;
	*row = (struct open_row){ .id = fill->next_id++, .began = TRACER_CALLED };
	if (UNLIKELY(event->kind != EVENT_ENTER || event->time < fill->from_ns))
		row->began = call->is_call		 ? TRACER_EARLIER :
			     event->kind == EVENT_RESUME ? TRACER_RESUMED :
							   TRACER_INHERITED;
	if (UNLIKELY(event->payload))
		row->arguments_size =
			hold_arguments(fill->batcher, event_payload(fill->events, *event));
}

static uint64_t compensate(const struct batcher *batcher, struct summed_call *call, uint64_t self)
{
	if (call->key != NO_INDEX && trace_is_schedule(batcher->selection->trace, call->key))
		return self;
	call[-1].spare++;
	return less_hooks(self, call->spare + 1ULL, batcher->taker->hook_cost_ps);
}

SUM_STEP void close_call(void *user, struct summed_call *call, struct ended_call ended)
{
	static const uint8_t endings[] = {
		[EVENT_EXIT] = TRACER_RETURNED,	    [EVENT_EXIT_ESTIMATED] = TRACER_ESTIMATED,
		[EVENT_UNWIND] = TRACER_UNWOUND,    [EVENT_LEFT_OPEN] = TRACER_UNFINISHED,
		[EVENT_SUSPEND] = TRACER_SUSPENDED, [EVENT_SAMPLED] = TRACER_SAMPLED
	};
	struct filling *fill = user;
	struct event event = *ended.event;

	if (UNLIKELY(fill->hook_cost_ps))
		ended.self = compensate(fill->batcher, call, ended.self);
	if (UNLIKELY(call->key == NO_INDEX))
		return;
	struct open_row open = *fill->top--;
	size_t row = fill->in_one_batch ? (size_t)open.id : fill->count;

	fill->count++;
	fill->columns.id[row] = open.id;
	fill->columns.parent[row] = fill->top->id;
	fill->columns.start_ns[row] = (int64_t)call->start;
	fill->columns.total_ns[row] = (int64_t)ended.total;
	fill->columns.self_ns[row] = (int64_t)ended.self;
	fill->columns.function[row] = call->key;
	fill->columns.thread[row] = fill->task;
	fill->columns.depth[row] = --fill->depth;
	fill->columns.began[row] = open.began;
	fill->columns.ended[row] = endings[event.kind];
	if (UNLIKELY(event.payload || open.arguments_size))
		keep_values(fill->batcher, row, open.arguments_size, fill->events, ended.event);
}

/* Without a clock, times only put events in order. */
static void settle_times(struct batcher *self)
{
	struct batch *batch = self->batch;
	size_t size = batch->rows.count * sizeof(int64_t);

	if (!size || trace_has_times(self->selection->trace))
		return;
	memset(batch->columns.start_ns, 0, size);
	memset(batch->columns.total_ns, 0, size);
	memset(batch->columns.self_ns, 0, size);
}

static void feed(struct batcher *self)
{
	struct batch *batch = self->batch;

	settle_times(self);
	if (!self->visitor.stop)
		self->visitor.stop = !self->taker->take(self->taker, &batch->rows);
	batch->rows.count = batch->values.count = batch->payloads.count = 0;
	batch->rows.has_values = false;
}

static void consume(struct event_sink *sink, const struct event_batch *events)
{
	struct batcher *self = CONTAINER_OF(sink, struct batcher, sink);
	struct batch *batch = self->batch;

	/* A walk that is abandoned still gets what the filter held back. */
	if (!batch)
		return;
	reserve_rows(batch, batch->rows.count + self->open.count + events->count);
	VEC_RESERVE(&self->open, self->open.count + events->count);
	struct filling fill = { .batcher = self,
				.events = events,
				.function_of_arc = self->function_of_arc,
				.columns = batch->columns,
				.top = &VEC_LAST(&self->open),
				.depth = (uint32_t)self->open.count - 1,
				.task = self->task,
				.next_id = self->next_id,
				.count = batch->rows.count,
				.from_ns = self->from_ns,
				.hook_cost_ps = self->taker ? self->taker->hook_cost_ps : 0,
				.in_one_batch = self->in_one_batch };

	sum_events(&self->calls, events, &fill, open_call, close_call);
	self->open.count = fill.depth + (size_t)1;
	self->next_id = fill.next_id;
	batch->rows.count = fill.count;
	if (self->taker && fill.count >= FED_ROWS)
		feed(self);
}

static struct event_sink *open_task(struct walk_visitor *visitor, uint32_t task)
{
	struct batcher *self = CONTAINER_OF(visitor, struct batcher, visitor);

	self->task = task;
	self->calls.is_forked = self->selection->catalog->tasks.items[task].is_forked;
	return &self->sink;
}

static struct batcher *new_batcher(struct selection *selection, bool in_one_batch)
{
	struct batcher *self = NEW(struct batcher);
	bool own_times = selection->flags & SELECT_OWN_TIMES;

	*self = (struct batcher){ .visitor.open_task = open_task,
				  .sink = { consume, event_sink_ignore_end },
				  .selection = selection,
				  .owes_whole_walk = in_one_batch || own_times,
				  .from_ns = own_times ? 0 : selection->limits.from_ns,
				  .in_one_batch = in_one_batch || own_times };
	self->function_of_arc = NEW_ARRAY(uint32_t, selection->catalog->arcs.count);
	for (size_t arc = 0; arc < selection->catalog->arcs.count; arc++)
		self->function_of_arc[arc] = selection->catalog->arcs.items[arc].function;
	VEC_RESIZE(&self->calls.stack, 1);
	VEC_PUSH(&self->open, { .id = -1 });
	VEC_RESERVE(&self->arguments, 1);
	selection_warn_of_counted_calls(selection);
	return self;
}

struct error *batcher_new(struct selection *selection, bool in_one_batch, struct batcher **out)
{
	AUTO(batcher_free) struct batcher *self = new_batcher(selection, in_one_batch);

	if (!self->owes_whole_walk)
		TRY(selection_walk_start(selection, &self->visitor, &self->walk));
	*out = TAKE(self);
	return NULL;
}

void batcher_free(struct batcher *self)
{
	if (self->walk)
		error_free(trace_walk_end(self->walk));
	free(self->function_of_arc);
	VEC_FREE(&self->calls.stack);
	VEC_FREE(&self->open);
	VEC_FREE(&self->arguments);
	free(self);
}

static struct tracer_batch *start_batch(struct batcher *self)
{
	self->batch = NEW(struct batch);
	self->batch->demangling = self->selection->options->filter.style.demangle;
	return &self->batch->rows;
}

struct error *batcher_next(struct batcher *self, struct tracer_batch **out)
{
	AUTO(tracer_batch_free) struct tracer_batch *rows = start_batch(self);
	struct error *error = NULL;

	if (self->owes_whole_walk)
		error = selection_walk_to_sum(self->selection, &self->visitor);
	self->owes_whole_walk = false;
	while (self->walk && rows->count < BATCH_ROWS) {
		if (!trace_walk_step(self->walk))
			error = trace_walk_end(TAKE(self->walk));
	}
	settle_times(self);
	self->batch = NULL;
	*out = error || !rows->count ? NULL : TAKE(rows);
	return error;
}

struct error *batches_feed(struct selection *selection, struct batch_taker *taker)
{
	AUTO(batcher_free) struct batcher *self = new_batcher(selection, false);
	AUTO(tracer_batch_free) struct tracer_batch *rows = start_batch(self);

	self->taker = taker;
	TRY(selection_walk(selection, WALK_BY_TASK, &self->visitor));
	if (rows->count)
		feed(self);
	return NULL;
}
