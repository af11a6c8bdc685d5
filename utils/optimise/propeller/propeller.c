/* Propeller's two files: the clusters of hot blocks for clang, and the symbol order for lld. */
#include <inttypes.h>

#include "utils/base/by_address.h"
#include "utils/base/log.h"
#include "utils/base/text.h"
#include "utils/elf/dwarf/inline_frames.h"
#include "utils/optimise/job.h"
#include "utils/optimise/order/algorithms.h"
#include "utils/optimise/propeller/clusters.h"

struct propeller_writer {
	struct export_job *job;
	struct binary *binary;
	cluster_vec clusters; /* one that could not be written loses its ids */
	struct inline_index *lines; /* loaded for the first namesake */
	struct string_map written; /* clang refuses a function that is named twice */
	size_t listed;
	size_t namesakes_left_out;
	bool names_sources;
};

/* The source file that tells a static from its namesakes: "" if it has none, NULL if unknown. */
static const char *qualifier_of(struct propeller_writer *writer, const struct elf_function *code)
{
	if (!build_name_is_shared(writer->binary->build, code->aliases))
		return "";
	/* Elsewhere clang matches no function by its source. */
	if (writer->binary->build->file->machine != EM_X86_64)
		return NULL;
	if (!writer->lines)
		writer->lines = inline_index_new(binary_debug_file(writer->binary));

	const char *source = writer->lines ? inline_unit_name(writer->lines, code->address) : NULL;

	return source && name_is_plain(source) ? source : NULL;
}

static bool write_cluster(struct propeller_writer *writer, const struct cluster *cluster)
{
	const struct elf_function *code =
		elf_symbols_at(writer->binary->code.symbols, cluster->address);
	FILE *out = writer->job->out;

	if (!code || !name_is_plain(code->name) || !cluster->ids.count || cluster->ids.items[0])
		return false;

	const char *source = qualifier_of(writer, code);
	AUTO_FREE char *key = format_string("%s %s", code->name, source ?: "");

	if (!source || string_map_at(&writer->written, key)->value++) {
		writer->namesakes_left_out++;
		return false;
	}
	if (*source)
		fprintf(out, "m %s\n", source);
	writer->names_sources |= *source != '\0';
	putc('f', out);
	for (uint32_t i = 0; i < code->alias_count; i++)
		if (name_is_plain(code->aliases[i].name) &&
		    (!i || !build_name_is_shared(writer->binary->build, &code->aliases[i])))
			fprintf(out, " %s", code->aliases[i].name);
	fputs("\nc", out);
	VEC_FOR_EACH (id, &cluster->ids)
		fprintf(out, " %" PRIu32, *id);
	putc('\n', out);
	return true;
}

static const struct cluster *cluster_at(const struct propeller_writer *writer, uint64_t address)
{
	const struct cluster *cluster = LAST_UP_TO(&writer->clusters, address);

	return cluster && cluster->address == address && cluster->ids.count ? cluster : NULL;
}

static void add_units(const struct propeller_writer *writer, struct workload *workload)
{
	VEC_FOR_EACH (function, &writer->job->counts->functions) {
		const struct elf_function *code = (*function)->code;

		if (!code || !function_counts_ran(*function) || !name_is_plain(code->name) ||
		    elf_name_is_fragment(code->name))
			continue;

		const struct cluster *cluster = cluster_at(writer, code->address);
		struct unit unit = unit_of_function(writer->binary->build, code);

		unit.calls = MAX((*function)->entries, 1);
		if (cluster)
			unit.size = MAX(cluster->size, 1);
		VEC_PUSH(&workload->units, unit);
	}
	SORT_BY_ADDRESS(&workload->units);
}

/* A library calls its own exported functions through the PLT. */
static const struct elf_function *definition_of(const struct build *build, const char *import)
{
	for (const struct elf_symbol *symbol = NULL;
	     (symbol = elf_name_index_find(build->names, import, symbol));) {
		if (symbol->binding != STB_LOCAL)
			return elf_symbols_at(build->symbols, symbol->address);
	}
	return NULL;
}

static uint32_t unit_of(const struct workload *workload, const struct counts *counts,
			uint32_t index)
{
	if (index == NO_INDEX)
		return NO_INDEX;

	const struct function_counts *function = counts->functions.items[index];
	const struct elf_function *code =
		function->is_import ? definition_of(counts->binary->build, function->name) :
				      function->code;

	return code ? workload_unit_at(workload, code->address) : NO_INDEX;
}

/* Once the blocks have moved, a call is as likely to be anywhere, so each stands in the middle. */
static void add_calls(const struct counts *counts, struct workload *workload)
{
	for (uint32_t i = 0; i < counts->functions.count; i++) {
		uint32_t caller = unit_of(workload, counts, i);

		VEC_FOR_EACH (call, &counts->functions.items[i]->calls) {
			uint32_t callee = unit_of(workload, counts, call->callee);

			if (caller != NO_INDEX && callee != NO_INDEX && caller != callee)
				VEC_PUSH(&workload->calls,
					 (struct unit_call){ caller, callee,
							     workload->units.items[caller].size / 2,
							     call->count });
		}
	}
}

/* The hot parts by cdsort, then the cold parts in the same order. Gives the number of functions. */
static size_t write_symbol_order(const struct propeller_writer *writer, FILE *out)
{
	AUTO(workload_free) struct workload *workload = NEW(struct workload);
	AUTO_STRING_MAP struct string_map hot = { 0 }, cold = { 0 };

	add_units(writer, workload);
	add_calls(writer->job->counts, workload);

	AUTO_VEC u32_vec order = order_by_cdsort(workload);

	VEC_FOR_EACH (index, &order) {
		const struct unit *unit = &workload->units.items[*index];
		const struct cluster *cluster = cluster_at(writer, unit->address);

		string_map_at(&hot, unit->names->name);
		if (cluster && cluster->has_cold_blocks)
			string_map_at(&cold, unit->names->name);
	}
	VEC_FOR_EACH (name, &hot.entries)
		fprintf(out, "%s\n", name->key);
	VEC_FOR_EACH (name, &cold.entries)
		fprintf(out, "%s.cold\n", name->key);
	return hot.entries.count;
}

static void advise(const struct propeller_writer *writer)
{
	struct export_job *job = writer->job;
	const struct optimiser_output *order = &job->request->symbol_order;
	AUTO_FREE char *order_word = order->stream ? text_for_shell(order->path) : NULL;

	if (writer->namesakes_left_out)
		log_warning(
			"left out the blocks of %zu static functions that share a name; build with %s-funique-internal-linkage-names",
			writer->namesakes_left_out,
			writer->binary->build->file->machine == EM_X86_64 ? "-g or " : "");
	if (!writer->listed)
		job_advise(
			job,
			"the profile has calls but no block counts, and splitting by calls is not safe, so there are no clusters and only the symbol order takes effect; for clusters, record with --mode=blocks");
	if (!order_word)
		job_advise(
			job,
			"--symorder FILE also writes the order of the hot and cold parts, for the linker");
	job_advise(
		job,
		"use it with the traced build's flags, less -fbasic-block-address-map, and: clang%s -ffunction-sections -fbasic-block-sections=list=%s -fuse-ld=lld%s%s",
		writer->names_sources ? " -g" : "", job->out_word,
		order_word ? " -Wl,--symbol-ordering-file=" : "", order_word ?: "");
}

static struct error *write_files(struct propeller_writer *writer)
{
	struct export_job *job = writer->job;
	FILE *order = job->request->symbol_order.stream;
	bool has_blocks = counts_detail(job->counts) >= DETAIL_BLOCKS;

	if (has_blocks && !writer->binary->mapped_blocks.count)
		return error_new(
			"%s has no .llvm_bb_addr_map, so there would be no clusters; compile it with clang -fbasic-block-address-map and record again",
			writer->binary->path);
	if (!has_blocks && !order)
		return error_new(
			"the input has calls but no block counts, so there would be no clusters; record a -fbasic-block-address-map build with --mode=blocks, or add --symorder FILE for the function order alone");
	fputs("v1\n", job->out);
	VEC_FOR_EACH (cluster, &writer->clusters) {
		if (write_cluster(writer, cluster))
			writer->listed++;
		else
			VEC_FREE(&cluster->ids);
	}
	if (has_blocks && !writer->listed)
		return error_new(
			"no function that ran in %s has an address map and a name of its own, so there would be no clusters; compile the hot code with -g -fbasic-block-address-map",
			writer->binary->path);
	if (order && !write_symbol_order(writer, order))
		return job_is_empty(job);
	advise(writer);
	return NULL;
}

struct error *write_propeller(struct export_job *job)
{
	struct binary *own = job_own_binary(job);

	TRY(job_require_binary(job));
	if (own)
		TRY(binary_load_address_map(own));
	if (job->target)
		TRY(binary_load_address_map(job->target));
	TRY(job_count(job));

	/* The same code has the same block ids, so the traced binary's map serves for it. */
	struct carry_policy policy = {
		DETAIL_GRAPH,
		.names_suffice = true,
		.only_compares = own && job->target && own->mapped_blocks.count &&
				 !job->target->mapped_blocks.count,
	};

	TRY(job_carry(job, &policy));

	struct propeller_writer writer = { job, job->counts->binary,
					   .clusters = clusters_from_counts(job->counts) };
	struct error *error = write_files(&writer);

	clusters_free(&writer.clusters);
	string_map_free(&writer.written);
	if (writer.lines)
		inline_index_free(writer.lines);
	return error;
}
