#include "utils/record/rebuild/values.h"

/* More than signal handlers can nest. */
#define WAITING_LIMIT 64
#define PREFETCH_CELLS 64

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
			 (struct payload){ note->items, note->count });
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

bool task_values_receive(struct task_values *values, struct call_stack *stack,
			 struct ring_cell cell, const void *body, size_t size)
{
	struct waiting_values waiting = { cell.slot,
					  cell.code % RING_CODE_UNIT == RING_RESULT,
					  { 0 } };
	struct captured captured;

	if (!captured_take_apart(body, size, &captured))
		return false;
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

static inline void attach_arguments(struct task_values *values, struct namer *namer,
				    struct call_stack *stack, uint32_t slot,
				    const struct captured *captured)
{
	const struct capture *capture = namer_capture(namer, captured->request.id);
	struct event *entry = stack->out->events.count ? &VEC_LAST(&stack->out->events) : NULL;

	if (!capture || !entry || !event_opens(*entry))
		return;
	uint32_t function = stack->catalog->arcs.items[entry->arc].function;

	if (function >= namer->capture_ids.count)
		VEC_RESIZE(&namer->capture_ids, function + 1);
	namer->capture_ids.items[function] = captured->request.id;
	size_t start = stack->out->bytes.count;

	captured_put_values(&stack->out->bytes, namer, captured, capture->arguments.items,
			    capture->arguments.count);
	entry->payload = event_buffer_end_payload(stack->out, start) ?: entry->payload;
	if (captured->request.flags & (CAPTURE_STATM | CAPTURE_PAGE_FAULTS | CAPTURE_NATIVE_STACK))
		note_readings(values, namer, stack, slot, captured);
}

/* Each call of a chain of tail calls shows the one result in its own way. */
static inline void attach_result(struct namer *namer, struct call_stack *stack, size_t first_event,
				 const struct captured *captured)
{
	uint32_t used_outputs = 0;

	for (size_t i = first_event; i < stack->out->events.count; i++) {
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
		if (capture->has_result)
			captured_put_values(bytes, namer, captured, &capture->result, 1);
		if (capture->outputs.count)
			captured_put_outputs(bytes, captured, id, capture, &used_outputs);
		event->payload = event_buffer_end_payload(stack->out, start) ?: event->payload;
	}
}

static bool is_event_of(struct ring_cell cell, uint32_t slot, bool is_result)
{
	return cell.slot == slot &&
	       (is_result ? cell.code == RING_EXIT || cell.code == WITH_CALL(RING_WATCHED_EXIT) :
			    cell.code == WITH_CALL(RING_ENTER));
}

size_t task_values_take_calls(struct task_values *values, struct namer *namer,
			      struct call_stack *stack, const struct ring_cell *cells, size_t count,
			      size_t event_limit)
{
	size_t taken = 0;

	while (taken < count && stack->out->events.count < event_limit) {
		struct ring_cell cell = *(const volatile struct ring_cell *)&cells[taken];
		uint32_t type = cell.code % RING_CODE_UNIT, body_cells = cell.code / RING_CODE_UNIT;
		size_t event = taken + 1 + body_cells, first_event = stack->out->events.count;
		struct captured captured;

		__builtin_prefetch(&cells[taken + PREFETCH_CELLS]);
		if ((type != RING_ARGUMENTS && type != RING_RESULT) || event >= count ||
		    !is_event_of(cells[event], cell.slot, type == RING_RESULT) ||
		    !captured_take_apart(&cells[taken + 1], body_cells * RING_CELL_SIZE,
					 &captured) ||
		    values->readings.count)
			break;
		size_t size = call_stack_take(stack, &cells[event],
					      MIN(count - event, cells_of(cells[event])));

		if (!size)
			break;
		if (type == RING_RESULT)
			attach_result(namer, stack, first_event, &captured);
		else
			attach_arguments(values, namer, stack, cell.slot, &captured);
		taken = event + size;
	}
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
		attach_result(namer, stack, first_event, &captured);
	else if (is_whole)
		attach_arguments(values, namer, stack, cell.slot, &captured);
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

	attach_result(namer, stack, first_event, &captured);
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
