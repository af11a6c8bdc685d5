#include "utils/trace/source.h"

#include <inttypes.h>

void trace_set_info(struct trace *trace, const char *key, const char *value)
{
	string_map_at(&trace->run_info, key)->value = trace->info_values.count;
	VEC_PUSH(&trace->info_values, catalog_keep_string(trace->catalog, value));
}

void trace_add_gap(struct trace *trace, const char *description)
{
	VEC_PUSH(&trace->gaps, catalog_keep_string(trace->catalog, description));
	if (trace->is_open)
		trace_warn(trace, "%s: %s", trace->path, description);
}

void trace_note_damage(struct trace *trace, const char *file, uint64_t offset)
{
	trace->state = TRACE_CUT;
	if (string_map_at(&trace->damaged_files, file)->value++)
		return;
	AUTO_FREE char *damage = format_string("%s/%s is damaged or cut short at byte %" PRIu64,
					       trace->path, file, offset);

	if (!trace->is_strict)
		trace_warn(trace, "%s; using what is intact", damage);
	else if (!trace->refusal)
		trace->refusal = TAKE(damage);
}

struct error *trace_refuse_damage(const struct trace *trace)
{
	return trace->refusal ? error_as(ERROR_DAMAGED, error_new("%s", trace->refusal)) : NULL;
}
