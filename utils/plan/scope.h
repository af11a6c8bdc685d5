/* Which programs are traced, which modules are patched unasked, and advice on the others. */
#pragma once

#include <sys/stat.h>

#include "utils/plan/module_plan.h"

struct planner;

/* False if --exe leaves it out. */
bool planner_wants_program(const struct planner *planner, const char *path,
			   const char *name_as_run);

/* The rest is for utils/plan only. */
bool scope_may_patch_unasked(const struct planner *planner);
/* Completes the role of a program, whose file has that status. Its libraries inherit the role. */
void scope_place_program(struct module_plan *program, const struct stat *status);
/* For a library with no hooks, in a program that is patched unasked. */
bool scope_takes_library(const struct module_plan *library);
/* For a large one that is not taken. */
void scope_advise_on_library(const struct module_plan *library);
/* At the end: names the program that a launcher may have left the work to. */
void scope_advise_on_programs(const struct planner *planner);
/* Call it once for each module of a program, itself included. */
void scope_count_module(struct module_plan *program, const struct module_plan *module);
