#include "utils/libtracer/values.h"

static void *new_block(struct value_decoder *decoder, size_t size)
{
	return VEC_PUSH(&decoder->blocks, allocate_zeroed(1, size));
}

void values_clear(struct value_decoder *decoder)
{
	VEC_FOR_EACH (block, &decoder->blocks)
		free(*block);
	VEC_FREE(&decoder->blocks);
}

static const char *terminated(struct value_decoder *decoder, const void *text, size_t length)
{
	return length ? memcpy(new_block(decoder, length + 1), text, length) : "";
}

static void set_text(struct value_decoder *decoder, struct tracer_value *typed, const void *text,
		     size_t length)
{
	typed->text = terminated(decoder, text, length);
	typed->length = length;
}

static void set_bare_value(struct value_decoder *decoder, struct tracer_value *typed,
			   const struct value *value)
{
	struct payload string;
	const char *symbol;

	typed->as_unsigned = value_as_unsigned(value);
	switch (value->type) {
	case VALUE_AUTO:
	case VALUE_DECLARED:
	case VALUE_SIGNED:
		typed->type = value->is_unsigned ? TRACER_UNSIGNED : TRACER_SIGNED;
		if (!value->is_unsigned)
			typed->as_signed = value->type == VALUE_AUTO ? value_as_likely(value) :
								       value_as_signed(value);
		break;
	case VALUE_FLOAT:
		typed->type = TRACER_FLOAT;
		typed->as_float = value_as_float(value);
		break;
	case VALUE_CHAR:
		typed->type = TRACER_CHAR;
		typed->as_unsigned = (uint8_t)value->number;
		set_text(decoder, typed, &(uint8_t){ (uint8_t)value->number }, 1);
		break;
	case VALUE_STRING:
	case VALUE_STD_STRING:
		typed->type = TRACER_STRING;
		string = value_string(value, &typed->is_cut);
		set_text(decoder, typed, string.bytes, string.size);
		break;
	case VALUE_BAD_STRING:
	case VALUE_POINTER:
		typed->type = TRACER_POINTER;
		if (!value->text_length)
			break;
		symbol = names_symbol(decoder->names, value->text, value->text_length);
		set_text(decoder, typed, symbol, strlen(symbol));
		break;
	case VALUE_ENUM:
		typed->type = TRACER_ENUM;
		typed->as_signed = value_as_signed(value);
		if (value_name_length(value))
			set_text(decoder, typed, value->text, value_name_length(value));
		break;
	case VALUE_STRUCT:
		typed->type = TRACER_STRUCT;
		typed->is_cut = value->size && !value->fields.count;
		set_text(decoder, typed, value->text, value_name_length(value));
		break;
	default:
		typed->type = TRACER_UNSIGNED;
	}
}

/* NOLINTNEXTLINE(misc-no-recursion): into fields, as far as FIELD_DEPTH_LIMIT */
static struct tracer_value *decode(struct value_decoder *decoder, const struct value *value,
				   const char *name, int depth)
{
	struct tracer_value *typed = new_block(decoder, sizeof(*typed));
	const struct tracer_value **link = &typed->fields;
	struct fields rest = value->fields;
	struct value field;

	typed->name = name;
	set_bare_value(decoder, typed, value);
	if (value->error_name.size)
		typed->error = terminated(decoder, value->error_name.bytes, value->error_name.size);
	while (depth < FIELD_DEPTH_LIMIT && payload_take_field(&rest, &name, &field)) {
		struct tracer_value *next = decode(decoder, &field, name, depth + 1);

		*link = next;
		link = &next->next;
	}
	typed->is_cut |= rest.count || rest.has_more;
	return typed;
}

const struct tracer_value *values_decode(struct value_decoder *decoder, struct payload payload)
{
	const struct tracer_value *first = NULL, **link = &first;

	for (struct value value; payload_take_value(&payload, &value);) {
		struct tracer_value *next = decode(decoder, &value, "", 0);

		*link = next;
		link = &next->next;
	}
	return first;
}
