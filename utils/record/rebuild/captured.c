#include "utils/record/rebuild/captured.h"

/* Gives its bytes, which are NULL if they could not be read. */
static struct payload take_target(struct cursor *cursor, struct capture_target *target)
{
	const uint8_t *head = cursor_bytes(cursor, sizeof(*target));
	size_t length = (size_t)cursor_fixed(cursor, sizeof(uint16_t));

	*target = (struct capture_target){ 0 };
	if (head)
		memcpy(target, head, sizeof(*target));
	return length == CAPTURE_UNREADABLE ? (struct payload){ 0 } :
					      take_captured_bytes(cursor, length);
}

/* What the word at `place` points at. Its bytes are NULL if that was not read. */
static struct payload find_target(const struct captured *captured, struct value_place place,
				  enum target_kind kind)
{
	struct cursor cursor = cursor_of(captured->targets.bytes, captured->targets.size);
	struct capture_target target;

	for (size_t i = 0;
	     !place.is_in_floats && i < captured->request.target_count && !cursor.failed; i++) {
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

static enum target_kind string_kind(const struct capture_item *item)
{
	return item->type == VALUE_STRING ? TARGET_STRING : TARGET_STD_STRING;
}

static void put_string_value(byte_vec *payload, struct value value, const struct captured *captured,
			     struct payload text)
{
	bool is_plain = value.type == VALUE_STRING;
	char room[BAD_POINTER_ROOM];
	bool lacks_text = text.bytes && text.size && !text.bytes[0];

	if (!is_plain && (!text.bytes || lacks_text)) {
		uint64_t address = value.number;

		if (lacks_text) {
			struct cursor word = cursor_of(text.bytes + 1, text.size - 1);

			address = cursor_fixed(&word, captured->request.word_size);
		}
		const char *reason = bad_pointer_text(address, room);

		text = (struct payload){ (const uint8_t *)reason, strlen(reason) };
	}
	value.text = (const char *)text.bytes;
	value.text_length = text.size;
	value.type = value.text ? value.type : VALUE_BAD_STRING;
	payload_put_value(payload, &value);
}

static bool put_output(byte_vec *payload, const struct captured *captured, uint32_t id,
		       const struct capture_item *item, uint32_t *used)
{
	struct cursor cursor = cursor_of(captured->targets.bytes, captured->targets.size);
	uint8_t word_size = MIN(captured->request.word_size, sizeof(uint64_t));
	struct capture_target target;

	for (size_t i = 0; i < captured->request.target_count; i++)
		take_target(&cursor, &target);
	for (uint32_t bit = 1, owner; bit && (owner = cursor_fixed(&cursor, sizeof(id)));
	     bit <<= 1) {
		struct value value = { .type = item->type,
				       .size = word_size,
				       .argument = item->argument,
				       .number = cursor_fixed(&cursor, word_size) };
		struct payload text = take_target(&cursor, &target);

		if (owner == id && !(*used & bit) && target.kind == string_kind(item) &&
		    (uint32_t)target.word * word_size == item->place.offset) {
			*used |= bit;
			put_string_value(payload, value, captured, text);
			return true;
		}
	}
	return false;
}

void captured_put_outputs(byte_vec *payload, const struct captured *captured, uint32_t id,
			  const struct capture *capture, uint32_t *used)
{
	if (!(captured->request.flags & CAPTURE_OUTPUTS))
		return;
	VEC_FOR_EACH (item, &capture->outputs) {
		if (!put_output(payload, captured, id, item, used))
			return;
	}
}

/* NULL if the pointer is to no symbol. */
static const char *name_of_target(struct namer *namer, struct payload target)
{
	struct cursor cursor = cursor_of(target.bytes, target.size);
	uint32_t module = (uint32_t)cursor_fixed(&cursor, sizeof(module));
	uint64_t address = cursor_fixed(&cursor, sizeof(address));

	return cursor.failed ? NULL : namer_symbol(namer, module, address);
}

__attribute__((noinline)) static void put_any_item(byte_vec *payload, struct namer *namer,
						   const struct captured *captured,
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
	if (item->type == VALUE_STRING || item->type == VALUE_STD_STRING) {
		put_string_value(payload, value, captured,
				 find_target(captured, item->place, string_kind(item)));
		return;
	}
	if (item->type == VALUE_DECLARED) /* as C promotes it */
		value.size = MAX(value.size, sizeof(int32_t));
	if (item->type == VALUE_POINTER && captured->request.target_count)
		value.text =
			name_of_target(namer, find_target(captured, item->place, TARGET_SYMBOL));
	value.text_length = value.text ? strcspn(value.text, "@") : 0; /* without a version */
	payload_put_value(payload, &value);
}

/* Whether its value is no more than the low bytes of a word that was captured. */
static bool is_plain_number(const struct captured *captured, const struct capture_item *item)
{
	const unsigned plain_types = 1U << VALUE_AUTO | 1U << VALUE_SIGNED | 1U << VALUE_UNSIGNED |
				     1U << VALUE_HEX | 1U << VALUE_DECLARED |
				     (captured->request.target_count ? 0 : 1U << VALUE_POINTER);

	return (plain_types >> item->type & 1) && (item->size == 4 || item->size == 8) &&
	       !item->place.is_in_floats &&
	       item->place.offset + sizeof(uint64_t) <= captured->words.size;
}

void captured_put_values(byte_vec *payload, struct namer *namer, const struct captured *captured,
			 const struct capture_item *items, size_t count)
{
	for (const struct capture_item *item = items; item < items + count; item++) {
		uint64_t word;

		if (!is_plain_number(captured, item)) {
			put_any_item(payload, namer, captured, item);
			continue;
		}
		memcpy(&word, captured->words.bytes + item->place.offset, sizeof(word));
		struct value value = { .type = item->type,
				       .size = item->size,
				       .argument = item->argument,
				       .number = word & UINT64_MAX >> (64 - 8 * item->size) };

		bytes_commit(payload,
			     put_value_head(bytes_reserve(payload, VALUE_HEAD_ROOM), value));
	}
}
