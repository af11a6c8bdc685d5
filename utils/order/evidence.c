#include "utils/order/evidence.h"

#include "utils/elf/comment.h"

static struct match_share known_names(const struct order_file *file)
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
	struct order_score score = { .names = known_names(file) };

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

struct link_in_run {
	uint32_t function;
	uint32_t previous; /* NO_INDEX at the start */
};

/* The longest rising run that takes at most one function from each entry, by patience sorting. */
static u32_vec longest_rising_run(const struct order_file *file, bool *is_listed, uint64_t *entries)
{
	AUTO_VEC VEC(struct link_in_run) links = { 0 };
	AUTO_VEC u32_vec tails = { 0 }; /* for each length, the link that ends lowest */
	u32_vec run = { 0 };

	VEC_FOR_EACH (entry, &file->entries) {
		bool counts = !entry->functions.count;

		for (size_t i = entry->functions.count; i-- > 0;) {
			uint32_t function = entry->functions.items[i];
			size_t low = 0, high = tails.count;

			if (is_listed[function])
				continue;
			is_listed[function] = counts = true;
			while (low < high) {
				size_t middle = low + (high - low) / 2;

				if (links.items[tails.items[middle]].function < function)
					low = middle + 1;
				else
					high = middle;
			}
			VEC_RESIZE(&tails, MAX(tails.count, low + 1));
			tails.items[low] = links.count;
			VEC_PUSH(&links, { function, low ? tails.items[low - 1] : NO_INDEX });
		}
		*entries += counts;
	}
	for (uint32_t link = tails.count ? VEC_LAST(&tails) : NO_INDEX; link != NO_INDEX;
	     link = links.items[link].previous)
		VEC_PUSH(&run, links.items[link].function);
	return run;
}

static bool are_neighbours(const bool *is_listed, uint32_t high, uint32_t low)
{
	for (uint32_t between = low + 1; between < high; between++)
		if (!is_listed[between])
			return false;
	return true;
}

static const char *linker_mismatch(enum order_syntax syntax, const struct elf_file *file)
{
	bool is_lld =
		elf_comment_mentions(file, "Linker: LLD") || elf_comment_mentions(file, " LLD ");
	bool is_gold = elf_file_section(file, ".note.gnu.gold-version");

	if (elf_is_bolted(file))
		return "BOLT did not apply the file; give it -reorder-functions=user with -function-order";
	if (elf_comment_mentions(file, "mold "))
		return syntax == ORDER_SCRIPT ?
			       NULL :
			       "mold linked it, and takes no order; pre-link with a file of --format ld";
	if (is_gold)
		return syntax == ORDER_SECTIONS ?
			       NULL :
			       "gold linked it, and takes only a list of sections; use --format gold";
	if (is_lld)
		return syntax == ORDER_SECTIONS ?
			       "lld linked it, and takes no list of sections; use --format lld" :
			       NULL;
	return syntax == ORDER_SCRIPT ?
		       NULL :
		       "GNU ld linked it, and takes only a script; use --format ld, or another linker";
}

static const char *likely_reason(const struct order_file *file, const struct build *build,
				 const struct order_verdict *verdict)
{
	uint64_t missing = verdict->names.total - verdict->names.matched;
	const char *mismatch = linker_mismatch(file->syntax, build->file);

	if (2 * missing >= verdict->obeyed.total - verdict->obeyed.matched)
		return "the file names functions that this build lacks; write it again with `tracer order --binary`";
	if (mismatch)
		return mismatch;
	if (elf_file_section(build->file, ".text.hot") ||
	    elf_file_section(build->file, ".text.startup"))
		return "the linker kept .text.hot and its kin apart; drop -z keep-text-section-prefix";
	if (file->syntax == ORDER_SCRIPT && elf_file_section(build->file, ORDERED_SECTION))
		return "the script was used, but few sections matched it; compile with -ffunction-sections";
	return "the code was compiled without -ffunction-sections, or the link was not given this file; check both command lines";
}

struct order_verdict order_file_verify(const struct order_file *file, const struct build *build)
{
	struct order_verdict verdict = { .names = known_names(file) };
	AUTO_FREE bool *is_listed = NEW_ARRAY(bool, build->symbols->functions.count);
	AUTO_VEC u32_vec run = longest_rising_run(file, is_listed, &verdict.obeyed.total);
	bool touches_previous = verdict.obeyed.total == 1;

	for (size_t i = 0; i < run.count; i++) {
		bool touches_next = i + 1 < run.count &&
				    are_neighbours(is_listed, run.items[i], run.items[i + 1]);

		verdict.obeyed.matched += touches_previous || touches_next;
		touches_previous = touches_next;
	}
	verdict.likely_reason = likely_reason(file, build, &verdict);
	return verdict;
}
