/* What a port supplies to arch/control.c. */
#pragma once

#include <capstone/capstone.h>
#include <xxhash.h>

#include "arch/arch.h"
#include "arch/control_instruction.h"

/* Lives for one function, whose instructions are described in address order. */
struct control_state {
	const struct module_code *module;
	csh capstone;
	cs_insn *decoded;
	/* These are the port's own. */
	struct map *memo; /* lasts as long as the decoder */
	uint32_t address_registers; /* those that hold part of an address */
	bool expects_table_jump;
};

struct control_ops {
	cs_arch capstone_arch;
	cs_mode capstone_mode;
	uint8_t alignment; /* of instructions: what is skipped where none can be decoded */
	/* Fills in all but the address, which is set. Fails if the bytes hold no instruction. */
	bool (*describe)(struct control_state *state, const uint8_t *bytes, size_t size,
			 struct control_instruction *out);
	/*
	 * As control_find_tables(). May be NULL: then graphs lack those edges. `known` is the
	 * port's own, starts empty and lasts as long as the decoder.
	 */
	void (*find_tables)(const struct module_code *module, u64_vec *known,
			    const control_instruction_vec *instructions, jump_table_vec *tables,
			    u64_vec *targets);
};

extern const struct control_ops x86_64_control, aarch64_control, arm_control;

static inline uint32_t control_shape(const void *bytes, size_t size)
{
	return (uint32_t)XXH3_64bits(bytes, size);
}

/* Valid until the next call; NULL if the bytes hold no instruction. Sets the size in `out`. */
static inline const cs_insn *control_disassemble(struct control_state *state, const uint8_t *bytes,
						 size_t size, struct control_instruction *out)
{
	uint64_t address = out->address;

	if (!cs_disasm_iter(state->capstone, &bytes, &size, &address, state->decoded))
		return NULL;
	out->size = (uint8_t)state->decoded->size;
	return state->decoded;
}
