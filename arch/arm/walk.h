/* Follows control through a module's code, and marks what it meets in the study. */
#pragma once

#include "arch/arm/study.h"

/* What is known on the way to an instruction. */
struct arm_path {
	uint32_t address; /* with the Thumb bit */
	uint32_t constants[16]; /* in the registers, or 0 */
	bool has_saved_lr;
};

struct arm_walker {
	struct code_study *study;
	VEC(struct arm_path) branches, returns; /* still to be followed */
	u32_vec callees; /* likewise, but left to the caller */
	u64_vec misread; /* constants that were first taken for instructions */
};

/* Marks all that can be reached from `address`, which has the Thumb bit, with no call. */
void arm_walk(struct arm_walker *walker, uint64_t address, bool has_saved_lr);
void arm_walker_free(struct arm_walker *walker);
