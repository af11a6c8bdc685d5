/* Sorts a profile's tables, which are by address, into counts by function and offset. */
#include "utils/optimise/counts/counts.h"

#include "utils/base/text.h"
#include "utils/profile/count.h"
#include "utils/profile/files/files.h"

struct place {
	struct function_counts *function; /* NULL if the address is in none */
	uint32_t index;
	uint32_t offset;
};

static const struct place nowhere = { NULL, NO_INDEX, 0 };

static bool is_from_file(const struct counts *counts)
{
	return !module_has_addresses(&counts->profile->catalog->modules.items[counts->module]);
}

static uint32_t add_without_code(struct counts *counts, const struct function *source)
{
	uint64_t *position = map_at(&counts->by_address, source->address);
	struct function_counts *function = counts_add(counts, position);

	function->name = copy_string(source->name);
	if (is_from_file(counts))
		function_counts_name_for_bolt(function, profile_file_bolt_name(source));
	function->detail = DETAIL_SITES;
	function->code_hash = profile_annotation(counts->profile, counts->module,
						 ANNOTATION_CODE_HASH, source->address);
	return *position - 1;
}

static uint32_t add_function(struct counts *counts, const struct function *source)
{
	if (text_ends_with(source->name, PLT_SUFFIX)) {
		AUTO_FREE char *name =
			copy_prefix(source->name, strlen(source->name) - strlen(PLT_SUFFIX));

		return counts_add_import(counts, name, true);
	}
	if (source->module != counts->module || source->library)
		return *source->name ? counts_add_import(counts, source->name, false) : NO_INDEX;
	if (!counts->binary)
		return add_without_code(counts, source);

	const struct elf_function *code =
		elf_symbols_at(counts->binary->code.symbols, source->address);

	return code ? counts_add_code(counts, code) : NO_INDEX;
}

static void gather_functions(struct counts *counts)
{
	const struct profile *profile = counts->profile;

	counts->of_profile_function = NEW_ARRAY(uint32_t, profile->catalog->functions.count);
	for (uint32_t i = 0; i < profile->catalog->functions.count; i++) {
		uint32_t index = add_function(counts, &profile->catalog->functions.items[i]);

		counts->of_profile_function[i] = index;
		if (index == NO_INDEX || counts->functions.items[index]->is_import)
			continue;
		counts->functions.items[index]->profile_function = i;
		count_add(&counts->functions.items[index]->entries, profile->stats.items[i].calls);
	}
}

static struct place place_in(const struct counts *counts, uint32_t index, uint64_t offset)
{
	if (index == NO_INDEX)
		return nowhere;

	struct function_counts *function = counts->functions.items[index];

	return (struct place){ function, index, function->is_import ? 0 : (uint32_t)offset };
}

static struct place place_of(struct counts *counts, uint64_t address)
{
	if (address == PROFILE_NOWHERE)
		return nowhere;
	if (!counts->binary) {
		uint32_t source = profile_function_at(counts->profile, counts->module, address);

		if (source == NO_INDEX)
			return nowhere;
		return place_in(counts, counts->of_profile_function[source],
				address -
					counts->profile->catalog->functions.items[source].address);
	}

	const char *import = binary_plt_name(counts->binary, address);
	const struct elf_function *code = elf_symbols_at(counts->binary->code.symbols, address);

	if (import)
		return place_in(counts, counts_add_import(counts, import, true), 0);
	return code ? place_in(counts, counts_add_code(counts, code), address - code->address) :
		      nowhere;
}

static bool is_own(struct place place)
{
	return place.function && !place.function->is_import;
}

static void gather_blocks(struct counts *counts)
{
	const struct profile *profile = counts->profile;

	VEC_FOR_EACH (block, &profile->blocks) {
		struct place place = block->module == counts->module ?
					     place_of(counts, block->address) :
					     nowhere;

		if (!is_own(place))
			continue;

		struct block_count added = { place.offset, block->size, .count = block->count };
		bool is_numbered = is_from_file(counts) && place.offset >= NUMBERED_BLOCKS_START;

		if (is_numbered) {
			added.bolt_hash = profile_annotation(
				profile, block->module, ANNOTATION_BOLT_BLOCK_HASH, block->address);
			added.instructions =
				profile_annotation(profile, block->module,
						   ANNOTATION_BOLT_INSTRUCTIONS, block->address);
		}
		VEC_PUSH(&place.function->blocks, added);
		/* Where there are branches at all, a function that lists none has none. */
		bool has_edges = (profile->contents & PROFILE_BRANCHES) && block->size;

		if (has_edges)
			place.function->detail = DETAIL_EDGES;
		else if (profile->contents & PROFILE_BLOCKS)
			place.function->detail = MAX(place.function->detail, DETAIL_BLOCKS);
	}
}

static void gather_branch(struct counts *counts, const struct profile_branch *branch)
{
	struct place from = place_of(counts, branch->from), to = place_of(counts, branch->to);

	if (is_own(from) && (counts->profile->contents & PROFILE_BRANCHES))
		from.function->detail = DETAIL_EDGES;
	if (is_own(from) && from.function == to.function && to.offset) {
		VEC_PUSH(&from.function->edges,
			 (struct edge_count){ from.offset, to.offset, branch->count,
					      branch->mispredictions });
		return;
	}
	if (is_own(from))
		VEC_PUSH(&from.function->calls,
			 (struct call_count){ from.offset, to.index, to.offset, false,
					      branch->count, branch->mispredictions });
	if (is_own(to) && to.offset)
		VEC_PUSH(&to.function->inflows, (struct inflow){ to.offset, branch->count });
}

static struct place site_of(struct counts *counts, const struct profile_call *call)
{
	if (!call->is_tail_call && call->site_module != NO_INDEX)
		return call->site_module == counts->module ?
			       place_of(counts, call->return_address - 1) :
			       nowhere;
	if (call->caller == NO_INDEX)
		return nowhere;
	return place_in(counts, counts->of_profile_function[call->caller], NO_OFFSET);
}

static void gather_calls(struct counts *counts)
{
	size_t known = counts->functions.count;
	AUTO_FREE bool *has_branches_out = NEW_ARRAY(bool, known);

	/* Those repeat the function's calls, and say exactly where each was made. */
	for (size_t i = 0; i < known; i++)
		has_branches_out[i] = counts->functions.items[i]->calls.count > 0;
	VEC_FOR_EACH (call, &counts->profile->calls) {
		struct place site = site_of(counts, call);

		if (!is_own(site) || (site.index < known && has_branches_out[site.index] &&
				      (site.offset != NO_OFFSET || !is_from_file(counts))))
			continue;
		VEC_PUSH(
			&site.function->calls,
			(struct call_count){ site.offset, counts->of_profile_function[call->callee],
					     .is_jump = call->is_tail_call, .count = call->count });
	}
}

/* Counts the offsets in each half of a named function's span. */
static void count_halves(const struct function_counts *function, size_t halves[2])
{
	VEC_FOR_EACH (block, &function->blocks)
		halves[block->offset >= NUMBERED_BLOCKS_START]++;
	VEC_FOR_EACH (edge, &function->edges)
		halves[edge->from >= NUMBERED_BLOCKS_START]++;
	VEC_FOR_EACH (call, &function->calls)
		halves[call->offset >= NUMBERED_BLOCKS_START] += call->offset != NO_OFFSET;
}

static struct error *number_blocks(const struct counts *counts, struct function_counts *function)
{
	const struct profile *profile = counts->profile;
	uint64_t address = profile->catalog->functions.items[function->profile_function].address;
	uint64_t block_count;
	size_t halves[2] = { 0 };

	count_halves(function, halves);
	if (halves[0] && halves[1])
		return error_new(
			"%s has offsets from fdata and block numbers from YAML; first convert the YAML with `tracer export --format fdata --binary FILE`",
			function->name);
	if (!profile_agreed_annotation(profile, counts->module, ANNOTATION_BOLT_HASH, address,
				       &function->bolt_hash) ||
	    !profile_agreed_annotation(profile, counts->module, ANNOTATION_BOLT_BLOCK_COUNT,
				       address, &block_count))
		return error_new(
			"the inputs describe different builds of %s; merge only profiles of one build",
			function->name);
	if (!halves[1] || !block_count || block_count > MOST_NUMBERED_BLOCKS) {
		/* Only YAML states a style, and here it listed no blocks. */
		if (!halves[0] && counts->bolt_style)
			function_counts_demote(function, DETAIL_GRAPH);
		return NULL;
	}
	function->has_numbers_for_offsets = true;
	function->bolt_block_count = block_count;
	VEC_FOR_EACH (block, &function->blocks)
		block->bolt_number =
			(block->offset - NUMBERED_BLOCKS_START) / numbered_block_size(block_count);
	return NULL;
}

/* Samples and branch counts are in different units, and the branches say more. */
static void drop_samples(struct function_counts *function)
{
	size_t kept = 0;

	VEC_FOR_EACH (block, &function->blocks)
		if (block->size)
			function->blocks.items[kept++] = *block;
	function->blocks.count = kept;
}

static struct error *finish_file_functions(struct counts *counts)
{
	const struct profile *profile = counts->profile;
	uint64_t style;

	counts->is_translated =
		profile_annotation(profile, counts->module, ANNOTATION_FROM_BOLTED, 0);
	counts->sampled_event =
		MIN(profile_annotation(profile, counts->module, ANNOTATION_SAMPLED_EVENT, 0),
		    SAMPLED_CYCLES);
	if (!profile_agreed_annotation(profile, counts->module, ANNOTATION_BOLT_STYLE, 0, &style))
		return error_new(
			"the YAML inputs differ in dfs-order or hash-func; merge only profiles from one version of BOLT");
	counts->bolt_style = style;
	VEC_FOR_EACH (item, &counts->functions) {
		struct function_counts *function = *item;

		if (function->is_import)
			continue;
		/* A function without branches is listed only as the target of its callers. */
		if (function->detail == DETAIL_SITES && (profile->contents & PROFILE_BRANCHES))
			function->detail = DETAIL_EDGES;
		if (function->detail == DETAIL_EDGES)
			drop_samples(function);
		TRY(number_blocks(counts, function));
	}
	return NULL;
}

struct error *counts_gather(const struct profile *profile, uint32_t module, struct binary *traced,
			    struct counts **out)
{
	AUTO(counts_free) struct counts *counts = NEW(struct counts);

	counts->profile = profile;
	counts->module = module;
	counts->binary = traced;
	gather_functions(counts);
	gather_blocks(counts);
	VEC_FOR_EACH (branch, &profile->branches)
		if (branch->module == module)
			gather_branch(counts, branch);
	gather_calls(counts);
	if (is_from_file(counts))
		TRY(finish_file_functions(counts));
	VEC_FOR_EACH (function, &counts->functions)
		function_counts_tidy(*function);
	*out = TAKE(counts);
	return NULL;
}
