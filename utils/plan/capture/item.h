/* One value that is captured: where it lies, and how it is to be shown. */
#pragma once

#include "arch/calling.h"
#include "utils/protocol/capture.h"
#include "utils/trace/payload.h"

/* How a string is kept. */
enum text_form {
	TEXT_POINTER, /* char * */
	TEXT_ARRAY,
	TEXT_OBJECT, /* one that starts with a char * */
	TEXT_COUNTED, /* an object with a pointer and a length */
	TEXT_LIBCXX, /* the same, or if it is short a byte of length and the text */
};

/* The results by which a function of libc says that it has set errno. */
enum failure { FAILS_NEVER, FAILS_WITH_MINUS_ONE, FAILS_WITH_INT_MINUS_ONE, FAILS_WITH_NULL };

/* The runs of bytes in a message, by number. Each target is one, in order. */
enum { SOURCE_NONE, SOURCE_WORDS, SOURCE_FLOATS, SOURCE_FIRST_TARGET };

struct location {
	uint32_t source;
	uint32_t offset;
};

#define PATH_LIMIT (CAPTURE_LEVEL_LIMIT - 3) /* a kept word, a struct and a string may come too */

typedef VEC(struct probe_operand) operand_vec;
typedef VEC(struct capture_item) capture_item_vec;

struct capture_item {
	enum value_type type;
	uint8_t size; /* in bytes; a long double has 10 or 16 */
	uint8_t argument; /* the N of an integer argN, else 0 */
	uint8_t first_bit, bit_count; /* of a bit-field */
	bool is_signed; /* of a VALUE_DECLARED */
	bool is_one_choice; /* of an enum, whose values are then never taken for flags */
	enum failure failure;
	char *type_name; /* of a struct or an enum, else NULL */
	uint32_t
		type_size; /* of a struct or a string's object; for a pointer, as much as is read */
	enumerator_vec enumerators;
	enum text_form text_form;
	uint8_t pointer_at, length_at; /* in a string's object */
	/* Those of a struct, or of one that is pointed at. Their offsets are in the outermost. */
	capture_item_vec fields;
	byte_vec field_names; /* as in struct fields */
	bool has_more_fields;

	/*
	 * The way to it: `offset` bytes into the argument, and then for each step of `path`, that
	 * many bytes from where the pointer there points.
	 */
	struct value_place place;
	struct aggregate_place aggregate; /* if the argument is one */
	uint32_t offset;
	u32_vec path;
	bool is_indirect; /* a struct or a string's object, of which only the address lies there */
	bool is_of_result; /* among the outputs: the way starts at the result */

	char *expression; /* of a spec that goes by names, else NULL */
	bool names_place; /* its spec has a %PLACE */
	bool is_by_name; /* its spec came with the function's name, and not with a pattern */

	/* Where a message has it: see targets.h. */
	bool is_plain; /* no more than the 4 or 8 bytes at `at`, and perhaps `target` */
	struct location root; /* where the way starts */
	uint32_t first_step; /* the source that `path` leads to first; the others follow it */
	struct location at;
	uint32_t object; /* the source with the bytes behind its address */
	struct location text_pointer;
	uint32_t target; /* the source with its text or its symbol */
};

static inline bool item_is_string(const struct capture_item *item)
{
	return item->type == VALUE_STRING || item->type == VALUE_STD_STRING;
}

static inline enum value_type item_stored_type(const struct capture_item *item)
{
	return item->type == VALUE_DECLARED && !item->is_signed ? VALUE_DECLARED_UNSIGNED :
								  item->type;
}

void capture_item_free(struct capture_item *item);
void capture_items_free(capture_item_vec *items);
