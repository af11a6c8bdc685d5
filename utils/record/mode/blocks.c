/*
 * --mode=blocks makes a profile from the counters of its plans. Besides blocks and branches, it
 * gets the calls that they imply, for report and order.
 *
 * A call through the PLT is counted twice: as a branch to a name, and at the callee's springboard
 * as an inflow from nowhere. Pairing the two gives it its caller. A definition that another has
 * interposed gets no inflows, so the counts themselves show where the loader bound the name.
 */
#include "utils/plan/blocks.h"
#include "utils/profile/annotations.h"
#include "utils/record/mode/mode.h"

struct importer {
	struct profile *profile;
	const struct module_plan *plan;
	uint32_t module;
	struct block_counts counts;
	import_call_vec import_calls;
	struct string_map entrances; /* an exported name -> its function's inflows, in `counts` */
};

typedef VEC(struct importer) importer_vec;

/* Adds the function that holds the address. Gives NO_INDEX if none does, as in the PLT. */
static uint32_t function_at(const struct importer *importer, uint64_t address)
{
	struct function function = { .module = importer->module };

	if (!address || !module_plan_function_at(importer->plan, address, &function))
		return NO_INDEX;
	return profile_add_function(importer->profile, &function);
}

static void add_edge(const struct importer *importer, const struct counted_branch *branch,
		     uint32_t callee, uint64_t count)
{
	bool is_call = branch->kind == BRANCH_CALL;

	if (!count)
		return;
	profile_add_stats(importer->profile, callee, &(struct function_stats){ .calls = count });
	profile_add_call(importer->profile,
			 &(struct profile_call){
				 .caller = function_at(importer, branch->from),
				 .callee = callee,
				 .site_module = is_call ? importer->module : NO_INDEX,
				 .is_tail_call = branch->kind == BRANCH_JUMP,
				 .return_address = is_call ? branch->from + branch->size : 0,
				 .count = count,
			 });
}

static void add_call(const struct importer *importer, const struct counted_branch *branch)
{
	struct profile *profile = importer->profile;
	uint32_t callee = function_at(importer, branch->to);

	if (callee == NO_INDEX || profile->catalog->functions.items[callee].address != branch->to ||
	    elf_name_is_fragment(profile->catalog->functions.items[callee].name))
		return;
	/* A jump to the function's own start is a loop. */
	if (branch->kind == BRANCH_CALL || function_at(importer, branch->from) != callee)
		add_edge(importer, branch, callee, branch->count);
}

static void find_entrances(struct importer *importer)
{
	AUTO_MAP struct map inflows = { 0 };
	AUTO_VEC elf_export_vec exports = { 0 };

	VEC_FOR_EACH (branch, &importer->counts.branches) {
		if (branch->kind == BRANCH_INFLOW)
			*map_at(&inflows, branch->to) = (uintptr_t)branch;
	}
	module_plan_exports(importer->plan, &exports);
	VEC_FOR_EACH (export, &exports) {
		const uint64_t *branch = map_find(&inflows, export->address);

		if (branch && !export->is_resolver &&
		    function_at(importer, export->address) != NO_INDEX)
			string_map_at(&importer->entrances, export->name)->value = *branch;
	}
}

/* Gives the call as many of the library's inflows at that name as it can account for. */
static void pair_call(const struct importer *caller, struct import_call *call,
		      const struct importer *library)
{
	const uint64_t *entrance = string_map_find(&library->entrances, call->stub.name);

	if (!entrance)
		return;
	struct counted_branch *inflow = (struct counted_branch *)(uintptr_t)*entrance;
	uint64_t count = MIN(call->branch.count, inflow->count);

	add_edge(caller, &call->branch, function_at(library, inflow->to), count);
	call->branch.count -= count;
	inflow->count -= count;
}

/* Where several modules define a name and get inflows, as plug-ins may, the nearest is meant. */
enum kinship { KIN_SELF, KIN_NEEDED, KIN_STRANGER, KIN_NONE };

static enum kinship kinship_of(const struct importer *caller, const struct importer *library)
{
	if (caller == library)
		return KIN_SELF;
	if (module_plan_module(caller->plan)->is_executable &&
	    module_plan_module(library->plan)->is_executable)
		return KIN_NONE;
	return module_plan_needs(caller->plan, library->plan) ? KIN_NEEDED : KIN_STRANGER;
}

static void pair_calls(const importer_vec *importers, enum kinship kinship)
{
	VEC_FOR_EACH (library, importers) {
		if (!library->entrances.entries.count)
			continue;
		VEC_FOR_EACH (caller, importers) {
			if (kinship_of(caller, library) != kinship)
				continue;
			VEC_FOR_EACH (call, &caller->import_calls)
				pair_call(caller, call, library);
		}
	}
}

static void add_library_calls(const struct importer *importer)
{
	VEC_FOR_EACH (call, &importer->import_calls) {
		call->stub.module = importer->module;
		if (call->is_shown && call->branch.count)
			add_edge(importer, &call->branch,
				 profile_add_function(importer->profile, &call->stub),
				 call->branch.count);
	}
}

static void add_counts(const struct importer *importer)
{
	const struct block_counts *counts = &importer->counts;
	struct profile *profile = importer->profile;

	VEC_FOR_EACH (branch, &counts->branches) {
		if (branch->kind == BRANCH_RESUME)
			continue;
		add_call(importer, branch);
		if (branch->kind != BRANCH_INFLOW)
			profile_add_branch(profile, &(struct profile_branch){
							    importer->module, branch->from,
							    branch->to, .count = branch->count });
	}
	VEC_FOR_EACH (block, &counts->blocks) {
		uint32_t function = function_at(importer, block->address);

		profile_add_block(profile, &(struct profile_block){ importer->module, block->size,
								    block->address, block->count });
		if (function == NO_INDEX)
			continue;
		/* A cold part runs without being called. */
		profile_add_stats(profile, function,
				  &(struct function_stats){
					  .processes = !profile_function_ran(profile, function),
					  .instructions = block->instructions });
	}
}

static struct error *check_filter(const struct filter_rules *rules)
{
	const struct filter_options *options = &rules->options;

	if ((rules->all_flags & ~ACTION_HIDE) || rules->locations.count || options->depth ||
	    options->min_time_ns || options->starts_off || options->has_outside_switches)
		return error_new(
			"--mode=blocks counts whole functions for the whole run, so filters and triggers do not apply; choose functions with -P and -U");
	return NULL;
}

static struct profile *count_blocks(struct collector *collector, bool is_last)
{
	struct profile *profile = profile_new();
	AUTO_VEC module_plan_vec plans = { 0 };
	AUTO_VEC importer_vec importers = { 0 };
	uint64_t lost = 0;

	profile->contents = PROFILE_COUNTS | PROFILE_CALLS | PROFILE_BLOCKS | PROFILE_BRANCHES;
	planner_counted_modules(collector->planner, &plans);
	VEC_FOR_EACH (plan, &plans) {
		struct importer importer = { profile, *plan,
					     .module = profile_add_module(
						     profile, module_plan_module(*plan)) };

		lost += module_plan_count_blocks(*plan, &importer.counts);
		module_plan_import_calls(*plan, &importer.counts, &importer.import_calls);
		find_entrances(&importer);
		VEC_PUSH(&importers, importer);
	}
	for (enum kinship kinship = KIN_SELF; kinship < KIN_NONE; kinship++)
		pair_calls(&importers, kinship);
	VEC_FOR_EACH (importer, &importers) {
		add_counts(importer);
		add_library_calls(importer);
		VEC_FREE(&importer->counts.branches);
		VEC_FREE(&importer->counts.blocks);
		VEC_FREE(&importer->import_calls);
		string_map_free(&importer->entrances);
	}
	if (lost)
		collector->gap =
			"some counts are too low: the indirect branches had too many targets, or threads could not be kept from racing";
	/* They keep counts inside functions usable after a rebuild, but take long to make. */
	if (is_last)
		profile_add_fingerprints(profile);
	return profile;
}

static void ignore_events(struct event_sink *sink, const struct event_batch *batch)
{
	(void)sink, (void)batch;
}

static struct event_sink *task_sink(struct collector *collector, uint32_t task)
{
	static struct event_sink sink = { ignore_events, event_sink_ignore_end };

	(void)collector, (void)task;
	return &sink;
}

const struct record_mode blocks_mode = {
	.name = "blocks",
	.instrumentation = INSTRUMENT_BLOCKS,
	.next_command = "export --format fdata -o profile.fdata",
	.check = check_filter,
	.task_sink = task_sink,
	.profile = count_blocks,
};
