/* fdata in its branch form: a line for each call, jump and fall-through. */
#include <inttypes.h>

#include "utils/optimise/bolt/bolt.h"
#include "utils/profile/count.h"

struct fdata_writer {
	FILE *out;
	const struct counts *counts;
	struct map explained; /* by function and offset: what the written calls bring in */
};

static void write_line(FILE *out, const struct function_counts *from, uint32_t from_offset,
		       const struct function_counts *to, uint32_t to_offset, uint64_t count,
		       uint64_t mispredictions)
{
	if (!count)
		return;
	bolt_write_place(out, from, from_offset);
	putc(' ', out);
	bolt_write_place(out, to, to_offset);
	fprintf(out, " %" PRIu64 " %" PRIu64 "\n", mispredictions, count);
}

/* A line that ended in a function that is left out would give BOLT a profile for it. */
static const struct function_counts *listed_callee(const struct counts *counts,
						   const struct call_count *call)
{
	const struct function_counts *callee =
		call->callee == NO_INDEX ? NULL : counts->functions.items[call->callee];

	return callee && callee->bolt_name && (callee->is_import || bolt_lists(callee)) ? callee :
											  NULL;
}

static void write_calls(struct fdata_writer *writer, const struct function_counts *function)
{
	VEC_FOR_EACH (call, &function->calls) {
		const struct function_counts *callee = listed_callee(writer->counts, call);

		if (call->offset == NO_OFFSET)
			continue;
		write_line(writer->out, function, call->offset, callee, call->entry, call->count,
			   call->mispredictions);
		if (callee)
			count_add(map_at(&writer->explained, map_pair(call->callee, call->entry)),
				  call->count);
	}
}

static void write_edges(struct fdata_writer *writer, uint32_t index)
{
	const struct function_counts *function = writer->counts->functions.items[index];

	VEC_FOR_EACH (edge, &function->edges) {
		const struct block_count *to = function_counts_block_at(function, edge->to);

		if (to && block_continues(function, to))
			continue;
		write_line(writer->out, function, edge->from, function, edge->to, edge->count,
			   edge->mispredictions);
		if (to && to->is_landing_pad)
			count_add(map_at(&writer->explained, map_pair(index, edge->to)),
				  edge->count);
	}
}

static void write_inflow(struct fdata_writer *writer, uint32_t index, uint32_t offset,
			 uint64_t count)
{
	uint64_t *explained = map_at(&writer->explained, map_pair(index, offset));

	if (count > *explained) {
		write_line(writer->out, NULL, 0, writer->counts->functions.items[index], offset,
			   count - *explained, 0);
		*explained = count;
	}
}

/* What came from other modules, from functions that are left out, and from the unwinder. */
static void write_inflows(struct fdata_writer *writer, uint32_t index)
{
	const struct function_counts *function = writer->counts->functions.items[index];

	write_inflow(writer, index, 0, function->entries);
	VEC_FOR_EACH (inflow, &function->inflows)
		write_inflow(writer, index, inflow->offset, inflow->count);
	VEC_FOR_EACH (block, &function->blocks)
		if (block->is_landing_pad && function->detail == DETAIL_EDGES)
			write_inflow(writer, index, block->offset, block->count);
}

struct error *write_fdata(struct export_job *job)
{
	TRY(bolt_prepare_offsets(job));

	const struct counts *counts = job->counts;
	struct fdata_writer writer = { job->out, counts, { 0 } };
	enum detail detail = counts_detail(counts);

	if (detail == DETAIL_BLOCKS)
		return error_new(
			"the input counts blocks but not the branches between them; use --format fdata-nolbr");
	if (counts->is_translated)
		fputs("boltedcollection\n", job->out);
	for (uint32_t i = 0; i < counts->functions.count; i++) {
		if (bolt_lists(counts->functions.items[i])) {
			write_edges(&writer, i);
			write_calls(&writer, counts->functions.items[i]);
		}
	}
	for (uint32_t i = 0; i < counts->functions.count; i++)
		if (bolt_lists(counts->functions.items[i]))
			write_inflows(&writer, i);
	map_free(&writer.explained);
	bolt_advise(job, "", detail == DETAIL_EDGES);
	return NULL;
}
