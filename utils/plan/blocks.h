/* The plans of --mode=blocks, and the counts that the traced processes have left in them. */
#pragma once

#include "arch/block_counts.h"
#include "utils/plan/planner.h"

/* A module whose blocks are counted. Its counters serve every process that loads it. */
struct block_plan;

/* The planner's modules that have one, so far. Any thread may ask. */
typedef VEC(const struct module_plan *) module_plan_vec;
void planner_counted_modules(struct planner *planner, module_plan_vec *modules);

/*
 * What has been counted up to now, while the processes may still run. Any thread may ask. Gives the
 * number of indirect branches that found no room to be counted.
 */
uint64_t module_plan_count_blocks(const struct module_plan *plan, struct block_counts *counts);
/* The descriptor of the file that the guests count in, or -1 if the module has none. */
int module_plan_counters(const struct module_plan *plan);

/* A call or jump through the PLT or the GOT. Its counter cannot tell where that led. */
struct import_call {
	struct counted_branch branch;
	struct function stub; /* as a trace has the library call, but for `module` */
	bool is_shown; /* as a library call, if it led to no counted function */
};

typedef VEC(struct import_call) import_call_vec;

/* These are in block_imports.c. Strings are the planner's. */
void module_plan_import_calls(const struct module_plan *plan, const struct block_counts *counts,
			      import_call_vec *calls);
void module_plan_exports(const struct module_plan *plan, elf_export_vec *exports);
/* Whether it was linked with the library. */
bool module_plan_needs(const struct module_plan *plan, const struct module_plan *library);
