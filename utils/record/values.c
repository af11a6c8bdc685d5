#include "utils/record/values.h"

#include "utils/base/bytes.h"
#include "utils/elf/demangle.h"

/* More than signal handlers can nest. */
#define WAITING_LIMIT 64

/* A message, taken apart. */
struct captured {
	struct capture_request request;
	uint64_t words[CAPTURE_WORD_LIMIT];
	uint8_t floats[CAPTURE_FLOAT_BYTES];
	uint64_t counters[COUNTER_COUNT];
	struct {
		const char *text; /* NULL if it was not read */
		size_t length;
		uint32_t module;
		uint64_t address;
	} targets[CAPTURE_WORD_LIMIT];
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

static bool take_apart(const void *body, size_t size, struct captured *out)
{
	struct cursor cursor = cursor_of(body, size);
	const struct capture_request *request = &out->request;
	const uint8_t *bytes = cursor_bytes(&cursor, sizeof(*request));

	memset(out, 0, sizeof(*out));
	if (!bytes)
		return false;
	memcpy(&out->request, bytes, sizeof(*request));
	if (request->word_count > CAPTURE_WORD_LIMIT || request->float_bytes > CAPTURE_FLOAT_BYTES)
		return false;
	for (size_t i = 0; i < request->word_count; i++)
		out->words[i] = cursor_fixed(&cursor, 8);
	for (size_t i = 0; i < request->float_bytes; i++)
		out->floats[i] = (uint8_t)cursor_fixed(&cursor, 1);
	FOR_EACH_GROUP (group, request->flags) {
		for (size_t i = group->first; i < group->end; i++)
			out->counters[i] = cursor_fixed(&cursor, 8);
	}
	for (size_t i = 0; i < request->word_count; i++) {
		bool is_followed = (request->string_words | request->std_string_words |
				    request->block_words) >>
					   i &
				   1;
		bool has_symbol = request->symbol_words >> i & 1;
		size_t length = is_followed ? (size_t)cursor_fixed(&cursor, 1) : CAPTURE_UNREADABLE;

		out->targets[i].length = length;
		if (length != CAPTURE_UNREADABLE)
			out->targets[i].text = (const char *)cursor_bytes(&cursor, length);
		out->targets[i].module =
			has_symbol ? (uint32_t)cursor_fixed(&cursor, 4) : NO_MODULE;
		out->targets[i].address = has_symbol ? cursor_fixed(&cursor, 8) : 0;
	}
	return !cursor.failed;
}

/* Gives how many of the bytes were captured. */
static size_t copy_bytes(const struct captured *captured, struct value_place place,
			 uint32_t word_size, uint8_t *bytes, size_t size)
{
	size_t end = place.is_in_floats ? captured->request.float_bytes :
					  captured->request.word_count * word_size;
	size_t count = 0;

	for (size_t at = place.offset; count < size && at < end; at++)
		bytes[count++] =
			place.is_in_floats ?
				captured->floats[at] :
				(uint8_t)(captured->words[at / word_size] >> at % word_size * 8);
	return count;
}

static uint64_t number_at(const struct captured *captured, const struct capture_item *item,
			  uint32_t word_size)
{
	uint8_t bytes[16] = { 0 };
	uint64_t number;

	copy_bytes(captured, item->place, word_size, bytes, MIN(item->size, sizeof(bytes)));
	memcpy(&number, bytes, sizeof(number));
	return item->size > sizeof(number) ? long_double_as_number(bytes, item->size) : number;
}

/* One name, or flags from the highest down. NULL if the number is neither. */
static char *name_in_enumeration(const struct capture_item *item, uint64_t number)
{
	uint64_t mask = item->size < 8 ? (UINT64_C(1) << item->size * 8) - 1 : UINT64_MAX;
	char *names = NULL;

	VEC_FOR_EACH (known, &item->enumerators) {
		if (((uint64_t)known->value & mask) == number)
			return copy_string(known->name);
	}
	for (size_t i = item->enumerators.count; i--;) {
		const struct enumerator *known = &item->enumerators.items[i];
		uint64_t flag = (uint64_t)known->value & mask;

		if (!(number & flag) || (flag & (flag - 1)))
			continue;
		AUTO_FREE char *earlier = names;

		names = format_string("%s%s%s", earlier ?: "", earlier ? "|" : "", known->name);
		number &= ~flag;
	}
	if (number)
		free(TAKE(names));
	return names;
}

/* With its bytes up to the first that was not captured. */
static void put_struct(byte_vec *payload, struct value value, const struct captured *captured,
		       const struct capture_item *item, uint32_t word_size)
{
	const struct aggregate_place *place = &item->aggregate;
	uint8_t bytes[CAPTURE_WORD_LIMIT * 8];
	size_t size = MIN(item->type_size, sizeof(bytes)), word = item->place.offset / word_size;
	struct payload known = { bytes, 0 };

	if (place->is_indirect && word < CAPTURE_WORD_LIMIT && captured->targets[word].text)
		known = (struct payload){ (const uint8_t *)captured->targets[word].text,
					  MIN(size, captured->targets[word].length) };
	for (size_t i = 0;
	     !place->is_indirect && i < place->piece_count && known.size == i * place->piece_size;
	     i++)
		known.size += copy_bytes(captured, place->pieces[i], word_size, bytes + known.size,
					 MIN(place->piece_size, size - known.size));
	value.text = item->type_name;
	value.text_length = item->type_name_length;
	value.number = item->type_size;
	payload_put_struct(payload, value, known);
}

static void put_item(byte_vec *payload, struct namer *namer, const struct captured *captured,
		     const struct capture *capture, const struct capture_item *item)
{
	uint32_t word_size = capture->convention->word_size;
	size_t word =
		item->place.is_in_floats ? CAPTURE_WORD_LIMIT : item->place.offset / word_size;
	struct value value = { .type = item->type,
			       .size = (uint8_t)MIN(item->size, 8),
			       .argument = item->argument,
			       .number = number_at(captured, item, word_size) };
	AUTO_FREE char *names =
		item->type == VALUE_ENUM ? name_in_enumeration(item, value.number) : NULL;

	if (item->type == VALUE_ENUM) {
		payload_put_enum(payload, value, names, item->type_name);
		return;
	}
	if (item->type == VALUE_STRUCT) {
		put_struct(payload, value, captured, item, word_size);
		return;
	}
	if (item->type == VALUE_POINTER && word < captured->request.word_count) {
		const char *symbol = namer_symbol(namer, captured->targets[word].module,
						  captured->targets[word].address);

		value.text = names = symbol ? demangle(symbol, DEMANGLE_SIMPLE) : NULL;
	}
	value.text_length = value.text ? strlen(value.text) : 0;
	if (item->type == VALUE_STRING || item->type == VALUE_STD_STRING) {
		value.text = word < CAPTURE_WORD_LIMIT ? captured->targets[word].text : NULL;
		value.text_length = value.text ? captured->targets[word].length : 0;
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
	VEC_APPEND(&waiting.message, body, size);
	VEC_PUSH(&values->waiting, waiting);
	return true;
}

static void attach_arguments(struct task_values *values, struct namer *namer,
			     struct call_stack *stack, uint32_t slot,
			     const struct captured *captured)
{
	const struct capture *capture = namer_capture(namer, captured->request.id);
	AUTO_VEC byte_vec payload = { 0 };

	if (!capture || !stack->out->events.count || !event_opens(VEC_LAST(&stack->out->events)))
		return;
	uint32_t function = stack->catalog->arcs.items[VEC_LAST(&stack->out->events).arc].function;

	*map_at(&namer->capture_ids, function) = captured->request.id;
	VEC_FOR_EACH (item, &capture->arguments)
		put_item(&payload, namer, captured, capture, item);
	if (payload.count)
		add_event(stack, VEC_POP(&stack->out->events), &payload);
	if (captured->request.flags & (CAPTURE_STATM | CAPTURE_PAGE_FAULTS)) {
		take_reading(values, slot);
		VEC_PUSH(&values->readings, { .slot = slot });
		memcpy(VEC_LAST(&values->readings).counters, captured->counters,
		       sizeof(captured->counters));
		note_counters(stack, captured, NULL);
	}
	AUTO_VEC byte_vec native_stack =
		broker_take_stack_note(namer->broker, captured->request.native_stack);

	if (native_stack.count)
		add_note(stack, &native_stack);
}

/* Each call of a chain of tail calls shows the one result in its own way. */
static void attach_result(struct namer *namer, struct call_stack *stack, size_t first_event,
			  const struct captured *captured)
{
	AUTO_VEC VEC(struct event) events = { 0 };

	VEC_APPEND(&events, stack->out->events.items + first_event,
		   stack->out->events.count - first_event);
	stack->out->events.count = first_event;
	VEC_FOR_EACH (event, &events) {
		const uint64_t *id =
			event->kind == EVENT_EXIT ?
				map_find(&namer->capture_ids,
					 stack->catalog->arcs.items[event->arc].function) :
				NULL;
		const struct capture *capture = id ? namer_capture(namer, (uint32_t)*id) : NULL;
		AUTO_VEC byte_vec payload = { 0 };

		if (capture && capture->has_result)
			put_item(&payload, namer, captured, capture, &capture->result);
		add_event(stack, *event, &payload);
	}
}

void task_values_attach(struct task_values *values, struct namer *namer, struct call_stack *stack,
			struct ring_cell cell, size_t first_event)
{
	struct waiting_values *waiting = &VEC_LAST(&values->waiting);
	struct captured captured;

	if (waiting->slot != cell.slot ||
	    cell.code % RING_CODE_UNIT != (waiting->is_result ? RING_EXIT : RING_ENTER))
		return;
	bool is_whole = take_apart(waiting->message.items, waiting->message.count, &captured);

	if (is_whole && waiting->is_result)
		attach_result(namer, stack, first_event, &captured);
	else if (is_whole)
		attach_arguments(values, namer, stack, cell.slot, &captured);
	VEC_FREE(&waiting->message);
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
}
