#include "utils/profile/compare/join.h"

#include <xxhash.h>

#include "utils/base/text.h"
#include "utils/elf/symbols.h"
#include "utils/profile/annotations.h"
#include "utils/profile/stem.h"
#include "utils/trace/names.h"

/* A function of one input. Those that end up with one key share a row. */
struct member {
	const struct function *function;
	const struct module *module;
	uint32_t input;
	uint64_t key;
	char *symbol;
	const char *file; /* that it goes by among its namesakes */
	const char *scope; /* what parted it from its namesakes, or NULL */
};

typedef VEC(struct member) member_vec;

static uint64_t hash_text(uint64_t seed, const char *text)
{
	return XXH3_64bits_withSeed(text, strlen(text), seed);
}

static uint64_t hash_number(uint64_t seed, uint64_t number)
{
	return XXH3_64bits_withSeed(&number, sizeof(number), seed);
}

static bool is_in_every_input(const struct join_input *inputs, size_t count,
			      const struct module *module)
{
	for (size_t i = 0; i < count; i++) {
		bool is_found = false;

		VEC_FOR_EACH (other, &inputs[i].catalog->modules)
			is_found |= !strcmp(other->identity, module->identity);
		if (!is_found)
			return false;
	}
	return true;
}

static uint64_t nameless_key(const struct join_input *inputs, size_t count,
			     const struct member *member)
{
	const struct profile *profile = inputs[member->input].profile;
	const struct function *function = member->function;
	uint64_t code_hash = 0;

	if (profile && !is_in_every_input(inputs, count, member->module))
		code_hash = profile_annotation(profile, function->module, ANNOTATION_CODE_HASH,
					       function->address);
	return code_hash ?: hash_text(function->address, member->module->identity);
}

static uint64_t stem_key(char *(*stem_of)(const char *name), const char *name, bool is_library_call)
{
	AUTO_FREE char *stem = stem_of(name);

	return hash_text(is_library_call, stem);
}

static void list_members(const struct join_input *inputs, size_t count, member_vec *members)
{
	AUTO_MAP struct map stems = { 0 };

	for (uint32_t input = 0; input < count; input++) {
		const struct catalog *catalog = inputs[input].catalog;

		VEC_FOR_EACH (function, &catalog->functions) {
			struct member member = { function,
						 &catalog->modules.items[function->module], input,
						 .symbol = symbol_origin(function->name),
						 .file = text_base_name(function->file) };

			member.key = *function->name ? stem_key(symbol_stem, member.symbol,
								function->library) :
						       nameless_key(inputs, count, &member);
			map_at(&stems, member.key);
			VEC_PUSH(members, member);
		}
	}
	VEC_FOR_EACH (member, members) {
		if (!strstr(member->function->name, ".__uniq."))
			continue;

		uint64_t plain = stem_key(symbol_c_stem, member->function->name, false);

		if (map_find(&stems, plain))
			member->key = plain;
	}
}

static const char *module_scope(const struct member *member)
{
	return member->function->library ? "" : text_base_name(member->module->path);
}

static const char *file_scope(const struct member *member)
{
	return member->file;
}

static bool is_no_clone(const char *name)
{
	return !strchr(name, '.');
}

static bool is_no_fragment(const char *name)
{
	return !elf_name_is_fragment(name);
}

/*
 * Clones and cold parts are local symbols, and so have a file even if their function is global and
 * has none, or the file that BOLT makes up. One with no origin in its file takes that of an origin.
 */
static void file_with_origins(member_vec *members, bool (*is_origin)(const char *name),
			      bool only_globals)
{
	AUTO_MAP struct map files = { 0 };
	AUTO_MAP struct map origins = { 0 }; /* key -> index + 1 */

	VEC_FOR_EACH (member, members) {
		if (!is_origin(member->function->name))
			continue;
		uint64_t *origin = map_at(&origins, member->key);

		map_at(&files, hash_text(member->key, member->file));
		if (!*member->file || (!*origin && !only_globals))
			*origin = (uint64_t)(member - members->items) + 1;
	}
	VEC_FOR_EACH (member, members) {
		const uint64_t *origin = map_find(&origins, member->key);

		if (origin && *origin && !map_find(&files, hash_text(member->key, member->file)))
			member->file = members->items[*origin - 1].file;
	}
}

/*
 * Namesakes are parted only if one input has every scope that any has. Otherwise a file was renamed
 * or link-time optimisation has hidden it, and parting them would invent a difference.
 */
static void part_namesakes(member_vec *members, const char *(*scope_of)(const struct member *))
{
	AUTO_MAP struct map seen = { 0 };
	AUTO_MAP struct map in_all = { 0 }; /* key -> its scopes */
	AUTO_MAP struct map in_input = { 0 };
	AUTO_MAP struct map most_in_one = { 0 };

	VEC_FOR_EACH (member, members) {
		uint64_t scoped = hash_text(member->key, scope_of(member));

		if (!(*map_at(&seen, scoped))++)
			++*map_at(&in_all, member->key);
		if ((*map_at(&seen, hash_number(scoped, member->input)))++)
			continue;

		uint64_t here = ++*map_at(&in_input, hash_number(member->key, member->input));
		uint64_t *most = map_at(&most_in_one, member->key);

		*most = MAX(*most, here);
	}
	VEC_FOR_EACH (member, members) {
		uint64_t scopes = *map_at(&in_all, member->key);

		if (scopes == 1 || scopes != *map_at(&most_in_one, member->key))
			continue;
		member->key = hash_text(member->key, scope_of(member));
		if (*scope_of(member))
			member->scope = scope_of(member);
	}
}

static struct joined_function describe(const struct member *member, enum demangle_mode mode)
{
	const struct function *function = member->function;
	AUTO_FREE char *name = function_name_to_show(
		member->symbol, function->address + function->hook_offset, mode);
	AUTO_FREE char *scoped =
		member->scope ? format_string("%s (%s)", name, member->scope) : NULL;

	return (struct joined_function){ text_for_terminal(scoped ?: name),
					 text_for_terminal(member->symbol),
					 text_for_terminal(member->module->path) };
}

struct function_join function_join_new(const struct join_input *inputs, size_t count,
				       enum demangle_mode mode)
{
	struct function_join join = { 0 };
	AUTO_VEC member_vec members = { 0 };
	AUTO_MAP struct map row_numbers = { 0 };

	list_members(inputs, count, &members);
	part_namesakes(&members, module_scope);
	file_with_origins(&members, is_no_clone, true);
	file_with_origins(&members, is_no_fragment, false);
	part_namesakes(&members, file_scope);
	for (size_t i = 0; i < count; i++)
		VEC_PUSH(&join.row_of, NEW_ARRAY(uint32_t, inputs[i].catalog->functions.count));
	while (members.count) {
		struct member member = VEC_POP(&members);
		size_t function = member.function - inputs[member.input].catalog->functions.items;
		uint64_t *number = map_at(&row_numbers, member.key);

		if (!*number) {
			VEC_PUSH(&join.rows, describe(&member, mode));
			*number = join.rows.count;
		}
		join.row_of.items[member.input][function] = (uint32_t)(*number - 1);
		free(member.symbol);
	}
	return join;
}

void function_join_free(struct function_join *join)
{
	VEC_FOR_EACH (row, &join->rows) {
		free(row->name);
		free(row->symbol);
		free(row->module);
	}
	VEC_FOR_EACH (rows, &join->row_of)
		free(*rows);
	VEC_FREE(&join->rows);
	VEC_FREE(&join->row_of);
}
