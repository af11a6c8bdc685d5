/* Writes ARM or Thumb-2 code into an area, and moves instructions there, keeping the flags. */
#pragma once

#include "arch/arm/thunk_table.h"

#define ARM_JUMP_SIZE 4
#define ARM_JUMP_REACH (16 * MIB) /* Thumb's, which is the shorter */

struct arm_writer {
	struct emitter *emitter;
	bool is_thumb;
	struct unwind_rule rule; /* at the next instruction */
	thunk_table table;
};

/* Aligns the code, at which the return address is in lr. */
void arm_begin_thunk(struct arm_writer *writer, bool is_thumb);

/* One instruction in both its forms. A Thumb one is wide if it has an upper half. */
void arm_emit(struct arm_writer *writer, uint32_t arm, uint32_t thumb);
void arm_patch(const struct arm_writer *writer, uint64_t address, uint32_t arm, uint32_t thumb);
/* These keep the rule up to date. `mask` has a bit for each register. */
void arm_emit_push(struct arm_writer *writer, uint32_t mask);
void arm_emit_pop(struct arm_writer *writer, uint32_t mask);

/* These stay in the same instruction set, and take ARM_JUMP_SIZE bytes. Only ARM's has a condition.
 */
void arm_emit_call(struct arm_writer *writer, uint64_t target);
void arm_emit_jump(struct arm_writer *writer, uint64_t target);
void arm_patch_jump(const struct arm_writer *writer, uint64_t address, uint64_t target,
		    unsigned condition);
/* To what the word at `pointer` holds. It takes ip, as a linker's veneer may at any call. */
void arm_emit_jump_through(struct arm_writer *writer, uint64_t pointer);
/* Thumb's, in two bytes. */
void arm_patch_short_jump(const struct arm_writer *writer, uint64_t address, uint64_t target);
/* Gives the jump at `offset` of the code another target. */
void arm_retarget(const struct arm_writer *writer, size_t offset, uint64_t target);

/* The code between these two, which must be short, runs only if the instruction would take effect.
 */
size_t arm_begin_if_taken(struct arm_writer *writer, const struct arm_instruction *instruction);
void arm_end_if(const struct arm_writer *writer, size_t begun);

bool arm_can_move(const struct arm_instruction *instruction);
/*
 * Emits code that does what the instruction does. A call returns to its old place. For a jump,
 * gives the offset to pass to arm_retarget().
 */
size_t arm_move(struct arm_writer *writer, const struct arm_instruction *instruction);
