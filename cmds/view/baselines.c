#include "cmds/view/baselines.h"

#include "cmds/diff/formats.h"
#include "utils/base/log.h"

#define ROWS_IN_TEXT 15

const struct option_spec baseline_rows[] = {
	{ "base", 0, "DIR", option_append, offsetof(struct baseline_options, paths),
	  "compare with this older recording; several give the noise" },
	{ "metric", 0, METRIC_NAMES, parse_metric, offsetof(struct baseline_options, metric),
	  "what to compare (default: instructions if recorded, else calls)" },
	{ 0 },
};

struct error *baselines_compare(const struct baseline_options *options,
				const struct reading_options *reading, struct baselines *out)
{
	enum demangle_mode demangle = reading->selection.filter.style.demangle;
	AUTO_VEC string_vec paths = { 0 };
	VEC_APPEND(&paths, options->paths.items, options->paths.count);
	VEC_PUSH(&paths, reading->inputs.items[0].path);
	struct profile_load_options loading = { .symbol_directory =
							reading->selection.symbol_directory,
						.own_times = options->metric == METRIC_TIME &&
							     reading->selection.times == TIMES_OWN,
						.with_contexts = true };
	TRY(inputs_load(&paths, &loading, &out->inputs));
	TRY(comparison_new(out->inputs.items, out->inputs.count, options->metric, demangle,
			   &out->comparison));
	log_and_free(check_comparable(out->comparison, &paths));
	out->causes = causes_find(out->comparison, MOST_CAUSES, demangle);

	FILE *text = open_memstream(&out->text, &(size_t){ 0 });
	if (text)
		diff_write_prose(
			&(struct diff_result){ out->comparison, out->causes, ROWS_IN_TEXT, -1 },
			&(struct prose){ text, false });
	if (!text || fclose(text))
		return error_errno("cannot hold the comparison");
	out->for_page =
		(struct html_comparison){ out->comparison, &out->causes, out->text, demangle };
	return NULL;
}

void baselines_free(struct baselines *baselines)
{
	free(baselines->text);
	causes_free(&baselines->causes);
	if (baselines->comparison)
		comparison_free(baselines->comparison);
	inputs_free(&baselines->inputs);
}
