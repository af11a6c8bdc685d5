#include "utils/plan/capture/spec.h"

#include <ctype.h>

#include "utils/base/text.h"
#include "utils/plan/capture/libc.h"

static bool take(const char **text, const char *word)
{
	bool is_there = !strncasecmp(*text, word, strlen(word));

	*text += is_there ? strlen(word) : 0;
	return is_there;
}

/* 0 if there is none. */
static uint32_t take_number(const char **text)
{
	char *end = (char *)*text;
	unsigned long number = isdigit((unsigned char)**text) ? strtoul(*text, &end, 10) : 0;

	*text = end;
	return (uint32_t)MIN(number, UINT16_MAX);
}

/* Up to its place. To free. */
static char *take_name(const char **text)
{
	char *name = copy_prefix(*text, strcspn(*text, "%"));

	*text += strlen(name);
	return name;
}

static struct error *parse_format(const char **text, const struct calling_convention *convention,
				  struct capture_item *item)
{
	static const char letters[] = "diuxocfsSp";
	static const enum value_type types[] = { VALUE_AUTO,   VALUE_SIGNED, VALUE_UNSIGNED,
						 VALUE_HEX,    VALUE_OCTAL,  VALUE_CHAR,
						 VALUE_FLOAT,  VALUE_STRING, VALUE_STD_STRING,
						 VALUE_POINTER };
	const char *letter = **text ? strchr(letters, **text) : NULL;

	if (take(text, "e:")) {
		item->type = VALUE_ENUM;
		item->size = sizeof(int32_t);
		item->type_name = take_name(text);
		libc_enumeration(item->type_name, convention, item);
		return NULL;
	}
	if (take(text, "t")) {
		item->type = VALUE_STRUCT;
		item->type_size = take_number(text);
		item->type_name = take(text, ":") ? take_name(text) : copy_string("");
		return NULL;
	}
	if (letter) {
		item->type = types[letter - letters];
		++*text;
	} else if (!isdigit((unsigned char)**text)) {
		return error_new("there is no format '%.1s'; use one of d i u x o c f s S p t",
				 *text);
	}
	uint32_t bits = take_number(text);
	bool fits = item->type == VALUE_FLOAT ? bits == 32 || bits == 64 || bits == 80 :
						bits == 8 || bits == 16 || bits == 32 || bits == 64;

	if (bits && !fits)
		return error_new(
			"no such value has %u bits; use 8, 16, 32 or 64, or for a float 32, 64 or 80",
			bits);
	item->size = (uint8_t)(bits ? bits / 8 : item->type == VALUE_CHAR);
	return NULL;
}

static struct value_place stack_word(const struct calling_convention *convention, uint32_t index)
{
	return (struct value_place){ false, (convention->word_register_count + index) *
						    convention->word_size };
}

static struct error *parse_location(const char *text, const struct calling_convention *convention,
				    struct value_place *place)
{
	const char *rest = text;

	for (uint32_t i = 0; i < convention->word_register_count; i++) {
		*place = (struct value_place){ false, i * convention->word_size };
		if (!strcasecmp(text, convention->word_registers[i]))
			return NULL;
	}
	if (take(&rest, "stack")) {
		take(&rest, "+");
		uint32_t word = take_number(&rest);

		*place = stack_word(convention, word - 1);
		if (word && !*rest)
			return NULL;
	}
	for (size_t kind = 0;
	     kind < COUNT_OF(convention->float_names) && convention->float_names[kind]; kind++) {
		rest = text;
		if (!take(&rest, convention->float_names[kind]) || !isdigit((unsigned char)*rest))
			continue;
		*place = (struct value_place){ true, take_number(&rest) *
							     convention->float_strides[kind] };
		if (!*rest && place->offset < 8 * convention->float_strides[0])
			return NULL;
	}
	return error_new(
		"there is no argument register '%s'; use one like %%%s or %%%s0, or %%stack+1",
		text, convention->word_registers[0], convention->float_names[0]);
}

/* As if the `index` arguments of its kind before it were like it. */
static struct value_place place_by_index(const struct calling_convention *convention,
					 const struct capture_item *item, enum spec_role role,
					 uint32_t index)
{
	struct type_summary type = { .class = TYPE_FLOAT, .float_count = 1 };
	struct argument_cursor cursor = { 0 };
	struct value_place place = { false, index * convention->word_size };

	if (item->type != VALUE_FLOAT)
		return place;
	type.has_long_double = item->size > sizeof(double);
	type.float_eighths = !type.has_long_double;
	type.size = type.alignment = type.float_size = type.has_long_double ? 16 : item->size;
	if (role == SPEC_RESULT)
		return convention->place_result(&cursor, &type);
	for (uint32_t i = 0; i <= index; i++)
		place = convention->place_argument(&cursor, &type);
	return place;
}

/* `text` is empty, or a place, or registers that hold a word each: "%xmm0+rdi". */
static struct error *place_struct(const char *text, const struct calling_convention *convention,
				  enum spec_role role, struct capture_item *item)
{
	struct aggregate_place *aggregate = &item->aggregate;
	struct type_summary type = { .class = TYPE_AGGREGATE,
				     .size = item->type_size,
				     .integer_eighths = item->type_size > 8 ? 3 : 1 };

	item->size = item->type_size != 0;
	*aggregate = role == SPEC_RESULT ? convention->place_aggregate(NULL, &type) :
					   in_one_piece(item->place, item->type_size);
	item->is_indirect = aggregate->is_indirect;
	if (aggregate->is_indirect)
		item->place = aggregate->pieces[0];
	if (!*text)
		return NULL;
	if (role == SPEC_RESULT || !take(&text, "%"))
		return error_new("'%s' is left over; write a spec like arg1/t16:pair", text);
	AUTO_FREE char *places = copy_string(text);
	const char *separator = take(&text, "stack") ? "" : "+";

	aggregate->piece_count = 0;
	for (char *rest = places; rest;) {
		if (aggregate->piece_count == PIECE_LIMIT)
			return error_new("a struct takes up to %d registers; name fewer",
					 PIECE_LIMIT);
		TRY(parse_location(strsep(&rest, separator), convention,
				   &aggregate->pieces[aggregate->piece_count++]));
	}
	if (aggregate->piece_count > 1)
		aggregate->piece_size = convention->word_size;
	item->place = aggregate->pieces[0];
	return NULL;
}

struct error *spec_parse(const char *text, const struct calling_convention *convention,
			 enum spec_role *role, struct capture_item *item)
{
	*role = take(&text, "retval") ? SPEC_RESULT : SPEC_ARGUMENT;
	*item = (struct capture_item){ .type = take(&text, "fparg") ? VALUE_FLOAT : VALUE_AUTO };
	take(&text, "arg");
	uint32_t number = *role == SPEC_RESULT ? 1 : take_number(&text);

	if (!number)
		return error_new("arguments count from 1; write arg1 for the first");
	if (take(&text, "/"))
		TRY(parse_format(&text, convention, item));
	if (item->size == X87_SIZE && !convention->has_x87)
		item->size = (uint8_t)(2 * convention->word_size); /* what long double is there */
	item->size = item->size			       ?:
			     item->type == VALUE_FLOAT ? sizeof(double) :
							 convention->word_size;
	if (*role == SPEC_ARGUMENT && item->type != VALUE_FLOAT && number <= UINT8_MAX)
		item->argument = (uint8_t)number;
	if (item->type == VALUE_STD_STRING) {
		item->text_form = TEXT_OBJECT;
		item->is_indirect = true;
		item->type_size = convention->word_size;
	}
	item->names_place = *text == '%';
	item->place = place_by_index(convention, item, *role, number - 1);
	if (item->type == VALUE_STRUCT)
		TRY(place_struct(text, convention, *role, item));
	else if (*role == SPEC_ARGUMENT && take(&text, "%"))
		TRY(parse_location(text, convention, &item->place));
	else if (*text)
		return error_new("'%s' is left over; write a spec like arg1/x32 or retval/s", text);
	if (!item->place.is_in_floats &&
	    item->place.offset + item->size > CAPTURE_WORD_LIMIT * convention->word_size)
		return error_new("it lies past the limit of %d words; name an earlier argument",
				 CAPTURE_WORD_LIMIT);
	return NULL;
}
