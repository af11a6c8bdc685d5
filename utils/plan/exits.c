/*
 * Decides which exits a module has hooked. A call need not end in the function that it entered:
 * that may jump to its cold part, or make a tail call. If the target is hooked, its entry tells of
 * that. Any other target in the module has its exits watched, and so on from there. A jump that may
 * lead anywhere else gets an event of its own, a departure.
 */
#include "utils/plan/module.h"

#include "utils/base/by_address.h"
#include "utils/plan/capture/triggers.h"
#include "utils/plan/special.h"

enum function_flag {
	IS_HOOKED = 1 << 0,
	IS_QUEUED = 1 << 1,
	/* These pass from a function to those that jump to it. */
	HAS_UNSEEN_EXIT = 1 << 2,
	LEAVES_UNSEEN =
		1 << 3, /* by a jump with no event, though to an exit that should be watched */
	MAKES_TAIL_CALLS = 1 << 4,
	JUMPS_ANYWHERE = 1 << 5, /* by a pointer, which another module may have given it */
	INHERITED_FLAGS = HAS_UNSEEN_EXIT | LEAVES_UNSEEN | MAKES_TAIL_CALLS | JUMPS_ANYWHERE,
};

struct jump {
	uint64_t to; /* functions, by index */
	uint64_t from;
};

struct export_start {
	uint64_t address; /* of the export */
	uint32_t function;
};

struct finder {
	struct module_plan *plan;
	struct module_code code;
	struct elf_symbols symbols; /* for `code`, if the port knows of more functions */
	struct code_study *study;
	const struct study_request *request;
	struct address_range reach;
	struct site_list *list;
	bool captures;
	bool is_small; /* enough to watch every function whose address is taken */
	bool watches_taken;
	u32_vec taken; /* those functions */
	uint8_t *flags; /* by function */
	u32_vec queue;
	VEC(struct jump) jumps;
	VEC(struct export_start) export_starts;
	plt_entry_vec plt_entries;
	struct map hooked_jumps; /* PLT entries, and the addresses of jumps through the GOT */
	bool *is_awaited; /* by import */
	struct string_map own_exports; /* name -> address; empty until needed */
};

static const struct elf_function *function_of(const struct finder *finder, size_t index)
{
	return &finder->code.symbols->functions.items[index];
}

/* Gives the function's index, or NO_INDEX. */
static uint32_t watch(struct finder *finder, uint64_t address)
{
	const struct elf_function *function = elf_symbols_at(finder->code.symbols, address);
	uint32_t index = function ? (uint32_t)(function - function_of(finder, 0)) : NO_INDEX;

	if (function && !(finder->flags[index] & IS_QUEUED)) {
		finder->flags[index] |= IS_QUEUED;
		VEC_PUSH(&finder->queue, index);
	}
	return index;
}

static void watch_starts(struct finder *finder, const u64_vec *addresses, u32_vec *watched)
{
	VEC_FOR_EACH (address, addresses) {
		uint64_t start = finder->code.file->machine == EM_ARM ? *address & ~1ULL : *address;
		const struct elf_function *function = elf_symbols_at(finder->code.symbols, start);

		if (function && function->address == start &&
		    function_skip_reason(finder->code.file, function) != SKIP_STARTUP)
			VEC_PUSH(watched, watch(finder, start));
	}
}

/* False if the module is too large for that to be worth its cost. */
static bool watch_taken_functions(struct finder *finder)
{
	const struct elf_dynamic *dynamic = finder->code.dynamic;
	AUTO_VEC u64_vec taken = { 0 };

	if (finder->watches_taken)
		return finder->is_small;
	finder->watches_taken = true;
	for (size_t i = 0; i < dynamic->imports.count; i++) {
		const struct elf_import *import = &dynamic->imports.items[i];

		finder->is_awaited[i] |= !import->is_jump_slot &&
					 library_call_is_traced(finder->plan->arch, import->name);
	}
	if (!finder->is_small)
		return false;
	VEC_FOR_EACH (function, &finder->code.symbols->functions)
		finder->plan->arch->find_taken_addresses(finder->study, function, &taken);
	watch_starts(finder, &taken, &finder->taken);
	watch_starts(finder, &finder->request->code_pointers, &finder->taken);
	return true;
}

static void add_exit(struct finder *finder, size_t function, uint64_t address,
		     enum plan_entry_point entry_point)
{
	if (address < finder->reach.start || address >= finder->reach.end)
		finder->flags[function] |= HAS_UNSEEN_EXIT;
	else
		VEC_PUSH(&finder->list->exits,
			 { .address = address,
			   .entry_point = entry_point,
			   .is_thumb = function_of(finder, function)->is_thumb });
}

static void add_return(struct finder *finder, size_t function, uint64_t address)
{
	static const enum plan_entry_point entry_points[2][2] = {
		{ PLAN_WATCHED_EXIT, PLAN_CAPTURE_WATCHED_EXIT },
		{ PLAN_EXIT, PLAN_CAPTURE_EXIT },
	};

	add_exit(finder, function, address,
		 entry_points[finder->flags[function] & IS_HOOKED][finder->captures]);
}

/* `is_watched`: whether the exits that it leads to should be. */
static void add_departure(struct finder *finder, size_t function, const struct way_out *way,
			  bool is_watched)
{
	finder->flags[function] |= MAKES_TAIL_CALLS;
	if ((finder->flags[function] & IS_HOOKED) && way->kind != WAY_ONWARD)
		add_exit(finder, function, way->address, PLAN_DEPART);
	else
		finder->flags[function] |= is_watched ? LEAVES_UNSEEN : HAS_UNSEEN_EXIT;
}

static void watch_own_export(struct finder *finder, const char *name)
{
	if (!finder->own_exports.entries.count) {
		AUTO_VEC elf_export_vec exports = { 0 };

		elf_dynamic_exports(finder->code.file, &exports);
		VEC_FOR_EACH (export, &exports)
			string_map_at(&finder->own_exports, export->name)->value =
				export->is_resolver ? 0 : export->address;
	}
	const uint64_t *address = string_map_find(&finder->own_exports, name);

	if (address && *address)
		watch(finder, *address);
	else
		watch_taken_functions(finder);
}

static void follow_import(struct finder *finder, size_t function, const struct way_out *way,
			  const struct elf_import *import, bool is_hooked)
{
	finder->is_awaited[import - finder->code.dynamic->imports.items] = true;
	if (import->is_defined)
		watch_own_export(finder, import->name);
	if (is_hooked)
		finder->flags[function] |= MAKES_TAIL_CALLS;
	else
		add_departure(finder, function, way, !name_is_of_vdso(import->name));
}

static void follow_jump(struct finder *finder, size_t function, const struct way_out *way)
{
	const struct elf_section *section = elf_file_section_at(finder->code.file, way->target);

	if (section && elf_section_is_plt(section)) {
		const struct plt_entry *entry = LAST_UP_TO(&finder->plt_entries, way->target);

		/* An entry with no import leads to an IFUNC of the module itself. */
		if (entry && way->target - entry->address < entry->size)
			follow_import(finder, function, way,
				      &finder->code.dynamic->imports.items[entry->site.import],
				      map_find(&finder->hooked_jumps, entry->address));
		else
			add_departure(finder, function, way, watch_taken_functions(finder));
		return;
	}
	uint32_t target = watch(finder, way->target);

	if (target == NO_INDEX)
		add_departure(finder, function, way, false);
	else if ((finder->flags[target] & IS_HOOKED) &&
		 function_of(finder, target)->address == way->target)
		finder->flags[function] |= MAKES_TAIL_CALLS;
	else
		VEC_PUSH(&finder->jumps, { target, function });
}

static void follow_pointer(struct finder *finder, size_t function, const struct way_out *way)
{
	/* libmcount's lead to libc's function of the same name, which is watched too. */
	if (library_is_never_hooked(module_library_name(finder->plan)))
		return;
	finder->flags[function] |= JUMPS_ANYWHERE;
	add_departure(finder, function, way, watch_taken_functions(finder));
}

static void examine(struct finder *finder, size_t index, way_out_vec *ways)
{
	const struct elf_function *function = function_of(finder, index);

	ways->count = 0;
	if (!elf_file_code(finder->code.file, function->address, MAX(function->size, 1)) ||
	    elf_symbols_mapping_at(finder->code.symbols, function->address) == 'd' ||
	    !finder->plan->arch->find_ways_out(finder->study, function, ways))
		finder->flags[index] |= HAS_UNSEEN_EXIT;
	VEC_FOR_EACH (way, ways) {
		const struct elf_import *import =
			way->kind == WAY_INDIRECT_JUMP && way->target ?
				elf_dynamic_import(finder->code.dynamic, way->target) :
				NULL;

		/* Where symbols overlap, the code belongs to the later one. */
		if (way->kind != WAY_ONWARD && index + 1 < finder->code.symbols->functions.count &&
		    way->address >= function[1].address)
			follow_jump(finder, index,
				    &(struct way_out){ 0, way->address, WAY_ONWARD });
		else if (way->kind == WAY_RETURN)
			add_return(finder, index, way->address);
		else if (import)
			follow_import(finder, index, way, import,
				      map_find(&finder->hooked_jumps, way->address));
		else if (way->kind == WAY_INDIRECT_JUMP)
			follow_pointer(finder, index, way);
		else
			follow_jump(finder, index, way);
	}
}

static bool has_exits(const struct site *site)
{
	return !site_is_library_call(site) && site->slot_rule != SLOT_UNKNOWN &&
	       !(site->traits & SITE_IS_SILENT);
}

static uint32_t index_of(const struct finder *finder, const struct site *site)
{
	return finder->code.symbols == &finder->symbols ?
		       (uint32_t)COUNT_BELOW(&finder->symbols.functions, site->function) :
		       site->function_index;
}

/* A call may end in code that has no symbol, though it is never traced itself. */
static void add_unlisted_functions(struct finder *finder)
{
	const elf_function_vec *unlisted = finder->plan->arch->unlisted_functions(finder->study);
	const struct elf_symbols *listed = finder->code.symbols;

	finder->symbols = *listed;
	finder->symbols.functions = (__typeof__(listed->functions)){ 0 };
	VEC_APPEND(&finder->symbols.functions, listed->functions.items, listed->functions.count);
	VEC_APPEND(&finder->symbols.functions, unlisted->items, unlisted->count);
	SORT_BY_ADDRESS(&finder->symbols.functions);
	finder->code.symbols = &finder->symbols;
}

static void start_from_sites(struct finder *finder)
{
	VEC_FOR_EACH (site, &finder->list->sites) {
		size_t count = 0;
		const struct redirect *jumps =
			site->kind == SITE_GOT ?
				site_list_redirects(finder->list, site->address, &count) :
				NULL;

		for (size_t i = 0; i < count; i++)
			map_at(&finder->hooked_jumps, jumps[i].address);
		if (site->kind == SITE_PLT)
			map_at(&finder->hooked_jumps, site->function);
		if (has_exits(site) && !finder->flags[index_of(finder, site)]) {
			finder->flags[index_of(finder, site)] = IS_HOOKED | IS_QUEUED;
			VEC_PUSH(&finder->queue, index_of(finder, site));
		}
	}
}

/* Notes the functions in which a call of the export starts. */
static void start_from_export(struct finder *finder, const struct elf_export *export)
{
	const struct elf_function *function = elf_symbols_at(finder->code.symbols, export->address);
	AUTO_VEC u64_vec choices = { 0 };
	AUTO_VEC u32_vec starts = { 0 };

	if (function && export->is_resolver) {
		finder->plan->arch->find_taken_addresses(finder->study, function, &choices);
		watch_starts(finder, &choices, &starts);
	} else if (function && !exception_traits(export->name)) {
		VEC_PUSH(&starts, watch(finder, export->address));
	}
	VEC_FOR_EACH (start, &starts)
		VEC_PUSH(&finder->export_starts, { export->address, *start });
}

static void drop_unplanned_exits(struct finder *finder)
{
	struct site_list *list = finder->list;
	size_t kept = 0;

	VEC_FOR_EACH (exit, &list->exits) {
		if (exit->is_planned)
			list->exits.items[kept++] = *exit;
		else
			finder->flags[COUNT_UP_TO(&finder->code.symbols->functions, exit->address) -
				      1] |= HAS_UNSEEN_EXIT;
	}
	list->exits.count = kept;
}

static void pass_flags_back(struct finder *finder)
{
	SORT_BY_ADDRESS(&finder->jumps);
	finder->queue.count = 0;
	VEC_FOR_EACH (jump, &finder->jumps) {
		if (jump == finder->jumps.items || jump[-1].to != jump->to)
			VEC_PUSH(&finder->queue, (uint32_t)jump->to);
	}
	while (finder->queue.count) {
		uint64_t to = VEC_POP(&finder->queue);

		for (size_t i = COUNT_BELOW(&finder->jumps, to);
		     i < finder->jumps.count && finder->jumps.items[i].to == to; i++) {
			uint64_t from = finder->jumps.items[i].from;
			uint8_t gained = finder->flags[to] & INHERITED_FLAGS & ~finder->flags[from];

			finder->flags[from] |= gained;
			if (gained)
				VEC_PUSH(&finder->queue, (uint32_t)from);
		}
	}
}

static void give_traits(struct finder *finder)
{
	bool sees_taken = finder->is_small;

	VEC_FOR_EACH (function, &finder->taken)
		sees_taken &= (finder->flags[*function] & (IS_HOOKED | HAS_UNSEEN_EXIT)) !=
			      HAS_UNSEEN_EXIT;
	VEC_FOR_EACH (site, &finder->list->sites) {
		if (!has_exits(site))
			continue;
		uint8_t flags = finder->flags[index_of(finder, site)];

		if (!(flags & (HAS_UNSEEN_EXIT | LEAVES_UNSEEN)))
			site->traits |= SITE_HAS_SURE_EXIT;
		if (flags & MAKES_TAIL_CALLS)
			site->traits |= SITE_MAKES_TAIL_CALLS;
		if (sees_taken && !(flags & HAS_UNSEEN_EXIT))
			site->traits |= SITE_WATCHES_TARGETS;
	}
}

static void list_exports_and_imports(struct finder *finder)
{
	struct analysis *analysis = &finder->plan->analysis;
	bool is_sure = true;

	SORT_BY_ADDRESS(&finder->export_starts);
	VEC_FOR_EACH (start, &finder->export_starts) {
		is_sure &= !(finder->flags[start->function] & (HAS_UNSEEN_EXIT | JUMPS_ANYWHERE));
		if (start != &VEC_LAST(&finder->export_starts) &&
		    start[1].address == start->address)
			continue;
		if (is_sure)
			VEC_PUSH(&analysis->sure_exports, start->address);
		is_sure = true;
	}
	for (uint32_t i = 0; i < finder->code.dynamic->imports.count; i++) {
		if (finder->is_awaited[i])
			VEC_PUSH(&analysis->awaited_imports, i);
	}
}

static void finder_free(struct finder *finder)
{
	free(finder->flags);
	free(finder->is_awaited);
	VEC_FREE(&finder->symbols.functions);
	VEC_FREE(&finder->taken);
	VEC_FREE(&finder->queue);
	VEC_FREE(&finder->jumps);
	VEC_FREE(&finder->export_starts);
	VEC_FREE(&finder->plt_entries);
	map_free(&finder->hooked_jumps);
	string_map_free(&finder->own_exports);
}

void module_analyse_exits(struct module_plan *plan, struct code_study *study,
			  const struct study_request *request, struct address_range reach)
{
	const struct plan_options *options = &plan->planner->options;
	struct finder finder = {
		.plan = plan,
		.code = module_code(plan),
		.study = study,
		.request = request,
		.reach = reach,
		.list = &plan->analysis.list,
		.captures = options->auto_args ||
			    (options->rules && capture_rules_exist(options->rules)),
		/* libmcount takes the addresses of its hooks. */
		.is_small = module_code_size(plan) < LARGE_CODE &&
			    !library_is_never_hooked(module_library_name(plan)),
		.is_awaited = NEW_ARRAY(bool, plan->dynamic->imports.count),
	};
	AUTO_VEC way_out_vec ways = { 0 };

	if (plan->arch->unlisted_functions)
		add_unlisted_functions(&finder);
	finder.flags = NEW_ARRAY(uint8_t, finder.code.symbols->functions.count);
	plan->arch->find_plt_entries(&finder.code, &finder.plt_entries);
	SORT_BY_ADDRESS(&finder.plt_entries);
	start_from_sites(&finder);
	VEC_FOR_EACH (export, &plan->exports)
		start_from_export(&finder, export);
	for (size_t i = 0; i < finder.queue.count; i++)
		examine(&finder, finder.queue.items[i], &ways);
	SORT_BY_ADDRESS(&finder.list->exits);
	plan->arch->plan_exits(study, finder.list);
	drop_unplanned_exits(&finder);
	pass_flags_back(&finder);
	give_traits(&finder);
	list_exports_and_imports(&finder);
	finder_free(&finder);
}
