/* tracer order: writes a function order, or judges one. */
#include <inttypes.h>

#include "cmds/cli/command.h"
#include "cmds/options/matching.h"
#include "cmds/options/output.h"
#include "cmds/options/reading.h"
#include "cmds/order/verify.h"
#include "utils/base/log.h"
#include "utils/base/output.h"
#include "utils/base/text.h"
#include "utils/base/units.h"
#include "utils/elf/comment.h"
#include "utils/optimise/order/algorithms.h"
#include "utils/optimise/order/evidence.h"
#include "utils/optimise/order/formats.h"
#include "utils/optimise/order/relocations.h"
#include "utils/optimise/order/subject.h"
#include "utils/profile/load.h"

#define ALGORITHM_CHOICES "auto|first|c3|cdsort|bp"

/* In the order of the choices. */
static const struct algorithm {
	const char *name;
	unsigned needs;
	u32_vec (*order)(const struct workload *workload);
} algorithms[] = {
	{ "auto", 0, order_automatically },
	{ "first", PROFILE_SEQUENCES, order_by_first_call },
	{ "c3", PROFILE_CALLS, order_by_c3 },
	{ "cdsort", PROFILE_CALLS, order_by_cdsort },
	{ "bp", PROFILE_SEQUENCES, order_by_bp },
};

struct order_options {
	struct reading_options reading;
	struct match_options match;
	const struct algorithm *algorithm; /* NULL unless given */
	const struct order_format *format; /* likewise */
	const char *output;
	const char *score;
	const char *verify;
};

static struct error *parse_algorithm(void *field, const char *value)
{
	int position;

	TRY(option_choice(strcmp(value, "hfsort") == 0 ? "c3" : value, ALGORITHM_CHOICES,
			  &position));
	*(const struct algorithm **)field = &algorithms[position];
	return NULL;
}

static struct error *parse_format(void *field, const char *value)
{
	int position;

	TRY(option_choice(value, ORDER_FORMAT_CHOICES, &position));
	*(const struct order_format **)field = &order_formats[position];
	return NULL;
}

static void print_footprint(FILE *stream, const char *layout, struct footprint footprint)
{
	fprintf(stream, "  %-16s%13.0f%16.0f%15.0f%16.0f\n", layout, footprint.each_run.pages,
		footprint.each_run.windows, footprint.all_runs.pages, footprint.all_runs.windows);
}

static void print_evidence(FILE *stream, const struct workload *workload, struct footprint ordered)
{
	fprintf(stream, "  %-16s%29s%31s\n", "code touched", "by the mean process",
		"by all processes");
	fprintf(stream, "  %-16s%13s%16s%15s%16s\n", "", "4 KiB pages", "64 KiB windows",
		"4 KiB pages", "64 KiB windows");
	print_footprint(stream, "today", footprint_today(workload));
	print_footprint(stream, "with this order", ordered);
	print_footprint(stream, "packed minimum", footprint_packed(workload));
}

static struct error *load_profile(struct order_options *options, struct profile **out)
{
	return reading_load_profile(&options->reading, (struct profile_load_options){ 0 }, out);
}

static void log_usage(const char *usage, const char *addition, const char *path)
{
	AUTO_FREE char *word = text_for_shell(path_means_stdout(path) ? "FILE" : path);
	AUTO_VEC byte_vec text = { 0 };
	const char *rest = usage;

	for (const char *mark; (mark = strstr(rest, "FILE")); rest = mark + strlen("FILE")) {
		VEC_APPEND(&text, rest, mark - rest);
		VEC_APPEND_TEXT(&text, word);
	}
	VEC_APPEND(&text, rest, strlen(rest) + 1);
	log_notice("%s%s", (const char *)text.items, addition);
}

/* The first that gcc's LTO built, or NULL. */
static const char *find_gcc_lto(const subject_vec *subjects)
{
	VEC_FOR_EACH (subject, subjects) {
		if ((*subject)->build && elf_has_gcc_lto((*subject)->build->file))
			return subject_path(*subject);
	}
	return NULL;
}

static void advise(const struct order_options *options, const struct order_format *format,
		   const char *gcc_lto, bool has_several)
{
	if (gcc_lto && format->needs_lld) {
		log_warning(
			"%s was built with gcc's LTO, which lld cannot link; use --format ld or --format gold",
			gcc_lto);
		return;
	}
	if (gcc_lto && !options->format)
		log_notice("lld cannot link the gcc LTO objects of %s, so this is --format %s",
			   gcc_lto, format->name);
	log_usage(format->usage, has_several ? format->usage_for_several : "", options->output);
	if (format->other_usage && !gcc_lto)
		log_usage(format->other_usage, "", options->output);
}

static struct error *choose_algorithm(const struct order_options *options,
				      const struct order_format *format,
				      const struct algorithm **out)
{
	*out = options->algorithm ?: algorithms;
	if (!format->algorithm)
		return NULL;
	if (options->algorithm)
		return error_new(
			"--format %s leaves the ordering to the tool that reads it; drop --algorithm",
			format->name);
	return parse_algorithm(out, format->algorithm);
}

struct ordered_part {
	const struct subject *subject;
	size_t functions;
	struct footprint footprint;
};

static struct ordered_part write_part(const struct subject *subject,
				      const struct algorithm *algorithm,
				      const struct order_format *format,
				      struct order_output *result)
{
	AUTO_VEC u32_vec order = algorithm->order(subject->workload);
	AUTO_VEC placement moved = order_placement(subject->workload, &order, format);
	size_t left_out = result->left_out;

	result->workload = subject->workload;
	result->order = &order;
	format->write(result);
	result->order = NULL;
	return (struct ordered_part){ subject, order.count - (result->left_out - left_out),
				      footprint_with(subject->workload, &moved) };
}

static void log_part(const struct ordered_part *part, const struct algorithm *algorithm)
{
	log_notice("ordered %s functions of %s by %s", count_text(part->functions).text,
		   subject_path(part->subject), algorithm->name);
}

static void print_part_evidence(const struct ordered_part *part)
{
	/* Without addresses and sizes, any figure would be made up. */
	if (part->subject->build || module_has_addresses(part->subject->module))
		print_evidence(stderr, part->subject->workload, part->footprint);
}

static void advise_on_relocations(const struct subject *subject)
{
	struct packing packing =
		subject->build ? relocations_packing(subject->build->file) : (struct packing){ 0 };

	if (packing.saved_bytes)
		log_notice("with lld or GNU ld, " PACK_RELOCATIONS_FLAG
			   " saves each process of %s another %s%s",
			   text_base_name(subject_path(subject)),
			   size_text(packing.saved_bytes).text,
			   packing.is_free ? "" : ", but makes it need glibc 2.36");
}

static struct error *write_order(struct order_options *options, struct output *output)
{
	const struct order_format *format = options->format ?: order_default_format(true);
	const struct algorithm *algorithm;
	AUTO(profile_free) struct profile *profile = NULL;
	__attribute__((cleanup(subjects_close))) subject_vec subjects = { 0 };

	TRY(choose_algorithm(options, format, &algorithm));
	TRY(load_profile(options, &profile));

	AUTO_FREE char *format_option = format_string("--format %s", format->name);
	AUTO_FREE char *algorithm_option = format_string("--algorithm %s", algorithm->name);

	TRY(profile_require(profile, algorithm->needs,
			    format->algorithm ? format_option : algorithm_option));
	TRY(subjects_open(profile, &options->match,
			  format->usage_for_several ? NULL : format_option, &subjects));

	const char *gcc_lto = find_gcc_lto(&subjects);
	AUTO_VEC VEC(struct ordered_part) parts = { 0 };
	struct order_output result = { .file = output->stream };

	format = options->format ?: order_default_format(!gcc_lto);
	fputs(format->head ?: "", output->stream);
	VEC_FOR_EACH (subject, &subjects) {
		if (subjects.count > 1)
			order_write_part_mark(format, subject_path(*subject), output->stream);
		VEC_PUSH(&parts, write_part(*subject, algorithm, format, &result));
	}
	fputs(format->tail ?: "", output->stream);
	string_map_free(&result.written);
	TRY(output_commit(output));
	if (result.left_out)
		log_warning(
			"--format %s cannot name %s of the functions, such as statics with one name; they are left out",
			format->name, count_text(result.left_out).text);
	VEC_FOR_EACH (part, &parts) {
		log_part(part, algorithm);
		if (part == &VEC_LAST(&parts))
			advise(options, format, gcc_lto, parts.count > 1);
		print_part_evidence(part);
		advise_on_relocations(part->subject);
	}
	return NULL;
}

static struct error *score_order(struct order_options *options, struct output *output)
{
	AUTO(profile_free) struct profile *profile = NULL;
	AUTO(subject_close) struct subject *subject = NULL;
	AUTO(order_file_free) struct order_file *file = NULL;

	TRY(load_profile(options, &profile));
	TRY(subject_open(profile, &options->match, "--score", &subject));
	TRY(order_file_read(options->score, subject->build, &file));

	struct order_score score = order_file_score(file, subject->workload);

	print_share(output->stream, "listed names that the binary has", score.names);
	print_share(output->stream, "traced functions that are listed", score.functions);
	print_share(output->stream, "traced calls that are listed", score.calls);
	print_evidence(output->stream, subject->workload, score.footprint);
	TRY(output_commit(output));
	if (match_percent(score.calls) >= options->match.min_percent)
		return NULL;
	return error_new(
		"%s covers only %.1f%% of the traced calls in %s, and --min-match is %g%%; write it again with `tracer order`",
		options->score, match_percent(score.calls), subject->build->file->path,
		options->match.min_percent);
}

static struct error *run_order(struct invocation *invocation)
{
	struct order_options *options = invocation->options;
	AUTO_OUTPUT struct output output = { 0 };

	if (options->score && options->verify)
		return error_new(
			"--score and --verify do not go together; run one after the other");
	if ((options->score || options->verify) && (options->algorithm || options->format))
		return error_new(
			"--score and --verify read an order and tell its format by themselves; drop --algorithm and --format");
	TRY(output_open(options->output, &output));
	output.is_public = true;
	if (options->verify)
		return verify_order(options->verify, &options->reading, &options->match, &output);
	return options->score ? score_order(options, &output) : write_order(options, &output);
}

#define FIELD(member) offsetof(struct order_options, member)

static const struct option_spec order_rows[] = {
	OUTPUT_ROW(FIELD(output)),
	{ "algorithm", 0, ALGORITHM_CHOICES, parse_algorithm, FIELD(algorithm),
	  "how to order (auto)" },
	{ "format", 0, ORDER_FORMAT_CHOICES, parse_format, FIELD(format),
	  "the tool to write for (lld, or ld for gcc's LTO)" },
	{ "score", 0, "FILE", option_string, FIELD(score),
	  "predict the pages touched with this order file" },
	{ "verify", 0, "FILE", option_string, FIELD(verify),
	  "check that --binary was linked in the order of this file" },
	{ 0 },
};

const struct command order_command = {
	.name = "order",
	.summary = "write a function order for the linker",
	.description =
		"Orders the functions that ran so that a program starts with fewer page faults, needs less memory and keeps its hot code together. It reads recordings of any mode, prints the flag to link with, and ends with the pages that the traced runs touch today, with the new order and at best.\n\n"
		"With --binary, the profile is carried by name to another build, such as the release of a -pg program. --score and --verify judge any order file, and fail below --min-match, so that a CI job notices when one has gone stale.",
	.examples =
		(const struct command_example[]){
			{ "tracer order -o order.txt", "an order for lld" },
			{ "tracer order --format ld --binary release/app -o order.ld",
			  "a script for GNU ld, for another build" },
			{ "tracer order --module all -o order.txt",
			  "one file for a program and its libraries" },
			{ "tracer order --score order.txt", "what an order is worth today" },
			{ "tracer order --verify order.txt --binary app",
			  "whether the linker obeyed it" },
			{ 0 },
		},
	.groups =
		(const struct option_group[]){
			{ "Ordering", order_rows, 0 },
			{ "Input", merged_input_rows, FIELD(reading) },
			MATCH_OPTION_GROUP(struct order_options, match),
			{ 0 },
		},
	.options_size = sizeof(struct order_options),
	.defaults = &(const struct order_options){ .match = MATCH_OPTION_DEFAULTS },
	.run = run_order,
};
