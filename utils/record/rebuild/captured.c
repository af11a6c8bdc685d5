#include "utils/record/rebuild/captured.h"

#include "utils/base/few_bytes.h"

/* A size that is known only afterwards takes this many bytes of LEB128, padded. */
#define LATE_SIZE_BYTES 3

struct source {
	const uint8_t *bytes; /* NULL if they could not be read */
	uint32_t size;
	bool is_cut;
};

/* What one message becomes values with. */
struct reading {
	byte_vec *payload;
	struct namer *namer;
	const struct capture *capture;
	struct source sources[SOURCE_FIRST_TARGET + CAPTURE_TARGET_LIMIT];
};

static inline void start_reading(struct reading *reading, const struct captured *captured,
				 struct payload targets, size_t target_count)
{
	struct source *source = reading->sources;

	*source++ = (struct source){ 0 };
	*source++ = (struct source){ captured->words.bytes, (uint32_t)captured->words.size, false };
	*source++ =
		(struct source){ captured->floats.bytes, (uint32_t)captured->floats.size, false };
	for (size_t at = 0; target_count--; source++) {
		uint32_t length = TARGET_UNREADABLE;

		if (targets.size - at >= sizeof(length)) {
			memcpy(&length, targets.bytes + at, sizeof(length));
			at += sizeof(length);
		}
		uint32_t size = length & ~TARGET_IS_CUT;

		*source = (struct source){ 0 };
		if (size <= targets.size - at) {
			*source = (struct source){ targets.bytes + at, size, length != size };
			at += size;
		}
	}
}

/* Those that were captured, of up to `size`. */
static inline struct payload bytes_at(const struct reading *reading, struct location at,
				      size_t size)
{
	const struct source *source = &reading->sources[at.source];

	if (at.offset >= source->size)
		return (struct payload){ 0 };
	return (struct payload){ source->bytes + at.offset, MIN(size, source->size - at.offset) };
}

/* Of 1 to 8 bytes. Those that are missing read 0. */
static inline uint64_t unsigned_at(const struct reading *reading, struct location at, size_t size)
{
	struct payload from = bytes_at(reading, at, sizeof(uint64_t));
	uint64_t number = 0;

	if (LIKELY(from.size == sizeof(number)))
		memcpy(&number, from.bytes, sizeof(number));
	else if (from.size == sizeof(uint32_t))
		memcpy(&number, from.bytes, sizeof(uint32_t));
	else if (from.size)
		memcpy(&number, from.bytes, from.size);
	return number & UINT64_MAX >> (64 - 8 * size);
}

static uint64_t word_at(const struct reading *reading, struct location at)
{
	return unsigned_at(reading, at, reading->capture->request.word_size);
}

static uint64_t number_of_item(const struct reading *reading, const struct capture_item *item)
{
	if (item->size > sizeof(uint64_t)) {
		uint8_t bytes[16] = { 0 };
		struct payload from = bytes_at(reading, item->at, MIN(item->size, sizeof(bytes)));

		if (from.size)
			memcpy(bytes, from.bytes, from.size);
		return long_double_as_number(bytes, item->size);
	}
	if (!item->size)
		return 0;
	if (item->bit_count) {
		unsigned spare = 64 - MIN(item->bit_count, 64);
		uint64_t top = unsigned_at(reading, item->at, 8) >> item->first_bit << spare;

		return item->is_signed ? (uint64_t)((int64_t)top >> spare) : top >> spare;
	}
	uint64_t number = unsigned_at(reading, item->at, item->size);

	if (item->is_signed && item->size < sizeof(int32_t) && number >> (item->size * 8 - 1))
		number |= (uint32_t)(UINT32_MAX << item->size * 8);
	return number;
}

static inline void put_head(struct reading *reading, struct value value)
{
	bytes_commit(reading->payload,
		     put_value_head(bytes_reserve(reading->payload, VALUE_HEAD_ROOM), value));
}

/* For a value whose text is then appended. Gives what finish_text() takes. */
static size_t start_text(struct reading *reading, struct value value)
{
	value.text_length = 1U << 7 * (LATE_SIZE_BYTES - 1);
	put_head(reading, value);
	return reading->payload->count;
}

static void finish_text(struct reading *reading, size_t start)
{
	size_t size = reading->payload->count - start;
	uint8_t *at = reading->payload->items + start - LATE_SIZE_BYTES;

	for (int i = 0; i < LATE_SIZE_BYTES; i++, size >>= 7)
		at[i] = (uint8_t)((size & 0x7f) | (i + 1 < LATE_SIZE_BYTES ? 0x80 : 0));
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

/* One name, or flags from the highest down, or nothing if the number is neither. */
static void put_enum(struct reading *reading, struct value value, const struct capture_item *item)
{
	uint64_t mask = item->size < 8 ? (UINT64_C(1) << item->size * 8) - 1 : UINT64_MAX;
	uint64_t left = value.number & mask;
	size_t start = start_text(reading, value);

	do {
		const struct enumerator *known = highest_within(item, left, mask);
		uint64_t flags = known ? (uint64_t)known->value & mask : 0;

		if (!known || (flags != left && (!flags || item->is_one_choice))) {
			reading->payload->count = start;
			break;
		}
		VEC_APPEND_TEXT(reading->payload, reading->payload->count > start ? "|" : "");
		VEC_APPEND_TEXT(reading->payload, known->name);
		left &= ~flags;
	} while (left);
	VEC_PUSH(reading->payload, '\0');
	VEC_APPEND_TEXT(reading->payload, item->type_name ?: "");
	finish_text(reading, start);
}

/* With its bytes up to the first that was not captured. */
static void put_struct(struct reading *reading, struct value value, const struct capture_item *item)
{
	const struct aggregate_place *place = &item->aggregate;
	size_t left = MIN(item->type_size, CAPTURE_STRUCT_SIZE);
	bool is_in_pieces = !item->is_indirect && !item->path.count && !item->offset;

	value.number = item->type_size;
	size_t start = start_text(reading, value);

	bytes_put_string(reading->payload, item->type_name);
	for (size_t i = 0; i < (is_in_pieces ? place->piece_count : 1); i++) {
		struct location at = { item->is_indirect ? item->object :
				       item->path.count	 ? item->at.source :
							   SOURCE_NONE,
				       0 };
		size_t size = is_in_pieces ? MIN(place->piece_size, left) : left;

		if (is_in_pieces)
			at = (struct location){ place->pieces[i].is_in_floats ? SOURCE_FLOATS :
										SOURCE_WORDS,
						place->pieces[i].offset };
		struct payload piece = bytes_at(reading, at, size);

		VEC_APPEND(reading->payload, piece.bytes, piece.size);
		left -= piece.size;
		if (piece.size < size)
			break;
	}
	finish_text(reading, start);
}

static struct source text_of(const struct reading *reading, const struct capture_item *item)
{
	struct source text = reading->sources[item->target];
	struct location object =
		item->is_indirect ? (struct location){ item->object, 0 } : item->at;
	struct payload own = bytes_at(reading, object, item->type_size);

	if (item->text_form == TEXT_ARRAY && !item->target && own.size) {
		size_t limit = reading->capture->string_size;
		size_t length = strnlen((const char *)own.bytes, MIN(own.size, limit));

		return (struct source){ own.bytes, (uint32_t)length,
					length == limit ||
						(length == own.size && length < item->type_size) };
	}
	if (item->text_form == TEXT_ARRAY)
		text.is_cut &=
			text.size != item->type_size || text.size == reading->capture->string_size;
	if (item->text_form == TEXT_LIBCXX && own.size && !(*own.bytes & 1)) {
		size_t limit = reading->capture->string_size;
		size_t length = MIN(MIN((size_t)*own.bytes >> 1, own.size - 1), limit);

		return (struct source){ own.bytes + 1, (uint32_t)length, length == limit };
	}
	return text;
}

static inline void put_string(struct reading *reading, struct value value,
			      const struct capture_item *item)
{
	struct source text = item->text_form == TEXT_POINTER ? reading->sources[item->target] :
							       text_of(reading, item);
	char room[BAD_POINTER_ROOM];

	if (item->text_form != TEXT_POINTER && !item->is_indirect)
		value.number = word_at(reading, item->text_pointer);
	if (UNLIKELY(!text.bytes)) {
		uint64_t address = reading->sources[item->object].bytes ?
					   word_at(reading, item->text_pointer) :
					   value.number;

		if (value.type == VALUE_STRING) {
			value.type = VALUE_BAD_STRING;
			value.number = address;
			put_head(reading, value);
			return;
		}
		const char *reason = bad_pointer_text(address, room);

		text = (struct source){ (const uint8_t *)reason, (uint32_t)strlen(reason), false };
	}
	/* The guest reads a byte more than is shown. By default, the length alone tells of a cut.
	 */
	if (UNLIKELY(text.is_cut) && text.size &&
	    (text.size != VALUE_STRING_LIMIT || reading->capture->has_measured_strings)) {
		value.size |= STRING_IS_CUT;
		text.size = (uint32_t)cut_between_characters(text.bytes, text.size - 1);
	} else if (text.size >= VALUE_STRING_LIMIT && !text.is_cut) {
		value.size |= STRING_IS_WHOLE;
	}
	value.text_length = text.size;
	uint8_t *at = bytes_reserve(reading->payload, VALUE_HEAD_ROOM + text.size);

	bytes_commit(reading->payload, mempcpy(put_value_head(at, value), text.bytes, text.size));
}

/* NULL if the pointer is to no symbol. */
static const char *name_of_target(struct namer *namer, struct source target)
{
	struct cursor cursor = cursor_of(target.bytes, target.size);
	uint32_t module = (uint32_t)cursor_fixed(&cursor, sizeof(module));
	uint64_t address = cursor_fixed(&cursor, sizeof(address));

	return cursor.failed ? NULL : namer_symbol(namer, module, address);
}

static void put_pointer(struct reading *reading, struct value value,
			const struct capture_item *item)
{
	if (!reading->sources[item->target].size) {
		put_head(reading, value);
		return;
	}
	value.text = name_of_target(reading->namer, reading->sources[item->target]);
	value.text_length = value.text ? strcspn(value.text, "@") : 0; /* without a version */
	payload_put_value(reading->payload, &value);
}

static inline void put_item(struct reading *reading, const struct capture_item *item,
			    bool is_field);

static bool was_captured(const struct reading *reading, const struct capture_item *field)
{
	size_t size = field->bit_count ? (field->first_bit + field->bit_count + 7U) / 8 :
		      field->text_form == TEXT_ARRAY ? 1 :
						       field->size;

	if (field->type == VALUE_STRUCT)
		return !field->fields.count || was_captured(reading, field->fields.items);
	return field->at.offset + size <= reading->sources[field->at.source].size;
}

/* Up to the first that was not captured. */
static void put_fields(struct reading *reading, const struct capture_item *item)
{
	if (!was_captured(reading, item->fields.items) ||
	    (item->object && !reading->sources[item->object].bytes))
		return;
	size_t start = start_text(reading, (struct value){ .type = VALUE_FIELDS,
							   .size = item->has_more_fields,
							   .number = item->fields.count });

	bytes_commit(reading->payload,
		     put_few_bytes(bytes_reserve(reading->payload, item->field_names.count),
				   item->field_names.items, item->field_names.count));
	VEC_FOR_EACH (field, &item->fields) {
		if (!was_captured(reading, field))
			break;
		put_item(reading, field, true);
	}
	finish_text(reading, start);
}

static void put_errno(struct reading *reading, const struct capture_item *item)
{
	uint32_t word_size = reading->capture->request.word_size;
	size_t size = item->failure == FAILS_WITH_INT_MINUS_ONE ? sizeof(int32_t) : word_size;
	uint64_t result = unsigned_at(reading, item->at, size);
	uint64_t number = unsigned_at(
		reading, (struct location){ SOURCE_WORDS, RESULT_ERRNO_WORD * word_size }, 4);
	const char *name = number ? strerrorname_np((int)number) : NULL;

	if (name &&
	    result == (item->failure == FAILS_WITH_NULL ? 0 : UINT64_MAX >> (64 - 8 * size)))
		payload_put_value(reading->payload, &(struct value){ .type = VALUE_ERRNO,
								     .number = number,
								     .text = name,
								     .text_length = strlen(name) });
}

/* If a pointer on the way to the item was bad, that stands for it. */
static bool put_bad_step(struct reading *reading, const struct capture_item *item)
{
	struct location pointer = item->root;

	for (uint32_t i = 0; i < item->path.count; i++) {
		uint32_t source = item->at.source ? item->first_step + i : SOURCE_NONE;

		if (!reading->sources[source].bytes) {
			put_head(reading, (struct value){ .type = VALUE_BAD_STRING,
							  .size = sizeof(uint64_t),
							  .number = word_at(reading, pointer) });
			return true;
		}
		pointer = (struct location){ source, 0 };
	}
	return false;
}

__attribute__((noinline)) static void put_any_item(struct reading *reading,
						   const struct capture_item *item, bool is_field)
{
	if (UNLIKELY(item->path.count) && put_bad_step(reading, item))
		return;
	struct value value = { .type = item->type,
			       .size = (uint8_t)MIN(item->size, 8),
			       .argument = item->argument,
			       .number = number_of_item(reading, item) };

	if (item_is_string(item)) {
		put_string(reading, value, item);
	} else if (item->type == VALUE_POINTER) {
		put_pointer(reading, value, item);
	} else if (item->type == VALUE_ENUM) {
		put_enum(reading, value, item);
	} else if (item->type == VALUE_STRUCT && !is_field) {
		put_struct(reading, value, item);
	} else {
		if (item->type == VALUE_DECLARED) /* as C promotes it */
			value.size = MAX(value.size, sizeof(int32_t));
		value.type = item_stored_type(item);
		if (item->type == VALUE_STRUCT)
			value.number = item->type_size;
		put_head(reading, value);
	}
	if (item->fields.count)
		put_fields(reading, item);
	if (item->failure)
		put_errno(reading, item);
}

__attribute__((always_inline)) static inline void
put_item(struct reading *reading, const struct capture_item *item, bool is_field)
{
	const struct source *target = &reading->sources[item->target];
	/* A pointer to no symbol has an empty text. */
	size_t length = item->target ? target->size : 0;

	if (!item->is_plain || (item->target && (!target->bytes || target->is_cut)) ||
	    length >= (item->type == VALUE_STRING ? VALUE_STRING_LIMIT : 1)) {
		put_any_item(reading, item, is_field);
		return;
	}
	struct value value = { .type = item_stored_type(item),
			       .size = item->size,
			       .argument = item->argument,
			       .number = unsigned_at(reading, item->at, item->size),
			       .text_length = length };
	uint8_t *at =
		put_value_head(bytes_reserve(reading->payload, VALUE_HEAD_ROOM + length), value);

	bytes_commit(reading->payload, put_few_bytes(at, target->bytes, length));
}

void captured_put_arguments(byte_vec *payload, struct namer *namer, const struct captured *captured,
			    const struct capture *capture)
{
	struct reading reading;

	reading.payload = payload;
	reading.namer = namer;
	reading.capture = capture;
	start_reading(&reading, captured, captured->targets, capture->targets.count);
	VEC_FOR_EACH (item, &capture->arguments)
		put_item(&reading, item, false);
}

static struct payload find_part(const struct captured *captured, const struct capture *capture,
				uint32_t *bit)
{
	struct cursor cursor = cursor_of(captured->targets.bytes, captured->targets.size);

	for (size_t i = 0; i < MIN(captured->request.target_count, CAPTURE_CHAIN_LIMIT); i++) {
		uint64_t exit_id = cursor_fixed(&cursor, sizeof(uint32_t));
		struct payload part =
			take_captured_bytes(&cursor, cursor_fixed(&cursor, sizeof(uint32_t)));

		*bit = 1U << i;
		if (exit_id == capture->exit_id)
			return part;
	}
	*bit = 0;
	return (struct payload){ 0 };
}

void captured_put_result(byte_vec *payload, struct namer *namer, const struct captured *captured,
			 const struct capture *capture, uint32_t *used)
{
	struct payload part = { 0 };
	uint32_t bit = 0;
	struct reading reading;

	reading.payload = payload;
	reading.namer = namer;
	reading.capture = capture;
	if (capture->exit_id)
		part = find_part(captured, capture, &bit);
	start_reading(&reading, captured, part, capture->exit_targets.count);
	if (capture->has_result)
		put_item(&reading, &capture->result, false);
	VEC_FOR_EACH (item, &capture->outputs) {
		if (!item->is_of_result &&
		    ((*used & bit) || !reading.sources[item->root.source].bytes))
			break; /* its word was lost */
		put_item(&reading, item, false);
	}
	*used |= bit;
}
