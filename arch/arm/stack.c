#include "arch/arm/stack.h"

#define CHANGE(kind, value) ((struct stack_change){ kind, value })

static struct stack_change change_of_narrow(uint32_t bits)
{
	if ((bits & 0xfe00) == 0xb400)
		return CHANGE(STACK_PUSH, (bits & 0xff) | (bits >> 8 & 1) << ARM_LR);
	if ((bits & 0xfe00) == 0xbc00)
		return CHANGE(STACK_POP, (bits & 0xff) | (bits >> 8 & 1) << ARM_PC);
	if ((bits & 0xff00) == 0xb000)
		return CHANGE(bits & 0x80 ? STACK_GROW : STACK_SHRINK, (bits & 0x7f) * 4);
	if ((bits & 0xff87) == 0x4685)
		return CHANGE(STACK_FROM_REGISTER, arm_field(bits, 3));
	return CHANGE((bits & 0xff87) == 0x4485 ? STACK_UNKNOWN : STACK_UNCHANGED, 0);
}

/* The encodings that ARM and wide Thumb instructions share. */
static struct stack_change change_of_multiple(uint32_t bits)
{
	uint32_t doubles = arm_field(bits, 12) << 4 | ((bits & 0xff) / 2 - 1);

	if ((bits & 0x0fff0000) == 0x092d0000)
		return CHANGE(STACK_PUSH, bits & 0xffff);
	if ((bits & 0x0fff0000) == 0x08bd0000)
		return CHANGE(STACK_POP, bits & 0xffff);
	if ((bits & 0x0fff0fe1) == 0x0d2d0b00)
		return CHANGE(STACK_PUSH_DOUBLES, doubles);
	if ((bits & 0x0fff0fe1) == 0x0cbd0b00)
		return CHANGE(STACK_POP_DOUBLES, doubles);
	return CHANGE((bits & 0x002f0000) == 0x002d0000 ? STACK_UNKNOWN : STACK_UNCHANGED, 0);
}

static struct stack_change change_of_wide(uint32_t bits)
{
	uint32_t constant = thumb_immediate_12(bits), single = 1U << arm_field(bits, 12);

	if ((bits & 0xffff0fff) == 0xf84d0d04)
		return CHANGE(STACK_PUSH, single);
	if ((bits & 0xffff0fff) == 0xf85d0b04)
		return CHANGE(STACK_POP, single);
	if ((bits & 0xfb5f8f00) == 0xf20d0d00) /* addw, subw */
		return CHANGE(bits >> 23 & 1 ? STACK_GROW : STACK_SHRINK, constant);
	if (((bits & 0xfbef8f00) == 0xf10d0d00 || (bits & 0xfbef8f00) == 0xf1ad0d00) &&
	    (constant < 0x100 || constant >= 0x400))
		return CHANGE(bits >> 23 & 1 ? STACK_GROW : STACK_SHRINK,
			      constant < 0x100 ?
				      constant :
				      (0x80 | (constant & 0x7f)) << (32 - (constant >> 7)));
	if ((bits & 0xf8008f00) == 0xf0000d00 || (bits & 0xfe000f00) == 0xea000d00 ||
	    (bits & 0xfe8f0900) == 0xf80d0900 || (bits & 0xff70f000) == 0xf850d000)
		return CHANGE(STACK_UNKNOWN, 0);
	return (bits & 0xfa000000) == 0xe8000000 ? change_of_multiple(bits) :
						   CHANGE(STACK_UNCHANGED, 0);
}

static struct stack_change change_of_arm(uint32_t bits)
{
	uint32_t operation = bits & 0x0ffff000, single = 1U << arm_field(bits, 12);
	bool is_transfer =
		(bits & 0x0c000000) == 0x04000000 || ((bits & 0x0e000090) == 0x90 && (bits & 0x60));
	bool writes_back = !(bits >> 24 & 1) || bits >> 21 & 1;

	if ((bits & 0x0fff0fff) == 0x052d0004)
		return CHANGE(STACK_PUSH, single);
	if ((bits & 0x0fff0fff) == 0x049d0004)
		return CHANGE(STACK_POP, single);
	if (operation == 0x028dd000 || operation == 0x024dd000)
		return CHANGE(bits >> 22 & 1 ? STACK_GROW : STACK_SHRINK, arm_immediate(bits));
	if ((bits & 0x0ffffff0) == 0x01a0d000)
		return CHANGE(STACK_FROM_REGISTER, bits & 15);
	if ((bits & 0x0a000000) == 0x08000000)
		return change_of_multiple(bits);
	if (!(bits >> 27 & 1) && (single == 1U << ARM_SP ||
				  (is_transfer && writes_back && arm_field(bits, 16) == ARM_SP)))
		return CHANGE(STACK_UNKNOWN, 0);
	return CHANGE(STACK_UNCHANGED, 0);
}

struct stack_change arm_stack_change(const struct arm_instruction *instruction)
{
	if (!instruction->is_thumb)
		return change_of_arm(instruction->bits);
	return instruction->size == 2 ? change_of_narrow(instruction->bits) :
					change_of_wide(instruction->bits);
}
