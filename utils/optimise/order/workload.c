#include "utils/optimise/order/workload.h"

#include "utils/base/by_address.h"
#include "utils/profile/count.h"

#define USUAL_ALIGNMENT 16
#define LARGEST_ALIGNMENT 64
/* For the functions of a profile file, which gives no sizes. */
#define ASSUMED_SIZE 256
#define LARGEST_SIZE (1U << 30)

/* The largest power of two, up to `limit`, that divides the address. */
static uint32_t alignment_of(uint64_t address, uint32_t limit)
{
	return 1U << __builtin_ctzll(address | limit);
}

static uint32_t usable_size(uint32_t size)
{
	return MIN(MAX(size, 1), LARGEST_SIZE);
}

/*
 * A linked binary does not record alignments, and one address may be round by chance. Padding
 * before a function is no chance, and neither is what it shares with its neighbours.
 */
static uint32_t guess_alignment(const struct elf_symbols *symbols,
				const struct elf_function *function)
{
	const struct elf_function *all = symbols->functions.items;
	size_t index = function - all;
	uint64_t bits = 0;

	for (size_t i = index - MIN(index, 2); i < MIN(index + 3, symbols->functions.count); i++)
		bits |= all[i].address;

	bool is_padded = index && function[-1].address + function[-1].size < function->address;

	return MAX(alignment_of(bits, LARGEST_ALIGNMENT),
		   is_padded ? alignment_of(function->address, USUAL_ALIGNMENT) : 1);
}

struct unit unit_of_function(const struct build *build, const struct elf_function *function)
{
	uint32_t name_count = function->alias_count;

	/* These are empty functions that only share the address, in sections of their own. */
	while (name_count && function->aliases->size && !function->aliases[name_count - 1].size)
		name_count--;
	return (struct unit){
		.address = function->address,
		.size = usable_size(function->size),
		.alignment = guess_alignment(build->symbols, function),
		.names = function->aliases,
		.name_count = name_count,
	};
}

uint32_t workload_unit_at(const struct workload *workload, uint64_t address)
{
	const struct unit *unit = LAST_UP_TO(&workload->units, address);

	return unit && unit->address == address ? (uint32_t)(unit - workload->units.items) :
						  NO_INDEX;
}

static void add_counts(struct workload *workload, const struct profile *profile,
		       const uint32_t *unit_of)
{
	AUTO_FREE double *processes = NEW_ARRAY(double, workload->units.count);

	for (size_t i = 0; i < profile->stats.count; i++) {
		const struct function_stats *stats = &profile->stats.items[i];

		if (unit_of[i] == NO_INDEX)
			continue;
		count_add(&workload->units.items[unit_of[i]].calls, stats->calls);
		workload->units.items[unit_of[i]].first_position +=
			(double)stats->first_position_sum;
		processes[unit_of[i]] += (double)stats->processes;
	}
	for (size_t i = 0; i < workload->units.count; i++)
		workload->units.items[i].first_position /= MAX(processes[i], 1);
}

/* As a share of the caller's size, which differs between builds. The middle if it is unknown. */
static double site_position(const struct profile *profile, const struct profile_call *call)
{
	const struct function *caller = &profile->catalog->functions.items[call->caller];
	uint64_t offset = call->return_address - caller->address;

	if (call->site_module != caller->module || !caller->size || offset > caller->size)
		return 0.5;
	return (double)offset / caller->size;
}

static void add_calls(struct workload *workload, const struct profile *profile,
		      const uint32_t *unit_of)
{
	AUTO_MAP struct map numbers = { 0 };
	AUTO_FREE double *position_sums = NEW_ARRAY(double, profile->calls.count);

	VEC_FOR_EACH (call, &profile->calls) {
		uint32_t caller = call->caller == NO_INDEX ? NO_INDEX : unit_of[call->caller];
		uint32_t callee = unit_of[call->callee];

		if (caller == NO_INDEX || callee == NO_INDEX || caller == callee || !call->count)
			continue;

		uint64_t *number = map_at(&numbers, map_pair(caller, callee));

		if (!*number) {
			VEC_PUSH(&workload->calls, { .caller = caller, .callee = callee });
			*number = workload->calls.count;
		}
		count_add(&workload->calls.items[*number - 1].count, call->count);
		position_sums[*number - 1] += site_position(profile, call) * (double)call->count;
	}
	for (size_t i = 0; i < workload->calls.count; i++) {
		struct unit_call *call = &workload->calls.items[i];

		call->offset = (uint32_t)(MIN(position_sums[i] / (double)call->count, 1) *
					  workload->units.items[call->caller].size);
	}
}

static void add_runs(struct workload *workload, const struct profile *profile,
		     const uint32_t *unit_of)
{
	AUTO_FREE size_t *last_run = NEW_ARRAY(size_t, workload->units.count);

	VEC_FOR_EACH (sequence, &profile->sequences) {
		struct run run = { .weight = (double)sequence->weight };
		size_t number = workload->runs.count + 1;

		VEC_FOR_EACH (function, &sequence->functions) {
			uint32_t unit = unit_of[*function];

			if (unit != NO_INDEX && last_run[unit] != number) {
				last_run[unit] = number;
				VEC_PUSH(&run.units, unit);
			}
		}
		if (run.units.count)
			VEC_PUSH(&workload->runs, run);
	}
}

static struct workload *fill(struct workload *workload, const struct profile *profile,
			     const uint32_t *unit_of)
{
	add_counts(workload, profile, unit_of);
	add_calls(workload, profile, unit_of);
	add_runs(workload, profile, unit_of);
	return workload;
}

static const struct elf_function *matched_function(struct profile_match *const *matches,
						   size_t match_count, size_t function)
{
	for (size_t i = 0; i < match_count; i++)
		if (matches[i]->functions[function].function)
			return matches[i]->functions[function].function;
	return NULL;
}

struct workload *workload_from_matches(const struct profile *profile,
				       struct profile_match *const *matches, size_t match_count)
{
	struct workload *workload = NEW(struct workload);
	const struct elf_symbols *symbols = matches[0]->build->symbols;
	AUTO_FREE bool *ran = NEW_ARRAY(bool, symbols->functions.count);
	AUTO_FREE uint32_t *unit_of = NEW_ARRAY(uint32_t, profile->stats.count);

	workload->build = matches[0]->build;
	for (size_t i = 0; i < profile->stats.count; i++) {
		const struct elf_function *function = matched_function(matches, match_count, i);

		if (function && profile_function_ran(profile, i))
			ran[function - symbols->functions.items] = true;
	}
	for (size_t i = 0; i < symbols->functions.count; i++)
		if (ran[i])
			VEC_PUSH(&workload->units,
				 unit_of_function(workload->build, &symbols->functions.items[i]));
	for (size_t i = 0; i < profile->stats.count; i++) {
		const struct elf_function *function = matched_function(matches, match_count, i);

		unit_of[i] = function ? workload_unit_at(workload, function->address) : NO_INDEX;
	}
	return fill(workload, profile, unit_of);
}

struct workload *workload_from_module(const struct profile *profile, uint32_t module)
{
	struct workload *workload = NEW(struct workload);
	AUTO_FREE uint32_t *unit_of = NEW_ARRAY(uint32_t, profile->stats.count);
	bool has_addresses = module_has_addresses(&profile->catalog->modules.items[module]);

	workload->own_names = NEW_ARRAY(struct elf_symbol, profile->stats.count);
	for (size_t i = 0; i < profile->stats.count; i++) {
		const struct function *function = &profile->catalog->functions.items[i];
		struct elf_symbol *name = &workload->own_names[i];

		unit_of[i] = NO_INDEX;
		if (function->module != module || function->library || !*function->name ||
		    !profile_function_ran(profile, i))
			continue;
		unit_of[i] = workload->units.count;
		*name = (struct elf_symbol){
			.address = has_addresses ? function->address :
						   (uint64_t)unit_of[i] * ASSUMED_SIZE,
			.name = function->name,
			.file = function->file,
			.size = function->size ? function->size : ASSUMED_SIZE,
		};
		VEC_PUSH(&workload->units,
			 { .address = name->address,
			   .size = usable_size(name->size),
			   .alignment = alignment_of(name->address, USUAL_ALIGNMENT),
			   .names = name,
			   .name_count = 1 });
	}
	return fill(workload, profile, unit_of);
}

void workload_free(struct workload *workload)
{
	VEC_FREE(&workload->units);
	VEC_FREE(&workload->calls);
	VEC_FOR_EACH (run, &workload->runs)
		VEC_FREE(&run->units);
	VEC_FREE(&workload->runs);
	free(workload->own_names);
	free(workload);
}
