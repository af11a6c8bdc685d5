#include "utils/record/rebuild/namer.h"

#include <xxhash.h>

#include "arch/arch.h"
#include "utils/elf/addresses.h"

/* From a file of its own, since the planner's is the server's to use. */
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
	VEC_FREE(&namer->calls);
	map_free(&namer->call_indexes);
	map_free(&namer->sites);
	VEC_FREE(&namer->captures);
	VEC_FREE(&namer->capture_ids);
	map_free(&namer->modules);
}

static bool look_up(const struct namer *namer, uint32_t handle, struct known_module *out)
{
	return namer->server && request_server_module(namer->server, handle, out);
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

static uint8_t flags_of(unsigned traits)
{
	return (traits & SITE_MAKES_TAIL_CALLS ? FRAME_MAKES_TAIL_CALLS : 0) |
	       (traits & SITE_HAS_SURE_EXIT ? 0 : FRAME_MAY_END_UNSEEN) |
	       (traits & SITE_ENDS_PROMPTLY ? FRAME_ENDS_PROMPTLY : 0) |
	       (traits & SITE_WATCHES_TARGETS ? FRAME_WATCHES_TARGETS : 0) |
	       (traits & SITE_UNWINDS ? FRAME_UNWINDS : 0) |
	       (traits & SITE_IS_SILENT ? FRAME_IS_SILENT : 0);
}

struct named_site {
	uint32_t function; /* NO_INDEX if it is silent */
	uint8_t flags; /* of its frames */
};

static struct named_site look_up_site(struct namer *namer, const struct code_place *site)
{
	struct function function = { 0 };
	struct known_module known;
	bool is_known = look_up(namer, site->module, &known);
	unsigned traits =
		is_known && site->is_thunk ? module_plan_site_traits(known.plan, site->address) : 0;
	struct named_site named = { NO_INDEX, flags_of(traits) };

	if (traits & SITE_IS_SILENT)
		return named;
	if (!is_known || !(site->is_thunk ? module_plan_site_function : module_plan_function_at)(
				 known.plan, site->address, &function))
		function = (struct function){ .address = site->address, .name = "", .file = "" };
	else if (!site->is_thunk)
		function.hook_offset = (uint32_t)(site->address - function.address);
	function.module = namer_module(namer, site->module, false);
	named.function = catalog_add_function(namer->catalog, &function);
	named.flags |= function.library ? FRAME_IS_LIBRARY_CALL : 0;
	return named;
}

/* A library call's traits change with the libraries that are loaded, so those are not kept. */
static struct named_site find_site(struct namer *namer, const struct code_place *site)
{
	uint64_t key = map_pair(site->module, (uint32_t)site->address);
	const uint64_t *kept = site->is_thunk ? map_find(&namer->sites, key) : NULL;

	if (kept)
		return (struct named_site){ (uint32_t)*kept, (uint8_t)(*kept >> 32) };
	struct named_site named = look_up_site(namer, site);

	if (site->is_thunk && !(named.flags & FRAME_IS_LIBRARY_CALL) && named.function != NO_INDEX)
		*map_at(&namer->sites, key) = map_pair(named.flags, named.function);
	return named;
}

static uint16_t bodies_open_at(const struct namer *namer, const struct code_place *place)
{
	struct known_module known;

	return !place->is_thunk && look_up(namer, place->module, &known) ?
		       module_plan_bodies_open_at(known.plan, place->address) :
		       0;
}

static struct frame_start look_up_call(struct namer *namer, const struct call_places *places)
{
	struct named_site site = find_site(namer, &places->site);
	struct frame_start start = { NO_INDEX, FRAME_CALL, site.flags, 0 };

	if ((site.flags & (FRAME_IS_SILENT | FRAME_UNWINDS)) == FRAME_IS_SILENT)
		start.open_bodies = bodies_open_at(namer, &places->caller);
	if (site.function == NO_INDEX)
		return start;
	struct arc arc = { .function = site.function,
			   .caller_module =
				   places->caller.is_thunk ?
					   NO_INDEX :
					   namer_module(namer, places->caller.module, false) };

	if (arc.caller_module != NO_INDEX)
		arc.return_address = places->caller.address;
	start.arc = catalog_add_arc(namer->catalog, &arc);
	return start;
}

static bool holds(const struct namer *namer, size_t place, const struct call_places *key)
{
	return place < namer->calls.count &&
	       !memcmp(&namer->calls.items[place].key, key, sizeof(*key));
}

static uint64_t *place_of(struct namer *namer, const struct call_places *key)
{
	return map_at(&namer->call_indexes, XXH3_64bits(key, sizeof(*key)));
}

/*
 * The processes of a build meet much the same calls in much the same order. A look-up misses the
 * cache many times, and even a hash table once, so the call after the last is tried first.
 */
struct frame_start namer_call(struct namer *namer, const struct call_places *places,
			      size_t *next_place)
{
	if (holds(namer, *next_place, places))
		return namer->calls.items[(*next_place)++].start;
	/* Such addresses are absolute, and differ in each process. */
	if (places->site.module == NO_MODULE || places->caller.module == NO_MODULE)
		return look_up_call(namer, places);
	/* Most recordings have one process, which asks for each call once. */
	if (!namer->call_indexes.count && *next_place == namer->calls.count) {
		VEC_PUSH(&namer->calls, { *places, look_up_call(namer, places) });
		return namer->calls.items[(*next_place)++].start;
	}
	for (size_t i = namer->call_indexes.count ? SIZE_MAX : 0; i < namer->calls.count; i++)
		*place_of(namer, &namer->calls.items[i].key) = i;

	uint64_t *place = place_of(namer, places);

	if (!holds(namer, *place, places)) {
		*place = namer->calls.count;
		VEC_PUSH(&namer->calls, { *places, look_up_call(namer, places) });
	}
	*next_place = *place + 1;
	return namer->calls.items[*place].start;
}

const struct capture *namer_fetch_capture(struct namer *namer, uint32_t id)
{
	const struct capture *capture =
		namer->server ? request_server_capture(namer->server, id) : NULL;

	if (capture) {
		VEC_RESIZE(&namer->captures, MAX(namer->captures.count, id + 1));
		namer->captures.items[id] = capture;
	}
	return capture;
}

struct elf_file *namer_open_file(const struct namer *namer, uint32_t handle)
{
	struct known_module known;

	return look_up(namer, handle, &known) ? module_plan_reopen(known.plan) : NULL;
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

	symbols->file = module_plan_reopen(known.plan);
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
