/* Takes a module through the steps of copy.h. */
#include "arch/x86_64/blocks/copy.h"

#include "arch/x86_64/sites.h"
#include "utils/elf/by_address.h"

struct copied_function *copy_function_at(const struct block_copy *copy, uint64_t address)
{
	struct copied_function *function = LAST_UP_TO(&copy->functions, address);

	return function && address < function->end ? function : NULL;
}

static struct block_copy_size span_of_code(const struct elf_file *file)
{
	struct block_copy_size size = { .start = file->end };

	VEC_FOR_EACH (segment, &file->segments) {
		if (segment->type == PT_LOAD && (segment->flags & PF_X)) {
			size.start = MIN(size.start, segment->address);
			size.end = MAX(size.end, segment->address + segment->file_size);
		}
	}
	return size;
}

static void list_functions(struct block_copy *copy, const uint8_t *reasons)
{
	const struct elf_symbols *symbols = copy->code.symbols;

	for (size_t i = 0; i < symbols->functions.count; i++) {
		const struct elf_function *function = &symbols->functions.items[i];
		bool is_code = function->size &&
			       elf_file_code(copy->code.file, function->address, function->size);
		uint64_t end = function->address + (is_code ? function->size : 0);

		if (i + 1 < symbols->functions.count)
			end = MIN(end, function[1].address);
		VEC_PUSH(&copy->functions,
			 { function->address, end, end, .reason = is_code ? reasons[i] : SKIP_DATA,
			   .is_fragment = elf_name_is_fragment(function->name) });
	}
}

static void free_copy(struct block_copy *copy)
{
	x86_sweeper_free(copy->sweeper);
	free(copy->marks);
	VEC_FREE(&copy->functions);
	VEC_FREE(&copy->ties);
	map_free(&copy->islands);
	map_free(&copy->calling_springboards);
	map_free(&copy->feigned_calls);
	VEC_FREE(&copy->runs);
	VEC_FREE(&copy->run_index);
	free(copy);
}

static struct block_copy *give_up(struct block_copy *copy, const struct block_request *request)
{
	for (size_t i = 0; i < request->code.symbols->functions.count; i++)
		request->reasons[i] = request->reasons[i] ?: SKIP_OUT_OF_REACH;
	free_copy(copy);
	return NULL;
}

static struct block_copy *make_copy(const struct block_request *request,
				    struct block_copy_size *size)
{
	struct block_copy *copy = NEW(struct block_copy);
	const struct elf_file *file = request->code.file;

	copy->code = request->code;
	copy->may_feign_calls = !request->has_shadow_stack;
	copy->sweeper = x86_sweeper_new(file);
	copy->size = span_of_code(file);
	if (copy->size.end - copy->size.start > X86_OPERAND_REACH)
		return give_up(copy, request);
	copy->marks = NEW_ARRAY(uint8_t, copy->size.end - copy->size.start + 1);
	list_functions(copy, request->reasons);
	copy_scan(copy, request);
	copy_place_springboards(copy);
	copy_measure(copy);
	for (size_t i = 0; i < copy->functions.count; i++)
		request->reasons[i] = copy->functions.items[i].reason;
	if (!copy->size.counters || copy->size.code_size > X86_THUNK_REACH)
		return give_up(copy, request);
	*size = copy->size;
	return copy;
}

const struct block_counting x86_64_block_counting = {
	.make_copy = make_copy,
	.free_copy = free_copy,
	.emit = copy_emit,
	.add_edge = copy_add_edge,
	.count = copy_count,
};
