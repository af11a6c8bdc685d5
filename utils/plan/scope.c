#include "utils/plan/scope.h"

#include "utils/base/text.h"
#include "utils/plan/module.h"

bool planner_wants_program(const struct planner *planner, const char *path, const char *name_as_run)
{
	if (planner->options.patching.programs.count == 0)
		return true;

	AUTO_FREE char *real_path = realpath(path, NULL);
	bool matches_as_run =
		patch_selection_takes_program(planner->selection, text_base_name(name_as_run));

	return patch_selection_takes_program(planner->selection,
					     text_base_name(real_path ? real_path : path)) ||
	       matches_as_run;
}
