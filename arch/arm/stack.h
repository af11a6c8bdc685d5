/* What an instruction does to the stack pointer. */
#pragma once

#include "arch/arm/decode.h"

enum stack_change_kind {
	STACK_UNCHANGED,
	STACK_PUSH, /* `value` has a bit for each register */
	STACK_POP,
	STACK_PUSH_DOUBLES, /* `value` is the first register times 16, plus how many more */
	STACK_POP_DOUBLES,
	STACK_GROW, /* by `value` bytes */
	STACK_SHRINK,
	STACK_FROM_REGISTER,
	STACK_UNKNOWN,
};

struct stack_change {
	enum stack_change_kind kind;
	uint32_t value;
};

struct stack_change arm_stack_change(const struct arm_instruction *instruction);
