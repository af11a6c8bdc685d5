/* Applies -P, -U and --exe, and the filter's exclusions, to programs and functions. */
#pragma once

#include "utils/plan/module.h"

struct patch_selection;

struct patch_selection *patch_selection_new(const struct plan_options *options);
void patch_selection_free(struct patch_selection *selection);

bool patch_selection_has_patches(const struct patch_selection *selection);
/* Whether --exe takes the program that has this file name. */
bool patch_selection_takes_program(const struct patch_selection *selection, const char *name);
/* With `patches_all`, as if the first option were `-P .` for this module. */
struct choices patch_selection_choose(const struct patch_selection *selection,
				      const struct module_plan *plan, bool patches_all,
				      bool traces_library_calls);
/* With -finstrument-functions, appends the functions that have to be seen while tracing is off. */
void module_plan_paired_triggers(const struct module_plan *plan, u64_vec *addresses);
void patch_selection_warn_unmatched(const struct patch_selection *selection,
				    const struct planner *planner);
