/*
 * Follows control through one function. Its bytes cannot simply be read in order, since constants
 * and jump tables lie among them and a stripped file does not say where.
 */
#pragma once

#include "arch/arm/decode.h"

struct arm_walk {
	arm_instruction_vec instructions; /* those reached, by address */
	bool is_partial; /* it met a jump table or an unknown instruction */
};

/* Replaces what `walk` holds. */
void arm_walk_all(struct arm_decoder *decoder, const struct elf_function *function,
		  struct arm_walk *walk);

/* `kept_call` is the address of a call that leaves lr as it was, or 0. */
bool arm_reads_return_address(struct arm_decoder *decoder, const struct elf_function *function,
			      uint64_t kept_call);
