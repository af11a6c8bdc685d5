/*
 * A recording, an fdata file and BOLT itself each cut a function into blocks a little differently.
 * Here the graph is cut wherever any of them does, and the counts are spread over those pieces.
 */
#include "utils/optimise/counts/fit.h"

#include "utils/base/log.h"
#include "utils/profile/count.h"
#include "utils/profile/files/files.h"

/* How many blocks of only padding or a jump an edge may skip. */
#define LONGEST_SKIP 8

struct piece {
	uint64_t inflow; /* by edges, and from outside the function */
	uint64_t taken; /* outflow by jumps */
	bool lists_fall_through;
	bool is_listed; /* the input has its count */
};

struct fitter {
	struct function_counts *function;
	const struct cfg *cfg;
	uint64_t start;
	block_count_vec blocks; /* one for each block of the graph, as are the pieces */
	struct piece *pieces;
	edge_count_vec edges;
	size_t misfits; /* offsets at which the code has no such instruction */
	size_t strays; /* edges that the graph lacks, and calls from other instructions */
};

static const struct control_instruction *last_of(const struct cfg *cfg, uint32_t block)
{
	return cfg_last_instruction(cfg, &cfg->blocks.items[block]);
}

static uint32_t count_real_instructions(const struct cfg *cfg, const struct cfg_block *block)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < block->instruction_count; i++)
		count += !cfg->instructions.items[block->first_instruction + i].is_padding;
	return count;
}

static bool is_inner_jump(const struct cfg *cfg, const struct control_instruction *instruction)
{
	return instruction->control == CONTROL_JUMP && !instruction->is_indirect &&
	       !cfg_jumps_out(cfg, instruction);
}

/* BOLT starts a block at each label and after each branch, but keeps "jcc; jmp" together. */
static bool starts_bolt_block(const struct cfg *cfg, uint32_t index)
{
	const struct cfg_block *block = &cfg->blocks.items[index];

	if (block->is_entry_point || block->is_jump_target || block->is_address_taken ||
	    block->is_landing_pad)
		return true;

	const struct control_instruction *first =
		&cfg->instructions.items[block->first_instruction];
	const struct control_instruction *before = first - 1;
	uint64_t end = VEC_LAST(&cfg->blocks).address + VEC_LAST(&cfg->blocks).size;

	/* A jump to just past the function stands for unreachable code, and BOLT drops it. */
	if (!control_ends_block(before) ||
	    (before->control == CONTROL_JUMP && before->target == end))
		return false;
	return !(is_inner_jump(cfg, first) && !first->is_conditional &&
		 (before->control == CONTROL_TRAP ||
		  (is_inner_jump(cfg, before) && before->is_conditional)));
}

static void list_blocks(struct fitter *fitter)
{
	const struct cfg *cfg = fitter->cfg;
	uint32_t numbers = 0;

	for (uint32_t i = 0; i < cfg->blocks.count; i++) {
		const struct cfg_block *block = &cfg->blocks.items[i];

		numbers += starts_bolt_block(cfg, i);
		VEC_PUSH(&fitter->blocks,
			 (struct block_count){ block->address - fitter->start, block->size,
					       .bolt_number = numbers - 1,
					       .instructions = count_real_instructions(cfg, block),
					       .is_landing_pad = block->is_landing_pad });
	}
}

static bool continues(const struct fitter *fitter, uint32_t block)
{
	return block != NO_BLOCK && block &&
	       fitter->blocks.items[block].bolt_number ==
		       fitter->blocks.items[block - 1].bolt_number;
}

static uint32_t offset_for_number(const u32_vec *starts, uint32_t place)
{
	uint32_t size = numbered_block_size(starts->count);

	place -= NUMBERED_BLOCKS_START;
	return place / size < starts->count ? starts->items[place / size] + place % size :
					      NO_OFFSET;
}

/* With edges, YAML states only the counts of the blocks that are entered from outside. */
static void turn_numbers_into_offsets(struct fitter *fitter, unsigned bolt_style)
{
	struct function_counts *function = fitter->function;
	AUTO_VEC u32_vec starts = { 0 };

	for (uint32_t i = 0; i < fitter->blocks.count; i++)
		if (!continues(fitter, i))
			VEC_PUSH(&starts, fitter->blocks.items[i].offset);
	if (starts.count != function->bolt_block_count || (bolt_style & BOLT_STYLE_DFS_ORDER)) {
		fitter->misfits++;
		function_counts_demote(function, DETAIL_GRAPH);
		return;
	}
	VEC_FOR_EACH (call, &function->calls)
		if (call->offset != NO_OFFSET)
			call->offset = offset_for_number(&starts, call->offset);
	VEC_FOR_EACH (edge, &function->edges) {
		edge->from = offset_for_number(&starts, edge->from);
		edge->to = offset_for_number(&starts, edge->to);
	}
	VEC_FOR_EACH (block, &function->blocks) {
		block->offset = offset_for_number(&starts, block->offset);
		block->size = 0;
	}
	function->has_numbers_for_offsets = false;
}

static uint32_t block_starting_at(const struct fitter *fitter, uint32_t offset)
{
	uint32_t block = cfg_block_at(fitter->cfg, fitter->start + offset);

	return block != NO_BLOCK && fitter->blocks.items[block].offset == offset ? block : NO_BLOCK;
}

static void spread_block(struct fitter *fitter, const struct block_count *listed)
{
	uint32_t first = cfg_block_at(fitter->cfg, fitter->start + listed->offset);

	if (first == NO_BLOCK ||
	    !control_instruction_at(&fitter->cfg->instructions, fitter->start + listed->offset)) {
		fitter->misfits++;
		return;
	}
	while (!listed->size && continues(fitter, first))
		first--;
	for (uint32_t i = first; i < fitter->blocks.count; i++) {
		struct block_count *block = &fitter->blocks.items[i];

		if (listed->size ? block->offset - listed->offset >= listed->size && i != first :
				   i != first && !continues(fitter, i))
			break;
		count_add(&block->count, listed->count);
		/* With edges at hand, a count without a size is only a lower bound. */
		fitter->pieces[i].is_listed = listed->size;
	}
}

static void add_edge(struct fitter *fitter, uint32_t from, uint32_t to, uint64_t count)
{
	const struct cfg_block *block = &fitter->cfg->blocks.items[from];

	if (block->next == to)
		fitter->pieces[from].lists_fall_through = true;
	else
		count_add(&fitter->pieces[from].taken, count);
	count_add(&fitter->pieces[to].inflow, count);
	if (count)
		VEC_PUSH(&fitter->edges,
			 (struct edge_count){ last_of(fitter->cfg, from)->address - fitter->start,
					      fitter->blocks.items[to].offset, .count = count });
}

/* Where a block of only padding or a jump leads, or NO_BLOCK for one that does something. */
static uint32_t skip_block(const struct fitter *fitter, uint32_t index)
{
	const struct cfg_block *block = &fitter->cfg->blocks.items[index];
	uint32_t instructions = fitter->blocks.items[index].instructions;

	if (!instructions)
		return block->next;
	return instructions == 1 && block->next == NO_BLOCK ? block->taken : NO_BLOCK;
}

/* Adds the edges from `from` by way of `through`, if that leads to `to` without doing anything. */
static bool add_path(struct fitter *fitter, uint32_t from, uint32_t through, uint32_t to,
		     uint64_t count)
{
	uint32_t block = through;

	for (int skips = 0; block != to; block = skip_block(fitter, block))
		if (block == NO_BLOCK || skips++ == LONGEST_SKIP)
			return false;
	for (; through != to; from = through, through = skip_block(fitter, through))
		add_edge(fitter, from, through, count);
	add_edge(fitter, from, to, count);
	return true;
}

/* The source may be any instruction of what BOLT sees as the block. */
static bool fit_edge(struct fitter *fitter, uint32_t from, uint32_t to, uint64_t count)
{
	for (;; from++) {
		const struct cfg_block *block = &fitter->cfg->blocks.items[from];
		const struct control_instruction *last = last_of(fitter->cfg, from);

		if (block->next == to || (last->control == CONTROL_JUMP && last->is_indirect))
			return add_path(fitter, from, to, to, count);
		if (add_path(fitter, from, block->taken, to, count) ||
		    add_path(fitter, from, block->next, to, count))
			return true;
		if (!continues(fitter, block->next))
			return false;
	}
}

static uint64_t less_or_zero(uint64_t value, uint64_t less)
{
	return value - MIN(value, less);
}

/* The input has no fall-through where it saw no end of a block. */
static void infer_fall_through(struct fitter *fitter, uint32_t index)
{
	uint32_t next = fitter->cfg->blocks.items[index].next;
	const struct block_count *blocks = fitter->blocks.items;
	uint64_t left = less_or_zero(blocks[index].count, fitter->pieces[index].taken);

	if (next == NO_BLOCK || fitter->pieces[index].lists_fall_through)
		return;
	if (fitter->pieces[next].is_listed)
		add_edge(fitter, index, next,
			 MIN(left, less_or_zero(blocks[next].count, fitter->pieces[next].inflow)));
	else if (!blocks[index].instructions ||
		 (continues(fitter, next) && !fitter->pieces[index].is_listed))
		add_edge(fitter, index, next, left);
}

/* perf2bolt also lists each return from another module, which enters no block. */
static void fit_inflows(struct fitter *fitter)
{
	struct function_counts *function = fitter->function;
	size_t kept = 0;

	VEC_FOR_EACH (inflow, &function->inflows) {
		uint32_t index = block_starting_at(fitter, inflow->offset);

		if (index == NO_BLOCK || !(fitter->cfg->blocks.items[index].is_entry_point ||
					   fitter->cfg->blocks.items[index].is_landing_pad))
			continue;
		count_add(&fitter->pieces[index].inflow, inflow->count);
		function->inflows.items[kept++] = *inflow;
	}
	function->inflows.count = kept;
}

static void fit_edges(struct fitter *fitter)
{
	struct function_counts *function = fitter->function;
	struct piece *pieces = fitter->pieces;

	VEC_FOR_EACH (edge, &function->edges) {
		uint64_t from = fitter->start + edge->from;
		uint32_t to = block_starting_at(fitter, edge->to);
		size_t first = fitter->edges.count;

		if (to == NO_BLOCK || !control_instruction_at(&fitter->cfg->instructions, from))
			fitter->misfits++;
		else if (!fit_edge(fitter, cfg_block_at(fitter->cfg, from), to, edge->count))
			fitter->strays++;
		else if (first < fitter->edges.count)
			fitter->edges.items[first].mispredictions = edge->mispredictions;
	}
	if (pieces[0].is_listed)
		function->entries = less_or_zero(fitter->blocks.items[0].count, pieces[0].inflow);
	count_add(&pieces[0].inflow, function->entries);
	fit_inflows(fitter);
	VEC_FOR_EACH (call, &function->calls) {
		uint32_t block = cfg_block_at(fitter->cfg, fitter->start + call->offset);

		if (call->is_jump && block != NO_BLOCK)
			count_add(&pieces[block].taken, call->count);
	}
	for (uint32_t i = 0; i < fitter->blocks.count; i++) {
		struct block_count *block = &fitter->blocks.items[i];

		/* Flow is not conserved where a longjmp or an exception cuts a block short. */
		block->count = MAX(block->count, MAX(pieces[i].inflow, pieces[i].taken));
		infer_fall_through(fitter, i);
	}
}

/* Good enough to order blocks by: an edge is no hotter than either of its ends. */
static void estimate_edges(struct fitter *fitter)
{
	const struct block_count *blocks = fitter->blocks.items;

	for (uint32_t i = 0; i < fitter->blocks.count; i++) {
		const struct cfg_block *block = &fitter->cfg->blocks.items[i];
		uint32_t successors[] = { block->taken, block->next };

		for (size_t j = 0; j < COUNT_OF(successors); j++)
			if (successors[j] != NO_BLOCK)
				add_edge(fitter, i, successors[j],
					 MIN(blocks[i].count, blocks[successors[j]].count));
	}
}

/* A function that the recorder could only count as a whole comes as one block with jumps in it. */
static bool is_counted_as_a_whole(const struct fitter *fitter)
{
	const struct function_counts *function = fitter->function;

	return function->blocks.count == 1 && !function->edges.count &&
	       function->blocks.items[0].size >= function->code->size &&
	       VEC_LAST(&fitter->blocks).bolt_number > 0;
}

static void fit_blocks(struct fitter *fitter)
{
	struct function_counts *function = fitter->function;

	if (is_counted_as_a_whole(fitter))
		function->detail = MIN(function->detail, DETAIL_SITES);
	VEC_FOR_EACH (block, &function->blocks)
		spread_block(fitter, block);
	if (function->detail == DETAIL_EDGES)
		fit_edges(fitter);
	else if (function->detail == DETAIL_BLOCKS)
		estimate_edges(fitter);
	else
		VEC_APPEND(&fitter->edges, function->edges.items, function->edges.count);
	VEC_FREE(&function->blocks);
	VEC_FREE(&function->edges);
	function->blocks = fitter->blocks;
	function->edges = fitter->edges;
	function->bolt_block_count = VEC_LAST(&function->blocks).bolt_number + 1;
	function->bolt_hash = 0;
	function_counts_tidy(function);
	if (function->detail <= DETAIL_SITES)
		function_counts_blocks_from_calls(function);
}

static void build_graph(const struct binary *binary, const struct function_counts *function,
			struct cfg *cfg)
{
	AUTO_VEC u64_vec starts = { 0 };
	uint64_t start = function->code->address;

	VEC_FOR_EACH (block, &function->blocks)
		if (block->size)
			VEC_PUSH(&starts, start + block->offset);
	VEC_FOR_EACH (edge, &function->edges)
		VEC_PUSH(&starts, start + edge->to);
	binary_build_graph(binary, function->code, &starts, cfg);
}

/* Gives whether everything fitted. */
static bool fit_function(struct counts *counts, uint32_t index, struct cfg *cfg, u32_vec *changed)
{
	struct function_counts *function = counts->functions.items[index];

	if (!function->code || function->detail == DETAIL_NONE)
		return true;
	build_graph(counts->binary, function, cfg);
	if (!cfg->blocks.count) {
		function_counts_demote(function, DETAIL_GRAPH);
		return false;
	}
	function->code_hash = control_code_hash(&cfg->instructions);

	AUTO_FREE struct piece *pieces = NEW_ARRAY(struct piece, cfg->blocks.count);
	struct fitter fitter = { function, cfg, function->code->address, .pieces = pieces };

	list_blocks(&fitter);
	if (function->has_numbers_for_offsets)
		turn_numbers_into_offsets(&fitter, counts->bolt_style);
	fitter.strays += counts_place_calls(counts, index, cfg, changed);
	fit_blocks(&fitter);
	return !fitter.misfits && (!fitter.strays || counts->is_translated);
}

void counts_fit(struct counts *counts, bool *misfits)
{
	AUTO_CFG struct cfg cfg = { 0 };
	AUTO_VEC u32_vec changed = { 0 };
	AUTO_MAP struct map refitted = { 0 };
	size_t count = counts->functions.count;

	for (uint32_t i = 0; i < count; i++) {
		bool fits = fit_function(counts, i, &cfg, &changed);

		if (misfits)
			misfits[i] = !fits;
		if (i % 1024 == 1023)
			log_progress("reading the code of function %u of %zu", i + 1, count);
	}
	log_progress_end();
	/* What these were handed are jumps, which are not handed on. */
	for (size_t i = 0; i < changed.count; i++)
		if (!(*map_at(&refitted, changed.items[i]))++)
			fit_function(counts, changed.items[i], &cfg, &changed);
}
