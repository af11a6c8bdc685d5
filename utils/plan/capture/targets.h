/* Turns items into what the guest is to copy, and tells each where a message will have it. */
#pragma once

#include "utils/plan/capture/item.h"

typedef VEC(struct capture_target) target_vec;

/* For an entry or an exit. Set the first four fields, and zero the rest. */
struct target_list {
	struct capture_request *request; /* of the entry, whose words an exit may need too */
	uint32_t word_size;
	uint32_t string_size; /* one more than a string may show */
	size_t limit; /* on the targets */
	target_vec targets;
	uint32_t bytes;
};

enum item_role {
	ITEM_ARGUMENT,
	ITEM_RESULT,
	ITEM_OUTPUT, /* an argument that is followed at the exit */
};

/* What the limits leave no room for is at SOURCE_NONE. */
void targets_add_item(struct target_list *list, struct capture_item *item, enum item_role role);
