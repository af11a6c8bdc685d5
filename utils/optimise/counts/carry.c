/*
 * A function is unchanged if its code hash is. Counts from a file or through BAT have no such hash,
 * and for them the test is whether every offset falls on a fitting instruction.
 */
#include "utils/optimise/counts/carry.h"

#include "utils/base/log.h"
#include "utils/optimise/counts/fit.h"
#include "utils/profile/count.h"

struct passenger {
	enum fate fate;
	enum detail detail; /* before the journey */
	uint32_t heir; /* who takes the calls to it: itself, a twin, or NO_INDEX */
	bool is_unproven;
	struct carry_weight weight;
};

struct carrier {
	struct counts *counts;
	struct binary *target;
	const struct profile_match *match;
	const struct carry_policy *policy;
	bool has_hashes; /* so a function without one cannot be shown to be unchanged */
	struct passenger *passengers;
	struct map by_address; /* in the target: 1 + an index */
	struct control_decoder *decoder;
	control_instruction_vec instructions;
};

static uint64_t blocks_run(const struct function_counts *function)
{
	uint64_t by_blocks = 0, by_edges = 0;

	VEC_FOR_EACH (block, &function->blocks)
		count_add(&by_blocks, block->count);
	VEC_FOR_EACH (edge, &function->edges)
		count_add(&by_edges, edge->count);
	return function->detail >= DETAIL_BLOCKS ? MAX(by_blocks, by_edges) : 0;
}

struct carry_weight carry_weight_of(const struct function_counts *function)
{
	if (!function_counts_ran(function))
		return (struct carry_weight){ 0 };
	return (struct carry_weight){ MAX(function->entries, 1), blocks_run(function) };
}

void carry_shares_add(struct carry_shares *shares, const char *name, struct carry_weight weight,
		      enum fate fate)
{
	if (!weight.calls)
		return;
	match_share_add(&shares->functions, 1, fate == FATE_KEPT);
	match_share_add(&shares->calls, weight.calls, fate == FATE_KEPT);
	match_share_add(&shares->blocks, weight.blocks, fate == FATE_KEPT);
	if (fate != FATE_KEPT)
		log_verbose("%s %s", name, fate == FATE_CHANGED ? "has changed" : "is gone");
	shares->changed += fate == FATE_CHANGED;
	shares->missing += fate == FATE_MISSING;
}

/* BOLT has two names for a local function: with its file and without. */
static const struct elf_function *find_by_bolt_name(const struct build *build,
						    const struct function_counts *function)
{
	unsigned locals = 0;

	for (const struct elf_symbol *symbol = NULL;
	     function->bolt_name &&
	     (symbol = elf_name_index_find(build->names, function->name, symbol));) {
		AUTO_FREE char *with_file = build_bolt_name(build, symbol);
		AUTO_FREE char *without = symbol->binding == STB_LOCAL ?
						  format_string("%s/%u", symbol->name, ++locals) :
						  copy_string(symbol->name);

		if (strcmp(function->bolt_name, with_file) == 0 ||
		    strcmp(function->bolt_name, without) == 0)
			return elf_symbols_at(build->symbols, symbol->address);
	}
	return NULL;
}

static const struct elf_function *find_in_target(const struct carrier *carrier,
						 const struct function_counts *function)
{
	const struct elf_function *named = find_by_bolt_name(carrier->target->build, function);

	if (named || function->profile_function == NO_INDEX)
		return named;
	return carrier->match->functions[function->profile_function].function;
}

static uint64_t hash_in_target(struct carrier *carrier, const struct elf_function *code)
{
	carrier->instructions.count = 0;
	control_decode(carrier->decoder, code, &carrier->instructions);
	return control_code_hash(&carrier->instructions);
}

static void mark_changed(const struct carrier *carrier, uint32_t index)
{
	const struct carry_policy *policy = carrier->policy;
	struct function_counts *function = carrier->counts->functions.items[index];
	struct passenger *passenger = &carrier->passengers[index];
	enum detail detail = MIN(policy->changed, passenger->detail);

	if (!policy->names_suffice || passenger->detail >= DETAIL_BLOCKS)
		passenger->fate = FATE_CHANGED;
	function_counts_demote(function, MIN(detail, DETAIL_GRAPH));
	function->detail = detail;
	/* The other compiler may have chosen otherwise. */
	VEC_FOR_EACH (call, &function->calls)
		call->is_jump = false;
}

static void board(struct carrier *carrier, uint32_t index)
{
	struct function_counts *function = carrier->counts->functions.items[index];
	struct passenger *passenger = &carrier->passengers[index];
	const struct elf_function *code =
		function->detail == DETAIL_NONE ? NULL : find_in_target(carrier, function);

	*passenger = (struct passenger){ FATE_KEPT, function->detail, index,
					 .weight = carry_weight_of(function) };
	if (function->is_import)
		return;

	uint64_t *first = code ? map_at(&carrier->by_address, code->address) : NULL;

	if (!first || *first) {
		/* It is gone, or the linker has folded it into a twin. */
		passenger->fate = first ? FATE_KEPT : FATE_MISSING;
		passenger->heir = first ? *first - 1 : NO_INDEX;
		if (first)
			count_add(&carrier->counts->functions.items[passenger->heir]->entries,
				  function->entries);
		function_counts_demote(function, DETAIL_NONE);
		function->code = NULL;
		return;
	}
	*first = index + 1;
	if (!carrier->policy->only_compares)
		function_counts_bind(function, carrier->target, code);
	if (carrier->policy->trusts_bolt_hashes && function->bolt_hash)
		function->code = NULL;
	else if (!carrier->has_hashes)
		passenger->is_unproven = true;
	else if (function->code_hash != hash_in_target(carrier, code))
		mark_changed(carrier, index);
}

static void redirect_calls(const struct carrier *carrier, size_t count)
{
	VEC_FOR_EACH (function, &carrier->counts->functions) {
		VEC_FOR_EACH (call, &(*function)->calls) {
			if (call->callee >= count)
				continue;
			/* An offset into code that has changed means nothing. */
			if (call->entry && carrier->passengers[call->callee].fate != FATE_KEPT)
				call->callee = NO_INDEX;
			else
				call->callee = carrier->passengers[call->callee].heir;
			call->entry = call->callee == NO_INDEX ? 0 : call->entry;
		}
		function_counts_tidy(*function);
	}
}

static void fit_to_target(struct carrier *carrier, size_t count)
{
	struct counts *counts = carrier->counts;
	AUTO_FREE bool *misfits = NEW_ARRAY(bool, count);
	bool needs_sites = false;

	map_free(&counts->by_address);
	counts->by_address = carrier->by_address;
	carrier->by_address = (struct map){ 0 };
	counts->binary = carrier->target;
	counts_fit(counts, misfits);
	for (uint32_t i = 0; i < count; i++) {
		if (misfits[i] && carrier->passengers[i].is_unproven) {
			mark_changed(carrier, i);
			needs_sites |= carrier->policy->changed == DETAIL_SITES;
		}
	}
	redirect_calls(carrier, count);
	if (needs_sites)
		counts_fit(counts, NULL);
}

struct carry_shares counts_carry(struct counts *counts, struct binary *target,
				 const struct profile_match *match,
				 const struct carry_policy *policy)
{
	size_t count = counts->functions.count;
	AUTO_FREE struct passenger *passengers = NEW_ARRAY(struct passenger, count);
	struct carrier carrier = {
		counts,
		target,
		match,
		policy,
		.has_hashes = module_has_addresses(match->module) && !counts->is_translated,
		.passengers = passengers,
		.decoder = control_decoder_new(&target->code),
	};
	struct carry_shares shares = { 0 };

	for (uint32_t i = 0; i < count; i++)
		board(&carrier, i);
	redirect_calls(&carrier, count);
	if (!policy->only_compares)
		fit_to_target(&carrier, count);
	for (uint32_t i = 0; i < count; i++)
		carry_shares_add(&shares, counts->functions.items[i]->name, passengers[i].weight,
				 passengers[i].fate);
	control_decoder_free(carrier.decoder);
	VEC_FREE(&carrier.instructions);
	map_free(&carrier.by_address);
	return shares;
}
