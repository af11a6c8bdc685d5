/*
 * Joining profiles. Each table is added in the order of its keys, so that merging into an empty
 * profile sorts.
 */
#include "utils/base/sort.h"
#include "utils/profile/count.h"
#include "utils/profile/profile.h"

struct merge {
	struct profile *into;
	const struct profile *from;
	uint64_t weight;
	/* Where the items of `from` stand in `into`. */
	uint32_t *modules;
	uint32_t *functions;
	uint32_t *calls;
};

static uint32_t renumber(const uint32_t *map, uint32_t index)
{
	return index == NO_INDEX ? NO_INDEX : map[index];
}

static int compare_modules(const void *left, const void *right, void *context)
{
	const struct module *modules = context;
	const struct module *a = &modules[*(const uint32_t *)left];
	const struct module *b = &modules[*(const uint32_t *)right];
	int order = strcmp(a->identity, b->identity);

	return order ? order : strcmp(a->path, b->path);
}

static void merge_modules(struct merge *merge)
{
	const struct catalog *catalog = merge->from->catalog;
	AUTO_VEC u32_vec order =
		sorted_indices(catalog->modules.count, compare_modules, catalog->modules.items);

	VEC_FOR_EACH (index, &order) {
		const struct module *module = &catalog->modules.items[*index];

		merge->modules[*index] = profile_add_module(merge->into, module);

		/*
		 * Copies of a build may lie at several paths. The least is the same in any
		 * grouping.
		 */
		struct module *kept = &merge->into->catalog->modules.items[merge->modules[*index]];

		kept->is_executable |= module->is_executable;
		kept->load_bias = MIN(kept->load_bias, module->load_bias);
		if (strcmp(module->path, kept->path) < 0)
			kept->path = catalog_keep_string(merge->into->catalog, module->path);
	}
}

static uint32_t merge_function(struct profile *into, const struct function *function)
{
	if (!module_has_addresses(&into->catalog->modules.items[function->module]))
		return profile_add_named_function(into, function->module, function->name,
						  function->file);

	uint32_t index = profile_add_function(into, function);
	struct function *kept = &into->catalog->functions.items[index];

	/* A stripped copy of the build has no names. */
	kept->size = MAX(kept->size, function->size);
	if (*function->name && (!*kept->name || strcmp(function->name, kept->name) < 0)) {
		kept->name = catalog_keep_string(into->catalog, function->name);
		kept->file = catalog_keep_string(into->catalog, function->file);
	}
	if (function->source_file && !kept->source_file)
		catalog_set_source(into->catalog, index, function);
	return index;
}

static struct function_stats weigh_stats(struct function_stats stats, uint64_t weight)
{
	uint64_t *sums[] = { &stats.calls,	     &stats.timed_calls,
			     &stats.estimated_calls, &stats.wait,
			     &stats.self_wait,	     &stats.total,
			     &stats.nested_total,    &stats.self,
			     &stats.processes,	     &stats.first_position_sum,
			     &stats.instructions };

	for (size_t i = 0; i < COUNT_OF(sums); i++)
		*sums[i] = count_times(*sums[i], weight);
	return stats;
}

static int compare_keys(const void *left, const void *right, void *context)
{
	const struct profile_key *keys = context;

	return profile_key_compare(keys[*(const uint32_t *)left], keys[*(const uint32_t *)right]);
}

/* Declares `order`: the positions in `vec`, by the keys of the items once carried over. */
#define ORDER_BY_KEY(order, merge, vec, carry, key_of) \
	AUTO_FREE struct profile_key *keys = NEW_ARRAY(struct profile_key, (vec)->count); \
	for (size_t i = 0; i < (vec)->count; i++) { \
		__auto_type carried = carry(merge, (vec)->items[i]); \
		keys[i] = key_of(&carried); \
	} \
	AUTO_VEC u32_vec order = sorted_indices((vec)->count, compare_keys, keys)

static struct function carry_function(const struct merge *merge, struct function function)
{
	function.module = merge->modules[function.module];
	return function;
}

static void merge_functions(struct merge *merge)
{
	const struct profile *from = merge->from;

	ORDER_BY_KEY(order, merge, &from->catalog->functions, carry_function, profile_function_key);
	VEC_FOR_EACH (index, &order) {
		struct function function =
			carry_function(merge, from->catalog->functions.items[*index]);
		struct function_stats stats = weigh_stats(from->stats.items[*index], merge->weight);

		merge->functions[*index] = merge_function(merge->into, &function);
		profile_add_stats(merge->into, merge->functions[*index], &stats);
	}
}

static struct profile_call carry_call(const struct merge *merge, struct profile_call call)
{
	call.caller = renumber(merge->functions, call.caller);
	call.callee = merge->functions[call.callee];
	call.site_module = renumber(merge->modules, call.site_module);
	call.count = count_times(call.count, merge->weight);
	call.total = count_times(call.total, merge->weight);
	call.self = count_times(call.self, merge->weight);
	return call;
}

static void merge_calls(struct merge *merge)
{
	ORDER_BY_KEY(order, merge, &merge->from->calls, carry_call, profile_call_key);
	VEC_FOR_EACH (index, &order) {
		struct profile_call call = carry_call(merge, merge->from->calls.items[*index]);

		merge->calls[*index] = profile_add_call(merge->into, &call);
	}
}

static struct profile_block carry_block(const struct merge *merge, struct profile_block block)
{
	block.module = merge->modules[block.module];
	block.count = count_times(block.count, merge->weight);
	return block;
}

static struct profile_branch carry_branch(const struct merge *merge, struct profile_branch branch)
{
	branch.module = merge->modules[branch.module];
	branch.count = count_times(branch.count, merge->weight);
	branch.mispredictions = count_times(branch.mispredictions, merge->weight);
	return branch;
}

static struct profile_annotation carry_annotation(const struct merge *merge,
						  struct profile_annotation annotation)
{
	annotation.module = merge->modules[annotation.module];
	return annotation;
}

#define MERGE_TABLE(merge, table, carry, key_of, add) \
	do { \
		ORDER_BY_KEY(order, merge, &(merge)->from->table, carry, key_of); \
		VEC_FOR_EACH (index, &order) { \
			__auto_type item = carry(merge, (merge)->from->table.items[*index]); \
			add((merge)->into, &item); \
		} \
	} while (0)

static int compare_sequences(const void *left, const void *right, void *context)
{
	const struct profile_sequence *sequences = context;

	return COMPARE(sequences[*(const uint32_t *)left].hash,
		       sequences[*(const uint32_t *)right].hash);
}

static void merge_sequences(const struct merge *merge)
{
	const struct profile *from = merge->from;
	AUTO_VEC u32_vec functions = { 0 };
	AUTO_VEC u32_vec order =
		sorted_indices(from->sequences.count, compare_sequences, from->sequences.items);

	count_add(&merge->into->processes, count_times(from->processes, merge->weight));
	profile_limit_sequences(merge->into, from->sequence_hash_limit);
	VEC_FOR_EACH (index, &order) {
		const struct profile_sequence *sequence = &from->sequences.items[*index];

		VEC_RESIZE(&functions, sequence->functions.count);
		for (size_t i = 0; i < functions.count; i++)
			functions.items[i] = merge->functions[sequence->functions.items[i]];
		profile_add_sequence(merge->into, functions.items, functions.count,
				     count_times(sequence->weight, merge->weight));
	}
}

static void merge_contexts(const struct merge *merge)
{
	const struct profile *from = merge->from;
	AUTO_FREE uint32_t *contexts = NEW_ARRAY(uint32_t, from->contexts.count);

	for (size_t i = 0; i < from->contexts.count; i++) {
		struct profile_context context = from->contexts.items[i];

		context.parent = renumber(contexts, context.parent);
		context.call = merge->calls[context.call];
		context.count = count_times(context.count, merge->weight);
		contexts[i] = profile_add_context(merge->into, &context);
	}
}

void profile_merge(struct profile *into, const struct profile *from, uint64_t weight)
{
	AUTO_FREE uint32_t *modules = NEW_ARRAY(uint32_t, from->catalog->modules.count);
	AUTO_FREE uint32_t *functions = NEW_ARRAY(uint32_t, from->catalog->functions.count);
	AUTO_FREE uint32_t *calls = NEW_ARRAY(uint32_t, from->calls.count);
	struct merge merge = { into, from, weight, modules, functions, calls };

	into->contents |= from->contents;
	merge_modules(&merge);
	merge_functions(&merge);
	merge_calls(&merge);
	MERGE_TABLE(&merge, blocks, carry_block, profile_block_key, profile_add_block);
	MERGE_TABLE(&merge, branches, carry_branch, profile_branch_key, profile_add_branch);
	MERGE_TABLE(&merge, annotations, carry_annotation, profile_annotation_key,
		    profile_add_annotation);
	MERGE_TABLE(&merge, samples, carry_block, profile_block_key, profile_add_sample);
	merge_sequences(&merge);
	merge_contexts(&merge);
}

void profile_sort(struct profile **profile)
{
	AUTO(profile_free) struct profile *unsorted = *profile;

	*profile = profile_new();
	profile_merge(*profile, unsorted, 1);
}
