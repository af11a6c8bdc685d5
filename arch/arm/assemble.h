/* Writes ARM or Thumb-2 code into an area, and moves instructions there, keeping the flags. */
#pragma once

#include "arch/arm/decode.h"

#define ARM_NOP 0xe320f000U
#define THUMB_NOP 0xbf00U
#define ARM_JUMP_SIZE 4
#define ARM_JUMP_REACH (16 * MIB) /* Thumb's, which is the shorter */

struct arm_writer {
	struct emitter *emitter;
	bool is_thumb;
};

/* One instruction in both its forms. A Thumb one is wide if it has an upper half. */
void arm_emit(const struct arm_writer *writer, uint32_t arm, uint32_t thumb);
void arm_patch(const struct arm_writer *writer, uint64_t address, uint32_t arm, uint32_t thumb);
/* Pads the code to a multiple of 4. */
void arm_align(struct emitter *emitter);

void arm_emit_address(const struct arm_writer *writer, unsigned reg, uint64_t address);

/* Jumps that stay in the same instruction set. Each takes ARM_JUMP_SIZE bytes. */
void arm_emit_jump(const struct arm_writer *writer, uint64_t target);
void arm_patch_jump(const struct arm_writer *writer, uint64_t address, uint64_t target);
/* Gives the jump at `offset` of the code another target. */
void arm_retarget(const struct arm_writer *writer, size_t offset, uint64_t target);

/* The code between these two, which must be short, runs only under the condition. */
size_t arm_begin_if(const struct arm_writer *writer, unsigned condition);
void arm_end_if(const struct arm_writer *writer, size_t begun);

bool arm_can_move(const struct arm_instruction *instruction);
/*
 * Emits code that does what the instruction does. A call returns to its old place. For a jump,
 * gives the offset to pass to arm_retarget().
 */
size_t arm_move(const struct arm_writer *writer, const struct arm_instruction *instruction);
