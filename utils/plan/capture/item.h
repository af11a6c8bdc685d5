/* One argument or result that is captured: where it lies, and how it is to be shown. */
#pragma once

#include "arch/calling.h"
#include "utils/protocol/capture.h"
#include "utils/trace/payload.h"

struct capture_item {
	enum value_type type;
	uint8_t size; /* in bytes; a long double has 10 or 16 */
	uint8_t argument; /* the N of an integer argN, else 0 */
	struct value_place place;
	bool names_place; /* its spec has a %PLACE */
	bool is_by_name; /* its spec came with the function's name, and not with a pattern */
	bool is_signed; /* of a VALUE_DECLARED */
	bool is_one_choice; /* of an enum, whose values are then never taken for flags */
	char *type_name; /* of a struct or an enum, else NULL */
	uint32_t type_size;
	struct aggregate_place aggregate; /* of a struct */
	enumerator_vec enumerators;
};

typedef VEC(struct capture_item) capture_item_vec;

static inline void capture_item_free(struct capture_item *item)
{
	VEC_FREE(&item->enumerators);
	free(item->type_name);
}
