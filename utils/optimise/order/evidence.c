#include "utils/optimise/order/evidence.h"

struct match_share order_file_known_names(const struct order_file *file)
{
	struct match_share share = { .total = file->entries.count };

	VEC_FOR_EACH (entry, &file->entries)
		share.matched += entry->functions.count > 0;
	return share;
}

placement order_file_placement(const struct order_file *file, const struct build *build)
{
	placement listed = { 0 };

	VEC_FOR_EACH (entry, &file->entries)
		VEC_FOR_EACH (index, &entry->functions)
			VEC_PUSH(&listed,
				 unit_of_function(build, &build->symbols->functions.items[*index]));
	return listed;
}

struct order_score order_file_score(const struct order_file *file, const struct workload *workload)
{
	AUTO_FREE bool *is_listed = NEW_ARRAY(bool, workload->units.count);
	AUTO_VEC placement listed = order_file_placement(file, workload->build);
	struct order_score score = { .names = order_file_known_names(file) };

	VEC_FOR_EACH (function, &listed) {
		uint32_t unit = workload_unit_at(workload, function->address);

		if (unit != NO_INDEX)
			is_listed[unit] = true;
	}
	for (size_t i = 0; i < workload->units.count; i++) {
		match_share_add(&score.functions, 1, is_listed[i]);
		match_share_add(&score.calls, MAX(workload->units.items[i].calls, 1), is_listed[i]);
	}
	score.footprint = footprint_with(workload, &listed);
	return score;
}
