#include "utils/view/html/changes.h"

#include <math.h>

#include "utils/trace/names.h"
#include "utils/view/html/flame.h"

/* A row takes its label from the last recording that ran it, and there from its costliest function.
 */
static uint32_t *label_rows(const struct html_comparison *source, struct labels *labels,
			    uint32_t root)
{
	const struct run_comparison *comparison = source->comparison;
	size_t rows = comparison->functions.count;
	uint32_t *label_of = NEW_ARRAY(uint32_t, rows + 1);
	for (size_t row = 0; row <= rows; row++)
		label_of[row] = root;
	for (size_t input = comparison->inputs.count; input--;) {
		const struct catalog *catalog = comparison->inputs.items[input].profile->catalog;
		AUTO(names_free) struct names *names = names_new(catalog, source->demangle);
		for (uint32_t function = 0; function < catalog->functions.count; function++) {
			uint32_t row = comparison->join.row_of.items[input][function];
			if (row >= rows || label_of[row] != root)
				continue;
			const struct compared_function *compared =
				&comparison->functions.items[row];
			bool is_new = input == comparison_baselines(comparison);
			if (is_new && function != compared->new_function)
				continue;
			label_of[row] = labels_add_function(labels, names_function(names, function),
							    catalog, function);
		}
	}
	return label_of;
}

static byte_vec pack_functions(const struct run_comparison *comparison, const uint32_t *label_of)
{
	struct pack pack = { 0 };
	struct pack_column *function = pack_numbers(&pack, "function");
	struct pack_column *before = pack_numbers(&pack, "before"),
			   *after = pack_numbers(&pack, "after");
	struct pack_column *noise = pack_numbers(&pack, "noise");
	struct pack_column *calls_before = pack_numbers(&pack, "callsBefore");
	struct pack_column *calls_after = pack_numbers(&pack, "callsAfter");
	struct pack_column *has_new_code = pack_numbers(&pack, "hasNewCode");
	for (size_t row = 0; row < comparison->functions.count; row++) {
		const struct compared_function *compared = &comparison->functions.items[row];
		pack_put(function, label_of[row]);
		pack_put_rounded(before, compared->cost.before);
		pack_put_rounded(after, compared->cost.after);
		pack_put_rounded(noise, compared->cost.noise);
		pack_put_rounded(calls_before, compared->calls.before);
		pack_put_rounded(calls_after, compared->calls.after);
		pack_put(has_new_code, compared->code == CODE_CHANGED);
	}
	return pack_finish(&pack);
}

json_t *changes_json(const struct html_comparison *source, struct labels *labels, uint32_t root,
		     struct pack_list *packs)
{
	const struct run_comparison *comparison = source->comparison;
	AUTO_FREE uint32_t *label_of = label_rows(source, labels, root);
	AUTO_PATHS struct compared_paths paths = compared_paths_new(comparison);
	json_t *causes = json_array();
	VEC_FOR_EACH (cause, source->causes)
		json_array_append_new(
			causes,
			json_pack(
				"{sI sf}", "function",
				(json_int_t)label_of[cause->function - comparison->functions.items],
				"blame", round(cause->function->blame)));
	json_t *functions = pack_list_add(packs, pack_functions(comparison, label_of));
	json_t *frames = pack_list_add(
		packs, flame_pack_changes(&paths, label_of, comparison->functions.count + 1));
	return json_pack("{sb ss ss sb so so so}", "hasOwnTimes",
			 (VEC_LAST(&comparison->inputs).profile->contents & PROFILE_OWN_TIMES) != 0,
			 "metric", metric_name(comparison->metric), "text", source->text,
			 "hasPaths", paths.are_recorded, "causes", causes, "functions", functions,
			 "frames", frames);
}
