#include "utils/trace/payload.h"

#include <math.h>

/* x87's and IEEE's quadruple format share the exponent. x87 stores the leading one. */
uint64_t long_double_as_number(const uint8_t *bytes, size_t size)
{
	const int bias = 16383, all_ones = 0x7fff;
	uint64_t fraction;
	uint16_t top;

	memcpy(&fraction, bytes + size - 10, sizeof(fraction));
	memcpy(&top, bytes + size - 2, sizeof(top));
	if (size == X87_SIZE)
		fraction <<= 1;
	int exponent = top & all_ones;
	double value = exponent == all_ones ?
			       (fraction ? NAN : INFINITY) :
			       ldexp(1 + ldexp((double)fraction, -64), exponent - bias);

	value = top > all_ones ? -value : value;
	memcpy(&fraction, &value, sizeof(value));
	return fraction;
}

void payload_put_note(byte_vec *bytes, enum note_kind kind)
{
	VEC_PUSH(bytes, (uint8_t)kind);
}

void payload_put_value(byte_vec *bytes, const struct value *value)
{
	uint8_t *at =
		put_value_head(bytes_reserve(bytes, VALUE_HEAD_ROOM + value->text_length), *value);

	bytes_commit(bytes, value->text_length ? mempcpy(at, value->text, value->text_length) : at);
}

void payload_put_enum(byte_vec *bytes, struct value value, const char *names, const char *type)
{
	AUTO_VEC byte_vec text = { 0 };

	bytes_put_string(&text, names ?: "");
	bytes_put_string(&text, type ?: "");
	value.text = (const char *)text.items;
	value.text_length = text.count - 1;
	payload_put_value(bytes, &value);
}

void payload_put_struct(byte_vec *bytes, struct value value, struct payload contents)
{
	AUTO_VEC byte_vec text = { 0 };

	VEC_APPEND(&text, value.text, value.text_length);
	VEC_PUSH(&text, '\0');
	VEC_APPEND(&text, contents.bytes, contents.size);
	value.text = (const char *)text.items;
	value.text_length = text.count;
	payload_put_value(bytes, &value);
}

void payload_put_number(byte_vec *bytes, int64_t number)
{
	payload_put_value(bytes, &(struct value){ .type = VALUE_SIGNED,
						  .size = sizeof(number),
						  .number = (uint64_t)number });
}

void payload_put_string(byte_vec *bytes, const char *text)
{
	payload_put_value(
		bytes,
		&(struct value){ .type = VALUE_STRING, .text = text, .text_length = strlen(text) });
}

enum note_kind payload_take_note(struct payload *rest)
{
	if (!rest->size)
		return NOTE_UNKNOWN;
	rest->size--;
	uint8_t kind = *rest->bytes++;

	return kind < NOTE_KINDS ? (enum note_kind)kind : NOTE_UNKNOWN;
}

static inline bool take_one(struct payload *rest, struct value *out)
{
	if (!rest->size)
		return false;
	struct cursor in = cursor_of(rest->bytes, rest->size);
	const uint8_t *head = cursor_bytes(&in, 3);
	uint64_t number = cursor_uleb(&in);
	uint64_t length = cursor_uleb(&in);
	const uint8_t *text = cursor_bytes(&in, length);

	if (in.failed)
		return false;
	*out = (struct value){ .type = (enum value_type)head[0],
			       .size = head[1],
			       .argument = head[2],
			       .number = number,
			       .text = (const char *)text,
			       .text_length = (size_t)length };
	if (out->type == VALUE_DECLARED_UNSIGNED) {
		out->type = VALUE_DECLARED;
		out->is_unsigned = true;
	}
	*rest = (struct payload){ text + length, cursor_left(&in) };
	return true;
}

static struct fields fields_of(const struct value *value)
{
	struct cursor in = cursor_of(value->text, value->text_length);

	for (uint64_t i = 0; i < value->number && !in.failed; i++)
		cursor_string(&in);
	if (in.failed)
		return (struct fields){ 0 };
	return (struct fields){ (size_t)value->number,
				value->size,
				{ (const uint8_t *)value->text,
				  value->text_length - cursor_left(&in) },
				{ in.at, cursor_left(&in) } };
}

bool payload_take_value(struct payload *rest, struct value *out)
{
	struct value addition;

	if (!take_one(rest, out))
		return false;
	while (rest->size && (*rest->bytes == VALUE_FIELDS || *rest->bytes == VALUE_ERRNO) &&
	       take_one(rest, &addition)) {
		if (addition.type == VALUE_FIELDS)
			out->fields = fields_of(&addition);
		else
			out->error_name = (struct payload){ (const uint8_t *)addition.text,
							    addition.text_length };
	}
	return true;
}

bool payload_take_field(struct fields *rest, const char **name, struct value *out)
{
	if (!rest->count || !payload_take_value(&rest->values, out))
		return false;
	*name = (const char *)rest->names.bytes;
	rest->names.bytes += strlen(*name) + 1;
	rest->names.size -= strlen(*name) + 1;
	rest->count--;
	return true;
}

struct payload value_string(const struct value *value, bool *is_cut)
{
	struct payload text = { (const uint8_t *)value->text, value->text_length };

	*is_cut = value->size & STRING_IS_CUT;
	if ((value->size & (STRING_IS_WHOLE | STRING_IS_CUT)) || text.size < VALUE_STRING_LIMIT)
		return text;
	*is_cut = true;
	text.size = cut_between_characters(text.bytes, VALUE_STRING_LIMIT - strlen("..."));
	return text;
}

static unsigned unused_bits(const struct value *value)
{
	return value->size && value->size < 8 ? 64 - 8U * value->size : 0;
}

uint64_t value_as_unsigned(const struct value *value)
{
	return value->number << unused_bits(value) >> unused_bits(value);
}

int64_t value_as_signed(const struct value *value)
{
	return (int64_t)(value->number << unused_bits(value)) >> unused_bits(value);
}

int64_t value_as_likely(const struct value *value)
{
	int64_t number = value_as_signed(value);

	/* A negative int passed in a wider register, whose upper half is then zero. */
	return number > 0xffff0000 && number <= UINT32_MAX ? (int32_t)number : number;
}

double value_as_float(const struct value *value)
{
	union {
		uint32_t bits;
		float number;
	} narrow = { (uint32_t)value->number };
	union {
		uint64_t bits;
		double number;
	} wide = { value->number };

	return value->size == sizeof(float) ? narrow.number : wide.number;
}
