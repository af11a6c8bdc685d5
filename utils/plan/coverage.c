/* Writes and reads the section that coverage.h describes. */
#include "utils/plan/coverage.h"

#include "utils/base/bytes.h"
#include "utils/base/units.h"

void coverage_encode(const struct module_coverage *module, byte_vec *section)
{
	bytes_put_string(section, module->path);
	bytes_put_uleb(section, module->patched);
	bytes_put_uleb(section, module->total);
	bytes_put_uleb(section, module->unpatched.count);
	VEC_FOR_EACH (function, &module->unpatched) {
		bytes_put_uleb(section, function->address);
		bytes_put_uleb(section, function->size);
		bytes_put_string(section, function->name);
		bytes_put_string(section, function->reason);
	}
}

struct error *coverage_decode(const void *bytes, size_t size, coverage_vec *modules)
{
	struct cursor cursor = cursor_of(bytes, size);

	while (!cursor.failed && cursor_left(&cursor)) {
		struct module_coverage module = { .path = cursor_string(&cursor) };

		module.patched = cursor_uleb(&cursor);
		module.total = cursor_uleb(&cursor);
		for (uint64_t left = cursor_uleb(&cursor); left && !cursor.failed; left--) {
			struct unpatched_function function = { .address = cursor_uleb(&cursor) };

			function.size = cursor_uleb(&cursor);
			function.name = cursor_string(&cursor);
			function.reason = cursor_string(&cursor);
			VEC_PUSH(&module.unpatched, function);
		}
		VEC_PUSH(modules, module);
	}
	return cursor.failed ? error_new("the list of patched functions is damaged") : NULL;
}

void coverage_free(coverage_vec *modules)
{
	VEC_FOR_EACH (module, modules)
		VEC_FREE(&module->unpatched);
	VEC_FREE(modules);
}

char *coverage_text(uint64_t patched, uint64_t total)
{
	/* Rounded down, so that 100% means all. */
	uint64_t per_mille = total ? MIN(patched, total) * 1000 / total : 0;

	return format_string("%s of %s functions (%.1f%%)", count_text(patched).text,
			     count_text(total).text, (double)per_mille / 10);
}
