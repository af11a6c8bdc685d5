/* How a value of a type from DWARF is shown: strings of each library, and the fields of structs. */
#pragma once

#include "utils/plan/capture/item.h"

/* Whoever uses it holds the lock of the module's DWARF. */
struct type_reader {
	struct class_index *classes;
	const struct calling_convention *convention;
	size_t field_limit; /* for one value, with those of the structs inside it */
};

#define AUTO_TYPE __attribute__((cleanup(type_release))) struct type_summary

static inline void type_release(struct type_summary *type)
{
	VEC_FREE(&type->enumerators);
}

/* What a pointer points at or an array holds, and the type of a member. */
struct type_summary type_within(const struct type_reader *reader, const struct type_summary *type);
struct type_summary type_of_member(const struct type_reader *reader, const struct member *member);
bool type_is_array(const struct type_summary *type);

/* All but the way to it. */
struct capture_item item_of_type(const struct type_reader *reader, const struct type_summary *type);
