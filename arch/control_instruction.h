/* What one instruction does to control flow: see arch/control.h. */
#pragma once

#include "utils/base/by_address.h"

enum control {
	CONTROL_NEXT,
	CONTROL_CALL,
	CONTROL_JUMP,
	CONTROL_RETURN,
	CONTROL_TRAP, /* never completes */
	CONTROL_DATA, /* not an instruction, or not one that the decoder knows */
};

struct control_instruction {
	uint64_t address;
	uint64_t target; /* of a direct call or jump */
	uint64_t reference; /* an address that it loads or forms, such as a GOT slot's; or 0 */
	uint32_t shape; /* a hash of the instruction without the addresses in it */
	uint8_t size;
	uint8_t control; /* enum control */
	bool is_indirect : 1;
	bool is_conditional : 1;
	bool is_table_jump : 1; /* an indirect jump that is known to stay in the function */
	bool is_padding : 1;
};

typedef VEC(struct control_instruction) control_instruction_vec;

struct jump_table {
	uint64_t address;
	uint32_t count;
	uint8_t entry_size; /* 4: offsets from the table; 8: addresses */
};

typedef VEC(struct jump_table) jump_table_vec;

/* The instruction that starts at `address`, or NULL. */
static inline const struct control_instruction *
control_instruction_at(const control_instruction_vec *instructions, uint64_t address)
{
	const struct control_instruction *found = LAST_UP_TO(instructions, address);

	return found && found->address == address ? found : NULL;
}

static inline bool control_falls_through(const struct control_instruction *instruction)
{
	return instruction->control <= CONTROL_CALL || instruction->is_conditional;
}

static inline bool control_ends_block(const struct control_instruction *instruction)
{
	return instruction->control > CONTROL_CALL;
}
