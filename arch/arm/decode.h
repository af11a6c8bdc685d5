/*
 * Decodes ARM and Thumb-2 instructions as far as following and moving them needs: how each uses pc.
 * Few encodings may name it, so they are told by their bits, which is fast enough for all of a
 * module.
 */
#pragma once

#include "arch/arch.h"

#define WORD 4
#define ARM_NOP 0xe320f000U
#define THUMB_NOP 0xbf00
#define THUMB_TO_ARM 0x4778 /* bx pc */

enum { ARM_LOWER_OR_SAME = 9, ARM_ALWAYS = 14 }; /* conditions */
enum { ARM_IP = 12, ARM_SP = 13, ARM_LR = 14, ARM_PC = 15 };

enum arm_kind {
	ARM_PLAIN, /* does the same anywhere, and goes on to the next */
	ARM_READS_PC, /* and goes on to the next */
	ARM_SYSTEM_CALL,
	ARM_IF_THEN,
	ARM_CALL,
	ARM_CALL_REGISTER,
	ARM_JUMP,
	ARM_JUMP_ON_ZERO, /* cbz and cbnz */
	ARM_RETURN, /* to lr, or to a word that it pops */
	ARM_INDIRECT_JUMP, /* does the same anywhere */
	ARM_COMPUTED_JUMP, /* by arithmetic, or from pc */
	ARM_TRAP,
};

struct arm_instruction {
	uint64_t address;
	/* Of a direct jump or call, with bit 0 set if it is Thumb code; of a literal; or of adr. */
	uint64_t target;
	uint32_t bits; /* of a wide Thumb instruction, the first halfword is the upper one */
	uint8_t size;
	uint8_t kind;
	uint8_t condition; /* its own, or from the IT block that it is in */
	uint8_t next_it_state; /* 0 if the next instruction is in no IT block */
	uint8_t literal_size;
	bool is_thumb;
};

typedef VEC(struct arm_instruction) arm_instruction_vec;

/* Whether the `left` bytes start with a direct jump or call. Takes it to be in no IT block. */
bool arm_decode_branch(const uint8_t *bytes, size_t left, uint64_t address, bool is_thumb,
		       struct arm_instruction *out);
/* `it_state` is the `next_it_state` of the instruction before. False outside the file's code. */
bool arm_decode(const struct elf_file *file, uint64_t address, bool is_thumb, uint8_t it_state,
		struct arm_instruction *out);

/* Whether the halfword is one that assemblers and linkers pad with. */
bool arm_is_filler(const struct elf_file *file, uint64_t address);

/* The register that the four bits at `shift` name. */
static inline unsigned arm_field(uint32_t bits, unsigned shift)
{
	return bits >> shift & 15;
}

static inline uint32_t arm_with_field(uint32_t bits, unsigned shift, unsigned value)
{
	return (bits & ~(15U << shift)) | value << shift;
}

/* The rotated constant of ARM's arithmetic. */
static inline uint32_t arm_immediate(uint32_t bits)
{
	uint32_t value = bits & 0xff, rotation = arm_field(bits, 8) * 2;

	return value >> rotation | value << (-rotation & 31);
}

static inline uint32_t thumb_immediate_12(uint32_t bits)
{
	return (bits >> 15 & 0x800) | (bits >> 4 & 0x700) | (bits & 0xff);
}

/* What the instruction reads from pc. */
static inline uint32_t arm_pc(const struct arm_instruction *instruction)
{
	return (uint32_t)instruction->address + (instruction->is_thumb ? 4 : 8);
}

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
	return instruction->condition == ARM_ALWAYS && instruction->kind >= ARM_JUMP &&
	       instruction->kind != ARM_JUMP_ON_ZERO;
}
