#include "utils/trace/payload.h"

#include <criterion/criterion.h>

#define TEXT(literal) .text = (literal), .text_length = sizeof(literal) - 1

static void check_text(const byte_vec *bytes, void (*format)(struct payload, byte_vec *),
		       const char *expected)
{
	AUTO_VEC byte_vec text = { 0 };

	format((struct payload){ bytes->items, bytes->count }, &text);
	VEC_PUSH(&text, 0);
	cr_expect_str_eq((char *)text.items, expected, "%s is not %s", text.items, expected);
}

static void format_values(struct payload values, byte_vec *text)
{
	payload_format_values(values, NULL, text);
}

Test(payload, values_look_as_in_uftrace)
{
	static const struct {
		struct value value;
		const char *shown;
	} cases[] = {
		{ { .type = VALUE_AUTO, .size = 8, .number = 100000 }, "100000" },
		{ { .type = VALUE_AUTO, .size = 8, .number = 100001 }, "0x186a1" },
		{ { .type = VALUE_AUTO, .size = 8, .number = 0xffffffff }, "-1" },
		{ { .type = VALUE_AUTO, .size = 8, .number = 0xfffcf2c0 }, "0xfffcf2c0" },
		{ { .type = VALUE_SIGNED, .size = 2, .number = 0x1fffd }, "-3" },
		{ { .type = VALUE_UNSIGNED, .size = 1, .number = 0x1ff }, "255" },
		{ { .type = VALUE_HEX, .size = 4, .number = 255 }, "0xff" },
		{ { .type = VALUE_OCTAL, .size = 4, .number = 255 }, "0377" },
		{ { .type = VALUE_CHAR, .size = 1, .number = '\n' }, "'\\n'" },
		{ { .type = VALUE_CHAR, .size = 1, .number = 0 }, "'\\0'" },
		{ { .type = VALUE_FLOAT, .size = 4, .number = 0x3fc00000 }, "1.500000" },
		{ { .type = VALUE_FLOAT, .size = 8, .number = 0x4004000000000000 }, "2.500000" },
		{ { .type = VALUE_STRING, TEXT("a\n\t\"\033") }, "\"a\\n\t\\\"\\x1b\"" },
		{ { .type = VALUE_STD_STRING, TEXT("val") }, "\"val\"s" },
		{ { .type = VALUE_BAD_STRING }, "\"NULL\"" },
		{ { .type = VALUE_BAD_STRING, .number = 16 }, "\"<0x10>\"" },
		{ { .type = VALUE_POINTER, .number = 16, TEXT("g") }, "&g" },
		{ { .type = VALUE_POINTER }, "0" },
		{ { .type = VALUE_ENUM, .number = 2, TEXT("GREEN") }, "GREEN" },
		{ { .type = VALUE_STRUCT, .size = 8, TEXT("P") }, "P{...}" },
		{ { .type = 200, .number = 17 }, "0x11" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		AUTO_VEC byte_vec bytes = { 0 };

		payload_put_value(&bytes, &cases[i].value);
		check_text(&bytes, format_values, cases[i].shown);
	}
}

Test(payload, a_long_string_is_cut_between_characters)
{
	AUTO_FREE char *text = format_string("%094d\303\251%010d", 0, 0);
	AUTO_FREE char *shown = format_string("\"%094d...\", 7", 0);
	AUTO_VEC byte_vec bytes = { 0 };

	payload_put_string(&bytes, text);
	payload_put_number(&bytes, 7);
	check_text(&bytes, format_values, shown);
}

Test(payload, notes_look_as_in_uftrace)
{
	AUTO_VEC byte_vec bytes = { 0 };

	payload_put_note(&bytes, NOTE_DIFF_STATM);
	payload_put_number(&bytes, 200000);
	payload_put_number(&bytes, -4);
	payload_put_number(&bytes, 0);
	check_text(&bytes, payload_format_note,
		   "diff:proc/statm (vmsize=+200000KB vmrss=-4KB shared=+0KB)");
	bytes.count = 0;
	payload_put_note(&bytes, NOTE_TASK_NAME);
	payload_put_string(&bytes, "x");
	check_text(&bytes, payload_format_note, "linux:task-name (comm=\"x\")");
	bytes.items[0] = NOTE_KINDS;
	check_text(&bytes, payload_format_note, "unknown event");
}

Test(payload, a_string_says_whether_it_is_cut)
{
	AUTO_VEC byte_vec bytes = { 0 };
	AUTO_FREE char *long_text = format_string("%0200d", 0);
	AUTO_FREE char *expected = format_string("\"ab...\"s, \"%s\"", long_text);

	payload_put_value(
		&bytes,
		&(struct value){ .type = VALUE_STD_STRING, .size = STRING_IS_CUT, TEXT("ab") });
	payload_put_value(&bytes, &(struct value){ .type = VALUE_STRING,
						   .size = STRING_IS_WHOLE,
						   .text = long_text,
						   .text_length = 200 });
	check_text(&bytes, format_values, expected);
}

/* Makes the values in `bytes` the fields of a new one. */
static void wrap(byte_vec *bytes, struct value outer, struct value fields)
{
	AUTO_VEC byte_vec text = { 0 };

	VEC_APPEND(&text, fields.text, fields.text_length);
	VEC_APPEND(&text, bytes->items, bytes->count);
	fields.type = VALUE_FIELDS;
	fields.text = (const char *)text.items;
	fields.text_length = text.count;
	bytes->count = 0;
	payload_put_value(bytes, &outer);
	payload_put_value(bytes, &fields);
}

Test(payload, fields_and_errno_belong_to_the_value_before_them)
{
	AUTO_VEC byte_vec bytes = { 0 };

	payload_put_number(&bytes, 1);
	payload_put_number(&bytes, 2);
	wrap(&bytes, (struct value){ .type = VALUE_STRUCT, .size = 1 },
	     (struct value){ .number = 2, TEXT("\0\0") });
	payload_put_string(&bytes, "x");
	wrap(&bytes, (struct value){ VALUE_POINTER, .number = 16 },
	     (struct value){ .size = true, .number = 2, TEXT("at\0name\0") });
	payload_put_number(&bytes, -1);
	payload_put_value(&bytes, &(struct value){ VALUE_ERRNO, .number = 2, TEXT("ENOENT") });
	check_text(&bytes, format_values, "0x10{at={1, 2}, name=\"x\", ...}, -1 ENOENT");
}

Test(payload, damaged_fields_are_safe_to_show)
{
	AUTO_VEC byte_vec bytes = { 0 };

	wrap(&bytes, (struct value){ .type = VALUE_STRUCT, .size = 1 },
	     (struct value){ .number = UINT64_MAX, TEXT("a\0b") });
	check_text(&bytes, format_values, "{...}");
	for (int i = 0; i < 1000; i++)
		wrap(&bytes, (struct value){ .type = VALUE_STRUCT, .size = 1 },
		     (struct value){ .number = 1, TEXT("\0") });
	check_text(&bytes, format_values, "{{{{{...}}}}}");
}
