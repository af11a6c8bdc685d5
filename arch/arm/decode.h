/*
 * Decodes ARM and Thumb-2 instructions as far as moving them needs. Branches are read from their
 * bits, which is fast enough to scan all of a module; capstone says which registers the rest use.
 */
#pragma once

#include "arch/arch.h"

#define ARM_ALWAYS 14 /* the condition */

enum { ARM_SP = 13, ARM_LR = 14, ARM_PC = 15 };

enum arm_kind {
	ARM_PLAIN, /* does the same anywhere, and goes on to the next */
	ARM_LEAVES, /* does the same anywhere: a return, a jump through a register or a trap */
	ARM_IF_THEN,
	ARM_JUMP,
	ARM_JUMP_ON_ZERO, /* cbz and cbnz */
	ARM_CALL,
	ARM_CALL_REGISTER,
	ARM_READS_PC, /* and goes on to the next */
	ARM_TABLE_JUMP, /* any that computes pc from pc */
};

struct arm_instruction {
	uint64_t address;
	uint64_t target; /* of a direct jump or call, with bit 0 set if it is Thumb code */
	uint32_t bits; /* of a wide Thumb instruction, the first halfword is the upper one */
	uint8_t size;
	uint8_t kind;
	uint8_t condition; /* its own, or from the IT block that it is in */
	uint8_t next_it_state; /* 0 if the next instruction is in no IT block */
	bool is_thumb;
	bool uses_sp;
	bool reads_lr; /* other than to return, or to store it */
	bool stores_lr;
	bool pushes; /* stores below sp and moves it */
	bool writes_lr;
};

typedef VEC(struct arm_instruction) arm_instruction_vec;

/* One thread at a time may use a decoder. */
struct arm_decoder;

struct arm_decoder *arm_decoder_new(const struct elf_file *file);
void arm_decoder_free(struct arm_decoder *decoder);
DEFINE_AUTO(arm_decoder_free, struct arm_decoder *)

/* Whether the `left` bytes start with a direct jump or call. Takes it to be in no IT block. */
bool arm_decode_branch(const uint8_t *bytes, size_t left, uint64_t address, bool is_thumb,
		       struct arm_instruction *out);
/* `it_state` is the `next_it_state` of the instruction before. */
bool arm_decode(struct arm_decoder *decoder, uint64_t address, bool is_thumb, uint8_t it_state,
		struct arm_instruction *out);

static inline uint64_t arm_end(const struct arm_instruction *instruction)
{
	return instruction->address + instruction->size;
}

static inline uint64_t arm_target_address(const struct arm_instruction *instruction)
{
	return instruction->target & ~(uint64_t)1;
}

static inline bool arm_is_call(const struct arm_instruction *instruction)
{
	return instruction->kind == ARM_CALL || instruction->kind == ARM_CALL_REGISTER;
}

static inline bool arm_is_jump(const struct arm_instruction *instruction)
{
	return instruction->kind == ARM_JUMP || instruction->kind == ARM_JUMP_ON_ZERO;
}

static inline bool arm_ends_flow(const struct arm_instruction *instruction)
{
	return instruction->condition == ARM_ALWAYS &&
	       (instruction->kind == ARM_LEAVES || instruction->kind == ARM_JUMP ||
		instruction->kind == ARM_TABLE_JUMP);
}
