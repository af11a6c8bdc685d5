/*
 * For --mode=blocks. One instruction holds a jump here, so nothing is copied: each word that ends a
 * block or is a springboard leads to a thunk that counts, does its work and goes back. Jump tables,
 * literals and return addresses stay as they are.
 */
#pragma once

#include "arch/aarch64/encoding.h"
#include "arch/blocks.h"
#include "arch/fixed_width.h"

enum { MARK_HOOKED_SYSTEM_CALL = MARK_OF_PORT };

/* The instruction to run at that address. */
static inline uint32_t a64_counted_word(const struct block_map *map, uint64_t address)
{
	return *marks_at(map, address) & MARK_DROPPED ? A64_NOP :
							code_word_at(map->code.file, address);
}

bool a64_needs_thunk(const struct block_map *map, const struct counted_function *function,
		     uint64_t address);

/* Fills in the counters' numbers and the sizes. */
void a64_measure_thunks(struct block_map *map);
/* As in struct block_counting. */
void a64_emit_thunks(struct block_map *map, struct plan_blocks header, struct emitter *emitter);
void a64_list_counters(struct block_map *map, const struct counted_function *function,
		       counted_branch_vec *branches);
