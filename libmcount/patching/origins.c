/* The way from moved code to the original and back, by a plan's list of origins. */
#include "libmcount/patching/modules.h"
#include "libmcount/patching/moved_fault.h"
#include "utils/protocol/plan.h"

#ifndef MACHINE_FINDS_ORIGINS
/* More than one thunk has. */
#define NEARBY_ORIGINS 512

/* How many of them lie up to that address. */
static size_t count_up_to(const struct module *module, uintptr_t moved)
{
	size_t low = 0, high = module->origin_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (module->thunks + module->origins[middle].copy <= moved)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct origin moved_code_origin(uintptr_t moved)
{
	const struct module *module = modules_with_thunk(moved);
	size_t count = module ? count_up_to(module, moved) : 0;

	if (!count || module->thunks + module->origins[count - 1].copy != moved)
		return (struct origin){ 0 };
	return (struct origin){ .distance = module->origins[count - 1].distance };
}

uintptr_t moved_code_for(uintptr_t moved, uintptr_t original)
{
	const struct module *module = modules_with_thunk(moved);
	size_t count = module ? count_up_to(module, moved) : 0;

#ifdef MACHINE_INSTRUCTION_SIZE
	/* A handler has skipped the instruction, and the rest of the thunk may count that way. */
	if (original ==
	    moved + (uintptr_t)moved_code_origin(moved).distance + MACHINE_INSTRUCTION_SIZE)
		return moved + MACHINE_INSTRUCTION_SIZE;
#endif
	for (size_t i = count - MIN(count, NEARBY_ORIGINS);
	     module && i < MIN(count + NEARBY_ORIGINS, module->origin_count); i++) {
		const struct plan_origin *origin = &module->origins[i];
		uintptr_t copy = module->thunks + origin->copy;

		if (origin->is_overwritten &&
		    copy + (uintptr_t)(intptr_t)origin->distance == original)
			return copy;
	}
	return original;
}
#endif
