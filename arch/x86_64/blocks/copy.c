/* Takes a module through the steps of copy.h. */
#include "arch/x86_64/blocks/copy.h"

#include "arch/x86_64/sites.h"

static struct block_copy *copy_of(struct block_map *map)
{
	return CONTAINER_OF(map, struct block_copy, map);
}

static void free_copy(struct block_map *map)
{
	struct block_copy *copy = copy_of(map);

	block_map_release(map);
	x86_sweeper_free(copy->sweeper);
	VEC_FREE(&copy->ties);
	map_free(&copy->islands);
	map_free(&copy->calling_springboards);
	map_free(&copy->crowded_calls);
	map_free(&copy->calls_with_flags);
	VEC_FREE(&copy->saves_flags);
	VEC_FREE(&copy->runs);
	VEC_FREE(&copy->run_index);
	free(copy);
}

static struct block_map *make_copy(const struct block_request *request)
{
	struct block_copy *copy = NEW(struct block_copy);

	copy->may_lose_patches = request->may_lose_patches;
	copy->sweeper = x86_sweeper_new(request->code.file);
	if (block_map_start(&copy->map, request, X86_OPERAND_REACH)) {
		copy_scan(copy, request);
		copy_place_springboards(copy);
		copy_measure(copy);
	}
	return &copy->map;
}

static void emit(struct block_map *map, struct plan_blocks header, struct emitter *emitter)
{
	copy_emit(copy_of(map), header, emitter);
}

static void list_counters(struct block_map *map, const struct counted_function *function,
			  counted_branch_vec *branches)
{
	copy_list_counters(copy_of(map), function, branches);
}

static bool describe_indirect_branch(struct block_map *map, struct counted_branch *branch)
{
	struct x86_instruction instruction;

	if (!x86_sweep(copy_of(map)->sweeper, branch->from, &instruction))
		return false;
	branch->kind = x86_is_call(&instruction) ? BRANCH_CALL : BRANCH_JUMP;
	branch->size = instruction.size;
	return instruction.flow == X86_FLOW_INDIRECT_CALL ||
	       instruction.flow == X86_FLOW_INDIRECT_JUMP;
}

const struct block_counting x86_64_block_counting = {
	.largest_code = X86_THUNK_REACH,
	.make_map = make_copy,
	.free_map = free_copy,
	.emit = emit,
	.list_counters = list_counters,
	.describe_indirect_branch = describe_indirect_branch,
};
