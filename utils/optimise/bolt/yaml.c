/*
 * BOLT's YAML. Its hashes come from LLVM's opcode names and cannot be computed here, so they are
 * passed on from a BAT note or a YAML input, or left 0. A function without trustworthy blocks takes
 * the offset-free form: BOLT calls it stale, but orders functions by its calls.
 */
#include <inttypes.h>

#include "utils/base/text.h"
#include "utils/optimise/bolt/bolt.h"
#include "utils/profile/files/files.h"

struct yaml_writer {
	FILE *out;
	const struct counts *counts;
	uint32_t *ids; /* by function; 0 for one that is not listed */
	enum detail detail;
	bool has_hashes;
};

/* What is left to write of a function's lists, which are all in the order of offsets. */
struct remainder {
	const struct function_counts *function;
	size_t block;
	size_t call;
	size_t edge;
};

static void write_quoted(FILE *out, const char *text)
{
	putc('\'', out);
	for (; *text; text++) {
		if (*text == '\'')
			putc('\'', out);
		putc(*text, out);
	}
	putc('\'', out);
}

static bool has_blocks(const struct yaml_writer *writer, const struct function_counts *function)
{
	if (!function->bolt_block_count || !function->blocks.count)
		return false;
	if (writer->has_hashes)
		return function->bolt_hash;
	return function->detail >= DETAIL_BLOCKS && function->detail == writer->detail;
}

static void end_link(FILE *out, uint64_t count, uint64_t mispredictions)
{
	fprintf(out, ", cnt: %" PRIu64, count);
	if (mispredictions)
		fprintf(out, ", mis: %" PRIu64, mispredictions);
	fputs(" }\n", out);
}

static void write_call(const struct yaml_writer *writer, const struct call_count *call,
		       uint32_t offset, bool is_first)
{
	fprintf(writer->out, "%s          - { off: 0x%" PRIX32 ", fid: %" PRIu32,
		is_first ? "        calls:\n" : "", offset,
		call->callee == NO_INDEX ? 0 : writer->ids[call->callee]);
	end_link(writer->out, call->count, call->mispredictions);
}

static void write_offset_free(const struct yaml_writer *writer, struct function_counts *function)
{
	bool is_first = true;

	VEC_FOR_EACH (call, &function->calls)
		call->entry = call->is_jump = 0;
	function_counts_demote(function, DETAIL_GRAPH);
	fprintf(writer->out,
		"    blocks:\n      - bid: 0\n        insns: 0\n        exec: %" PRIu64 "\n",
		function->entries);
	VEC_FOR_EACH (call, &function->calls) {
		if (call->callee != NO_INDEX && writer->ids[call->callee]) {
			write_call(writer, call, 0, is_first);
			is_first = false;
		}
	}
}

/* The number of the block that starts at `offset`, or NO_BLOCK. */
static uint32_t number_at(const struct function_counts *function, uint32_t offset)
{
	/* YAML input need not list a block that it names as a successor. */
	if (function->has_numbers_for_offsets)
		return (offset - NUMBERED_BLOCKS_START) /
		       numbered_block_size(function->bolt_block_count);

	const struct block_count *block = function_counts_block_at(function, offset);

	return block && !block_continues(function, block) ? block->bolt_number : NO_BLOCK;
}

static void write_successors(const struct yaml_writer *writer, struct remainder *left, uint32_t end)
{
	const edge_count_vec *edges = &left->function->edges;
	struct function_counts by_number = { 0 };

	for (; left->edge < edges->count && edges->items[left->edge].from < end; left->edge++) {
		struct edge_count edge = edges->items[left->edge];

		edge.from = 0;
		edge.to = number_at(left->function, edge.to);
		if (edge.to != NO_BLOCK && writer->detail != DETAIL_BLOCKS)
			VEC_PUSH(&by_number.edges, edge);
	}
	function_counts_tidy(&by_number);
	if (by_number.edges.count)
		fputs("        succ:\n", writer->out);
	VEC_FOR_EACH (edge, &by_number.edges) {
		fprintf(writer->out, "          - { bid: %" PRIu32, edge->to);
		end_link(writer->out, edge->count, edge->mispredictions);
	}
	VEC_FREE(&by_number.edges);
}

/* Joins the pieces that BOLT sees as one block. */
static struct block_count next_block(struct remainder *left)
{
	const block_count_vec *blocks = &left->function->blocks;
	struct block_count block = blocks->items[left->block++];

	for (; left->block < blocks->count &&
	       block_continues(left->function, &blocks->items[left->block]);
	     left->block++) {
		block.size += blocks->items[left->block].size;
		block.instructions += blocks->items[left->block].instructions;
		block.count = MAX(block.count, blocks->items[left->block].count);
	}
	return block;
}

static void write_blocks(const struct yaml_writer *writer, const struct function_counts *function)
{
	struct remainder left = { .function = function };

	fputs("    blocks:\n", writer->out);
	while (left.block < function->blocks.count) {
		struct block_count block = next_block(&left);
		uint32_t end = block.offset + block.size;
		const struct call_count *calls = function->calls.items;
		size_t first_call = left.call;

		while (left.call < function->calls.count && calls[left.call].offset < end)
			left.call++;

		bool has_edges = left.edge < function->edges.count &&
				 function->edges.items[left.edge].from < end;

		/* A cold block is still worth its hash, when the profile is matched to new code. */
		if (!block.count && !block.bolt_hash && block.bolt_number &&
		    left.call == first_call && !has_edges)
			continue;
		fprintf(writer->out, "      - bid: %" PRIu32 "\n        insns: %" PRIu32 "\n",
			block.bolt_number, block.instructions);
		if (block.bolt_hash)
			fprintf(writer->out, "        hash: 0x%" PRIX64 "\n", block.bolt_hash);
		if (block.count)
			fprintf(writer->out, "        %s: %" PRIu64 "\n",
				writer->detail == DETAIL_BLOCKS ? "events" : "exec", block.count);
		for (size_t i = first_call; i < left.call; i++)
			write_call(writer, &calls[i], calls[i].offset - block.offset,
				   i == first_call);
		write_successors(writer, &left, end);
	}
}

static void write_function(const struct yaml_writer *writer, uint32_t index)
{
	struct function_counts *function = writer->counts->functions.items[index];
	bool with_blocks = has_blocks(writer, function);

	fputs("  - name: ", writer->out);
	write_quoted(writer->out, function->bolt_name);
	fprintf(writer->out,
		"\n    fid: %" PRIu32 "\n    hash: 0x%" PRIX64 "\n    exec: %" PRIu64
		"\n    nblocks: %" PRIu32 "\n",
		writer->ids[index], with_blocks ? function->bolt_hash : 0, function->entries,
		with_blocks ? function->bolt_block_count : 0);
	if (with_blocks)
		write_blocks(writer, function);
	else
		write_offset_free(writer, function);
}

static void write_header(const struct yaml_writer *writer, const char *binary_name)
{
	static const char *const events[] = {
		[SAMPLED_NOTHING] = "", [SAMPLED_BRANCHES] = "branches", [SAMPLED_CYCLES] = "cycles"
	};
	const struct counts *counts = writer->counts;
	bool has_samples = writer->detail == DETAIL_BLOCKS;
	AUTO_FREE char *name = text_for_terminal(binary_name);

	fputs("---\nheader:\n  profile-version: 1\n  binary-name: ", writer->out);
	write_quoted(writer->out, name);
	fprintf(writer->out,
		"\n  profile-flags: [ %s ]\n  profile-origin: tracer\n  profile-events: '%s'\n  dfs-order: %s\n  hash-func: %s\nfunctions:\n",
		has_samples ? "sample" : "lbr",
		events[has_samples ? counts->sampled_event : SAMPLED_NOTHING],
		counts->bolt_style & BOLT_STYLE_DFS_ORDER ? "true" : "false",
		counts->bolt_style & BOLT_STYLE_STD_HASH ? "std-hash" : "xxh3");
}

static void advise(struct export_job *job, const struct yaml_writer *writer, size_t with_blocks,
		   size_t listed)
{
	bool has_block_counts = with_blocks && writer->detail >= DETAIL_BLOCKS;
	const char *flags = "";

	if (with_blocks < listed)
		job_advise(
			job,
			"%zu of %zu functions are offset-free: BOLT calls them stale yet orders functions by their calls, so do not pass -stale-threshold",
			listed - with_blocks, listed);
	if (has_block_counts && writer->has_hashes)
		flags = " -infer-stale-profile";
	else if (has_block_counts)
		flags = " -profile-ignore-hash";
	if (has_block_counts && !writer->has_hashes)
		job_advise(
			job,
			"the profile has no hashes, so -infer-stale-profile is not safe with it; for hashes, record a binary that BOLT wrote with -enable-bat");
	bolt_advise(job, flags, has_block_counts);
}

struct error *write_bolt_yaml(struct export_job *job)
{
	TRY(job_count(job));
	TRY(job_carry(job, &(struct carry_policy){ DETAIL_GRAPH, .names_suffice = true,
						   .trusts_bolt_hashes = true }));

	const struct counts *counts = job->counts;
	const struct binary *binary = job->target ?: job->traced;
	AUTO_FREE uint32_t *ids = NEW_ARRAY(uint32_t, counts->functions.count);
	struct yaml_writer writer = { job->out, counts, ids, counts_detail(counts), false };
	size_t listed = 0, with_blocks = 0;

	for (uint32_t i = 0; i < counts->functions.count; i++) {
		if (bolt_lists(counts->functions.items[i])) {
			ids[i] = ++listed;
			writer.has_hashes |= counts->functions.items[i]->bolt_hash != 0;
		}
	}
	if (!listed)
		return job_is_empty(job);
	for (uint32_t i = 0; i < counts->functions.count; i++)
		with_blocks += ids[i] && has_blocks(&writer, counts->functions.items[i]);
	if (!with_blocks && writer.detail == DETAIL_BLOCKS)
		return job_require_binary(job) ?: job_is_empty(job);
	write_header(&writer, binary ? binary->path : "");
	for (uint32_t i = 0; i < counts->functions.count; i++)
		if (ids[i])
			write_function(&writer, i);
	fputs("...\n", job->out);
	advise(job, &writer, with_blocks, listed);
	return NULL;
}
