/*
 * The "sample-cs" format: a profile for each calling context. A trace gives the calls of each
 * context exactly. Block counts are never recorded by context, so where there are some, each
 * context gets the share of them that it has of the function's entries.
 */
#include "utils/elf/llvm/probes.h"
#include "utils/optimise/sample/source.h"
#include "utils/profile/count.h"

/*
 * Contexts grow with the run. One that is deeper than this, recurses, or holds less than this share
 * of all calls joins its function's context-free profile.
 */
#define DEEPEST_CONTEXT 32
#define RAREST_CONTEXT 20000

/* A function in one context. */
struct instance {
	uint32_t function;
	uint32_t frame;
	uint32_t parent; /* an instance, or NO_INDEX */
	uint32_t depth;
	uint64_t entries;
	call_count_vec calls;
};

struct context_builder {
	struct sample_source *source;
	const struct counts *counts;
	struct sample_tree *tree;
	VEC(struct instance) instances;
	struct map by_frame; /* and function: 1 + an instance */
	struct map sites; /* by profile call and caller: 1 + an index into the caller's calls */
	uint64_t *entries; /* by function, over all its instances */
};

/* For a tail call, or once the function has changed, any call of the same callee has to do. */
static size_t find_site(const struct counts *counts, const struct function_counts *caller,
			const struct profile_call *call)
{
	const struct function *traced = &counts->profile->catalog->functions.items[call->caller];
	uint32_t callee = counts->of_profile_function[call->callee];
	uint64_t return_offset = call->return_address - traced->address;
	size_t found = 0;

	for (size_t i = 0; i < caller->calls.count; i++) {
		const struct call_count *site = &caller->calls.items[i];

		if (site->callee != callee || site->offset == NO_OFFSET)
			continue;
		if (!found || (call->is_tail_call ? site->is_jump : site->offset < return_offset))
			found = i + 1;
	}
	return found;
}

static const struct call_count *site_of(struct context_builder *builder, uint32_t caller,
					uint32_t call)
{
	const struct function_counts *function = builder->counts->functions.items[caller];
	uint64_t key = map_pair(call, caller);

	if (!map_find(&builder->sites, key))
		*map_at(&builder->sites, key) = find_site(
			builder->counts, function, &builder->counts->profile->calls.items[call]);

	uint64_t site = *map_find(&builder->sites, key);

	return site ? &function->calls.items[site - 1] : NULL;
}

static bool may_extend(const struct context_builder *builder, uint32_t parent, uint32_t function)
{
	const struct instance *instances = builder->instances.items;

	if (instances[parent].depth == DEEPEST_CONTEXT)
		return false;
	for (; parent != NO_INDEX; parent = instances[parent].parent)
		if (instances[parent].function == function)
			return false;
	return true;
}

/* Credits the call to the caller's instance, and gives the line below which the callee goes. */
static uint32_t add_call(struct context_builder *builder, uint32_t parent,
			 const struct profile_context *context, bool is_common)
{
	struct instance *caller = &builder->instances.items[parent];
	const struct call_count *site = site_of(builder, caller->function, context->call);

	if (!site)
		return NO_INDEX;

	struct call_count call = *site;

	call.count = context->count;
	VEC_PUSH(&caller->calls, call);
	if (!is_common || !may_extend(builder, parent, call.callee))
		return NO_INDEX;
	return sample_source_call_line(builder->source, builder->tree, caller->frame,
				       builder->counts->functions.items[caller->function], site);
}

static uint32_t add_instance(struct context_builder *builder, uint32_t function, uint32_t parent,
			     uint32_t line, uint64_t entries)
{
	uint32_t frame = sample_source_frame(builder->source, builder->tree, line,
					     builder->counts->functions.items[function]);

	if (frame == NO_INDEX)
		return NO_INDEX;

	uint64_t *position = map_at(&builder->by_frame, map_pair(frame, function));

	if (!*position) {
		parent = line == NO_INDEX ? NO_INDEX : parent;
		VEC_PUSH(&builder->instances,
			 (struct instance){
				 function, frame, parent,
				 .depth = parent == NO_INDEX ?
						  1 :
						  builder->instances.items[parent].depth + 1 });
		*position = builder->instances.count;
	}
	count_add(&builder->instances.items[*position - 1].entries, entries);
	count_add(&builder->entries[function], entries);
	return *position - 1;
}

static void add_contexts(struct context_builder *builder)
{
	const struct profile *profile = builder->counts->profile;
	const struct profile_context *contexts = profile->contexts.items;
	AUTO_FREE uint64_t *calls_below = NEW_ARRAY(uint64_t, profile->contexts.count);
	AUTO_FREE uint32_t *instances = NEW_ARRAY(uint32_t, profile->contexts.count);
	uint64_t total = 0;

	for (size_t i = profile->contexts.count; i-- > 0;) {
		count_add(&calls_below[i], contexts[i].count);
		count_add(contexts[i].parent == NO_INDEX ? &total :
							   &calls_below[contexts[i].parent],
			  calls_below[i]);
	}
	for (size_t i = 0; i < profile->contexts.count; i++) {
		const struct profile_call *call = &profile->calls.items[contexts[i].call];
		uint32_t function = builder->counts->of_profile_function[call->callee];
		uint32_t parent = contexts[i].parent == NO_INDEX || call->caller == NO_INDEX ?
					  NO_INDEX :
					  instances[contexts[i].parent];
		uint32_t line = parent == NO_INDEX ?
					NO_INDEX :
					add_call(builder, parent, &contexts[i],
						 calls_below[i] >= total / RAREST_CONTEXT);

		instances[i] = function == NO_INDEX ? NO_INDEX :
						      add_instance(builder, function, parent, line,
								   contexts[i].count);
	}
}

static void write_instance(struct context_builder *builder, struct instance *instance)
{
	const struct function_counts *whole = builder->counts->functions.items[instance->function];
	struct function_counts part = { whole->name, .code = whole->code, .detail = whole->detail,
					.entries = instance->entries, .calls = instance->calls };
	uint64_t all_entries = builder->entries[instance->function];
	double share = all_entries ? (double)instance->entries / (double)all_entries : 1;

	VEC_APPEND(&part.blocks, whole->blocks.items, whole->blocks.count);
	function_counts_tidy(&part);
	if (whole->detail < DETAIL_BLOCKS)
		function_counts_blocks_from_calls(&part);
	else if (share < 1)
		VEC_FOR_EACH (block, &part.blocks)
			block->count =
				MAX((uint64_t)((double)block->count * share), block->count > 0);
	sample_source_add(builder->source, builder->tree, instance->frame, &part);
	function_counts_demote(&part, DETAIL_NONE);
}

static void add_by_context(struct sample_source *source, struct sample_tree *tree)
{
	const struct counts *counts = source->job->counts;
	AUTO_FREE uint64_t *entries = NEW_ARRAY(uint64_t, counts->functions.count);
	struct context_builder builder = { source, counts, tree, .entries = entries };

	add_contexts(&builder);
	VEC_FOR_EACH (instance, &builder.instances)
		write_instance(&builder, instance);
	/* Some of the inputs may have had no contexts. */
	for (uint32_t i = 0; i < counts->functions.count; i++) {
		const struct function_counts *function = counts->functions.items[i];
		uint32_t frame = entries[i] ? NO_INDEX :
					      sample_source_frame(source, tree, NO_INDEX, function);

		if (frame != NO_INDEX)
			sample_source_add(source, tree, frame, function);
	}
	VEC_FREE(&builder.instances);
	map_free(&builder.by_frame);
	map_free(&builder.sites);
}

struct error *write_sample_cs(struct export_job *job)
{
	const struct binary *binary = job->target ?: job->traced;
	bool has_probes = binary && elf_has_probes(binary->build->file);
	AUTO(sample_source_free) struct sample_source *source = NULL;
	AUTO_SAMPLE_TREE struct sample_tree tree = { 0 };

	TRY((has_probes ? probe_source_new : line_source_new)(job, &source));
	add_by_context(source, &tree);
	if (!job->profile->contexts.count)
		job_advise(
			job,
			"the input has no call stacks, so the only contexts are those of inlined calls; for the rest, add a --mode=trace recording with another -d");
	return sample_source_finish(source, &tree);
}
