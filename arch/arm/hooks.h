/* Emits the calls of libmcount's entry points, as arch/arm/guest/hooks.S describes them. */
#pragma once

#include "arch/arm/assemble.h"

/* The addresses of the code through which thunks reach each entry point, by is_thumb. */
struct arm_shims {
	uint64_t addresses[2][PLAN_ENTRY_POINT_LIMIT];
};

struct arm_shims arm_emit_shims(struct arm_writer *writer);
/* For a probe too. Gives the continuation. */
uint32_t arm_emit_entry_hook(struct arm_writer *writer, const struct arm_shims *shims,
			     enum plan_entry_point entry_point);
/* Leaves for the wrapper with that index, which calls the function at the continuation. */
uint32_t arm_emit_wrapping(struct arm_writer *writer, uint32_t index);

bool arm_can_hook_exit(const struct arm_instruction *exit);
/* As arm_move(), with the hook before control leaves. */
void arm_emit_exit(struct arm_writer *writer, const struct arm_shims *shims,
		   const struct arm_instruction *exit, enum plan_entry_point entry_point);
