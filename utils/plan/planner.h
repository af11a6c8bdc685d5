/*
 * Decides how each module is hooked and writes its plan file (utils/protocol/plan.h). One thread
 * calls the planner_*() functions and module_plan_link(). The other module_plan_*() functions only
 * read, and a second thread may call them meanwhile.
 */
#pragma once

#include "utils/trace/filter/rules.h"

/* The value of -P or -U. */
struct patch_argument {
	bool unpatches;
	const char *text;
};

/* As the user gave them. pattern_split() must accept every pattern. */
struct patch_options {
	VEC(struct patch_argument) arguments; /* in order, since the later of two wins */
	string_vec programs; /* --exe */
	const char *symbol_directory; /* --with-syms */
	uint64_t cache_size; /* 0 for the default */
	bool no_cache;
};

enum instrumentation {
	INSTRUMENT_CALLS,
	INSTRUMENT_FIRST_CALLS, /* every site is PLAN_FIRST */
	INSTRUMENT_BLOCKS, /* no sites, but a copy of the code (blocks.h) */
};

/* What these point to must outlive the planner. */
struct plan_options {
	struct patch_options patching;
	const struct filter_rules *rules; /* or NULL; what they hide is not hooked */
	bool wants_sources; /* functions get their source file and line, as they do for -L */
	enum instrumentation instrumentation;
	bool no_libcall;
	bool nest_libcall; /* hook the library calls of libraries too */
	bool estimate_return; /* no exit is hooked */
	bool force; /* accept a program with no hooks, and do not patch it unasked */
	bool auto_args; /* capture the values of every function whose types are known */
};

struct planner;
struct module_plan;

struct planner *planner_new(const struct plan_options *options);
void planner_free(struct planner *planner);

/*
 * Checks the program that `record` is about to run. Fails, with the remedy, if it is static or
 * cannot be traced under the options. Gives its ELF machine, or EM_NONE for a script.
 */
struct error *planner_check_program(struct planner *planner, const char *path, uint16_t *machine);

/*
 * The plan for a library that a process has loaded, made once per file and owned by the planner.
 * `executable` is the plan of that process's main program.
 */
struct error *planner_plan(struct planner *planner, const char *path,
			   struct module_plan *executable, struct module_plan **out);

/* Like planner_plan() for a main program, which --exe also knows by the name that it was run as. */
struct error *planner_plan_program(struct planner *planner, const char *path,
				   const char *name_as_run, struct module_plan **out);
/* Whether --exe leaves out the process that this is a module of. Then nothing is patched. */
bool module_plan_is_ignored(const struct module_plan *plan);

/* For the end of a recording: warns of each -P, -U and --exe that matched nothing, or is lacking.
 */
void planner_warn_unmatched(struct planner *planner);
/* Appends what was patched and what was not, as utils/plan/coverage.h describes. */
void planner_coverage(struct planner *planner, byte_vec *section);

struct module_layout {
	uint64_t start; /* the ELF addresses that the module spans */
	uint64_t end;
	uint64_t area_size; /* 0 if nothing is to be patched */
	uint64_t area_min; /* the area must lie between these ELF addresses, as signed numbers */
	uint64_t area_max;
	/* Try this first: a large plan is quick to link only for a place that it had before. */
	uint64_t area_preferred;
};

const struct module_layout *module_plan_layout(const struct module_plan *plan);
/* Everything but load_bias is filled in. */
const struct module *module_plan_module(const struct module_plan *plan);

/*
 * Links the plan for an area at ELF address `area`, which wraps if it lies below the module, and
 * gives a path by which the guest can open it while the planner lives. `as_images` asks for images
 * even where patches would be cheaper, for a guest that may not write to its code.
 */
struct error *module_plan_link(struct module_plan *plan, uint64_t area, bool as_images,
			       const char **path);

/*
 * These fill in all but `module`, with strings that the planner owns. The first takes a thunk's
 * continuation, as an offset into the area, and the second any ELF address inside the function.
 */
bool module_plan_site_function(const struct module_plan *plan, uint64_t continuation,
			       struct function *out);
bool module_plan_function_at(const struct module_plan *plan, uint64_t address,
			     struct function *out);
/* Its enum site_trait; 0 if there is no such site. */
unsigned module_plan_site_traits(const struct module_plan *plan, uint64_t continuation);
