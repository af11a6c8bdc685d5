#include "utils/view/listing_values.h"

#include <inttypes.h>

#include "utils/base/text.h"

#define STRING_LENGTH_SIZE 2
#define VALUE_ALIGNMENT 4

static bool is_string(const struct value *value)
{
	return value->type == VALUE_STRING || value->type == VALUE_STD_STRING ||
	       value->type == VALUE_BAD_STRING;
}

/* As `replay` shows it. To free. */
static char *whole_text_of(const struct value *value, struct names *names)
{
	byte_vec text = { 0 };

	value_format(value, names, &text);
	VEC_PUSH(&text, '\0');
	return (char *)text.items;
}

/* Without its fields and errno. */
static char *text_of(const struct value *value, struct names *names)
{
	struct value bare = *value;

	bare.fields.count = bare.error_name.size = 0;
	return whole_text_of(&bare, names);
}

static char *unquoted(const struct value *value)
{
	struct value plain = *value;

	plain.type = value->type == VALUE_STD_STRING ? VALUE_STRING : value->type;
	AUTO_FREE char *quoted = text_of(&plain, NULL);

	return copy_prefix(quoted + 1, strlen(quoted) - 2);
}

/* uftrace keeps the whole register of an integer or enum whose width no spec gives. */
static bool take_value(struct payload *values, uint8_t word_size, struct value *value)
{
	if (!payload_take_value(values, value))
		return false;
	if (value->type == VALUE_DECLARED || value->type == VALUE_ENUM)
		value->size = MAX(value->size, word_size);
	return true;
}

static size_t stored_size(const struct value *value)
{
	if (value->type == VALUE_BAD_STRING) {
		AUTO_FREE char *text = unquoted(value);

		return STRING_LENGTH_SIZE + strlen(text);
	}
	if (is_string(value))
		return STRING_LENGTH_SIZE + value->text_length;
	return value->type == VALUE_STRUCT ? (uint32_t)value->number : value->size;
}

size_t listing_values_length(struct payload values, uint8_t word_size)
{
	struct value value;
	size_t length = 0;

	while (take_value(&values, word_size, &value))
		length += ALIGN_UP(stored_size(&value), VALUE_ALIGNMENT);
	return length;
}

/* In rows of 16 bytes. Dots stand for those that were not recorded. */
static void write_struct(const struct value *value, FILE *out)
{
	size_t name_length = value_name_length(value);
	size_t count = value->text_length - MIN(name_length + 1, value->text_length);
	AUTO_FREE char *type = text_prefix_for_terminal(value->text, name_length);

	fprintf(out, " struct %s:", type);
	for (size_t i = 0; i < count; i++)
		fprintf(out, "%s%02x %s", i % 16 ? "" : "\n\t",
			(uint8_t)value->text[name_length + 1 + i], i % 8 == 7 ? " " : "");
	fputs(value->size && count < value->number ? "\n\t...\n" : "\n", out);
}

/* A line has room for one string, so its quotes and backslashes need no escapes. */
static char *unescaped(char *text)
{
	char *to = text;

	for (const char *from = text; *from; from++) {
		from += from[0] == '\\' && (from[1] == '\\' || from[1] == '"');
		*to++ = *from;
	}
	*to = '\0';
	return text;
}

static void write_value(const struct value *value, bool is_result, struct names *names, FILE *out)
{
	static const char letters[] = {
		[VALUE_AUTO] = 'd',  [VALUE_SIGNED] = 'i', [VALUE_UNSIGNED] = 'u',
		[VALUE_HEX] = 'x',   [VALUE_OCTAL] = 'o',  [VALUE_CHAR] = 'c',
		[VALUE_FLOAT] = 'f', [VALUE_ENUM] = 'e',   [VALUE_DECLARED] = 'd'
	};
	unsigned bits = MIN(value->size, 8) * 8;
	uint64_t number = bits && bits < 64 ? value->number % (1ULL << bits) : value->number;
	AUTO_FREE char *text =
		is_string(value) ? unescaped(unquoted(value)) : text_of(value, names);

	if (is_string(value)) {
		fprintf(out, " %s: %s\n", value->type == VALUE_STD_STRING ? "std::string" : "str",
			text);
	} else if (value->type == VALUE_ENUM && !is_result) {
		size_t start = MIN(value_name_length(value) + 1, value->text_length);
		AUTO_FREE char *type =
			text_prefix_for_terminal(value->text + start, value->text_length - start);

		fprintf(out, " enum %s: %s (%" PRIu64 ")\n", type, text, number);
	} else if (value->type == VALUE_STRUCT) {
		write_struct(value, out);
	} else if (value->type == VALUE_POINTER && value->text_length) {
		fprintf(out, " p: %" PRIx64 " (%s)\n", number, text);
	} else if (value->type == VALUE_POINTER) {
		fprintf(out, " p: %s\n", is_result && !number ? "(nil)" : text);
	} else {
		fprintf(out, " %c%u: 0x%0*" PRIx64 "\n",
			value->type < COUNT_OF(letters) ? letters[value->type] : 'x', bits,
			bits / 4, number);
	}
	if (value->fields.count || value->error_name.size) {
		AUTO_FREE char *whole = whole_text_of(value, names);

		fprintf(out, "  in full: %s\n", whole);
	}
}

void listing_write_arguments(struct payload values, uint8_t word_size, struct names *names,
			     FILE *out)
{
	struct value value;

	for (unsigned index = 0; take_value(&values, word_size, &value); index++) {
		fprintf(out, "  args[%u]", index);
		write_value(&value, false, names, out);
	}
}

void listing_write_result(struct payload values, uint8_t word_size, struct names *names, FILE *out)
{
	for (struct value value; take_value(&values, word_size, &value);) {
		fputs("  retval", out);
		write_value(&value, true, names, out);
	}
}

void listing_write_counters(struct payload note, FILE *out)
{
	AUTO_VEC byte_vec text = { 0 };

	payload_format_counters(note, &text);
	fprintf(out, "  %s: %.*s\n", note_name(note_kind_of(note)), (int)text.count,
		(const char *)text.items);
}
