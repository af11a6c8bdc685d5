#include "utils/profile/match.h"

#include <inttypes.h>
#include <xxhash.h>

#include "utils/base/text.h"
#include "utils/profile/count.h"
#include "utils/profile/stem.h"

/* How far to look among equally named candidates for one that is still free. */
#define SEARCH_LIMIT 256

static const struct pass {
	char *(*key_of)(const char *name);
	bool needs_same_file;
	enum match_kind kind;
} passes[] = {
	{ copy_string, true, MATCH_BY_NAME },	 { copy_string, false, MATCH_BY_NAME },
	{ symbol_stem, true, MATCH_BY_STEM },	 { symbol_stem, false, MATCH_BY_STEM },
	{ symbol_c_stem, false, MATCH_BY_STEM },
};

struct candidate {
	uint64_t key;
	uint32_t size;
	uint32_t function; /* an index into the build's functions */
	const char *file;
};

struct matcher {
	const struct profile *profile;
	struct profile_match *match;
	VEC(struct candidate) candidates; /* of the current pass, by key and size */
	bool *is_taken; /* for each function of the build */
	struct string_map files; /* the source files that the build has statics of */
	u32_vec unmatched;
};

static uint64_t pass_key(const struct pass *pass, const char *name, const char *file)
{
	AUTO_FREE char *key = pass->key_of(name);
	const char *scope = pass->needs_same_file ? text_base_name(file) : "";

	return XXH3_64bits_withSeed(key, strlen(key), XXH3_64bits(scope, strlen(scope)));
}

static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	if (a->key != b->key)
		return COMPARE(a->key, b->key);
	return a->size != b->size ? COMPARE(a->size, b->size) : COMPARE(a->function, b->function);
}

static void list_candidates(struct matcher *matcher, const struct pass *pass)
{
	const struct elf_symbols *symbols = matcher->match->build->symbols;

	matcher->candidates.count = 0;
	for (size_t i = 0; i < symbols->functions.count; i++) {
		const struct elf_function *function = &symbols->functions.items[i];

		for (size_t j = 0; j < function->alias_count; j++) {
			const struct elf_symbol *symbol = &function->aliases[j];

			VEC_PUSH(&matcher->candidates,
				 { pass_key(pass, symbol->name, symbol->file), function->size, i,
				   text_base_name(symbol->file) });
		}
	}
	VEC_SORT(&matcher->candidates, compare_candidates);
}

/* A static whose own file is still there has been inlined or removed, whatever shares its name. */
static bool is_of_another_file(const struct matcher *matcher, const struct function *function,
			       const struct candidate *candidate)
{
	const char *file = text_base_name(function->file);

	return *file && *candidate->file && strcmp(file, candidate->file) != 0 &&
	       string_map_find(&matcher->files, file);
}

static size_t first_candidate_from(const struct matcher *matcher, const struct candidate *wanted)
{
	size_t low = 0, high = matcher->candidates.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (compare_candidates(&matcher->candidates.items[middle], wanted) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Among several, as for the instances of a Rust generic: a free one, nearest in size. */
static const struct candidate *best_candidate(const struct matcher *matcher,
					      const struct function *function, uint64_t key)
{
	size_t start = first_candidate_from(
		matcher, &(struct candidate){ .key = key, .size = function->size });
	const struct candidate *best = NULL;
	uint64_t least_cost = UINT64_MAX;

	for (int step = 1; step >= -1; step -= 2) {
		size_t at = step > 0 ? start : start - 1;

		for (int tried = 0; tried < SEARCH_LIMIT && at < matcher->candidates.count &&
				    matcher->candidates.items[at].key == key;
		     tried++, at += step) {
			const struct candidate *candidate = &matcher->candidates.items[at];
			uint64_t cost = map_pair(matcher->is_taken[candidate->function],
						 MAX(candidate->size, function->size) -
							 MIN(candidate->size, function->size));

			if (cost < least_cost &&
			    !is_of_another_file(matcher, function, candidate)) {
				least_cost = cost;
				best = candidate;
			}
		}
	}
	return best;
}

static void run_pass(struct matcher *matcher, const struct pass *pass)
{
	struct profile_match *match = matcher->match;
	size_t left = 0;

	list_candidates(matcher, pass);
	VEC_FOR_EACH (index, &matcher->unmatched) {
		const struct function *function =
			&matcher->profile->catalog->functions.items[*index];
		const struct candidate *candidate = best_candidate(
			matcher, function, pass_key(pass, function->name, function->file));

		if (!candidate) {
			matcher->unmatched.items[left++] = *index;
			continue;
		}
		matcher->is_taken[candidate->function] = true;
		match->functions[*index] = (struct function_match){
			&match->build->symbols->functions.items[candidate->function], pass->kind
		};
	}
	matcher->unmatched.count = left;
}

static void match_by_names(struct matcher *matcher)
{
	const struct elf_symbols *symbols = matcher->match->build->symbols;

	matcher->is_taken = NEW_ARRAY(bool, symbols->functions.count);
	/* The linker lists globals that it made local under the last file, not their own. */
	VEC_FOR_EACH (symbol, &symbols->symbols)
		if (*symbol->file && symbol->visibility == STV_DEFAULT)
			string_map_at(&matcher->files, text_base_name(symbol->file));
	for (size_t i = 0; i < COUNT_OF(passes) && matcher->unmatched.count; i++)
		run_pass(matcher, &passes[i]);
	free(matcher->is_taken);
	string_map_free(&matcher->files);
	VEC_FREE(&matcher->candidates);
}

void match_share_add(struct match_share *share, uint64_t amount, bool is_matched)
{
	count_add(&share->total, amount);
	count_add(&share->matched, is_matched ? amount : 0);
}

struct profile_match *profile_match_new(const struct profile *profile, uint32_t module,
					const struct build *build)
{
	const struct catalog *catalog = profile->catalog;
	struct profile_match *match = NEW(struct profile_match);
	struct matcher matcher = { .profile = profile, .match = match };
	AUTO_VEC u32_vec members = { 0 };

	match->module = &catalog->modules.items[module];
	match->build = build;
	match->is_same_build = strcmp(match->module->identity, build->identity) == 0;
	match->functions = NEW_ARRAY(struct function_match, catalog->functions.count);
	for (size_t i = 0; i < catalog->functions.count; i++) {
		const struct function *function = &catalog->functions.items[i];

		if (function->module != module || function->library)
			continue;
		VEC_PUSH(&members, i);
		if (match->is_same_build) {
			const struct elf_function *found =
				elf_symbols_at(build->symbols, function->address);

			if (found)
				match->functions[i] =
					(struct function_match){ found, MATCH_BY_ADDRESS };
		} else if (*function->name) {
			VEC_PUSH(&matcher.unmatched, i);
		}
	}
	if (matcher.unmatched.count)
		match_by_names(&matcher);
	VEC_FREE(&matcher.unmatched);

	VEC_FOR_EACH (index, &members) {
		enum match_kind kind = match->functions[*index].kind;

		if (!profile_function_ran(profile, *index))
			continue;
		match_share_add(&match->function_share, 1, kind != MATCH_NONE);
		match_share_add(&match->call_share, MAX(profile->stats.items[*index].calls, 1),
				kind != MATCH_NONE);
		match->matched_by_stem += kind == MATCH_BY_STEM;
	}
	return match;
}

void profile_match_free(struct profile_match *match)
{
	free(match->functions);
	free(match);
}

double match_percent(struct match_share share)
{
	if (share.matched == share.total)
		return share.total ? 100 : 0;
	return (double)MIN((uint64_t)((double)share.matched * 1000 / (double)share.total), 999) /
	       10;
}

char *profile_match_describe(const struct profile_match *match)
{
	return format_string("matched %.1f%% of functions (%" PRIu64 " of %" PRIu64 ", %" PRIu64
			     " by stem) and %.1f%% of calls to %s",
			     match_percent(match->function_share), match->function_share.matched,
			     match->function_share.total, match->matched_by_stem,
			     match_percent(match->call_share), match->build->file->path);
}

static char *describe_build(const char *path, const char *identity, bool has_build_id)
{
	if (!*identity)
		return copy_string(path);
	return format_string("%s (%s %s)", path, has_build_id ? "build id" : "content hash",
			     identity);
}

struct error *profile_match_require(const struct profile_match *match, double min_percent)
{
	if (match_percent(match->call_share) >= min_percent)
		return NULL;

	const struct module *module = match->module;
	const struct build *build = match->build;
	AUTO_FREE char *traced =
		describe_build(module->path, module->identity, module->has_build_id);
	AUTO_FREE char *target =
		describe_build(build->file->path, build->identity, build->has_build_id);

	return error_new(
		"the profile is stale: only %.1f%% of the calls and %.1f%% of the functions traced in %s match %s, and --min-match is %g%%; record the new build, or lower --min-match",
		match_percent(match->call_share), match_percent(match->function_share), traced,
		target, min_percent);
}
