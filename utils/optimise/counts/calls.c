/*
 * Finds the instruction behind each call. A trace has only return addresses, and for a tail call
 * not even that, so the jump is looked for in the function that made it.
 */
#include "utils/optimise/counts/fit.h"

#include "utils/base/by_address.h"
#include "utils/profile/count.h"

typedef VEC(const struct control_instruction *) site_vec;

struct placer {
	struct counts *counts;
	struct function_counts *function;
	uint32_t index;
	const struct cfg *cfg;
	site_vec sites; /* the instructions that can leave the function, returns aside */
	call_count_vec placed;
	u32_vec *changed;
	size_t misfits;
};

static struct function_counts *callee_of(const struct placer *placer, const struct call_count *call)
{
	return call->callee == NO_INDEX ? NULL : placer->counts->functions.items[call->callee];
}

static bool leads_to(const struct placer *placer, const struct control_instruction *site,
		     const struct call_count *call)
{
	const struct function_counts *callee = callee_of(placer, call);

	if (callee->code && site->target == callee->code->address + call->entry)
		return true;

	const char *import = binary_import_name(placer->counts->binary, site);

	return import && strcmp(import, callee->name) == 0;
}

/* A jump to the function's own start is a loop, though a hook there sees a call. */
static void add_loop(struct function_counts *function, const struct call_count *call)
{
	VEC_PUSH(&function->edges,
		 (struct edge_count){ call->offset, 0, call->count, call->mispredictions });
	function->entries -= MIN(call->count, function->entries);
}

static void place_at(struct placer *placer, const struct control_instruction *site,
		     struct call_count call)
{
	const char *import = binary_import_name(placer->counts->binary, site);

	call.offset = site->address - placer->function->code->address;
	call.is_jump = site->control == CONTROL_JUMP;
	if (import) {
		call.callee = counts_add_import(placer->counts, import, !site->is_indirect);
		call.entry = 0;
	}
	if (call.is_jump && !site->is_indirect && call.callee == placer->index && !call.entry)
		add_loop(placer->function, &call);
	else
		VEC_PUSH(&placer->placed, call);
}

/* Nothing tells several candidates apart, but even shares keep the weight of the arc. */
static void place_by_callee(struct placer *placer, struct call_count call)
{
	AUTO_VEC site_vec direct = { 0 }, indirect = { 0 };

	VEC_FOR_EACH (site, &placer->sites) {
		if (call.callee == NO_INDEX || (call.is_jump && (*site)->control != CONTROL_JUMP))
			continue;
		if (leads_to(placer, *site, &call))
			VEC_PUSH(&direct, *site);
		else if (call.is_jump && (*site)->is_indirect &&
			 !binary_import_name(placer->counts->binary, *site))
			VEC_PUSH(&indirect, *site);
	}

	const site_vec *sites = direct.count ? &direct : &indirect;
	uint64_t total = call.count;

	call.offset = NO_OFFSET;
	call.mispredictions = 0;
	if (!sites->count)
		VEC_PUSH(&placer->placed, call);
	for (size_t i = 0; i < sites->count; i++) {
		call.count = total / sites->count + (i < total % sites->count);
		if (call.count)
			place_at(placer, sites->items[i], call);
	}
}

/* The site called a function that left no trace of its own, and that one jumped to the callee. */
static void place_through(struct placer *placer, const struct control_instruction *site,
			  struct call_count call)
{
	const struct elf_function *code =
		elf_symbols_at(placer->counts->binary->code.symbols, site->target);

	if (!code || binary_import_name(placer->counts->binary, site))
		return;

	uint32_t index = counts_add_code(placer->counts, code);
	struct function_counts *middle = placer->counts->functions.items[index];

	VEC_PUSH(&middle->calls,
		 (struct call_count){ NO_OFFSET, call.callee, 0, true, .count = call.count });
	VEC_PUSH(placer->changed, index);
	if (middle->profile_function == NO_INDEX) {
		count_add(&middle->entries, call.count);
		call.callee = index;
		place_at(placer, site, call);
	}
}

static void place(struct placer *placer, struct call_count call)
{
	uint64_t address = placer->function->code->address + call.offset;
	const struct control_instruction *site =
		call.offset < placer->function->code->size ?
			LAST_UP_TO(&placer->cfg->instructions, address) :
			NULL;
	const struct function_counts *callee = callee_of(placer, &call);

	/* Older versions of perf2bolt list returns too. */
	if (site && site->control == CONTROL_RETURN)
		return;
	if (!site || (site->control != CONTROL_CALL && site->control != CONTROL_JUMP)) {
		placer->misfits += call.offset != NO_OFFSET;
		place_by_callee(placer, call);
	} else if (site->address == address || site->is_indirect || !callee || callee->is_import ||
		   leads_to(placer, site, &call)) {
		placer->misfits += site->address != address;
		place_at(placer, site, call);
	} else {
		placer->misfits++;
		place_through(placer, site, call);
	}
}

size_t counts_place_calls(struct counts *counts, uint32_t index, const struct cfg *cfg,
			  u32_vec *changed)
{
	struct function_counts *function = counts->functions.items[index];
	struct placer placer = { counts, function, index, cfg, .changed = changed };
	AUTO_VEC call_count_vec calls = function->calls;

	function->calls = (call_count_vec){ 0 };
	VEC_FOR_EACH (site, &cfg->instructions)
		if (site->control == CONTROL_CALL || cfg_jumps_out(cfg, site) ||
		    (site->control == CONTROL_JUMP && !site->is_table_jump &&
		     (site->is_indirect || site->target == function->code->address)))
			VEC_PUSH(&placer.sites, site);
	VEC_FOR_EACH (call, &calls)
		place(&placer, *call);
	VEC_APPEND(&function->calls, placer.placed.items, placer.placed.count);
	function_counts_tidy(function);
	VEC_FREE(&placer.sites);
	VEC_FREE(&placer.placed);
	return placer.misfits;
}
