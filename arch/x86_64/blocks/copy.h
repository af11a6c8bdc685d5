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
#define OVERLAPPING_CALL 6 /* call *disp32(%rax) */
#define RUN_INDEX_STRETCH 256

/* Beside those of enum mark. */
enum {
	MARK_LABEL = MARK_OF_PORT, /* data may point here: it gets a springboard if there is room */
	MARK_FREE = MARK_OF_PORT << 1, /* dead, and under no springboard, island or call */
};

/* How a call is made whose last two bytes are needed for something else. */
enum crowded_call {
	CALL_HAS_ROOM,
	CALL_OVERLAPS, /* it starts early, and has whatever lies in its last four for a displacement
			*/
	CALL_STAYS, /* as it is, so its callee counts it as inflow */
};

/* Two functions, by index, that jump into each other's middle. Both are copied or neither is. */
struct tie {
	uint64_t function;
	uint64_t other;
};

struct block_copy {
	struct block_map map;
	struct x86_sweeper *sweeper;
	VEC(struct tie) ties; /* sorted, in both directions */
	struct map islands; /* a springboard with room only for a short jump -> where its long one
			       lies */
	/*
	 * Where a call of five or six bytes follows a springboard too closely, the call serves as
	 * the springboard: it stays, and leads to the counters. This maps its address to the
	 * springboard's, which is at most a byte before.
	 */
	struct map calling_springboards;
	struct map crowded_calls; /* the end of one -> enum crowded_call */
	struct map calls_with_flags; /* that the callee reads, or the caller afterwards */
	bool may_lose_patches; /* the original code may come back while a thread is in the copy */
	bool makes_system_calls;
	bool has_retpolines; /* which jump by returning, so the copy cannot look up their targets */
	bool has_flag_takers; /* functions that read the flags that they are called with */
	VEC(struct blocks_run) runs;
	VEC(bool) saves_flags; /* by counter */
	uint32_t runs_offset;
	uint32_t variant_offset; /* 0 if there is no variant with plain additions */
	u32_vec run_index; /* for each stretch of code, the run in which it starts */
};

static inline uint64_t copy_instruction_before(const struct block_copy *copy, uint64_t address)
{
	while (!(*marks_at(&copy->map, --address) & MARK_INSTRUCTION))
		;
	return address;
}

static inline bool is_calling_springboard(const struct block_copy *copy, uint64_t springboard)
{
	const uint64_t *found = map_find(&copy->calling_springboards, springboard) ?:
					map_find(&copy->calling_springboards, springboard + 1);

	return found && *found == springboard;
}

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
void copy_list_counters(struct block_copy *copy, const struct counted_function *function,
			counted_branch_vec *branches);
