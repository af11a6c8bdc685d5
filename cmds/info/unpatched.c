/* What `info` says of patching: the share of functions patched, and the list of the others. */
#include "cmds/info/print.h"

#include <inttypes.h>

#include "utils/base/log.h"
#include "utils/base/text.h"
#include "utils/plan/coverage.h"
#include "utils/trace/names.h"

/* The strings of `modules` point into `section`. */
static struct error *read_coverage(const struct trace *trace, byte_vec *section,
				   coverage_vec *modules)
{
	if (!trace_has_section(trace, COVERAGE_SECTION))
		return NULL;
	TRY(trace_read_section(trace, COVERAGE_SECTION, section));
	return coverage_decode(section->items, section->count, modules);
}

char *info_patched_share(const struct trace *trace)
{
	AUTO_VEC byte_vec section = { 0 };
	AUTO_COVERAGE coverage_vec modules = { 0 };
	struct error *error = read_coverage(trace, &section, &modules);
	uint64_t patched = 0;
	uint64_t total = 0;

	if (error) {
		log_and_free(error);
		return NULL;
	}
	VEC_FOR_EACH (module, &modules) {
		patched += module->patched;
		total += module->total;
	}
	return total ? coverage_text(patched, total) : NULL;
}

static void print_function(const struct unpatched_function *function, enum demangle_mode mode,
			   FILE *out)
{
	AUTO_FREE char *name = function_name_to_show(function->name, function->address, mode);
	AUTO_FREE char *line = format_string("%s  (%s)", name, function->reason);
	AUTO_FREE char *shown = text_for_terminal(line);

	fprintf(out, "%16" PRIx64 " %7" PRIu64 "  %s\n", function->address, function->size, shown);
}

struct error *info_print_unpatched(const struct trace *trace, enum demangle_mode mode, FILE *out)
{
	AUTO_VEC byte_vec section = { 0 };
	AUTO_COVERAGE coverage_vec modules = { 0 };

	TRY(read_coverage(trace, &section, &modules));
	if (modules.count == 0)
		log_notice("this trace lists no patched module");
	VEC_FOR_EACH (module, &modules) {
		AUTO_FREE char *path = text_for_terminal(module->path);
		AUTO_FREE char *share = coverage_text(module->patched, module->total);

		fprintf(out, "# %s: patched %s\n", path, share);
		if (module->unpatched.count)
			fputs("#        ADDRESS    SIZE  FUNCTION  (WHY IT IS LEFT ALONE)\n", out);
		VEC_FOR_EACH (function, &module->unpatched)
			print_function(function, mode, out);
	}
	return NULL;
}
