/* What tells the items of a profile's tables apart, and the order in which they are sorted. */
#pragma once

#include "utils/profile/profile.h"

struct profile_key {
	uint64_t parts[3];
};

static inline int profile_key_compare(struct profile_key a, struct profile_key b)
{
	for (size_t i = 0; i < COUNT_OF(a.parts); i++)
		if (a.parts[i] != b.parts[i])
			return COMPARE(a.parts[i], b.parts[i]);
	return 0;
}

static inline struct profile_key function_key(const struct function *function)
{
	return (struct profile_key){ { function->module, function->address, !function->library } };
}

static inline struct profile_key call_key(const struct profile_call *call)
{
	return (struct profile_key){ { map_pair(call->caller, call->site_module),
				       call->return_address,
				       map_pair(call->callee, call->is_tail_call) } };
}

static inline struct profile_key block_key(const struct profile_block *block)
{
	return (struct profile_key){ { block->module, block->address } };
}

static inline struct profile_key branch_key(const struct profile_branch *branch)
{
	return (struct profile_key){ { branch->module, branch->from, branch->to } };
}

static inline struct profile_key annotation_key(const struct profile_annotation *annotation)
{
	return (struct profile_key){ { annotation->module, annotation->address,
				       annotation->kind } };
}
