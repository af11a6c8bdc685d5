/*
 * For this folder only: what is known of the code being copied, and the steps that make the copy.
 *
 * Once a function is copied, its own bytes are dead but for its springboards: jumps into the copy,
 * from the places at which control can arrive from elsewhere. Calls are made from their old places,
 * so that unwinders and shadow stacks see no change, and so each return address has a springboard
 * too.
 */
#pragma once

#include "arch/blocks.h"
#include "arch/x86_64/sweep.h"

#define SHORTEST_CALL 2 /* call *%rax */

/* One byte of these for each byte of code. */
enum mark {
	MARK_INSTRUCTION = 1 << 0,
	MARK_BLOCK = 1 << 1,
	MARK_ENTRANCE = 1 << 2, /* a function's start or a landing pad: it needs a springboard */
	MARK_RETURN = 1 << 3, /* follows a call: it needs a springboard */
	MARK_LABEL = 1 << 4, /* data may point here: it gets a springboard if there is room */
	MARK_SPRINGBOARD = 1 << 5,
	MARK_FREE = 1 << 6, /* dead, and under no springboard, island or call */
	MARK_DROPPED = 1 << 7, /* a call that is not to be made */
};

/* The function of the same index in the module's symbols. */
struct copied_function {
	uint64_t address;
	uint64_t code_end; /* cut short if another function starts inside it */
	uint64_t end; /* with the padding after it */
	uint32_t first_counter;
	uint32_t counter_count;
	uint8_t reason; /* enum skip_reason */
	bool is_fragment;
	bool has_indirect_jump;
	bool is_crowded; /* there are too few islands for all of its calls to keep their places */
	bool needs_landings; /* the whole red zone may be in use when an indirect jump leads here */
};

/* Two functions, by index, that jump into each other's middle. Both are copied or neither is. */
struct tie {
	uint64_t function;
	uint64_t other;
};

struct block_copy {
	struct module_code code;
	struct x86_sweeper *sweeper;
	struct block_copy_size size;
	uint8_t *marks;
	VEC(struct copied_function) functions;
	VEC(struct tie) ties; /* sorted, in both directions */
	struct map islands; /* a springboard with room only for a short jump -> where its long one
			       lies */
	/*
	 * Where a direct call follows a springboard too closely, the call serves as the
	 * springboard: it stays, and leads to the counters. This maps its address to the
	 * springboard's, which is at most a byte before.
	 */
	struct map calling_springboards;
	/* The ends of the calls whose bytes a springboard has taken. The copy has to feign them. */
	struct map feigned_calls;
	bool may_feign_calls;
	VEC(struct blocks_run) runs;
	uint32_t runs_offset;
	u32_vec run_index; /* for each stretch of code, the run in which it starts */
};

static inline bool copy_spans(const struct block_copy *copy, uint64_t address)
{
	return address >= copy->size.start && address < copy->size.end;
}

/* The address may also be the end of the code. */
static inline uint8_t *marks_at(const struct block_copy *copy, uint64_t address)
{
	return &copy->marks[address - copy->size.start];
}

/* Where a call that does not return is followed by an entrance, control came by the entrance. */
static inline bool is_return_springboard(uint8_t marks)
{
	return (marks & (MARK_SPRINGBOARD | MARK_RETURN | MARK_ENTRANCE)) ==
	       (MARK_SPRINGBOARD | MARK_RETURN);
}

static inline bool is_calling_springboard(const struct block_copy *copy, uint64_t springboard)
{
	const uint64_t *found = map_find(&copy->calling_springboards, springboard) ?:
					map_find(&copy->calling_springboards, springboard + 1);

	return found && *found == springboard;
}

/* An indirect jump may turn out to start a block after a call, which the call need not reach. */
static inline bool counts_returns(const struct copied_function *function)
{
	return function->has_indirect_jump || function->is_fragment;
}

/* copy.c: the function that holds the address, in its padding or not, or NULL. */
struct copied_function *copy_function_at(const struct block_copy *copy, uint64_t address);

/*
 * scan.c: sets all marks but those of springboards, the ties, and the reasons that the code itself
 * gives.
 */
void copy_scan(struct block_copy *copy, const struct block_request *request);

/* springboards.c: sets the other marks and the islands, and leaves out the functions that lack
 * room. */
void copy_place_springboards(struct block_copy *copy);
bool copy_is_free(const struct block_copy *copy, uint64_t address, size_t size);
/* Its unwind rules must not hide those of an instruction that starts where it does. */
bool copy_can_describe_island(const struct block_copy *copy, uint64_t island);

/* emit.c: fills in the runs, the counters' numbers and the sizes. */
void copy_measure(struct block_copy *copy);
void copy_emit(struct block_copy *copy, struct plan_blocks header, struct emitter *emitter);
/* Appends what each of the function's counters counts, in their order. */
void copy_list_counters(struct block_copy *copy, const struct copied_function *function,
			counted_branch_vec *branches);

/* counts.c: as in struct block_counting. */
void copy_add_edge(struct block_copy *copy, const struct blocks_edge *edge,
		   struct block_counts *counts);
void copy_count(struct block_copy *copy, const uint64_t *counters, struct block_counts *counts);
