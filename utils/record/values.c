#include "utils/record/values.h"

#include "utils/base/bytes.h"

/* More than signal handlers can nest. */
#define WAITING_LIMIT 64
#define PREFETCH_CELLS 64

/* A message, taken apart. It points into the message. */
struct captured {
	struct capture_request request;
	struct payload words, floats, targets;
	uint64_t counters[COUNTER_COUNT];
};

static const struct counter_group {
	uint8_t flag;
	size_t first, end;
	enum note_kind reading, change;
} counter_groups[] = {
	{ CAPTURE_STATM, 0, 3, NOTE_READ_STATM, NOTE_DIFF_STATM },
	{ CAPTURE_PAGE_FAULTS, 3, 5, NOTE_READ_PAGE_FAULT, NOTE_DIFF_PAGE_FAULT },
};

#define FOR_EACH_GROUP(group, flags) \
	for (const struct counter_group *group = counter_groups; \
	     group < counter_groups + COUNT_OF(counter_groups); group++) \
		if (group->flag & (flags))

static struct payload take_bytes(struct cursor *cursor, size_t size)
{
	const uint8_t *bytes = cursor_bytes(cursor, size);

	return (struct payload){ bytes, bytes ? size : 0 };
}

/* Gives its bytes, which are NULL if they could not be read. */
static struct payload take_target(struct cursor *cursor, struct capture_target *target)
{
	const uint8_t *head = cursor_bytes(cursor, sizeof(*target));
	size_t length = (size_t)cursor_fixed(cursor, sizeof(uint16_t));

	*target = (struct capture_target){ 0 };
	if (head)
		memcpy(target, head, sizeof(*target));
	return length == CAPTURE_UNREADABLE ? (struct payload){ 0 } : take_bytes(cursor, length);
}

static bool take_apart(const void *body, size_t size, struct captured *out)
{
	struct cursor cursor = cursor_of(body, size);
	const struct capture_request *request = &out->request;
	const uint8_t *bytes = cursor_bytes(&cursor, sizeof(*request));
	struct capture_target target;

	if (!bytes)
		return false;
	memcpy(&out->request, bytes, sizeof(*request));
	out->words = take_bytes(&cursor, (size_t)request->word_count * request->word_size);
	out->floats = take_bytes(&cursor, request->float_bytes);
	memset(out->counters, 0, sizeof(out->counters));
	FOR_EACH_GROUP (group, request->flags) {
		for (size_t i = group->first; i < group->end; i++)
			out->counters[i] = cursor_fixed(&cursor, 8);
	}
	out->targets.bytes = cursor.at;
	for (size_t i = 0; i < request->target_count && !cursor.failed; i++)
		take_target(&cursor, &target);
	out->targets.size = (size_t)(cursor.at - out->targets.bytes);
	return !cursor.failed;
}

/* What the word at `place` points at. Its bytes are NULL if that was not read. */
static struct payload find_target(const struct captured *captured, struct value_place place,
				  enum target_kind kind)
{
	struct cursor cursor = cursor_of(captured->targets.bytes, captured->targets.size);
	struct capture_target target;

	while (!place.is_in_floats && cursor_left(&cursor)) {
		struct payload found = take_target(&cursor, &target);

		if (target.kind == kind &&
		    (uint32_t)target.word * captured->request.word_size == place.offset)
			return found;
	}
	return (struct payload){ 0 };
}

/* Gives how many of the bytes were captured. */
static size_t copy_bytes(const struct captured *captured, struct value_place place, uint8_t *bytes,
			 size_t size)
{
	struct payload from = place.is_in_floats ? captured->floats : captured->words;

	if (place.offset >= from.size)
		return 0;
	size = MIN(size, from.size - place.offset);
	memcpy(bytes, from.bytes + place.offset, size);
	return size;
}

static uint64_t number_at(const struct captured *captured, const struct capture_item *item)
{
	struct payload from = item->place.is_in_floats ? captured->floats : captured->words;
	uint64_t number;

	/* A load of bytes that were just copied in pieces would stall. */
	if (item->size && item->size <= sizeof(number) &&
	    item->place.offset + sizeof(number) <= from.size) {
		memcpy(&number, from.bytes + item->place.offset, sizeof(number));
		number &= UINT64_MAX >> (64 - item->size * 8);
	} else {
		uint8_t bytes[16] = { 0 };

		copy_bytes(captured, item->place, bytes, MIN(item->size, sizeof(bytes)));
		if (item->size > sizeof(number))
			return long_double_as_number(bytes, item->size);
		memcpy(&number, bytes, sizeof(number));
	}
	if (item->is_signed && item->size && item->size < sizeof(int32_t) &&
	    number >> (item->size * 8 - 1))
		number |= (uint32_t)(UINT32_MAX << item->size * 8);
	return number;
}

/* The highest that is wholly among the bits, and of its names the last. */
static const struct enumerator *highest_within(const struct capture_item *item, uint64_t bits,
					       uint64_t mask)
{
	const struct enumerator *best = NULL;

	VEC_FOR_EACH (known, &item->enumerators) {
		uint64_t value = (uint64_t)known->value & mask;

		if (!(value & ~bits) && (!best || value >= ((uint64_t)best->value & mask)))
			best = known;
	}
	return best;
}

/* One name, or flags from the highest down. NULL if the number is neither. */
static char *name_in_enumeration(const struct capture_item *item, uint64_t number)
{
	uint64_t mask = item->size < 8 ? (UINT64_C(1) << item->size * 8) - 1 : UINT64_MAX;
	AUTO_FREE char *names = NULL;

	do {
		const struct enumerator *known = highest_within(item, number, mask);
		uint64_t flags = known ? (uint64_t)known->value & mask : 0;

		if (!known || (flags != number && (!flags || item->is_one_choice)))
			return NULL;
		AUTO_FREE char *earlier = names;

		names = format_string("%s%s%s", earlier ?: "", earlier ? "|" : "", known->name);
		number &= ~flags;
	} while (number);
	return TAKE(names);
}

/* With its bytes up to the first that was not captured. */
static void put_struct(byte_vec *payload, struct value value, const struct captured *captured,
		       const struct capture_item *item)
{
	const struct aggregate_place *place = &item->aggregate;
	uint8_t bytes[CAPTURE_STRUCT_SIZE];
	size_t size = MIN(item->type_size, sizeof(bytes));
	struct payload known = { bytes, 0 };

	if (place->is_indirect)
		known = find_target(captured, item->place, TARGET_STRUCT);
	for (size_t i = 0;
	     !place->is_indirect && i < place->piece_count && known.size == i * place->piece_size;
	     i++)
		known.size += copy_bytes(captured, place->pieces[i], bytes + known.size,
					 MIN(place->piece_size, size - known.size));
	known.size = MIN(known.size, size);
	value.text = item->type_name;
	value.text_length = strlen(item->type_name);
	value.number = item->type_size;
	payload_put_struct(payload, value, known);
}

/* NULL if the pointer is to no symbol. */
static const char *name_of_target(struct namer *namer, struct payload target)
{
	struct cursor cursor = cursor_of(target.bytes, target.size);
	uint32_t module = (uint32_t)cursor_fixed(&cursor, sizeof(module));
	uint64_t address = cursor_fixed(&cursor, sizeof(address));

	return cursor.failed ? NULL : namer_symbol(namer, module, address);
}

static void put_item(byte_vec *payload, struct namer *namer, const struct captured *captured,
		     const struct capture_item *item)
{
	struct value value = { .type = item->type,
			       .size = (uint8_t)MIN(item->size, 8),
			       .argument = item->argument,
			       .number = number_at(captured, item) };

	if (item->type == VALUE_ENUM) {
		AUTO_FREE char *names = name_in_enumeration(item, value.number);

		payload_put_enum(payload, value, names, item->type_name);
		return;
	}
	if (item->type == VALUE_STRUCT) {
		put_struct(payload, value, captured, item);
		return;
	}
	if (item->type == VALUE_DECLARED) /* as C promotes it */
		value.size = MAX(value.size, sizeof(int32_t));
	if (item->type == VALUE_POINTER && captured->targets.size)
		value.text =
			name_of_target(namer, find_target(captured, item->place, TARGET_SYMBOL));
	value.text_length = value.text ? strlen(value.text) : 0;
	if (item->type == VALUE_STRING || item->type == VALUE_STD_STRING) {
		struct payload text =
			find_target(captured, item->place,
				    item->type == VALUE_STRING ? TARGET_STRING : TARGET_STD_STRING);

		value.text = (const char *)text.bytes;
		value.text_length = text.size;
		value.type = value.text ? value.type : VALUE_BAD_STRING;
	}
	payload_put_value(payload, &value);
}

static void add_event(struct call_stack *stack, struct event event, const byte_vec *payload)
{
	event_buffer_add(stack->out, event, (struct payload){ payload->items, payload->count });
}

static void add_note(struct call_stack *stack, const byte_vec *note)
{
	add_event(stack, (struct event){ .time = stack->time, .kind = EVENT_NOTE }, note);
}

/* With `earlier`, the changes since then. */
static void note_counters(struct call_stack *stack, const struct captured *captured,
			  const struct entry_counters *earlier)
{
	FOR_EACH_GROUP (group, captured->request.flags) {
		AUTO_VEC byte_vec note = { 0 };

		payload_put_note(&note, earlier ? group->change : group->reading);
		for (size_t i = group->first; i < group->end; i++)
			payload_put_number(&note, (int64_t)(captured->counters[i] -
							    (earlier ? earlier->counters[i] : 0)));
		add_note(stack, &note);
	}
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

	if (!take_apart(body, size, &captured))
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

static void attach_arguments(struct task_values *values, struct namer *namer,
			     struct call_stack *stack, uint32_t slot,
			     const struct captured *captured)
{
	const struct capture *capture = namer_capture(namer, captured->request.id);
	byte_vec *payload = &values->payload;

	if (!capture || !stack->out->events.count || !event_opens(VEC_LAST(&stack->out->events)))
		return;
	uint32_t function = stack->catalog->arcs.items[VEC_LAST(&stack->out->events).arc].function;

	if (function >= namer->capture_ids.count)
		VEC_RESIZE(&namer->capture_ids, function + 1);
	namer->capture_ids.items[function] = captured->request.id;
	payload->count = 0;
	VEC_FOR_EACH (item, &capture->arguments)
		put_item(payload, namer, captured, item);
	if (payload->count)
		add_event(stack, VEC_POP(&stack->out->events), payload);
	if (captured->request.flags & (CAPTURE_STATM | CAPTURE_PAGE_FAULTS)) {
		take_reading(values, slot);
		VEC_PUSH(&values->readings, { .slot = slot });
		memcpy(VEC_LAST(&values->readings).counters, captured->counters,
		       sizeof(captured->counters));
		note_counters(stack, captured, NULL);
	}
	if (!(captured->request.flags & CAPTURE_NATIVE_STACK))
		return;
	AUTO_VEC byte_vec native_stack =
		broker_take_stack_note(namer->broker, captured->request.native_stack);

	if (native_stack.count)
		add_note(stack, &native_stack);
}

/* Each call of a chain of tail calls shows the one result in its own way. */
static void attach_result(struct task_values *values, struct namer *namer, struct call_stack *stack,
			  size_t first_event, const struct captured *captured)
{
	for (size_t i = first_event; i < stack->out->events.count; i++) {
		struct event *event = &stack->out->events.items[i];

		if (event->kind != EVENT_EXIT)
			continue;
		uint32_t function = stack->catalog->arcs.items[event->arc].function;
		const struct capture *capture =
			function < namer->capture_ids.count ?
				namer_capture(namer, namer->capture_ids.items[function]) :
				NULL;

		if (!capture || !capture->has_result)
			continue;
		values->payload.count = 0;
		put_item(&values->payload, namer, captured, &capture->result);
		event->payload = event_buffer_keep_payload(
			stack->out,
			(struct payload){ values->payload.items, values->payload.count });
	}
}

static bool is_event_of(struct ring_cell cell, uint32_t slot, bool is_result)
{
	return cell.slot == slot &&
	       cell.code % RING_CODE_UNIT == (is_result ? RING_EXIT : RING_ENTER);
}

size_t task_values_take_calls(struct task_values *values, struct namer *namer,
			      struct call_stack *stack, const struct link_table *links,
			      const struct ring_cell *cells, size_t count, size_t event_limit)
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
		    !take_apart(&cells[taken + 1], body_cells * RING_CELL_SIZE, &captured) ||
		    values->readings.count || !call_stack_take(stack, links, &cells[event], 1))
			break;
		if (type == RING_RESULT)
			attach_result(values, namer, stack, first_event, &captured);
		else
			attach_arguments(values, namer, stack, cell.slot, &captured);
		taken = event + 1;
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
	bool is_whole = take_apart(waiting->message.items, waiting->message.count, &captured);

	if (is_whole && waiting->is_result)
		attach_result(values, namer, stack, first_event, &captured);
	else if (is_whole)
		attach_arguments(values, namer, stack, cell.slot, &captured);
	VEC_FREE(&values->spare_message);
	values->spare_message = waiting->message;
	values->waiting.count--;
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
	VEC_FREE(&values->payload);
}
