#include "utils/trace/catalog.h"

#include <xxhash.h>

#define STRING_POOL_SIZE (64 * KIB)

/* The indexes catch up with the tables when next used, so a reader that only loads pays nothing. */
struct catalog_state {
	struct catalog catalog;
	struct string_map modules; /* identity -> index + 1 */
	struct map functions; /* hash, or the next free number after it -> index */
	struct map arcs;
	struct map placements; /* process and module -> load bias */
	size_t indexed_modules;
	text_vec pools;
	char *pool_next;
	size_t pool_left;
};

static struct catalog_state *state_of(struct catalog *catalog)
{
	return CONTAINER_OF(catalog, struct catalog_state, catalog);
}

struct catalog *catalog_new(void)
{
	return &NEW(struct catalog_state)->catalog;
}

void catalog_free(struct catalog *catalog)
{
	if (!catalog)
		return;
	struct catalog_state *state = state_of(catalog);

	VEC_FREE(&catalog->modules);
	VEC_FREE(&catalog->functions);
	VEC_FREE(&catalog->arcs);
	VEC_FREE(&catalog->tasks);
	VEC_FREE(&catalog->placements);
	VEC_FREE(&catalog->changes);
	string_map_free(&state->modules);
	map_free(&state->functions);
	map_free(&state->arcs);
	map_free(&state->placements);
	text_vec_free(&state->pools);
	free(state);
}

const char *catalog_keep_string(struct catalog *catalog, const char *text)
{
	if (!text || !*text)
		return text ? "" : NULL;
	struct catalog_state *state = state_of(catalog);
	size_t size = strlen(text) + 1;

	if (size > state->pool_left) {
		state->pool_left = MAX(size, STRING_POOL_SIZE);
		state->pool_next = VEC_PUSH(&state->pools, reallocate(NULL, state->pool_left, 1));
	}
	const char *copy = memcpy(state->pool_next, text, size);

	state->pool_next += size;
	state->pool_left -= size;
	return copy;
}

static const char *keep_or_empty(struct catalog *catalog, const char *text)
{
	return catalog_keep_string(catalog, text ? text : "");
}

static void note_change(struct catalog *catalog, enum catalog_table table, uint32_t index)
{
	VEC_PUSH(&catalog->changes, { table, index });
}

static uint64_t *module_slot(struct catalog_state *state, const struct module *module)
{
	const char *key = module->identity && *module->identity ? module->identity : module->path;

	return &string_map_at(&state->modules, key ? key : "")->value;
}

uint32_t catalog_add_module(struct catalog *catalog, const struct module *module)
{
	struct catalog_state *state = state_of(catalog);

	while (state->indexed_modules < catalog->modules.count) {
		size_t index = state->indexed_modules++;

		*module_slot(state, &catalog->modules.items[index]) = index + 1;
	}
	uint32_t known = (uint32_t)*module_slot(state, module);

	if (known) {
		struct module *first = &catalog->modules.items[known - 1];

		if (module->is_executable && !first->is_executable) {
			first->is_executable = true;
			note_change(catalog, CATALOG_MODULES, known - 1);
		}
		return known - 1;
	}
	struct module copy = *module;

	copy.path = keep_or_empty(catalog, module->path);
	copy.identity = keep_or_empty(catalog, module->identity);
	VEC_PUSH(&catalog->modules, copy);
	return (uint32_t)catalog->modules.count - 1;
}

static uint32_t module_or_unknown(struct catalog *catalog, uint32_t module)
{
	if (module != NO_INDEX)
		return module;
	return catalog_add_module(catalog, &(struct module){ .path = "[unknown]" });
}

/* What makes a function or an arc the one it is. */
struct item_key {
	uint64_t words[3];
};

typedef struct item_key key_getter(const struct catalog *catalog, size_t index);

static struct item_key function_key(const struct catalog *catalog, size_t index)
{
	const struct function *function = &catalog->functions.items[index];

	return (struct item_key){ { function->module, function->address, !function->library } };
}

static struct item_key arc_key(const struct catalog *catalog, size_t index)
{
	const struct arc *arc = &catalog->arcs.items[index];

	return (struct item_key){ { map_pair(arc->function, arc->caller_module),
				    arc->return_address, arc->is_tail_call } };
}

/* Indexes the items up to `last`, unless that equals an earlier one. Returns the index to use. */
static size_t index_last_item(const struct catalog *catalog, struct map *index, key_getter *key_of,
			      size_t last)
{
	for (size_t item = index->count; item <= last; item++) {
		struct item_key key = key_of(catalog, item);
		uint64_t hash = XXH3_64bits(&key, sizeof(key));

		for (const uint64_t *other; (other = map_find(index, hash)); hash++) {
			struct item_key other_key = key_of(catalog, *other);

			if (item == last && !memcmp(&key, &other_key, sizeof(key)))
				return *other;
		}
		*map_at(index, hash) = item;
	}
	return last;
}

uint32_t catalog_add_function(struct catalog *catalog, const struct function *function)
{
	struct function copy = *function;
	size_t last = catalog->functions.count;

	copy.module = module_or_unknown(catalog, function->module);
	VEC_PUSH(&catalog->functions, copy);
	size_t index = index_last_item(catalog, &state_of(catalog)->functions, function_key, last);

	if (index != last) {
		catalog->functions.count--;
		return (uint32_t)index;
	}
	copy.name = keep_or_empty(catalog, copy.name);
	copy.file = keep_or_empty(catalog, copy.file);
	copy.library = catalog_keep_string(catalog, copy.library);
	copy.source_file = catalog_keep_string(catalog, copy.source_file);
	catalog->functions.items[index] = copy;
	return (uint32_t)index;
}

uint32_t catalog_add_arc(struct catalog *catalog, const struct arc *arc)
{
	size_t last = catalog->arcs.count;

	VEC_PUSH(&catalog->arcs, *arc);
	size_t index = index_last_item(catalog, &state_of(catalog)->arcs, arc_key, last);

	if (index != last)
		catalog->arcs.count--;
	return (uint32_t)index;
}

uint32_t catalog_add_task(struct catalog *catalog, const struct task *task)
{
	struct task copy = *task;

	copy.executable = module_or_unknown(catalog, task->executable);
	copy.name = keep_or_empty(catalog, task->name);
	VEC_PUSH(&catalog->tasks, copy);
	return (uint32_t)catalog->tasks.count - 1;
}

void catalog_place_module(struct catalog *catalog, struct placement placement)
{
	struct map *known = &state_of(catalog)->placements;
	uint64_t key = map_pair(placement.process, placement.module);

	if (placement.load_bias == catalog->modules.items[placement.module].load_bias ||
	    map_find(known, key))
		return;
	*map_at(known, key) = placement.load_bias;
	VEC_PUSH(&catalog->placements, placement);
}

uint64_t catalog_shown_address(const struct catalog *catalog, uint32_t function, uint32_t task)
{
	const struct function *item = &catalog->functions.items[function];
	const uint64_t *load_bias = NULL;

	if (task != NO_INDEX)
		load_bias = map_find(&state_of((struct catalog *)catalog)->placements,
				     map_pair(catalog->tasks.items[task].process, item->module));
	return (load_bias ? *load_bias : catalog->modules.items[item->module].load_bias) +
	       item->address + item->hook_offset;
}

void catalog_set_source(struct catalog *catalog, uint32_t function, const struct function *from)
{
	struct function *item = &catalog->functions.items[function];

	item->source_file = catalog_keep_string(catalog, from->source_file);
	item->source_line = from->source_line;
	item->source_base_length = from->source_base_length;
	note_change(catalog, CATALOG_FUNCTIONS, function);
}

void catalog_rename_task(struct catalog *catalog, uint32_t task, const char *name)
{
	if (!strcmp(catalog->tasks.items[task].name, name))
		return;
	catalog->tasks.items[task].name = catalog_keep_string(catalog, name);
	note_change(catalog, CATALOG_TASKS, task);
}
