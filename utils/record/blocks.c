/* Besides blocks and branches, the profile gets the calls that they imply, for report and order. */
#include "utils/record/blocks.h"

#include "utils/plan/blocks.h"

struct importer {
	struct profile *profile;
	const struct module_plan *plan;
	uint32_t module;
};

/* Adds the function that holds the address. Gives NO_INDEX if none does, as in the PLT. */
static uint32_t function_at(const struct importer *importer, uint64_t address)
{
	struct function function = { .module = importer->module };

	if (!address || !module_plan_function_at(importer->plan, address, &function))
		return NO_INDEX;
	return profile_add_function(importer->profile, &function);
}

static void add_call(const struct importer *importer, const struct counted_branch *branch)
{
	struct profile *profile = importer->profile;
	uint32_t callee = function_at(importer, branch->to);

	if (callee == NO_INDEX || profile->catalog->functions.items[callee].address != branch->to ||
	    elf_name_is_fragment(profile->catalog->functions.items[callee].name))
		return;

	uint32_t caller = function_at(importer, branch->from);
	bool is_call = branch->kind == BRANCH_CALL;

	/* A jump to the function's own start is a loop. */
	if (!is_call && caller == callee)
		return;
	profile_add_stats(profile, callee, &(struct function_stats){ .calls = branch->count });
	profile_add_call(profile,
			 &(struct profile_call){
				 .caller = caller,
				 .callee = callee,
				 .site_module = is_call ? importer->module : NO_INDEX,
				 .is_tail_call = branch->kind == BRANCH_JUMP,
				 .return_address = is_call ? branch->from + branch->size : 0,
				 .count = branch->count,
			 });
}

static void add_counts(const struct importer *importer, const struct block_counts *counts)
{
	struct profile *profile = importer->profile;

	VEC_FOR_EACH (branch, &counts->branches) {
		if (branch->kind == BRANCH_RESUME)
			continue;
		add_call(importer, branch);
		if (branch->kind != BRANCH_ARRIVAL)
			profile_add_branch(profile, &(struct profile_branch){
							    importer->module, branch->from,
							    branch->to, .count = branch->count });
	}
	VEC_FOR_EACH (block, &counts->blocks) {
		uint32_t function = function_at(importer, block->address);

		profile_add_block(profile, &(struct profile_block){ importer->module, block->size,
								    block->address, block->count });
		/* A cold part runs without being called. */
		if (function != NO_INDEX && !profile_function_ran(profile, function))
			profile_add_stats(profile, function,
					  &(struct function_stats){ .processes = 1 });
	}
}

struct error *blocks_check_filter(const struct filter_rules *rules)
{
	const struct filter_options *options = &rules->options;

	if ((rules->all_flags & ~ACTION_HIDE) || rules->locations.count || options->depth ||
	    options->min_time_ns || options->starts_off || options->has_outside_switches)
		return error_new(
			"--mode=blocks counts whole functions for the whole run, so filters and triggers do not apply; choose functions with -P and -U");
	return NULL;
}

struct profile *blocks_profile(struct recording *recording)
{
	struct profile *profile = profile_new();
	AUTO_VEC module_plan_vec plans = { 0 };
	uint64_t lost = 0;

	profile->contents = PROFILE_COUNTS | PROFILE_CALLS | PROFILE_BLOCKS | PROFILE_BRANCHES;
	planner_counted_modules(recording->block_planner, &plans);
	VEC_FOR_EACH (plan, &plans) {
		struct importer importer = {
			profile, *plan, profile_add_module(profile, module_plan_module(*plan))
		};
		struct block_counts counts = { 0 };

		lost += module_plan_count_blocks(*plan, &counts);
		add_counts(&importer, &counts);
		VEC_FREE(&counts.branches);
		VEC_FREE(&counts.blocks);
	}
	recording->calls = 0;
	VEC_FOR_EACH (stats, &profile->stats)
		recording->calls += stats->calls;
	if (lost && !recording->has_lost_branches)
		recording_gap(
			recording,
			"the indirect branches had too many targets, so some counts are too low");
	recording->has_lost_branches = lost;
	return profile;
}
