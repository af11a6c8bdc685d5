/* fdata in its no_lbr form: a line for each block that ran. */
#include <inttypes.h>

#include "utils/optimise/bolt/bolt.h"

/* Without the code, the blocks are the places at which control arrived. */
static void list_blocks_from_edges(struct function_counts *function)
{
	VEC_PUSH(&function->blocks, (struct block_count){ .count = function->entries });
	VEC_FOR_EACH (edge, &function->edges)
		VEC_PUSH(&function->blocks, (struct block_count){ edge->to, .count = edge->count });
	/* Elsewhere these may be returns, which would count a block twice. */
	VEC_FOR_EACH (inflow, &function->inflows)
		if (elf_name_is_fragment(function->name))
			VEC_PUSH(&function->blocks,
				 (struct block_count){ inflow->offset, .count = inflow->count });
	function_counts_tidy(function);
}

/* BOLT sums the lines of a block, so its pieces share one. */
static void write_blocks(FILE *out, const struct function_counts *function)
{
	const struct block_count *end = function->blocks.items + function->blocks.count;

	for (const struct block_count *block = function->blocks.items; block < end;) {
		uint32_t offset = block->offset;
		uint64_t count = 0;

		do
			count = MAX(count, block->count);
		while (++block < end && block_continues(function, block));
		if (count) {
			bolt_write_place(out, function, offset);
			fprintf(out, " %" PRIu64 "\n", count);
		}
	}
}

struct error *write_fdata_nolbr(struct export_job *job)
{
	static const char *const events[] = { [SAMPLED_NOTHING] = "",
					      [SAMPLED_BRANCHES] = " branches:u:",
					      [SAMPLED_CYCLES] = " cycles:u:" };

	TRY(bolt_prepare_offsets(job));

	enum detail detail = counts_detail(job->counts);

	if (detail < DETAIL_BLOCKS && !job->traced)
		TRY(job_require_binary(job));
	fprintf(job->out, "no_lbr%s\n",
		events[detail == DETAIL_BLOCKS ? job->counts->sampled_event : SAMPLED_NOTHING]);
	VEC_FOR_EACH (function, &job->counts->functions) {
		if (!bolt_lists(*function))
			continue;
		if (!(*function)->blocks.count)
			list_blocks_from_edges(*function);
		write_blocks(job->out, *function);
	}
	bolt_advise(job, "", detail >= DETAIL_BLOCKS);
	return NULL;
}
