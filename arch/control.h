/*
 * What each instruction of a function does to control flow, on any architecture: enough to find
 * calls and tail jumps, to build a control-flow graph (arch/cfg.h), and to tell whether two builds
 * have the same code. Each port fills in a `struct control_ops` in arch/NAME/control.c.
 */
#pragma once

#include "arch/arch.h"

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

/* One thread at a time may use a decoder. The module must outlive it. */
struct control_decoder;

/* NULL if there is no port for the module's machine. */
struct control_decoder *control_decoder_new(const struct module_code *module);
void control_decoder_free(struct control_decoder *decoder);
DEFINE_AUTO(control_decoder_free, struct control_decoder *)

/* Appends instructions that cover the function without gaps, or none if the file lacks its code. */
void control_decode(struct control_decoder *decoder, const struct elf_function *function,
		    control_instruction_vec *instructions);

/* Appends the jump tables that the instructions of one function use, and the addresses in them. */
void control_find_tables(struct control_decoder *decoder,
			 const control_instruction_vec *instructions, jump_table_vec *tables,
			 u64_vec *targets);

/* The instruction that starts at `address`, or NULL. */
const struct control_instruction *
control_instruction_at(const control_instruction_vec *instructions, uint64_t address);

/* Equal for functions that differ only in where they and what they use were linked. Never 0. */
uint64_t control_code_hash(const control_instruction_vec *instructions);

static inline bool control_falls_through(const struct control_instruction *instruction)
{
	return instruction->control <= CONTROL_CALL || instruction->is_conditional;
}

static inline bool control_ends_block(const struct control_instruction *instruction)
{
	return instruction->control > CONTROL_CALL;
}
