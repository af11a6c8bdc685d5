#include "utils/optimise/counts/unbolt.h"

#include "utils/base/by_address.h"
#include "utils/profile/count.h"

struct translator {
	struct counts *counts;
	const struct bat *bat;
	/* By function index. Only those of hot parts are filled. */
	struct function_counts *originals;
	uint32_t *owners; /* the hot part's index, or NO_INDEX for code that BOLT left alone */
};

static const struct bat_fragment *fragment_of(const struct translator *translator, uint32_t index)
{
	const struct function_counts *function = translator->counts->functions.items[index];

	return function->code ? bat_fragment_at(translator->bat, function->code->address) : NULL;
}

/* Cold parts that never ran are needed too, since they hold blocks of the original. */
static void add_all_parts(struct counts *counts, const struct bat *bat)
{
	const struct elf_symbols *symbols = counts->binary->code.symbols;

	VEC_FOR_EACH (fragment, &bat->fragments) {
		const struct elf_function *part = elf_symbols_at(symbols, fragment->address);
		const struct elf_function *hot = elf_symbols_at(symbols, fragment->hot_address);

		if (part && hot &&
		    (map_find(&counts->by_address, part->address) ||
		     map_find(&counts->by_address, hot->address))) {
			counts_add_code(counts, hot);
			counts_add_code(counts, part);
		}
	}
}

static void list_input_blocks(const struct translator *translator, uint32_t index)
{
	const struct function_counts *part = translator->counts->functions.items[index];
	struct function_counts *original = &translator->originals[translator->owners[index]];
	const struct bat_fragment *fragment = fragment_of(translator, index);

	original->bolt_hash = fragment->function_hash;
	original->bolt_block_count = fragment->block_count;
	original->detail = MAX(original->detail, part->detail);
	VEC_FOR_EACH (entry, &fragment->entries) {
		if (!bat_starts_input_block(entry))
			continue;

		const struct block_count *output =
			function_counts_block_at(part, entry->address - fragment->address);
		/* Of blocks at one address, all but the last have become empty. */
		bool is_empty = entry != &VEC_LAST(&fragment->entries) &&
				entry[1].address == entry->address && !entry[1].is_branch;

		VEC_PUSH(&original->blocks,
			 (struct block_count){
				 .offset = entry->input_offset,
				 .count = output && !is_empty ? output->count : 0,
				 .bolt_hash = entry->block_hash,
				 .bolt_number = entry->block_index,
				 .is_landing_pad = output && output->is_landing_pad,
			 });
	}
}

/* The note has no sizes, so a block reaches to the next, and the last as far as need be. */
static void size_input_blocks(struct function_counts *original)
{
	uint32_t end = NO_OFFSET;

	function_counts_tidy(original);
	for (size_t i = original->blocks.count; i-- > 0; end = original->blocks.items[i].offset)
		original->blocks.items[i].size = end - original->blocks.items[i].offset;
}

/* The input block whose code holds the instruction at `address`, or NULL. */
static struct block_count *input_block_at(const struct function_counts *original,
					  const struct bat_fragment *fragment, uint64_t address)
{
	for (size_t i = COUNT_UP_TO(&fragment->entries, address); i-- > 0;)
		if (!fragment->entries.items[i].is_branch)
			return function_counts_block_at(original,
							fragment->entries.items[i].input_offset);
	return NULL;
}

/* The last entry that lies exactly at `address`, or NULL. */
static const struct bat_entry *entry_at(const struct bat_fragment *fragment, uint64_t address)
{
	const struct bat_entry *entry = LAST_UP_TO(&fragment->entries, address);

	return entry && entry->address == address ? entry : NULL;
}

/* Where control that reaches `offset` of the fragment starts an input block, or NO_OFFSET. */
static uint32_t input_target(const struct bat_fragment *fragment, uint32_t offset)
{
	const struct bat_entry *entry = entry_at(fragment, fragment->address + offset);

	return entry && bat_starts_input_block(entry) ? entry->input_offset : NO_OFFSET;
}

/* An edge that ends inside an input block is BOLT's own, as around a promoted indirect call. */
static void add_edge(struct function_counts *original, const struct bat_fragment *fragment,
		     uint32_t from, uint32_t input_to, uint64_t count)
{
	const struct block_count *block =
		input_block_at(original, fragment, fragment->address + from);
	const struct bat_entry *entry = entry_at(fragment, fragment->address + from);

	if (!block || input_to == NO_OFFSET)
		return;

	/* A jump that BOLT added is credited to the start of its block. */
	bool is_original = entry && entry->is_branch &&
			   function_counts_block_at(original, entry->input_offset) == block;

	VEC_PUSH(&original->edges,
		 (struct edge_count){ is_original ? entry->input_offset : block->offset, input_to,
				      .count = count });
}

static void translate_call(const struct translator *translator, uint32_t index,
			   struct call_count call)
{
	const struct bat_fragment *fragment = fragment_of(translator, index);
	const struct bat_fragment *target =
		call.callee == NO_INDEX ? NULL : fragment_of(translator, call.callee);
	uint32_t owner = fragment ? translator->owners[index] : index;
	struct function_counts *original = &translator->originals[owner];

	if (target && translator->owners[call.callee] != NO_INDEX) {
		call.entry = input_target(target, call.entry);
		call.callee = translator->owners[call.callee];
		if (fragment && call.callee == owner && call.is_jump && call.offset != NO_OFFSET) {
			add_edge(original, fragment, call.offset, call.entry, call.count);
			return;
		}
		call.entry = call.entry == NO_OFFSET ? 0 : call.entry;
		if (call.entry)
			VEC_PUSH(&translator->originals[call.callee].inflows,
				 (struct inflow){ call.entry, call.count });
	}
	if (fragment && call.offset != NO_OFFSET) {
		uint64_t address = fragment->address + call.offset;
		const struct bat_entry *entry = entry_at(fragment, address);
		struct block_count *block =
			entry ? function_counts_block_at(original, entry->input_offset) : NULL;

		/* BOLT folds a branch to a lone tail call into one conditional jump. */
		if (block && call.is_jump && original->detail == DETAIL_EDGES &&
		    block != input_block_at(original, fragment, address)) {
			add_edge(original, fragment, call.offset, block->offset, call.count);
			count_add(&block->count, call.count);
		}
		call.offset = entry ? entry->input_offset : NO_OFFSET;
	}
	VEC_PUSH(&original->calls, call);
}

static void translate_flow(const struct translator *translator, uint32_t index)
{
	const struct function_counts *part = translator->counts->functions.items[index];
	const struct bat_fragment *fragment = fragment_of(translator, index);

	VEC_FOR_EACH (call, &part->calls)
		translate_call(translator, index, *call);
	for (size_t i = 0; fragment && i < part->edges.count; i++) {
		const struct edge_count *edge = &part->edges.items[i];

		add_edge(&translator->originals[translator->owners[index]], fragment, edge->from,
			 input_target(fragment, edge->to), edge->count);
	}
}

static void install(const struct translator *translator, uint32_t index)
{
	struct function_counts *function = translator->counts->functions.items[index];
	struct function_counts *original = &translator->originals[index];
	uint32_t owner = translator->owners[index];

	VEC_FREE(&function->calls);
	if (owner != NO_INDEX) {
		function_counts_demote(function, DETAIL_NONE);
		function->code_hash = 0;
		function->detail = original->detail;
		function->bolt_hash = original->bolt_hash;
		function->bolt_block_count = original->bolt_block_count;
		function->blocks = original->blocks;
		function->edges = original->edges;
		VEC_APPEND(&function->inflows, original->inflows.items, original->inflows.count);
		VEC_FREE(&original->inflows);
		if (owner != index)
			function->entries = 0;
	}
	function->calls = original->calls;
	function->code = NULL;
	function_counts_tidy(function);
	if (function->detail == DETAIL_SITES)
		function_counts_blocks_from_calls(function);
}

void counts_unbolt(struct counts *counts)
{
	add_all_parts(counts, counts->binary->bat);

	size_t count = counts->functions.count;
	AUTO_FREE struct function_counts *originals = NEW_ARRAY(struct function_counts, count);
	AUTO_FREE uint32_t *owners = NEW_ARRAY(uint32_t, count);
	struct translator translator = { counts, counts->binary->bat, originals, owners };

	for (uint32_t i = 0; i < count; i++) {
		const struct bat_fragment *fragment = fragment_of(&translator, i);
		const uint64_t *hot =
			fragment ? map_find(&counts->by_address, fragment->hot_address) : NULL;

		owners[i] = hot ? *hot - 1 : NO_INDEX;
		if (hot)
			list_input_blocks(&translator, i);
		else if (fragment)
			function_counts_demote(counts->functions.items[i], DETAIL_NONE);
	}
	for (uint32_t i = 0; i < count; i++)
		size_input_blocks(&originals[i]);
	for (uint32_t i = 0; i < count; i++)
		translate_flow(&translator, i);
	for (uint32_t i = 0; i < count; i++)
		install(&translator, i);
	counts->binary = NULL;
	counts->is_translated = true;
}
