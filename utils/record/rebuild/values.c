#include "utils/record/rebuild/values.h"

#include "utils/record/rebuild/plain_calls.h"

/* More than signal handlers can nest. */
#define WAITING_LIMIT 64
#define CELLS_AT_ONCE 1024

static const struct counter_group {
	uint8_t flag;
	size_t first, end;
	enum note_kind reading, change;
} counter_groups[] = {
	{ CAPTURE_STATM, 0, STATM_COUNTERS, NOTE_READ_STATM, NOTE_DIFF_STATM },
	{ CAPTURE_PAGE_FAULTS, STATM_COUNTERS, COUNTER_COUNT, NOTE_READ_PAGE_FAULT,
	  NOTE_DIFF_PAGE_FAULT },
};

#define FOR_EACH_GROUP(group, flags) \
	for (const struct counter_group *group = counter_groups; \
	     group < counter_groups + COUNT_OF(counter_groups); group++) \
		if (group->flag & (flags))

static void add_note(struct call_stack *stack, const byte_vec *note)
{
	event_buffer_add(stack->out, (struct event){ .time = stack->time, .kind = EVENT_NOTE },
			 payload_of(note));
}

/* With `earlier`, notes the changes since then. Gives the counters. */
static struct entry_counters note_counters(struct call_stack *stack,
					   const struct captured *captured,
					   const struct entry_counters *earlier)
{
	struct cursor cursor = cursor_of(captured->counters.bytes, captured->counters.size);
	struct entry_counters now = { 0 };

	FOR_EACH_GROUP (group, captured->request.flags) {
		AUTO_VEC byte_vec note = { 0 };

		payload_put_note(&note, earlier ? group->change : group->reading);
		for (size_t i = group->first; i < group->end; i++) {
			now.counters[i] = cursor_fixed(&cursor, sizeof(uint64_t));
			payload_put_number(&note, (int64_t)(now.counters[i] -
							    (earlier ? earlier->counters[i] : 0)));
		}
		add_note(stack, &note);
	}
	return now;
}

/* Drops the readings of the calls that were left without returning, too. */
static const struct entry_counters *take_reading(struct task_values *values, uint32_t slot)
{
	while (values->readings.count && !is_above(VEC_LAST(&values->readings).slot, slot)) {
		if (VEC_POP(&values->readings).slot == slot)
			return &values->readings.items[values->readings.count];
	}
	return NULL;
}

static void note_probe(struct namer *namer, struct call_stack *stack, uint64_t time,
		       const struct captured *captured)
{
	const struct capture *capture = namer_capture(namer, captured->request.id);
	byte_vec *bytes = &stack->out->bytes;
	size_t start = bytes->count;

	if (!capture || !capture->probe_name)
		return;
	payload_put_note(bytes, NOTE_PROBE);
	payload_put_string(bytes, capture->probe_name);
	captured_put_arguments(bytes, namer, captured, capture);
	stack->time = MAX(stack->time, time);
	VEC_PUSH(&stack->out->events, { .time = stack->time,
					.kind = EVENT_NOTE,
					.payload = event_buffer_end_payload(stack->out, start) });
}

bool task_values_receive(struct task_values *values, struct namer *namer, struct call_stack *stack,
			 struct ring_cell cell, const void *body, size_t size)
{
	struct waiting_values waiting = { cell.slot,
					  cell.code % RING_CODE_UNIT == RING_RESULT,
					  { 0 } };
	struct captured captured;

	if (!captured_take_apart(body, size, &captured))
		return false;
	if (captured.request.flags & CAPTURE_PROBE) {
		note_probe(namer, stack, cell.time, &captured);
		return true;
	}
	const struct entry_counters *earlier =
		waiting.is_result ? take_reading(values, cell.slot) : NULL;

	if (earlier) {
		stack->time = MAX(stack->time, cell.time);
		note_counters(stack, &captured, earlier);
	}
	if (values->waiting.count == WAITING_LIMIT)
		task_values_drop_waiting(values);
	waiting.message = values->spare_message;
	waiting.message.count = 0;
	values->spare_message = (byte_vec){ 0 };
	VEC_APPEND(&waiting.message, body, size);
	VEC_PUSH(&values->waiting, waiting);
	return true;
}

/* What the triggers that read the process found at an entry. */
static __attribute__((noinline)) void note_readings(struct task_values *values, struct namer *namer,
						    struct call_stack *stack, uint32_t slot,
						    const struct captured *captured)
{
	if (captured->request.flags & (CAPTURE_STATM | CAPTURE_PAGE_FAULTS)) {
		take_reading(values, slot);
		VEC_PUSH(&values->readings, note_counters(stack, captured, NULL));
		VEC_LAST(&values->readings).slot = slot;
	}
	if (!(captured->request.flags & CAPTURE_NATIVE_STACK))
		return;
	AUTO_VEC byte_vec native_stack =
		request_server_take_stack_note(namer->server, captured->request.native_stack);

	if (native_stack.count)
		add_note(stack, &native_stack);
}

static inline bool attach_arguments(struct namer *namer, struct call_stack *stack,
				    struct event *entry, const struct captured *captured)
{
	const struct capture *capture = namer_capture(namer, captured->request.id);

	if (!capture || !event_opens(*entry))
		return false;
	uint32_t function = stack->catalog->arcs.items[entry->arc].function;

	if (function >= namer->capture_ids.count)
		VEC_RESIZE(&namer->capture_ids, function + 1);
	namer->capture_ids.items[function] = captured->request.id;
	size_t start = stack->out->bytes.count;

	captured_put_arguments(&stack->out->bytes, namer, captured, capture);
	entry->payload = event_buffer_end_payload(stack->out, start) ?: entry->payload;
	return true;
}

static void attach_to_last_entry(struct task_values *values, struct namer *namer,
				 struct call_stack *stack, uint32_t slot,
				 const struct captured *captured)
{
	if (stack->out->events.count &&
	    attach_arguments(namer, stack, &VEC_LAST(&stack->out->events), captured) &&
	    (captured->request.flags & (CAPTURE_COUNTERS | CAPTURE_NATIVE_STACK)))
		note_readings(values, namer, stack, slot, captured);
}

/* Each call of a chain of tail calls shows the one result in its own way. */
static inline void attach_result(struct namer *namer, struct call_stack *stack, size_t first_event,
				 size_t end, const struct captured *captured)
{
	uint32_t used_outputs = 0;

	for (size_t i = first_event; i < end; i++) {
		struct event *event = &stack->out->events.items[i];

		if (event->kind != EVENT_EXIT)
			continue;
		uint32_t function = stack->catalog->arcs.items[event->arc].function;
		uint32_t id = function < namer->capture_ids.count ?
				      namer->capture_ids.items[function] :
				      0;
		const struct capture *capture = id ? namer_capture(namer, id) : NULL;
		byte_vec *bytes = &stack->out->bytes;
		size_t start = bytes->count;

		if (!capture)
			continue;
		captured_put_result(bytes, namer, captured, capture, &used_outputs);
		event->payload = event_buffer_end_payload(stack->out, start) ?: event->payload;
	}
}

/* As the two above, for one event whose values are all plain numbers. */
static inline bool attach_numbers(struct namer *namer, struct call_stack *stack,
				  const struct value_mark *mark)
{
	struct event *event = &stack->out->events.items[mark->first_event];
	uint32_t function = stack->catalog->arcs.items[event->arc].function;
	const struct capture_request *request = (const void *)(mark->message + 1);
	bool is_entry = event->kind == EVENT_ENTER;
	uint32_t id = function < namer->capture_ids.count ? namer->capture_ids.items[function] : 0;
	const struct capture *capture =
		id < namer->captures.count ? namer->captures.items[id] : NULL;
	size_t start = stack->out->bytes.count;

	if (!capture || (is_entry ? request->id != id : mark->end_event != mark->first_event + 1) ||
	    !captured_put_plain(&stack->out->bytes, request, mark->size,
				is_entry ? &capture->plain_arguments : &capture->plain_result))
		return false;
	event->payload = event_buffer_end_payload(stack->out, start);
	return true;
}

static size_t take_plain(struct namer *namer, struct call_stack *stack,
			 const struct ring_cell *cells, size_t count)
{
	struct value_mark marks[CELLS_AT_ONCE / 2], *end = marks;
	size_t taken = take_plain_calls_with_values(stack, cells, MIN(count, CELLS_AT_ONCE), &end);
	struct captured captured;

	for (const struct value_mark *mark = marks; mark < end; mark++) {
		if (attach_numbers(namer, stack, mark) ||
		    !captured_take_apart(mark->message + 1, mark->size, &captured))
			continue;
		struct event *first = &stack->out->events.items[mark->first_event];

		if (first->kind == EVENT_ENTER)
			attach_arguments(namer, stack, first, &captured);
		else
			attach_result(namer, stack, mark->first_event, mark->end_event, &captured);
	}
	return taken;
}

static size_t take_one(struct task_values *values, struct namer *namer, struct call_stack *stack,
		       const struct ring_cell *cells, size_t count)
{
	struct ring_cell cell = read_cell(cells);
	uint32_t type = cell.code % RING_CODE_UNIT;
	size_t event = cells_of(cell), first_event = stack->out->events.count;
	struct captured captured;

	if ((type != RING_ARGUMENTS && type != RING_RESULT) || event >= count ||
	    !is_event_of(cells[event], cell.slot, type == RING_RESULT) ||
	    !captured_take_apart(cells + 1, (event - 1) * RING_CELL_SIZE, &captured) ||
	    (captured.request.flags & CAPTURE_PROBE))
		return 0;
	size_t size =
		call_stack_take(stack, &cells[event], MIN(count - event, cells_of(cells[event])));

	if (size && type == RING_RESULT)
		attach_result(namer, stack, first_event, stack->out->events.count, &captured);
	else if (size)
		attach_to_last_entry(values, namer, stack, cell.slot, &captured);
	return size ? event + size : 0;
}

size_t task_values_take_calls(struct task_values *values, struct namer *namer,
			      struct call_stack *stack, const struct ring_cell *cells, size_t count,
			      size_t event_limit)
{
	size_t taken = 0;

	for (size_t step = 1; step && taken < count && stack->out->events.count < event_limit &&
			      !values->readings.count;
	     taken += step)
		step = take_plain(namer, stack, cells + taken, count - taken) ?:
			       take_one(values, namer, stack, cells + taken, count - taken);
	return taken;
}

void task_values_attach(struct task_values *values, struct namer *namer, struct call_stack *stack,
			struct ring_cell cell, size_t first_event)
{
	struct waiting_values *waiting = &VEC_LAST(&values->waiting);
	struct captured captured;

	if (!is_event_of(cell, waiting->slot, waiting->is_result))
		return;
	bool is_whole =
		captured_take_apart(waiting->message.items, waiting->message.count, &captured);

	if (is_whole && waiting->is_result)
		attach_result(namer, stack, first_event, stack->out->events.count, &captured);
	else if (is_whole)
		attach_to_last_entry(values, namer, stack, cell.slot, &captured);
	VEC_FREE(&values->spare_message);
	values->spare_message = waiting->message;
	values->waiting.count--;
}

void task_values_give_result(struct namer *namer, struct call_stack *stack, size_t first_event,
			     uint64_t number)
{
	const struct captured captured = {
		.request = { .word_count = 1, .word_size = sizeof(number) },
		.words = { (const uint8_t *)&number, sizeof(number) },
	};

	attach_result(namer, stack, first_event, stack->out->events.count, &captured);
}

void task_values_drop_waiting(struct task_values *values)
{
	VEC_FOR_EACH (waiting, &values->waiting)
		VEC_FREE(&waiting->message);
	values->waiting.count = 0;
}

void task_values_free(struct task_values *values)
{
	task_values_drop_waiting(values);
	VEC_FREE(&values->waiting);
	VEC_FREE(&values->readings);
	VEC_FREE(&values->spare_message);
}
