/*
 * Decides how each module is hooked and writes its plan file (utils/protocol/plan.h). One thread
 * calls these functions.
 */
#pragma once

#include "arch/arch.h"
#include "utils/plan/module_plan.h"
#include "utils/plan/options.h"

struct planner;

struct planner *planner_new(const struct plan_options *options);
void planner_free(struct planner *planner);
/* For -E, before any plan is made. `arch` is that of the program. */
struct error *planner_select_probes(struct planner *planner, const struct arch *arch);
/* That of --with-syms, or NULL. */
const char *planner_symbol_directory(const struct planner *planner);

/*
 * Checks the program that `record` is about to run. Fails, with the remedy, if it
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

/* For the end of a recording: warns of each -P, -U and --exe that matched nothing, or is lacking.
 */
void planner_warn_unmatched(struct planner *planner);
/* Appends the user's own programs, past the first, in which --force has left nothing to hook. */
void planner_list_unseen(const struct planner *planner, string_vec *names);
/* Appends what was patched and what was not, as utils/plan/coverage.h describes. */
void planner_coverage(struct planner *planner, byte_vec *section);
