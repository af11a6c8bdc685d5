/* A type from DWARF, as far as passing and showing a value of it goes. */
#pragma once

#include <elfutils/libdw.h>

#include "utils/base/vec.h"
#include "utils/elf/dwarf/class_index.h"

enum type_class {
	TYPE_VOID,
	TYPE_INTEGER,
	TYPE_CHARACTER,
	TYPE_ENUMERATION,
	TYPE_POINTER, /* references too */
	TYPE_STRING,
	TYPE_FLOAT,
	TYPE_AGGREGATE,
};

struct enumerator {
	const char *name;
	int64_t value;
};

typedef VEC(struct enumerator) enumerator_vec;

/* Its strings last as long as the DWARF does. */
struct type_summary {
	enum type_class class;
	uint32_t size;
	uint32_t alignment; /* by its members */
	uint32_t declared_alignment; /* by its own attribute too */
	const char *name; /* "" if it has none */
	const char *label; /* the name of the parameter or member; "" likewise */
	Dwarf_Die entry; /* of the type itself, without its typedefs and qualifiers */
	enumerator_vec enumerators;
	bool goes_by_reference; /* a class that cannot be copied bit by bit */
	bool is_unreadable; /* it, or a part of it, is missing from the DWARF */
	bool is_complex;
	bool has_members; /* fields or methods of its own, though they may take no room */
	bool is_empty; /* a class with no field, and none in its bases */
	bool is_signed;
	bool is_volatile;
	bool goes_as_two_words; /* each by itself, so the second may be on the stack alone */
	bool has_unsure_fields; /* it is passed in registers that may not hold it as memory does */
	/* Of the scalars inside it, or of itself. */
	uint32_t float_count; /* 0 unless all are floats or vectors of one kind, with no padding */
	uint32_t float_size; /* of any one float */
	uint8_t integer_eighths; /* which of the first two 8-byte parts hold an integer */
	uint8_t float_eighths; /* and which a float or vector of up to 8 bytes */
	uint32_t wide_float_size; /* of the largest other vector or IEEE float */
	bool has_long_double; /* which is x87's on x86-64 */
	bool is_misaligned; /* one is, as in a packed struct */
};

/* The type of a parameter or member, a function's result, a pointer's target or an array's items.
 */
struct type_summary type_summarise(struct class_index *classes, Dwarf_Die *entry,
				   uint32_t word_size);

/* A value holds 64 bits, so this is shown as a struct of two halves. */
static inline bool type_is_wide_integer(const struct type_summary *type)
{
	return type->class == TYPE_INTEGER && type->size == 2 * sizeof(uint64_t) &&
	       !type->is_complex;
}

void type_read_enumerators(Dwarf_Die *type, enumerator_vec *out);

struct member {
	Dwarf_Die entry; /* for type_summarise() */
	const char *name;
	uint32_t offset;
	uint8_t first_bit, bit_count; /* of a bit-field; the first is under 8 */
	bool is_in_union;
};

typedef VEC(struct member) member_vec;

/* Appends those of a class, with those of its bases and of its unnamed members in their places. */
void type_read_members(struct class_index *classes, const struct type_summary *type,
		       member_vec *out);
