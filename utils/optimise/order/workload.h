/*
 * What the ordering algorithms and the page model work on: the functions of one binary that ran,
 * the calls between them, and the functions that each process needed.
 */
#pragma once

#include "utils/profile/match.h"

/* A function that the linker can move. Folded functions and aliases are one unit. */
struct unit {
	uint64_t address; /* today */
	uint32_t size; /* never 0 */
	uint32_t alignment;
	uint64_t calls;
	double first_position; /* the mean over the processes that ran it */
	const struct elf_symbol *names;
	uint32_t name_count;
};

/* All the calls from one unit to another. */
struct unit_call {
	uint32_t caller;
	uint32_t callee;
	uint32_t offset; /* into the caller: the mean over its call sites */
	uint64_t count;
};

struct run {
	u32_vec units; /* each once, in the order of their first calls */
	double weight;
};

struct workload {
	VEC(struct unit) units; /* by address */
	VEC(struct unit_call) calls;
	VEC(struct run) runs; /* none if the profile has no sequences */
	const struct build *build; /* NULL if only the profile knows the functions */
	struct elf_symbol *own_names; /* the units' names in that case */
};

/* From the modules of the matches, which are all to one build. That must outlive the result. */
struct workload *workload_from_matches(const struct profile *profile,
				       struct profile_match *const *matches, size_t match_count);
/* From one module's named functions, without their binary. The profile must outlive the result. */
struct workload *workload_from_module(const struct profile *profile, uint32_t module);
void workload_free(struct workload *workload);
DEFINE_AUTO(workload_free, struct workload *)

/* The unit that starts at `address`, or NO_INDEX. */
uint32_t workload_unit_at(const struct workload *workload, uint64_t address);

/* Whether another function of the build has the symbol's name too. */
static inline bool workload_shares_name(const struct workload *workload,
					const struct elf_symbol *symbol)
{
	return workload->build && build_name_is_shared(workload->build, symbol);
}

/* The bytes from the start of a unit to where the next one can start. */
static inline uint32_t unit_footprint(const struct unit *unit)
{
	return ALIGN_UP(unit->size, unit->alignment);
}

/* A function of the build as a unit that never ran. */
struct unit unit_of_function(const struct build *build, const struct elf_function *function);
