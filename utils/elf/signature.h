/* A function's parameter and result types from DWARF, as far as passing and showing them goes. */
#pragma once

#include <elfutils/libdw.h>

#include "utils/base/vec.h"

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
	uint32_t alignment;
	const char *name; /* "" if it has none */
	enumerator_vec enumerators;
	bool goes_by_reference; /* a class that cannot be copied bit by bit */
	bool is_vector;
	bool is_signed;
	/* Of the scalars inside it, or of itself. */
	uint32_t float_count; /* 0 unless all are floats of one size */
	uint32_t float_size; /* of any one float */
	uint8_t integer_eighths; /* which of the first 8-byte parts hold something else */
	bool has_long_double;
};

struct signature {
	struct type_summary result;
	VEC(struct type_summary) parameters;
};

/* False where the compiler says that the function does not follow the calling convention. */
bool signature_read(Dwarf_Die *function, uint32_t word_size, struct signature *out);
void signature_free(struct signature *signature);

/* The values of the enum of that name, from the function's unit or else another. */
void enumeration_read(Dwarf_Die *function, const char *name, enumerator_vec *out);
