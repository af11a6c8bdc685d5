/*
 * The control-flow graph of one function. A block ends at a jump, return or trap, but not at a
 * call, and the blocks cover the function without gaps, padding included. That is how BOLT sees
 * code, so its profiles and these graphs can be laid over each other.
 */
#pragma once

#include "arch/control.h"

#define NO_BLOCK UINT32_MAX

struct cfg_block {
	uint64_t address;
	uint32_t size;
	uint32_t first_instruction; /* an index into cfg.instructions */
	uint32_t instruction_count;
	/* Where its direct jump leads, or NO_BLOCK if none or out of the function. */
	uint32_t taken;
	uint32_t next; /* where it can fall through to, or NO_BLOCK */
	bool is_jump_target : 1; /* of a direct jump in the function */
	bool is_address_taken : 1; /* by a jump table, a pointer in data or an instruction */
	bool is_landing_pad : 1;
	/* The first block, or one that a cold part or its owner jumps to. */
	bool is_entry_point : 1;
};

struct cfg {
	control_instruction_vec instructions;
	VEC(struct cfg_block) blocks; /* by address */
	jump_table_vec tables;
};

/* One thread at a time may use a builder. The module must outlive it. */
struct cfg_builder;

/* NULL if there is no port for the module's machine. */
struct cfg_builder *cfg_builder_new(const struct module_code *module);
void cfg_builder_free(struct cfg_builder *builder);

/*
 * Replaces `cfg`, which starts zeroed and keeps its memory for the next function. Blocks also start
 * at those of `starts` (NULL for none, in any order) at which an instruction starts: an address
 * map's blocks, say.
 */
void cfg_build(struct cfg_builder *builder, const struct elf_function *function,
	       const u64_vec *starts, struct cfg *cfg);
void cfg_free(struct cfg *cfg);
#define AUTO_CFG __attribute__((cleanup(cfg_free)))

/* The block that covers `address`, or NO_BLOCK. */
uint32_t cfg_block_at(const struct cfg *cfg, uint64_t address);

static inline const struct control_instruction *cfg_last_instruction(const struct cfg *cfg,
								     const struct cfg_block *block)
{
	return &cfg->instructions.items[block->first_instruction + block->instruction_count - 1];
}

/* Whether it is a direct jump, perhaps conditional, to another function. */
bool cfg_jumps_out(const struct cfg *cfg, const struct control_instruction *instruction);
