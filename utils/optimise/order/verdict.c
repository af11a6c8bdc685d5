#include "utils/optimise/order/verdict.h"

#include "utils/elf/comment.h"
#include "utils/elf/debug/debug_file.h"
#include "utils/elf/dwarf/inline_frames.h"
#include "utils/optimise/order/evidence.h"
#include "utils/optimise/order/sections.h"
#include "utils/profile/count.h"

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

	if (missing && 2 * missing >= verdict->obeyed.total - verdict->obeyed.matched)
		return "the file names functions that this build lacks; write it again with `tracer order --binary`";
	if (mismatch)
		return mismatch;
	if (elf_file_section(build->file, ".text.hot") ||
	    elf_file_section(build->file, ".text.startup"))
		return "the linker kept .text.hot and its kin apart; drop -z keep-text-section-prefix";
	if (elf_has_gcc_lto(build->file))
		return "gcc's LTO compiles at the link, which lacked -ffunction-sections or this file; give it both";
	if (file->syntax == ORDER_SCRIPT && elf_file_section(build->file, ORDERED_SECTION))
		return "the script was used, but few sections matched it; compile with -ffunction-sections";
	return "the code was compiled without -ffunction-sections, or the link was not given this file; check both command lines";
}

struct listed_function {
	const struct elf_function *code;
	uint64_t calls;
	bool obeys;
};

typedef VEC(struct listed_function) listed_vec;

/* Of statics that share a name, the one in order stands for all, or else the first. */
static listed_vec list_functions(const struct order_file *file, const struct build *build,
				 const struct workload *workload, const bool *obeys)
{
	AUTO_FREE bool *is_taken = NEW_ARRAY(bool, build->symbols->functions.count);
	listed_vec all = { 0 };

	VEC_FOR_EACH (entry, &file->entries) {
		struct listed_function listed = { 0 };

		VEC_FOR_EACH (index, &entry->functions) {
			const struct elf_function *code = &build->symbols->functions.items[*index];
			uint32_t unit =
				workload ? workload_unit_at(workload, code->address) : NO_INDEX;

			if (is_taken[*index])
				continue;
			is_taken[*index] = true;
			if (!listed.code || obeys[*index])
				listed.code = code;
			listed.obeys |= obeys[*index];
			if (unit != NO_INDEX)
				count_add(&listed.calls, MAX(workload->units.items[unit].calls, 1));
		}
		if (listed.code)
			VEC_PUSH(&all, listed);
	}
	return all;
}

static int compare_listed(const void *left, const void *right)
{
	const struct listed_function *a = left, *b = right;

	return COMPARE(b->calls, a->calls) ?: COMPARE(a->code->address, b->code->address);
}

static int compare_objects(const void *left, const void *right)
{
	const struct object_verdict *a = left, *b = right;

	return COMPARE(b->stray_calls, a->stray_calls)		 ?:
		       COMPARE(b->strays.count, a->strays.count) ?:
		       strcmp(a->source ?: "", b->source ?: "");
}

/* A linked binary has lost its objects' names. DWARF has their sources, as a static's symbol does.
 */
static const char *source_of(struct inline_index *lines, const struct elf_function *code)
{
	const char *source = lines ? inline_unit_name(lines, code->address) : NULL;

	/* The linker lists globals that it made local under the last file, not their own. */
	if (!source && code->aliases->visibility == STV_DEFAULT)
		source = code->file;
	return source && strcmp(source, GCC_LTO_SOURCE) != 0 ? source : "";
}

/* Whether `neighbour` is unlisted code that came along, because its object is one section. */
static bool brings_along(struct inline_index *lines, const struct elf_function *code,
			 const struct elf_function *neighbour)
{
	const char *source = source_of(lines, code);

	return *source && !strcmp(source, source_of(lines, neighbour));
}

/*
 * A function of the run obeys if it touches a neighbour there. Unlisted code between two is the
 * fault of the one whose object it belongs to, if that can be told.
 */
static void judge_run(const struct build *build, struct inline_index *lines, const u32_vec *run,
		      const bool *is_listed, bool *obeys)
{
	const struct elf_function *code = build->symbols->functions.items;
	AUTO_VEC u32_vec carriers = { 0 };

	for (size_t i = 0; i + 1 < run->count; i++) {
		uint32_t high = run->items[i], low = run->items[i + 1], first = low + 1,
			 last = high - 1;

		while (first < high && is_listed[first])
			first++;
		while (last > first && is_listed[last])
			last--;
		bool low_brings = first < high && brings_along(lines, &code[low], &code[first]);
		bool high_brings = first < high && brings_along(lines, &code[high], &code[last]);

		obeys[low] |= first == high ||
			      (high_brings && brings_along(lines, &code[high], &code[first]));
		obeys[high] |= first == high ||
			       (low_brings && brings_along(lines, &code[low], &code[last]));
		if (low_brings)
			VEC_PUSH(&carriers, low);
		if (high_brings)
			VEC_PUSH(&carriers, high);
	}
	VEC_FOR_EACH (carrier, &carriers)
		obeys[*carrier] = false;
}

static void blame_objects(struct order_verdict *verdict, struct inline_index *lines,
			  listed_vec *listed)
{
	size_t kept = 0;

	VEC_SORT(listed, compare_listed);
	VEC_FOR_EACH (function, listed) {
		struct string_map_entry *source =
			string_map_at(&verdict->sources, source_of(lines, function->code));

		if (!source->value) {
			VEC_PUSH(&verdict->objects,
				 { .source = *source->key ? source->key : NULL });
			source->value = verdict->objects.count;
		}
		struct object_verdict *object = &verdict->objects.items[source->value - 1];

		match_share_add(&object->obeyed, 1, function->obeys);
		if (function->obeys)
			continue;
		count_add(&object->stray_calls, function->calls);
		VEC_PUSH(&object->strays, function->code->name);
	}
	VEC_FOR_EACH (object, &verdict->objects) {
		if (object->strays.count)
			verdict->objects.items[kept++] = *object;
	}
	verdict->objects.count = kept;
	VEC_SORT(&verdict->objects, compare_objects);
}

struct order_verdict order_file_verify(const struct order_file *file, const struct build *build,
				       const struct workload *workload)
{
	struct order_verdict verdict = { .names = order_file_known_names(file) };
	AUTO_FREE bool *is_listed = NEW_ARRAY(bool, build->symbols->functions.count);
	AUTO_FREE bool *obeys = NEW_ARRAY(bool, build->symbols->functions.count);
	AUTO_VEC u32_vec run = longest_rising_run(file, is_listed, &verdict.obeyed.total);
	AUTO(elf_file_close)
	struct elf_file *debug = elf_file_section(build->file, ".debug_info") ?
					 NULL :
					 elf_debug_file_open(build->file, NULL);
	AUTO(inline_index_free) struct inline_index *lines = inline_index_new(debug ?: build->file);
	bool has_strays = false;

	judge_run(build, lines, &run, is_listed, obeys);
	VEC_FOR_EACH (function, &run) {
		obeys[*function] |= verdict.obeyed.total == 1;
		verdict.obeyed.matched += obeys[*function];
	}

	AUTO_VEC listed_vec listed = list_functions(file, build, workload, obeys);

	VEC_FOR_EACH (function, &listed) {
		match_share_add(&verdict.calls, function->calls, function->obeys);
		has_strays |= !function->obeys;
	}
	if (has_strays)
		blame_objects(&verdict, lines, &listed);
	verdict.likely_reason = likely_reason(file, build, &verdict);
	return verdict;
}

void order_verdict_free(struct order_verdict *verdict)
{
	VEC_FOR_EACH (object, &verdict->objects)
		VEC_FREE(&object->strays);
	VEC_FREE(&verdict->objects);
	string_map_free(&verdict->sources);
}
