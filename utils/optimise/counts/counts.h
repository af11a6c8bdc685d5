/*
 * One module's counts, function by function and in offsets: what the optimisers' formats are
 * written from. They are gathered from a profile (gather.c), laid over each function's control-flow
 * graph (fit.c, calls.c), translated back if BOLT had rewritten the code (unbolt.c), and carried to
 * another build if the user names one (carry.c).
 */
#pragma once

#include "utils/optimise/counts/binary.h"
#include "utils/profile/annotations.h"

#define NO_OFFSET UINT32_MAX

/* How much is known of a function. Each level has what the ones before it have. */
enum detail {
	DETAIL_NONE, /* left out, or a function of another module */
	DETAIL_GRAPH, /* how often it was entered and what it called */
	DETAIL_SITES, /* from which instructions */
	DETAIL_BLOCKS,
	DETAIL_EDGES,
};

struct call_count {
	uint32_t offset; /* of the instruction; of any byte of it until fitted; or NO_OFFSET */
	uint32_t callee; /* an index into counts.functions, or NO_INDEX */
	uint32_t entry; /* where it enters the callee: not 0 for a jump to or from a cold part */
	bool is_jump; /* known to be a tail call */
	uint64_t count;
	uint64_t mispredictions;
};

/* A jump or a fall-through inside the function. */
struct edge_count {
	uint32_t from; /* the last instruction of a block */
	uint32_t to;
	uint64_t count;
	uint64_t mispredictions;
};

struct block_count {
	uint32_t offset;
	uint32_t size; /* 0 for samples that were taken at one instruction */
	uint64_t count;
	uint64_t bolt_hash; /* or 0 */
	uint32_t bolt_number; /* neighbours share one where BOLT sees a single block */
	uint32_t instructions;
	bool is_unknown; /* calls alone say nothing about it */
	bool is_landing_pad;
};

/* Control that entered past the first instruction, from another function or from nowhere known. */
struct inflow {
	uint32_t offset;
	uint64_t count;
};

typedef VEC(struct call_count) call_count_vec;
typedef VEC(struct edge_count) edge_count_vec;
typedef VEC(struct block_count) block_count_vec;

/* The lists are sorted by offset and hold no repeats. */
struct function_counts {
	char *name; /* raw */
	char *bolt_name; /* NULL for a function that BOLT cannot know */
	const struct elf_function *code; /* in counts.binary, or NULL */
	uint32_t profile_function; /* or NO_INDEX */
	enum detail detail;
	bool is_import;
	bool has_numbers_for_offsets; /* as read from YAML: see utils/profile/files/files.h */
	uint64_t entries;
	uint64_t code_hash; /* these three are 0 if unknown */
	uint64_t bolt_hash;
	uint32_t bolt_block_count; /* if known, the blocks have their bolt_number */
	call_count_vec calls;
	edge_count_vec edges;
	block_count_vec blocks;
	VEC(struct inflow) inflows;
};

struct counts {
	const struct profile *profile;
	uint32_t module;
	struct binary *binary; /* whose offsets these are, or NULL if it is not at hand */
	bool is_translated; /* from a binary that BOLT rewrote, so a few offsets are only near */
	enum sampled_event sampled_event;
	unsigned bolt_style;
	VEC(struct function_counts *) functions;
	struct map by_address;
	struct string_map imports;
	uint32_t *of_profile_function; /* an index into `functions`, or NO_INDEX */
};

/* `traced` is the module's binary, or NULL. The profile and the binary must outlive the result. */
struct error *counts_gather(const struct profile *profile, uint32_t module, struct binary *traced,
			    struct counts **out);
void counts_free(struct counts *counts);
DEFINE_AUTO(counts_free, struct counts *)

/* Find or add a function of counts.binary, or one of another module. They give its index. */
uint32_t counts_add_code(struct counts *counts, const struct elf_function *code);
uint32_t counts_add_import(struct counts *counts, const char *name, bool has_plt_entry);
/* Adds a function with nothing in it, and stores 1 + its index. */
struct function_counts *counts_add(struct counts *counts, uint64_t *position);

/* Takes `name`, or NULL. One with control characters is dropped: no line of text can hold it. */
void function_counts_name_for_bolt(struct function_counts *function, char *name);
/* Takes the names and the address of `code`, a function of `binary`. */
void function_counts_bind(struct function_counts *function, const struct binary *binary,
			  const struct elf_function *code);
/* Sorts the lists and sums repeats. */
void function_counts_tidy(struct function_counts *function);
/* Forgets all that lies beyond `detail`, which is DETAIL_NONE or DETAIL_GRAPH. */
void function_counts_demote(struct function_counts *function, enum detail detail);
/* At DETAIL_SITES: sets the blocks' counts from the entries and the calls. */
void function_counts_blocks_from_calls(struct function_counts *function);

/* The block that covers `offset`, or NULL. */
struct block_count *function_counts_block_at(const struct function_counts *function,
					     uint32_t offset);

/* Whether BOLT sees no start of a block here. */
static inline bool block_continues(const struct function_counts *function,
				   const struct block_count *block)
{
	return function->bolt_block_count && block > function->blocks.items &&
	       block[-1].bolt_number == block->bolt_number;
}

/* Whether it is not left out, and anything was counted in it. */
bool function_counts_ran(const struct function_counts *function);

/* The most detail that any function that ran has. */
enum detail counts_detail(const struct counts *counts);
