/*
 * What the x86-64 port knows of a module's code while it plans. A jump takes five bytes and covers
 * several instructions, so it has to know every place at which control can arrive.
 */
#pragma once

#include "arch/x86_64/sites.h"
#include "arch/x86_64/skim.h"

/* For each byte of code. */
enum x86_mark {
	X86_STARTS = 1 << 0, /* an instruction that may be moved, as far as its place goes */
	X86_IS_ENTRY = 1 << 1, /* of a function */
	X86_IS_BRANCHED_TO = 1 << 2, /* by code; at an entry, only the function's own counts */
	X86_IS_PINNED = 1 << 3, /* control may arrive in a way that cannot be redirected */
	X86_IS_MOVED = 1 << 4, /* in a window */
	X86_OPENS_WINDOW = 1 << 5,
	X86_IS_SPARE = 1 << 6, /* never runs: padding, or moved and not overwritten */
	X86_HOLDS_ISLAND = 1 << 7,
};

enum x86_function_flag {
	X86_FUNCTION_IS_CALLED = 1 << 0, /* directly */
	X86_FUNCTION_JUMPS_INDIRECTLY = 1 << 1,
	X86_FUNCTION_TAKES_LABEL = 1 << 2, /* the address of a place inside itself */
	X86_FUNCTION_HAS_ORPHAN = 1 << 3, /* a block to which nothing is known to lead */
	X86_FUNCTION_HAS_LABEL = 1 << 4, /* a block that only a pointer leads to */
	X86_FUNCTION_IS_UNCERTAIN = 1 << 5, /* it may have further ways out */
	X86_FUNCTION_IS_ANALYSED = 1 << 6,
	X86_FUNCTION_IS_OPAQUE = 1 << 7, /* an indirect jump may lead to any of its blocks */
	X86_FUNCTION_MAY_CHANGE = 1 << 8, /* it has patches, so it may lend room too */
	X86_FUNCTION_RETURNS_FLAGS = 1 << 9, /* which an exit's hook would change */
};

struct x86_function {
	uint32_t first_way; /* among the study's, where an indirect jump may still be a table's */
	uint32_t way_count;
	uint16_t flags;
};

struct x86_branch {
	uint64_t target;
	uint64_t address;
};

typedef VEC(struct x86_branch) x86_branch_vec;

struct code_study {
	const struct module_code *module;
	struct x86_reader reader;
	struct x86_skimmer skimmer;
	uint64_t start; /* of the code */
	uint64_t size;
	uint8_t *marks; /* X86_MARK_MARGIN zeroes lie on either side */
	struct x86_function *functions; /* as the module's */
	way_out_vec ways;
	x86_branch_vec crossings; /* the jumps from one function to another, by target */
	u64_vec system_calls; /* sorted */
	/* For windows.c. */
	const struct elf_function *listed; /* whose own branches are in `branches` */
	x86_branch_vec branches;
	VEC(struct window)
	springboards; /* of windows past and present; of two at an address, the later holds */
};

#define X86_MARK_MARGIN 4096

/* The address must lie within the margin of the code. */
static inline uint8_t *x86_marks(const struct code_study *study, uint64_t address)
{
	return study->marks + (int64_t)(address - study->start);
}

static inline bool x86_is_studied(const struct code_study *study, uint64_t address)
{
	return address - study->start < study->size;
}

static inline struct x86_function *x86_function_of(const struct code_study *study,
						   const struct elf_function *function)
{
	return &study->functions[function - study->module->symbols->functions.items];
}

/* Where its code ends: a symbol inside it starts another. */
uint64_t x86_function_end(const struct code_study *study, const struct elf_function *function);
/* The instruction that ends at `address`, if there is one that may be moved. */
bool x86_instruction_before(struct code_study *study, uint64_t address,
			    struct x86_instruction *out);
void x86_study_free(struct code_study *study);

/* ways_out.c */
/* Settles what in the function is code, and whether it is opaque. Gives its flags. */
unsigned x86_analyse(struct code_study *study, const struct elf_function *function);
/* Whether it takes a frame down: then no jump from within the frame leads to what follows. */
bool x86_releases_stack(const struct x86_instruction *instruction);
