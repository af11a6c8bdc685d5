#include "utils/record/namer.h"

#include <xxhash.h>

#include "utils/elf/addresses.h"

/* From a file of its own, since the planner's is the broker's to use. */
struct module_symbols {
	struct elf_file *file;
	elf_sized_symbol_vec names;
};

void namer_free(struct namer *namer)
{
	MAP_FOR_EACH (entry, &namer->symbols) {
		AUTO_FREE struct module_symbols *symbols =
			(struct module_symbols *)(uintptr_t)entry->value;

		if (symbols->file)
			elf_file_close(symbols->file);
		VEC_FREE(&symbols->names);
	}
	map_free(&namer->symbols);
	VEC_FREE(&namer->links);
	map_free(&namer->link_places);
	VEC_FREE(&namer->captures);
	VEC_FREE(&namer->capture_ids);
	map_free(&namer->modules);
}

static bool look_up(const struct namer *namer, uint32_t handle, struct known_module *out)
{
	return namer->broker && broker_module(namer->broker, handle, out);
}

uint32_t namer_module(struct namer *namer, uint32_t handle, bool is_executable)
{
	const uint64_t *index = map_find(&namer->modules, handle);
	struct known_module known;

	if (index)
		return (uint32_t)*index;
	if (!look_up(namer, handle, &known))
		return NO_INDEX;
	struct module module = *module_plan_module(known.plan);

	module.load_bias = known.load_bias;
	module.is_executable |= is_executable;
	return *map_at(&namer->modules, handle) = catalog_add_module(namer->catalog, &module);
}

static uint32_t function_of(struct namer *namer, const struct ring_link *link)
{
	struct function function = { 0 };
	struct known_module known;
	bool is_named = look_up(namer, link->site_module, &known) &&
			(link->site_is_thunk ? module_plan_site_function : module_plan_function_at)(
				known.plan, link->site, &function);

	if (!is_named)
		function = (struct function){ .address = link->site, .name = "", .file = "" };
	else if (!link->site_is_thunk)
		function.hook_offset = (uint32_t)(link->site - function.address);
	function.module = namer_module(namer, link->site_module, false);
	return catalog_add_function(namer->catalog, &function);
}

static uint32_t look_up_arc(struct namer *namer, const struct ring_link *link)
{
	struct arc arc = {
		.function = function_of(namer, link),
		.caller_module = NO_INDEX,
		.is_tail_call = link->kind == LINK_TAIL,
	};

	if (!arc.is_tail_call)
		arc.caller_module = namer_module(namer, link->caller_module, false);
	if (arc.caller_module != NO_INDEX)
		arc.return_address = link->return_address;
	return catalog_add_arc(namer->catalog, &arc);
}

static bool holds(const struct namer *namer, size_t place, const struct ring_link *key)
{
	return place < namer->links.count &&
	       !memcmp(&namer->links.items[place].key, key, sizeof(*key));
}

/*
 * The processes of a build define much the same links in much the same order. A look-up misses the
 * cache many times, and even a hash table once, so the link after the last is tried first.
 */
uint32_t namer_arc(struct namer *namer, const struct ring_link *link, size_t *next_place)
{
	struct ring_link key = *link;

	key.number = 0;
	if (holds(namer, *next_place, &key))
		return namer->links.items[(*next_place)++].arc;
	/* Such addresses are absolute, and differ in each process. */
	if (link->site_module == NO_MODULE || link->caller_module == NO_MODULE)
		return look_up_arc(namer, link);
	uint64_t *place = map_at(&namer->link_places, XXH3_64bits(&key, sizeof(key)));

	if (!holds(namer, *place, &key)) {
		*place = namer->links.count;
		VEC_PUSH(&namer->links, { key, look_up_arc(namer, link) });
	}
	*next_place = *place + 1;
	return namer->links.items[*place].arc;
}

const struct capture *namer_fetch_capture(struct namer *namer, uint32_t id)
{
	const struct capture *capture = namer->broker ? broker_capture(namer->broker, id) : NULL;

	if (capture) {
		VEC_RESIZE(&namer->captures, MAX(namer->captures.count, id + 1));
		namer->captures.items[id] = capture;
	}
	return capture;
}

static const struct module_symbols *symbols_of(struct namer *namer, uint32_t handle)
{
	const uint64_t *kept = map_find(&namer->symbols, handle);
	struct known_module known;

	if (kept)
		return (const struct module_symbols *)(uintptr_t)*kept;
	if (!look_up(namer, handle, &known))
		return NULL;
	struct module_symbols *symbols = NEW(struct module_symbols);

	error_free(elf_file_open(module_plan_module(known.plan)->path, &symbols->file));
	if (symbols->file)
		elf_name_addresses(symbols->file, &symbols->names);
	*map_at(&namer->symbols, handle) = (uintptr_t)symbols;
	return symbols;
}

const char *namer_symbol(struct namer *namer, uint32_t handle, uint64_t address)
{
	const struct module_symbols *symbols = symbols_of(namer, handle);

	return symbols ? elf_name_of_address(&symbols->names, address) : NULL;
}
