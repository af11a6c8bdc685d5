/* Adding to a profile and looking things up in it. merge.c joins and sorts whole profiles. */
#include "utils/profile/profile.h"

#include <xxhash.h>

#include "utils/base/text.h"
#include "utils/profile/count.h"

/*
 * Sequences are the only part that grows with the number of processes. Past this many entries,
 * those with the highest hashes go: a fair sample that is the same however the inputs were grouped.
 */
#define SEQUENCE_BUDGET 6000000
#define SEQUENCE_OVERHEAD 32

struct profile *profile_new(void)
{
	struct profile *profile = NEW(struct profile);

	profile->catalog = catalog_new();
	profile->sequence_hash_limit = UINT64_MAX;
	return profile;
}

void profile_free(struct profile *profile)
{
	catalog_free(profile->catalog);
	VEC_FREE(&profile->stats);
	VEC_FREE(&profile->calls);
	VEC_FOR_EACH (sequence, &profile->sequences)
		VEC_FREE(&sequence->functions);
	VEC_FREE(&profile->sequences);
	VEC_FREE(&profile->blocks);
	VEC_FREE(&profile->branches);
	VEC_FREE(&profile->annotations);
	VEC_FREE(&profile->samples);
	VEC_FREE(&profile->contexts);
	VEC_FREE(&profile->function_hashes);
	map_free(&profile->call_index);
	map_free(&profile->sequence_index);
	map_free(&profile->block_index);
	map_free(&profile->branch_index);
	map_free(&profile->annotation_index);
	map_free(&profile->sample_index);
	map_free(&profile->context_index);
	free(profile);
}

uint32_t profile_add_module(struct profile *profile, const struct module *module)
{
	return catalog_add_module(profile->catalog, module);
}

uint32_t profile_add_function(struct profile *profile, const struct function *function)
{
	uint32_t index = catalog_add_function(profile->catalog, function);

	if (index == profile->stats.count) {
		const char *identity = profile->catalog->modules.items[function->module].identity;

		VEC_RESIZE(&profile->stats, index + 1);
		VEC_PUSH(&profile->function_hashes,
			 XXH3_64bits_withSeed(identity, strlen(identity), function->address));
	}
	return index;
}

uint32_t profile_add_named_function(struct profile *profile, uint32_t module, const char *name,
				    const char *file)
{
	uint64_t hash = XXH3_64bits_withSeed(name, strlen(name), XXH3_64bits(file, strlen(file)));
	struct function function = {
		.module = module,
		.address = ALIGN_DOWN(hash, PROFILE_NAMED_SPAN),
		.name = name,
		.file = file,
		.library = text_ends_with(name, PLT_SUFFIX) ? "" : NULL,
	};

	for (;; function.address += PROFILE_NAMED_SPAN) {
		uint32_t index = profile_add_function(profile, &function);
		const struct function *found = &profile->catalog->functions.items[index];

		if (strcmp(found->name, name) == 0 && strcmp(found->file, file) == 0)
			return index;
	}
}

static void widen(struct time_range *range, struct time_range other, bool is_first)
{
	range->min = is_first ? other.min : MIN(range->min, other.min);
	range->max = MAX(range->max, other.max);
}

void profile_add_stats(struct profile *profile, uint32_t function,
		       const struct function_stats *stats)
{
	struct function_stats *sum = &profile->stats.items[function];

	if (stats->timed_calls) {
		widen(&sum->total_range, stats->total_range, !sum->timed_calls);
		widen(&sum->self_range, stats->self_range, !sum->timed_calls);
	}
	count_add(&sum->calls, stats->calls);
	count_add(&sum->timed_calls, stats->timed_calls);
	count_add(&sum->estimated_calls, stats->estimated_calls);
	count_add(&sum->total, stats->total);
	count_add(&sum->nested_total, stats->nested_total);
	count_add(&sum->self, stats->self);
	count_add(&sum->processes, stats->processes);
	count_add(&sum->first_position_sum, stats->first_position_sum);
	count_add(&sum->instructions, stats->instructions);
	count_add(&sum->wait, stats->wait);
	count_add(&sum->self_wait, stats->self_wait);
}

/* Finds the item of `vec` with the key of `item`, or NULL. `hash` moves on past collisions. */
#define FIND(vec, index, item, key_of, hash) \
	({ \
		struct profile_key key = key_of(item); \
		const uint64_t *position; \
		*(hash) = XXH3_64bits(&key, sizeof(key)); \
		while ((position = map_find(index, *(hash))) && \
		       profile_key_compare(key, key_of(&(vec)->items[*position])) != 0) \
			++*(hash); \
		position ? &(vec)->items[*position] : NULL; \
	})

/* Gives the item that was there with the same key, or adds `item` and gives NULL. */
#define FIND_OR_ADD(vec, index, item, key_of) \
	({ \
		uint64_t hash; \
		__auto_type found = FIND(vec, index, item, key_of, &hash); \
		if (!found) { \
			*map_at(index, hash) = (vec)->count; \
			VEC_PUSH(vec, *(item)); \
		} \
		found; \
	})

uint32_t profile_add_call(struct profile *profile, const struct profile_call *call)
{
	struct profile_call *sum =
		FIND_OR_ADD(&profile->calls, &profile->call_index, call, profile_call_key);

	if (!sum)
		return profile->calls.count - 1;
	count_add(&sum->count, call->count);
	count_add(&sum->total, call->total);
	count_add(&sum->self, call->self);
	return sum - profile->calls.items;
}

void profile_add_block(struct profile *profile, const struct profile_block *block)
{
	struct profile_block *sum =
		FIND_OR_ADD(&profile->blocks, &profile->block_index, block, profile_block_key);

	if (sum) {
		sum->size = MAX(sum->size, block->size);
		count_add(&sum->count, block->count);
	}
}

void profile_add_sample(struct profile *profile, const struct profile_block *sample)
{
	struct profile_block *sum =
		FIND_OR_ADD(&profile->samples, &profile->sample_index, sample, profile_block_key);

	if (sum)
		count_add(&sum->count, sample->count);
}

void profile_add_branch(struct profile *profile, const struct profile_branch *branch)
{
	struct profile_branch *sum =
		FIND_OR_ADD(&profile->branches, &profile->branch_index, branch, profile_branch_key);

	if (sum) {
		count_add(&sum->count, branch->count);
		count_add(&sum->mispredictions, branch->mispredictions);
	}
}

void profile_add_annotation(struct profile *profile, const struct profile_annotation *annotation)
{
	struct profile_annotation *kept =
		FIND_OR_ADD(&profile->annotations, &profile->annotation_index, annotation,
			    profile_annotation_key);

	if (kept)
		kept->value = MAX(kept->value, annotation->value);
}

uint64_t profile_annotation(const struct profile *profile, uint32_t module, uint32_t kind,
			    uint64_t address)
{
	struct profile_annotation wanted = { .module = module, .kind = kind, .address = address };
	uint64_t hash;
	const struct profile_annotation *annotation =
		FIND(&profile->annotations, &profile->annotation_index, &wanted,
		     profile_annotation_key, &hash);

	return annotation ? annotation->value : 0;
}

uint32_t profile_add_context(struct profile *profile, const struct profile_context *context)
{
	uint64_t *position =
		map_at(&profile->context_index, map_pair(context->parent, context->call));

	if (*position) {
		count_add(&profile->contexts.items[*position - 1].count, context->count);
	} else {
		VEC_PUSH(&profile->contexts, *context);
		*position = profile->contexts.count;
	}
	return *position - 1;
}

static void drop_sequence(struct profile *profile, struct profile_sequence *sequence)
{
	profile->sequence_entries -= sequence->functions.count + SEQUENCE_OVERHEAD;
	map_remove(&profile->sequence_index, sequence->hash);
	VEC_FREE(&sequence->functions);
	*sequence = VEC_POP(&profile->sequences);

	size_t position = sequence - profile->sequences.items;

	if (position < profile->sequences.count)
		*map_at(&profile->sequence_index, sequence->hash) = position + 1;
}

void profile_limit_sequences(struct profile *profile, uint64_t hash_limit)
{
	if (hash_limit >= profile->sequence_hash_limit)
		return;
	profile->sequence_hash_limit = hash_limit;
	for (size_t i = profile->sequences.count; i-- > 0;)
		if (profile->sequences.items[i].hash > hash_limit)
			drop_sequence(profile, &profile->sequences.items[i]);
}

void profile_add_sequence(struct profile *profile, const uint32_t *functions, size_t count,
			  uint64_t weight)
{
	AUTO_FREE uint64_t *identities = NEW_ARRAY(uint64_t, count);

	for (size_t i = 0; i < count; i++)
		identities[i] = profile->function_hashes.items[functions[i]];

	uint64_t hash = XXH3_64bits(identities, count * sizeof(*identities));

	if (hash > profile->sequence_hash_limit)
		return;

	uint64_t *position = map_at(&profile->sequence_index, hash);

	if (*position) {
		count_add(&profile->sequences.items[*position - 1].weight, weight);
		return;
	}

	struct profile_sequence sequence = { .weight = weight, .hash = hash };

	VEC_APPEND(&sequence.functions, functions, count);
	VEC_PUSH(&profile->sequences, sequence);
	*position = profile->sequences.count;
	profile->sequence_entries += count + SEQUENCE_OVERHEAD;

	/* Limits fall by a sixteenth, so that the sample is not redrawn for each process. */
	while (profile->sequence_entries > SEQUENCE_BUDGET && profile->sequence_hash_limit >= 16)
		profile_limit_sequences(profile, profile->sequence_hash_limit / 16 * 15);
}

void profile_add_process(struct profile *profile, const uint32_t *functions, size_t count)
{
	if (!count)
		return;
	for (size_t i = 0; i < count; i++) {
		struct function_stats *stats = &profile->stats.items[functions[i]];

		count_add(&stats->processes, 1);
		count_add(&stats->first_position_sum, i);
	}
	count_add(&profile->processes, 1);
	profile_add_sequence(profile, functions, count, 1);
}

uint32_t profile_function_at(const struct profile *profile, uint32_t module, uint64_t address)
{
	const struct function *functions = profile->catalog->functions.items;
	size_t low = 0, high = profile->catalog->functions.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (functions[middle].module < module ||
		    (functions[middle].module == module && functions[middle].address <= address))
			low = middle + 1;
		else
			high = middle;
	}
	if (!low || functions[low - 1].module != module)
		return NO_INDEX;

	bool has_addresses = module_has_addresses(&profile->catalog->modules.items[module]);
	uint64_t size = has_addresses ? MAX(functions[low - 1].size, 1) : PROFILE_NAMED_SPAN;

	return address - functions[low - 1].address < size ? low - 1 : NO_INDEX;
}

struct error *profile_require(const struct profile *profile, unsigned contents, const char *purpose)
{
	static const struct {
		enum profile_content content;
		const char *what;
		const char *how;
	} remedies[] = {
		{ PROFILE_CONTEXTS, "calling contexts", "--mode=trace" },
		{ PROFILE_BRANCHES, "branch counts", "--mode=blocks" },
		{ PROFILE_BLOCKS, "block counts", "--mode=blocks" },
		{ PROFILE_CALLS, "a call graph", "--mode=profile" },
		{ PROFILE_COUNTS, "call counts", "--mode=profile" },
		{ PROFILE_TIMES, "times", "--mode=profile and a clock" },
		{ PROFILE_SEQUENCES, "the order of first calls", "--mode=first or --mode=profile" },
	};

	for (size_t i = 0; i < COUNT_OF(remedies); i++)
		if (contents & ~profile->contents & remedies[i].content)
			return error_new("%s needs %s, which the input lacks; record with %s",
					 purpose, remedies[i].what, remedies[i].how);
	return NULL;
}

static bool module_is_named(const struct module *module, const char *name)
{
	const char *file = text_base_name(module->path);
	size_t length = strlen(name);

	if (strcmp(module->path, name) == 0)
		return true;
	return strncmp(file, name, length) == 0 && strchr(".-", file[length]);
}

static struct error *no_such_module(const struct profile *profile, const char *name,
				    const size_t *ran)
{
	AUTO_FREE char *list = NULL;

	for (size_t i = 0; i < profile->catalog->modules.count; i++) {
		AUTO_FREE char *earlier = list;

		list = ran[i] ? format_string(
					"%s%s%s", earlier ? earlier : "", earlier ? ", " : "",
					text_base_name(profile->catalog->modules.items[i].path)) :
				TAKE(earlier);
	}
	if (!list)
		return error_new("no traced function ran; see `tracer info` for what was hooked");
	if (!name)
		return error_new(
			"no function of an executable was traced; pass --module with one of %s",
			list);
	return error_new(
		"no traced function ran in a module named %s; pass --module with one of %s", name,
		list);
}

struct error *profile_pick_module(const struct profile *profile, const char *name, uint32_t *module)
{
	const struct catalog *catalog = profile->catalog;
	AUTO_FREE size_t *ran = NEW_ARRAY(size_t, catalog->modules.count);
	uint64_t best = 0;

	for (size_t i = 0; i < catalog->functions.count; i++)
		if (!catalog->functions.items[i].library && profile_function_ran(profile, i))
			ran[catalog->functions.items[i].module]++;

	for (size_t i = 0; i < catalog->modules.count; i++) {
		const struct module *candidate = &catalog->modules.items[i];

		if (!ran[i] ||
		    (name ? !module_is_named(candidate, name) : !candidate->is_executable))
			continue;

		/* "clang" means clang rather than clang-pg, however many functions each ran. */
		bool is_exact = name && strcmp(text_base_name(candidate->path), name) == 0;
		uint64_t merit = map_pair(is_exact, ran[i]);

		if (merit > best) {
			best = merit;
			*module = i;
		}
	}
	return best ? NULL : no_such_module(profile, name, ran);
}
