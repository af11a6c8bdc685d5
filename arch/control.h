/*
 * What each instruction of a function does to control flow, on any architecture: enough to find
 * calls and tail jumps, to build a control-flow graph (arch/cfg.h), and to tell whether two builds
 * have the same code. Each port fills in a `struct control_ops` in arch/NAME/control.c.
 */
#pragma once

#include "arch/arch.h"
#include "arch/control_instruction.h"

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

/* Equal for functions that differ only in where they and what they use were linked. Never 0. */
uint64_t control_code_hash(const control_instruction_vec *instructions);
