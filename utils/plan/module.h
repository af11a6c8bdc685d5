/* For utils/plan only: the planner's state, and the steps by which a module's plan is made. */
#pragma once

#include <pthread.h>
#include <sys/stat.h>

#include "arch/arch.h"
#include "utils/elf/dwarf/signature.h"
#include "utils/elf/dwarf/sources.h"
#include "utils/elf/usdt.h"
#include "utils/plan/cache.h"
#include "utils/plan/choices.h"
#include "utils/plan/module_plan.h"
#include "utils/plan/options.h"
#include "utils/trace/trace.h"

#define SMALLEST_PAGE 4096
/* This much code is worth a notice when left out, and a place in the cache when scanned. */
#define LARGE_CODE (4 * MIB)
/* More than a site's thunk and data take, on average, in any port. */
#define AREA_BYTES_PER_SITE 192

struct planner {
	struct plan_options options;
	struct patch_selection *selection;
	struct probe_selection *probes; /* NULL unless planner_select_probes() */
	struct plan_cache *cache; /* opened by the first plan that is worth keeping */
	struct trace *earlier_trace; /* if --with-syms names one */
	struct stat launched; /* the program that planner_check_program() saw */
	const struct module_plan *launched_plan; /* NULL until it has run */
	const struct module_plan *patched_launched; /* the same, if it is patched unasked */
	struct string_map plan_index; /* file, role and awaited exports or program -> plan */
	pthread_mutex_t lock; /* for the next two, which the second thread reads */
	VEC(struct module_plan *) plans;
	struct string_map sure_names; /* export -> whether each of that name has a sure exit */
};

/* What a module is to its process. A file gets a plan for each role that it is seen in. */
struct module_role {
	bool is_executable;
	bool is_ignored;
	bool is_in_patched_program; /* one with no hooks, that is patched unasked */
	bool is_in_system_program; /* such a one, that is the system's */
};

/* The hooks that a compiler gave the module. */
struct module_hooks {
	bool calls_profiler; /* -pg */
	bool calls_instrumenter; /* -finstrument-functions */
	bool has_nops; /* -mnop-mcount */
	bool has_pads; /* -fpatchable-function-entry, XRay */
};

/* A function in the cache, so that a recording which finds it there need not sort the symbols. */
struct stored_function {
	uint64_t address;
	uint64_t name; /* an offset into the file that holds the names, or 0 */
	uint64_t file;
	uint64_t size;
};

/* What studying a module yields. Its arrays hold no pointers, so that the cache can store them. */
struct analysis {
	struct analysis_totals {
		uint64_t code_size;
		uint64_t guessed_area; /* or 0: see module_measure() */
		uint64_t lowest_patch;
		uint64_t highest_patch;
		uint64_t patched_pages;
		uint64_t patched_functions; /* of those with no hook call */
		uint64_t names_are_in_debug_file;
		uint64_t static_functions[STATIC_FUNCTION_LIMIT]; /* their addresses, or 0 */
	} totals;
	struct site_list list;
	u32_vec continuations; /* of the sites, as offsets into the area's code */
	own_code_vec own_code;
	u32_vec awaited_imports; /* those that a traced call may end in */
	u64_vec sure_exports; /* the addresses of the awaited ones whose every exit is seen; sorted
			       */
	/* Only for an analysis from the cache, whose arrays all lie in this mapping. */
	VEC(struct stored_function) functions;
	void *mapping;
	size_t mapping_size;
};

struct plan_link {
	uint64_t area;
	bool has_images;
	int descriptor;
	char *path;
};

/* Loaded when first needed, by either thread. */
struct lazy_tables {
	pthread_mutex_t lock;
	bool has_sought_debug;
	struct elf_file *debug;
	struct elf_frames *frames;
	struct elf_symbols *symbols;
	bool *is_runtime; /* by function, in a static program */
	struct elf_sources *sources;
	bool has_exports;
	struct string_map exports;
};

struct module_plan {
	struct planner *planner;
	struct module_role role;
	struct module module;
	struct module_layout layout;
	struct module_hooks hooks;
	const struct arch *arch; /* NULL for a machine with no port */
	struct elf_file *file;
	struct elf_dynamic *dynamic;
	struct lazy_tables *lazy;
	elf_export_vec
		exports; /* those that traced calls may end in, and that tell of exceptions */
	struct string_map awaited_names; /* of a program: the imports that its modules await */
	uint64_t own_code_size; /* of a program, with its libraries but for the runtimes */
	usdt_probe_vec probes; /* those that are wanted */
	struct analysis analysis;
	struct block_plan *blocks; /* or NULL */
	struct emitter *measured_code; /* for the guessed area, until the first link */
	char *file_stamp; /* differs for another file, or after any change to this one */
	time_t changed_at;
	char *cache_key; /* NULL if the plan is not worth keeping */
	VEC(struct plan_link) links;
};

/* module.c */
struct error *module_plan_open(struct planner *planner, const char *path, struct module_role role,
			       struct module_plan **out);
void module_plan_free(struct module_plan *plan);
DEFINE_AUTO(module_plan_free, struct module_plan *)
/* Its soname, or else its file name. */
const char *module_library_name(const struct module_plan *plan);
uint64_t module_code_size(const struct module_plan *plan);
bool module_is_static(const struct module_plan *plan);
/* Whether a function of module_code() is part of the C or C++ library of a static program. */
bool module_is_runtime(const struct module_plan *plan, const struct elf_function *function);
/* These load what they give. */
const struct elf_file *module_debug_file(const struct module_plan *plan);
struct module_code module_code(const struct module_plan *plan);
/* Where the function is defined; unknown unless the options need that. */
struct source_place module_source(const struct module_plan *plan, uint64_t function);

/* As in struct debug_info. */
uint64_t module_types_stamp(const struct module_plan *plan);
/* False if the module's DWARF does not give it. */
bool module_signature(const struct module_plan *plan, uint64_t function, struct signature *out);
/* For looking further into the types of a signature. */
void module_lock_types(const struct module_plan *plan);
void module_unlock_types(const struct module_plan *plan);
/* Those of the enum of that name, as the function knows it. */
void module_enumerators(const struct module_plan *plan, uint64_t function, const char *name,
			enumerator_vec *out);
const struct site *module_site_at(const struct module_plan *plan, uint64_t continuation);

/* hooks.c */
struct module_hooks module_find_hooks(const struct module_plan *plan);
bool module_has_hooks(const struct module_plan *plan);
/* Calls of the profiler's hooks, or with `instrumenter` those of -finstrument-functions. */
void module_find_hook_calls(const struct module_plan *plan, bool instrumenter,
			    struct site_list *found);
/* Marks, by their index, the functions that start with NOPs meant for patching. */
void module_mark_pads(const struct module_plan *plan, bool *has_pad);

/* awaited.c */
/* Sets the library's `exports`, and gives a hash of them. */
uint64_t module_choose_exports(struct module_plan *library, const struct module_plan *executable);
/* Passes on to the libraries that are loaded later what an analysed module awaits of them. */
void module_await_imports(const struct module_plan *plan, struct module_plan *executable);
/* Tells the planner which of an analysed library's exports have sure exits. */
void module_publish_exports(const struct module_plan *library);

struct address_range {
	uint64_t start, end;
};

/* exits.c: completes the analysis's sorted list, with exits in `reach`. Frees the study. */
void module_analyse_exits(struct module_plan *plan, struct code_study *study,
			  const struct study_request *request, struct address_range reach);

/* analysis.c: fills in the analysis, but for its continuations and the totals that come of
 * emitting. */
void module_analyse(struct module_plan *plan, const struct choices *choices);
void analysis_free(struct analysis *analysis);

/* probe_sites.c */
bool module_needs_system_call_hooks(const struct module_plan *plan);

/* analysis_cache.c */
char *analysis_cache_key(const struct module_plan *plan, const struct choices *choices);
bool analysis_load(struct module_plan *plan);
void analysis_store(const struct module_plan *plan);

/* link.c */
/* Completes a new analysis. */
void module_measure(struct module_plan *plan);
void module_drop_measured_code(struct module_plan *plan);
void module_lay_out(struct module_plan *plan);
uint64_t module_data_size(const struct module_plan *plan);
/* Gives a descriptor, or -1 and errno. */
int plan_memory_file(void);

/* blocks.c */
/* The whole analysis for --mode=blocks. `reasons` is as in struct block_request. */
void module_analyse_blocks(struct module_plan *plan, uint8_t *reasons);
void block_plan_free(struct block_plan *blocks);
uint64_t block_plan_data_size(const struct block_plan *blocks);
void block_plan_emit(struct block_plan *blocks, struct emitter *emitter);
