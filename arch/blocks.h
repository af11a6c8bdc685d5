/*
 * For --mode=blocks: a copy of a module's functions that counts every branch, and the way back from
 * its counters to blocks and branches. doc/blocks.md gives the method. One
 * thread at a time may use a copy.
 */
#pragma once

#include "arch/arch.h"
#include "utils/protocol/plan_blocks.h"

struct block_request {
	struct module_code code; /* what it points to must outlive the copy */
	/* By function, SKIP_NONE or why it runs in place. make_copy() adds its own reasons. */
	uint8_t *reasons;
	u64_vec block_starts; /* that no branch need show, such as an address map's */
	u64_vec dropped_calls; /* the copy neither makes nor counts these */
	bool leaves_system_calls; /* the functions that make one run in place */
	bool has_shadow_stack; /* so do those with a call that cannot be made from its own place */
};

struct block_copy;

/* The addresses of the module's code, and what its copy takes. */
struct block_copy_size {
	uint64_t start;
	uint64_t end;
	uint64_t code_size;
	uint64_t counters;
	uint64_t indirect_branches;
};

enum branch_kind {
	BRANCH_JUMP, /* or a fall-through */
	BRANCH_CALL,
	BRANCH_INFLOW, /* from code that is not counted, or by an exception; `from` is 0 */
	BRANCH_RESUME, /* a call returned to the middle of its block */
};

struct counted_branch {
	uint64_t to; /* 0 if outside the module */
	uint64_t from; /* the start of the instruction */
	uint64_t count;
	uint8_t kind;
	uint8_t size; /* of the instruction */
};

struct counted_block {
	uint64_t address;
	uint64_t count;
	uint32_t size;
	uint64_t instructions; /* that ran in it; 0 if it is a function that ran in place */
};

typedef VEC(struct counted_branch) counted_branch_vec;

struct block_counts {
	counted_branch_vec branches; /* those that were taken; one may be listed several times */
	VEC(struct counted_block) blocks; /* those that ran, by address */
};

struct block_counting {
	/* NULL if no function can be copied. */
	struct block_copy *(*make_copy)(const struct block_request *request,
					struct block_copy_size *size);
	void (*free_copy)(struct block_copy *copy);
	/* Writes the area's code and the patches. `header` comes with its fields about the lanes.
	 */
	void (*emit)(struct block_copy *copy, struct plan_blocks header, struct emitter *emitter);
	/* Adds an edge of a lane to the branches, unless no indirect branch could make it. */
	void (*add_edge)(struct block_copy *copy, const struct blocks_edge *edge,
			 struct block_counts *counts);
	/*
	 * After that, adds the branches that `counters` stand for, and the blocks. A function that
	 * ran in place is one block, counted whenever a copied function entered it.
	 */
	void (*count)(struct block_copy *copy, const uint64_t *counters,
		      struct block_counts *counts);
};

extern const struct block_counting x86_64_block_counting;
