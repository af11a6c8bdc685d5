/* One x86-64 instruction at a time, through capstone, reduced to what patching needs to know. */
#pragma once

#include "utils/elf/file.h"

#define JUMP_SIZE 5 /* jmp rel32 */
#define SHORT_JUMP_SIZE 2 /* jmp rel8 */
#define ENDBR "\xf3\x0f\x1e\xfa"
#define ENDBR_SIZE 4
#define MAX_INSTRUCTION_SIZE 15

#define OPCODE_CALL 0xe8
#define OPCODE_JUMP 0xe9
#define OPCODE_SHORT_JUMP 0xeb
#define OPCODE_RETURN 0xc3
#define OPCODE_TRAP 0xcc
#define OPCODE_NOP 0x90
#define OPCODE_INDIRECT 0xff
#define MODRM_CALL_RIP 0x15 /* after OPCODE_INDIRECT: call *disp32(%rip) */
#define MODRM_JUMP_RIP 0x25
#define GOT_BRANCH_SIZE 6

#define WORD 8
#define RED_ZONE 128

#define DWARF_RBP 6
#define DWARF_RSP 7

enum x86_flow {
	X86_FLOW_NEXT,
	X86_FLOW_JUMP,
	X86_FLOW_CONDITIONAL,
	X86_FLOW_COUNTED, /* loop and jrcxz, which have no long form */
	X86_FLOW_TRANSACTION, /* xbegin */
	X86_FLOW_CALL,
	X86_FLOW_INDIRECT_JUMP,
	X86_FLOW_INDIRECT_CALL,
	X86_FLOW_STOP, /* a return or a trap */
};

enum x86_base { X86_BASE_NONE, X86_BASE_RIP, X86_BASE_RSP, X86_BASE_RBP, X86_BASE_OTHER };

enum x86_stack_effect {
	X86_STACK_NONE,
	X86_STACK_GROWS, /* by `stack_growth`, which may be negative */
	X86_STACK_ALIGNS,
	X86_STACK_SETS_FRAME, /* mov %rsp,%rbp */
};

struct x86_instruction {
	uint64_t address;
	const uint8_t *bytes;
	int32_t displacement; /* of a direct branch, or else of the memory operand */
	int32_t stack_growth;
	uint8_t size;
	uint8_t flow;
	uint8_t base; /* of the memory operand, if it has no index */
	uint8_t modrm_offset;
	uint8_t stack_effect;
	bool is_padding; /* a NOP or int3 */
	bool is_lea;
};

struct x86_decoder;

struct x86_decoder *x86_decoder_new(const struct elf_file *file);
void x86_decoder_free(struct x86_decoder *decoder);
DEFINE_AUTO(x86_decoder_free, struct x86_decoder *)

/* Fails outside the code, and on an instruction that capstone does not know. */
bool x86_decode(struct x86_decoder *decoder, uint64_t address, struct x86_instruction *out);
/* Any part of it. True if capstone does not know the instruction. */
bool x86_may_write_rax(struct x86_decoder *decoder, const struct x86_instruction *instruction);

static inline uint64_t x86_end(const struct x86_instruction *instruction)
{
	return instruction->address + instruction->size;
}

/* Where a direct branch leads, or what a %rip-relative operand names. */
static inline uint64_t x86_target(const struct x86_instruction *instruction)
{
	return x86_end(instruction) + (uint64_t)(int64_t)instruction->displacement;
}

static inline bool x86_is_direct_branch(const struct x86_instruction *instruction)
{
	return instruction->flow >= X86_FLOW_JUMP && instruction->flow <= X86_FLOW_CALL;
}

/* Whether a direct branch has an 8-bit displacement. Prefixes never make one this long. */
static inline bool x86_is_short_branch(const struct x86_instruction *instruction)
{
	return instruction->size < JUMP_SIZE;
}

static inline bool x86_is_call(const struct x86_instruction *instruction)
{
	return instruction->flow == X86_FLOW_CALL || instruction->flow == X86_FLOW_INDIRECT_CALL;
}

static inline bool x86_is_system_call(const struct x86_instruction *instruction)
{
	return instruction->size == 2 && !memcmp(instruction->bytes, "\x0f\x05", 2);
}

/* A plain one, perhaps with the prefix that AMD's predictors or MPX wanted. */
static inline bool x86_is_return(const struct x86_instruction *instruction)
{
	return instruction->flow == X86_FLOW_STOP &&
	       instruction->bytes[instruction->size - 1] == OPCODE_RETURN &&
	       (instruction->size == 1 ||
		(instruction->size == 2 && (instruction->bytes[0] | 1) == 0xf3));
}

/* Of a conditional branch: the low four bits of its opcode. */
static inline uint8_t x86_condition(const struct x86_instruction *branch)
{
	return branch->bytes[branch->size - (x86_is_short_branch(branch) ? 2 : 5)] & 0xf;
}

static inline bool x86_ends_flow(const struct x86_instruction *instruction)
{
	return instruction->flow == X86_FLOW_JUMP || instruction->flow == X86_FLOW_INDIRECT_JUMP ||
	       instruction->flow == X86_FLOW_STOP;
}

static inline int32_t x86_read_i32(const uint8_t *bytes)
{
	int32_t value;

	memcpy(&value, bytes, sizeof(value));
	return value;
}

/* The target of a 32-bit displacement that lies at `address` and ends its instruction. */
static inline uint64_t x86_follow(uint64_t address, const uint8_t *displacement)
{
	return address + sizeof(int32_t) + (uint64_t)(int64_t)x86_read_i32(displacement);
}

/* Whether the code at `address` is these bytes. */
bool x86_code_is(const struct elf_file *file, uint64_t address, const char *bytes, size_t size);
bool x86_is_endbr(const struct elf_file *file, uint64_t address);
/* A NOP of 5 or 6 bytes. */
const uint8_t *x86_nop(size_t size);
