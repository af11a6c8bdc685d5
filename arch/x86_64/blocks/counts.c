/* Turns counters back into branches, and sums what flows into each block. */
#include "arch/x86_64/blocks/copy.h"

#include "utils/elf/by_address.h"

/* A block whose end is still to be found. */
struct open_block {
	uint64_t address;
	uint64_t count;
	uint64_t flow; /* what is left of the count after the calls so far */
	uint64_t last_instruction;
	uint64_t instructions;
};

void copy_add_edge(struct block_copy *copy, const struct blocks_edge *edge,
		   struct block_counts *counts)
{
	uint64_t from = copy->size.start + edge->from, to = copy->size.start + edge->to;
	struct x86_instruction branch;

	if (!edge->count)
		return;
	if (edge->from == BLOCKS_OUTSIDE && copy_spans(copy, to))
		VEC_PUSH(&counts->branches, { to, .count = edge->count, .kind = BRANCH_INFLOW });
	if (!copy_function_at(copy, from) || !(*marks_at(copy, from) & MARK_INSTRUCTION) ||
	    !x86_sweep(copy->sweeper, from, &branch) ||
	    (branch.flow != X86_FLOW_INDIRECT_CALL && branch.flow != X86_FLOW_INDIRECT_JUMP))
		return;
	VEC_PUSH(&counts->branches,
		 { copy_spans(copy, to) ? to : 0, from, edge->count,
		   x86_is_call(&branch) ? BRANCH_CALL : BRANCH_JUMP, branch.size });
}

static bool has_counted(const struct copied_function *function, const uint64_t *counters)
{
	for (uint32_t i = 0; i < function->counter_count; i++) {
		if (counters[function->first_counter + i])
			return true;
	}
	return false;
}

static void add_direct_branches(struct block_copy *copy, const uint64_t *counters,
				counted_branch_vec *branches)
{
	AUTO_VEC counted_branch_vec listed = { 0 };

	VEC_FOR_EACH (function, &copy->functions) {
		if (!has_counted(function, counters))
			continue;
		listed.count = 0;
		copy_list_counters(copy, function, &listed);
		for (size_t i = 0; i < listed.count; i++) {
			listed.items[i].count = counters[function->first_counter + i];
			/* That of a calling springboard is below 0 for a moment: see emit.c. */
			if ((int64_t)listed.items[i].count > 0)
				VEC_PUSH(branches, listed.items[i]);
		}
	}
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
static void count_blocks(const struct block_copy *copy, const struct copied_function *function,
			 const struct counted_branch *next, struct block_counts *counts,
			 counted_branch_vec *cuts)
{
	const struct counted_branch *end = counts->branches.items + counts->branches.count;
	struct open_block block = { 0 };

	for (uint64_t at = function->address; at < function->code_end; at++) {
		uint8_t marks = *marks_at(copy, at);
		uint64_t inflow = 0;

		if ((marks & MARK_BLOCK) ||
		    (counts_returns(function) && is_return_springboard(marks)))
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
					   (uint8_t)(at - block.last_instruction) });
			block.address = at;
			block.count = block.flow += inflow;
			block.instructions = 0;
		}
		block.instructions += *marks_at(copy, at) & MARK_DROPPED ? 0 : block.flow;
		block.last_instruction = at;
	}
	close_block(&block, function->code_end, counts);
}

void copy_count(struct block_copy *copy, const uint64_t *counters, struct block_counts *counts)
{
	counted_branch_vec *branches = &counts->branches;
	AUTO_VEC counted_branch_vec cuts = { 0 };

	add_direct_branches(copy, counters, branches);
	SORT_BY_ADDRESS(branches);
	for (size_t first = 0, end; first < branches->count; first = end) {
		const struct copied_function *function =
			copy_function_at(copy, branches->items[first].to);
		struct open_block whole = { .address = function ? function->address : 0 };

		end = function ? COUNT_UP_TO(branches, function->end - 1) : first + 1;
		if (function && !function->reason) {
			count_blocks(copy, function, &branches->items[first], counts, &cuts);
		} else if (function) {
			for (size_t i = first; i < end; i++)
				whole.count += branches->items[i].count;
			close_block(&whole, function->code_end, counts);
		}
	}
	VEC_APPEND(branches, cuts.items, cuts.count);
}
