/* `tracer annotate`: a function's source or instructions, with their times and counts. */
#include <inttypes.h>

#include "cmds/cli/command.h"
#include "cmds/options/output.h"
#include "cmds/options/times.h"
#include "utils/base/log.h"
#include "utils/base/printer.h"
#include "utils/base/sort.h"
#include "utils/base/text.h"
#include "utils/base/units.h"
#include "utils/profile/hot_code.h"

#define DEFAULT_FUNCTIONS 3
#define HOT_PERCENT 5
#define COUNT_WIDTH 15

struct annotate_options {
	struct reading_options reading;
	const char *output;
	uint64_t top;
	bool shows_instructions;
};

struct page {
	FILE *stream;
	bool has_color;
	bool has_times, has_counts;
	uint64_t self_ns;
};

static void print_margin(const struct page *page, uint64_t ns, uint64_t count, bool has_code)
{
	double percent = ns ? 100 * (double)ns / (double)page->self_ns : 0;
	bool is_hot = page->has_color && percent >= HOT_PERCENT;

	if (page->has_times && ns)
		fprintf(page->stream, "%s%6.1f%%%s  %s  ", is_hot ? COLOR_RED : "", percent,
			is_hot ? COLOR_RESET : "", duration_text(ns, false).text);
	else if (page->has_times)
		fprintf(page->stream, "%7s  %*s  ", "", DURATION_WIDTH, "");
	if (page->has_counts)
		fprintf(page->stream, "%*s  ", COUNT_WIDTH, has_code ? count_text(count).text : "");
}

static void print_titles(const struct page *page, const char *place, const char *text)
{
	if (page->has_times)
		fprintf(page->stream, "%7s  %*s  ", "Share", DURATION_WIDTH, "Self time");
	if (page->has_counts)
		fprintf(page->stream, "%*s  ", COUNT_WIDTH, "Count");
	fprintf(page->stream, "%8s  %s\n", place, text);
}

static void print_source(const struct page *page, const struct hot_code *code)
{
	AUTO_FREE char *path = text_for_terminal(code->source_path);

	print_titles(page, "Line", path);
	for (size_t i = 0; i < code->lines.count; i++) {
		const struct hot_line *line = &code->lines.items[i];

		print_margin(page, line->ns, line->count, line->has_code);
		fprintf(page->stream, "%8zu%s%s\n", code->first_line + i, *line->text ? "  " : "",
			line->text);
	}
}

static void print_instructions(const struct page *page, const struct hot_code *code)
{
	uint32_t shown_line = 0;

	print_titles(page, "Address", "Instruction");
	VEC_FOR_EACH (instruction, &code->instructions) {
		size_t index = instruction->line - code->first_line;

		if (instruction->line != shown_line && index < code->lines.count) {
			const char *text = code->lines.items[index].text;

			print_margin(page, 0, 0, false);
			fprintf(page->stream, "%8s  %s# %" PRIu32 ": %s%s\n", "",
				page->has_color ? COLOR_GRAY : "", instruction->line,
				text + strspn(text, " "), page->has_color ? COLOR_RESET : "");
			shown_line = instruction->line;
		}
		print_margin(page, instruction->ns, instruction->count, true);
		fprintf(page->stream, "%8" PRIx64 "  %s\n", instruction->address,
			instruction->text);
	}
}

static struct error *print_function(struct page *page, const struct annotate_options *options,
				    const struct profile *profile, struct place_finder *finder,
				    uint32_t function, const char *name)
{
	__attribute__((cleanup(hot_code_free))) struct hot_code code = { 0 };
	struct number_text self = duration_phrase(profile->stats.items[function].self);
	uint64_t sampled = 0;

	TRY(hot_code_read(profile, finder, function, &code));
	page->self_ns = profile->stats.items[function].self;
	fprintf(page->stream, "%s%s%s%s\n", name, page->self_ns ? ": " : "",
		page->self_ns ? self.text : "", page->self_ns ? " of self time" : "");
	if (code.lines.count && !options->shows_instructions)
		print_source(page, &code);
	else
		print_instructions(page, &code);
	fflush(page->stream);
	VEC_FOR_EACH (instruction, &code.instructions)
		sampled += instruction->ns;
	if (page->has_times && !sampled)
		log_notice(
			"no sample fell in %s; record a longer run, or with a higher --sample-rate",
			name);
	if (!code.lines.count && !options->shows_instructions && code.source_path)
		log_notice("cannot read %s, so these are the instructions", code.source_path);
	else if (!code.lines.count && !options->shows_instructions)
		log_notice("%s has no source lines, so these are the instructions; build with -g",
			   name);
	return NULL;
}

static int compare_heat(const void *left, const void *right, void *context)
{
	const struct function_stats *stats = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return COMPARE(stats[b].self, stats[a].self)			     ?:
		       COMPARE(stats[b].instructions, stats[a].instructions) ?:
									       COMPARE(a, b);
}

/* The hottest first. With no text, all will do. */
static struct error *choose(const struct profile *profile, struct names *names, const char *text,
			    const struct pattern_style *style, u32_vec *chosen)
{
	__attribute__((cleanup(pattern_list_free))) pattern_list patterns = { 0 };
	AUTO_VEC u32_vec order =
		sorted_indices(profile->stats.count, compare_heat, profile->stats.items);
	struct near_names near = { .typed = text };

	if (text)
		TRY(pattern_list_add(&patterns, text, style));
	VEC_FOR_EACH (function, &order) {
		const struct function *known = &profile->catalog->functions.items[*function];

		if (known->library || !known->size || !profile_function_ran(profile, *function))
			continue;
		struct pattern_subject subject = pattern_subject_of(
			profile->catalog, *function, names_function_unescaped(names, *function));

		if (!text || pattern_list_matches(&patterns, &subject))
			VEC_PUSH(chosen, *function);
		else
			near_names_offer(&near, subject.name);
	}
	AUTO_FREE char *others = text ? near_names_list(&near, "") : NULL;

	if (!chosen->count && others)
		return error_new("no function that ran is called '%s'; did you mean %s?", text,
				 others);
	return chosen->count ?
		       NULL :
		       error_new("no function that ran matches '%s'; 'tracer report' lists them",
				 text ?: ".");
}

static struct error *run(struct invocation *invocation)
{
	struct annotate_options *options = invocation->options;
	const struct pattern_style *style = &options->reading.selection.filter.style;
	AUTO(profile_free) struct profile *profile = NULL;
	AUTO_VEC u32_vec chosen = { 0 };
	AUTO_OUTPUT struct output output = { 0 };

	if (invocation->operands.count > 1)
		return error_new("annotate takes one function; quote a name that has spaces");
	TRY(times_load_samples(&options->reading, "annotate", &profile));
	struct page page = { .has_times = profile->samples.count,
			     .has_counts = profile->contents & PROFILE_BLOCKS };

	if (!page.has_times && !page.has_counts)
		return error_new(
			"annotate needs samples or counts, and the recording has neither; record a longer run where perf_event_open is allowed, or with --mode=blocks");
	AUTO(names_free) struct names *names = names_new(profile->catalog, style->demangle);
	__attribute__((cleanup(place_finder_free))) struct place_finder finder = { profile->catalog,
										   style->demangle,
										   { 0 } };

	TRY(choose(profile, names,
		   invocation->operands.count ? invocation->operands.items[0] : NULL, style,
		   &chosen));
	TRY(open_result(options->output, true, &output, &page.has_color));
	page.stream = output.stream;
	size_t count = (size_t)MIN(chosen.count, options->top ?: DEFAULT_FUNCTIONS);

	for (size_t i = 0; i < count; i++) {
		fputs(i ? "\n" : "", page.stream);
		TRY(print_function(&page, options, profile, &finder, chosen.items[i],
				   names_function(names, chosen.items[i])));
	}
	if (count < chosen.count && invocation->operands.count)
		log_notice("these are the hottest %zu of %zu that match; --top shows more", count,
			   chosen.count);
	return output_commit(&output);
}

#define AT(member) offsetof(struct annotate_options, member)

static const struct option_spec rows[] = {
	{ "asm", 0, NULL, option_set, AT(shows_instructions),
	  "show the instructions, even where there is source" },
	{ "top", 0, "N", option_count, AT(top), "show the N hottest functions that match (3)" },
	{ "demangle", 0, DEMANGLE_CHOICES, option_demangle,
	  AT(reading.selection.filter.style.demangle), "how C++ and Rust names look" },
	OUTPUT_ROW(AT(output)),
	{ 0 },
};

const struct command annotate_command = {
	.name = "annotate",
	.operands = "[FUNC]",
	.summary = "show a function's source or instructions with their times",
	.description =
		"Shows the lines of FUNC, or of the hottest functions, with the self time that samples "
		"found at each. Inlined code counts for the line that calls it. Given a recording of "
		"--mode=blocks too, or alone, it shows exactly how often each line ran.",
	.examples =
		(const struct command_example[]){
			{ "tracer annotate", "the hottest functions, line by line" },
			{ "tracer annotate --asm main", "the instructions of one" },
			{ 0 },
		},
	.groups = (const struct option_group[]){ { "Input", merged_input_rows, AT(reading) },
						 { "Listing", rows, 0 },
						 { 0 } },
	.options_size = sizeof(struct annotate_options),
	.run = run,
};
