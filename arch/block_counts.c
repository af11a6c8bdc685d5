#include "arch/block_counts.h"

#include "utils/base/by_address.h"

/* A block whose end is still to be found. */
struct open_block {
	uint64_t address;
	uint64_t count;
	uint64_t flow; /* what is left of the count after the calls so far */
	uint64_t last_instruction;
	uint64_t instructions;
};

void block_counts_add_edge(struct block_counts *counts, struct block_map *map,
			   const struct blocks_edge *edge)
{
	uint64_t from = map->size.start + edge->from, to = map->size.start + edge->to;
	struct counted_branch branch = { block_map_spans(map, to) ? to : 0, from,
					 .count = edge->count };

	if (!edge->count)
		return;
	if (edge->from == BLOCKS_OUTSIDE && branch.to)
		VEC_PUSH(&counts->branches, { to, .count = edge->count, .kind = BRANCH_INFLOW });
	if (block_map_function_at(map, from) && (*marks_at(map, from) & MARK_INSTRUCTION) &&
	    map->port->describe_indirect_branch(map, &branch))
		VEC_PUSH(&counts->branches, branch);
}

static bool has_counted(const struct counted_function *function, const uint64_t *counters)
{
	for (uint32_t i = 0; i < function->counter_count; i++) {
		if (counters[function->first_counter + i])
			return true;
	}
	return false;
}

static void add_direct_branches(struct block_map *map, const uint64_t *counters,
				counted_branch_vec *branches)
{
	AUTO_VEC counted_branch_vec listed = { 0 };

	VEC_FOR_EACH (function, &map->functions) {
		if (!has_counted(function, counters))
			continue;
		listed.count = 0;
		map->port->list_counters(map, function, &listed);
		for (size_t i = 0; i < listed.count; i++) {
			listed.items[i].count = counters[function->first_counter + i];
			/* That of a calling springboard is below 0 for a moment: see x86_64/blocks.
			 */
			if ((int64_t)listed.items[i].count > 0)
				VEC_PUSH(branches, listed.items[i]);
		}
	}
}

/* The branches are sorted. A thread may have been stopped between a branch and its arrival. */
static void separate_arrivals(counted_branch_vec *branches)
{
	struct counted_branch *items = branches->items;
	size_t kept = 0;

	for (size_t first = 0, end; first < branches->count; first = end) {
		uint64_t others = 0;

		for (end = first; end < branches->count && items[end].to == items[first].to; end++)
			others += items[end].counts_every_arrival ? 0 : items[end].count;
		for (size_t i = first; i < end; i++) {
			if (items[i].counts_every_arrival)
				items[i].count -= MIN(items[i].count, others);
			if (items[i].count)
				items[kept++] = items[i];
		}
	}
	branches->count = kept;
}

static void close_block(const struct open_block *block, uint64_t end, struct block_counts *counts)
{
	if (block->count)
		VEC_PUSH(&counts->blocks,
			 { block->address, block->count, (uint32_t)(end - block->address),
			   block->instructions });
}

/*
 * `next` is the first of the sorted branches that lead into the function. Where one led to the
 * middle of a block, the block is cut, and the fall-through across the cut is added to `cuts`.
 */
static void count_blocks(const struct block_map *map, const struct counted_function *function,
			 const struct counted_branch *next, struct block_counts *counts,
			 counted_branch_vec *cuts)
{
	const struct counted_branch *end = counts->branches.items + counts->branches.count;
	struct open_block block = { 0 };

	for (uint64_t at = function->address; at < function->code_end; at++) {
		uint8_t marks = *marks_at(map, at);
		uint64_t inflow = 0;

		if ((marks & MARK_BLOCK) || is_return_springboard(marks))
			block.flow = 0;
		for (; next < end && next->to == at; next++)
			*(next->kind == BRANCH_RESUME ? &block.flow : &inflow) += next->count;
		if (!(marks & MARK_INSTRUCTION))
			continue;
		if ((marks & MARK_BLOCK) || inflow) {
			close_block(&block, at, counts);
			if (block.flow)
				VEC_PUSH(cuts,
					 { at, block.last_instruction, block.flow, BRANCH_JUMP,
					   (uint8_t)(at - block.last_instruction), false });
			block.address = at;
			block.count = block.flow += inflow;
			block.instructions = 0;
		}
		block.instructions += *marks_at(map, at) & MARK_DROPPED ? 0 : block.flow;
		block.last_instruction = at;
	}
	close_block(&block, function->code_end, counts);
}

void block_counts_finish(struct block_counts *counts, struct block_map *map,
			 const uint64_t *counters)
{
	counted_branch_vec *branches = &counts->branches;
	AUTO_VEC counted_branch_vec cuts = { 0 };

	add_direct_branches(map, counters, branches);
	SORT_BY_ADDRESS(branches);
	separate_arrivals(branches);
	for (size_t first = 0, end; first < branches->count; first = end) {
		const struct counted_function *function =
			block_map_function_at(map, branches->items[first].to);
		struct open_block whole = { .address = function ? function->address : 0 };

		end = function ? COUNT_UP_TO(branches, function->end - 1) : first + 1;
		if (function && !function->reason) {
			count_blocks(map, function, &branches->items[first], counts, &cuts);
		} else if (function) {
			for (size_t i = first; i < end; i++)
				whole.count += branches->items[i].count;
			close_block(&whole, function->code_end, counts);
		}
	}
	VEC_APPEND(branches, cuts.items, cuts.count);
}
