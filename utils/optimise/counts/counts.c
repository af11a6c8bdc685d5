/* The containers of counts.h. */
#include "utils/optimise/counts/counts.h"

#include "utils/base/text.h"
#include "utils/profile/count.h"

void counts_free(struct counts *counts)
{
	VEC_FOR_EACH (function, &counts->functions) {
		function_counts_demote(*function, DETAIL_NONE);
		free((*function)->name);
		free((*function)->bolt_name);
		free(*function);
	}
	VEC_FREE(&counts->functions);
	map_free(&counts->by_address);
	string_map_free(&counts->imports);
	free(counts->of_profile_function);
	free(counts);
}

void function_counts_name_for_bolt(struct function_counts *function, char *name)
{
	AUTO_FREE char *visible = name ? text_for_terminal(name) : NULL;

	free(function->bolt_name);
	function->bolt_name = name && strcmp(name, visible) == 0 ? TAKE(name) : NULL;
	free(name);
}

void function_counts_bind(struct function_counts *function, const struct binary *binary,
			  const struct elf_function *code)
{
	free(function->name);
	function->code = code;
	function->name = copy_string(code->name);
	function_counts_name_for_bolt(
		function, code->alias_count ? build_bolt_name(binary->build, code->aliases) : NULL);
}

struct function_counts *counts_add(struct counts *counts, uint64_t *position)
{
	struct function_counts *function = NEW(struct function_counts);

	function->profile_function = NO_INDEX;
	VEC_PUSH(&counts->functions, function);
	*position = counts->functions.count;
	return function;
}

uint32_t counts_add_code(struct counts *counts, const struct elf_function *code)
{
	uint64_t *position = map_at(&counts->by_address, code->address);

	if (!*position) {
		struct function_counts *function = counts_add(counts, position);

		function_counts_bind(function, counts->binary, code);
		function->detail = DETAIL_SITES;
	}
	return *position - 1;
}

uint32_t counts_add_import(struct counts *counts, const char *name, bool has_plt_entry)
{
	uint64_t *position = &string_map_at(&counts->imports, name)->value;

	if (!*position) {
		struct function_counts *function = counts_add(counts, position);

		function->name = copy_string(name);
		function->is_import = true;
	}

	struct function_counts *function = counts->functions.items[*position - 1];

	if (has_plt_entry && !function->bolt_name)
		function_counts_name_for_bolt(function, format_string("%s" PLT_SUFFIX, name));
	return *position - 1;
}

static int compare_calls(const void *left, const void *right)
{
	const struct call_count *a = left, *b = right;

	if (a->offset != b->offset)
		return COMPARE(a->offset, b->offset);
	if (a->callee != b->callee)
		return COMPARE(a->callee, b->callee);
	return COMPARE(map_pair(a->entry, a->is_jump), map_pair(b->entry, b->is_jump));
}

static int compare_edges(const void *left, const void *right)
{
	const struct edge_count *a = left, *b = right;

	return COMPARE(map_pair(a->from, a->to), map_pair(b->from, b->to));
}

/* For blocks and inflows, which both start with their offset. */
static int compare_offsets(const void *left, const void *right)
{
	return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

#define ADD_COUNT(sum, item) count_add(&(sum)->count, (item)->count)
#define ADD_BRANCH(sum, item) \
	(ADD_COUNT(sum, item), count_add(&(sum)->mispredictions, (item)->mispredictions))

#define SORT_AND_SUM(vec, compare, add) \
	do { \
		size_t kept = 0; \
		VEC_SORT(vec, compare); \
		VEC_FOR_EACH (item, vec) { \
			if (kept && compare(&(vec)->items[kept - 1], item) == 0) \
				add(&(vec)->items[kept - 1], item); \
			else \
				(vec)->items[kept++] = *item; \
		} \
		(vec)->count = kept; \
	} while (0)

void function_counts_tidy(struct function_counts *function)
{
	SORT_AND_SUM(&function->calls, compare_calls, ADD_BRANCH);
	SORT_AND_SUM(&function->edges, compare_edges, ADD_BRANCH);
	SORT_AND_SUM(&function->blocks, compare_offsets, ADD_COUNT);
	SORT_AND_SUM(&function->inflows, compare_offsets, ADD_COUNT);
}

void function_counts_demote(struct function_counts *function, enum detail detail)
{
	function->detail = MIN(function->detail, detail);
	function->has_numbers_for_offsets = false;
	function->bolt_hash = function->bolt_block_count = 0;
	VEC_FREE(&function->edges);
	VEC_FREE(&function->blocks);
	VEC_FREE(&function->inflows);
	if (detail == DETAIL_NONE)
		VEC_FREE(&function->calls);
	VEC_FOR_EACH (call, &function->calls)
		call->offset = NO_OFFSET;
	function_counts_tidy(function);
}

struct block_count *function_counts_block_at(const struct function_counts *function,
					     uint32_t offset)
{
	struct block_count *blocks = function->blocks.items;
	size_t low = 0, high = function->blocks.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (blocks[middle].offset <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low && offset - blocks[low - 1].offset < blocks[low - 1].size ? &blocks[low - 1] :
									       NULL;
}

static void raise_block(struct block_count *block, uint64_t count)
{
	if (block) {
		block->count = MAX(block->count, count);
		block->is_unknown = false;
	}
}

void function_counts_blocks_from_calls(struct function_counts *function)
{
	uint64_t at_site = 0;

	VEC_FOR_EACH (block, &function->blocks) {
		block->count = 0;
		block->is_unknown = true;
	}
	if (function->entries)
		raise_block(function_counts_block_at(function, 0), function->entries);
	VEC_FOR_EACH (call, &function->calls) {
		if (call == function->calls.items || call[-1].offset != call->offset)
			at_site = 0;
		count_add(&at_site, call->count);
		raise_block(function_counts_block_at(function, call->offset), at_site);
	}
}

bool function_counts_ran(const struct function_counts *function)
{
	if (function->detail == DETAIL_NONE)
		return false;
	VEC_FOR_EACH (block, &function->blocks)
		if (block->count)
			return true;
	return function->entries || function->calls.count || function->edges.count;
}

enum detail counts_detail(const struct counts *counts)
{
	enum detail most = DETAIL_NONE;

	VEC_FOR_EACH (function, &counts->functions)
		if (function_counts_ran(*function))
			most = MAX(most, (*function)->detail);
	return most;
}
