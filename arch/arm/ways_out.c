/* Answers the planner's questions about functions from the study's marks. */
#include "arch/arm/sites.h"

#include "arch/arm/study.h"
#include "utils/base/by_address.h"

/* Thumb code jumps to ARM code, as to the PLT, by way of an instruction in the word before it. */
static uint64_t final_target(const struct code_study *study, const struct arm_instruction *jump)
{
	uint64_t target = arm_target_address(jump);

	return jump->is_thumb &&
			       (uint16_t)code_word_at(study->module->file, target) == THUMB_TO_ARM ?
		       target + CODE_WORD_SIZE :
		       target;
}

bool arm_find_ways_out(struct code_study *study, const struct elf_function *function,
		       way_out_vec *ways)
{
	uint64_t end = function->address + function->size;
	bool has_labels = arm_marks_within(study, function->address + 2, end) & MARK_LABEL;
	struct arm_instruction last = { 0 };

	if (!(*arm_marks(study, function->address) & MARK_START) ||
	    (arm_marks_within(study, function->address, end) & MARK_DOUBTFUL))
		return false;
	while (arm_next_instruction(study, function, &last)) {
		unsigned marks = *arm_marks(study, last.address);

		/* With no label to go to, it is a tail call that has restored lr in some other way.
		 */
		if ((marks & MARK_STAYS) &&
		    (has_labels || last.kind != ARM_INDIRECT_JUMP || !(marks & MARK_GOES_ANYWHERE)))
			continue;
		if (last.kind == ARM_RETURN)
			VEC_PUSH(ways, { last.address, 0, WAY_RETURN });
		else if (last.kind == ARM_INDIRECT_JUMP || last.kind == ARM_COMPUTED_JUMP)
			VEC_PUSH(ways, { last.address, 0, WAY_INDIRECT_JUMP });
		else if (arm_is_jump(&last) &&
			 arm_target_address(&last) - function->address - 1 >= function->size - 1)
			VEC_PUSH(ways, { last.address, final_target(study, &last), WAY_JUMP });
	}
	if (arm_end(&last) >= end && !arm_ends_flow(&last) && !arm_is_call(&last) &&
	    (*arm_marks(study, arm_end(&last)) & MARK_START))
		VEC_PUSH(ways, { last.address, arm_end(&last), WAY_ONWARD });
	/* With no symbol, its end is known only as far as it was reached. */
	return !arm_hides_code(study, function) &&
	       (function->alias_count || !function->is_thumb ||
		!(arm_marks_within(study, function->address, end) & MARK_GOES_ANYWHERE));
}

void arm_find_taken_addresses(struct code_study *study, const struct elf_function *function,
			      u64_vec *addresses)
{
	for (size_t i = COUNT_BELOW(&study->taken, function->address);
	     i < COUNT_BELOW(&study->taken, function->address + function->size); i++) {
		uint32_t value = study->taken.items[i].value;

		if (*arm_marks(study, value & ~1U) & MARK_START)
			VEC_PUSH(addresses, value);
	}
}

const elf_function_vec *arm_unlisted_functions(struct code_study *study)
{
	return &study->unlisted;
}
