/* tracer export: writes a profile for BOLT, Propeller or clang. */

#include "cmds/cli/command.h"
#include "cmds/options/matching.h"
#include "cmds/options/reading.h"
#include "utils/base/log.h"
#include "utils/base/output.h"
#include "utils/base/path.h"
#include "utils/base/text.h"
#include "utils/optimise/optimisers.h"

#define ONE_PLACE \
	"the clusters and the symbol order would go to one place; give -o and --symorder different files"

struct export_options {
	struct reading_options reading;
	struct match_options match;
	const struct optimiser_format *format;
	const char *output;
	const char *symbol_order;
};

static struct error *parse_format(void *field, const char *value)
{
	int position;

	TRY(option_choice(value, OPTIMISER_FORMAT_CHOICES, &position));
	*(const struct optimiser_format **)field = &optimiser_formats[position];
	return NULL;
}

static struct error *check_options(const struct export_options *options)
{
	if (!options->format)
		return error_new(
			"export needs to know the optimiser; pass --format with one of " OPTIMISER_FORMAT_CHOICES);
	if (!options->symbol_order)
		return NULL;
	if (!options->format->writes_symbol_order)
		return error_new(
			"--format %s has no symbol order; drop --symorder, or use `tracer order`",
			options->format->name);
	if (strcmp(options->symbol_order, options->output ?: "-") == 0)
		return error_new(ONE_PLACE);
	return NULL;
}

static bool is_same_place(const char *one, const char *other)
{
	AUTO_FREE char *here = path_absolute(one), *there = path_absolute(other);

	return here && there && !strcmp(here, there);
}

static struct error *write_files(struct export_options *options, text_vec *advice)
{
	struct profile_load_options loading = { .with_contexts = options->format->uses_contexts };
	AUTO_OUTPUT struct output output = { 0 }, symbol_order = { 0 };
	AUTO(profile_free) struct profile *profile = NULL;

	TRY(output_open(options->output, &output));
	if (options->symbol_order)
		TRY(output_open(options->symbol_order, &symbol_order));
	if (output.path && symbol_order.path && is_same_place(output.path, symbol_order.path))
		return error_new(ONE_PLACE);
	output.is_public = symbol_order.is_public = true;
	TRY(reading_load_profile(&options->reading, loading, &profile));

	struct optimiser_request request = {
		profile,
		options->match,
		{ output.stream, path_means_stdout(options->output) ? "FILE" : options->output },
		{ symbol_order.stream,
		  path_means_stdout(options->symbol_order) ? "ORDER" : options->symbol_order },
	};

	TRY(optimiser_export(options->format, &request, advice));
	TRY(output_check(&output));
	if (options->symbol_order)
		TRY(output_commit(&symbol_order));
	return output_commit(&output);
}

static struct error *run_export(struct invocation *invocation)
{
	AUTO_TEXTS text_vec advice = { 0 };

	TRY(check_options(invocation->options));

	TRY(write_files(invocation->options, &advice));
	VEC_FOR_EACH (line, &advice)
		log_notice("%s", *line);
	return NULL;
}

#define FIELD(member) offsetof(struct export_options, member)

static const struct option_spec export_rows[] = {
	{ "format", 0, OPTIMISER_FORMAT_CHOICES, parse_format, FIELD(format),
	  "the optimiser's format" },
	{ "output", 'o', "FILE", option_string, FIELD(output),
	  "write to FILE (stdout); for propeller, the clusters" },
	{ "symorder", 0, "FILE", option_string, FIELD(symbol_order),
	  "for propeller, also write the symbol order to FILE" },
	{ 0 },
};

const struct command export_command = {
	.name = "export",
	.summary = "write a profile for BOLT, Propeller or clang",
	.description =
		"Writes the counts of a recording for an optimiser, and prints the command that uses the file. fdata, fdata-nolbr and bolt-yaml are for BOLT, propeller is for clang's -fbasic-block-sections, and sample, sample-cs and probe are for -fprofile-sample-use. A recording made with --mode=blocks gives the most; from one with calls only, export writes what is safe and names the flags that are not.\n\n"
		"-d also takes BOLT's own fdata and YAML files, to convert, merge or repair them. A binary that BOLT wrote with -enable-bat gives a profile for its original. With --binary of another build, each function is compared, what has changed is left out or kept at call level, and export fails below --min-match.",
	.examples =
		(const struct command_example[]){
			{ "tracer export --format fdata -o app.fdata", "a profile for BOLT" },
			{ "tracer export --format bolt-yaml --binary release/app -o app.yaml",
			  "the call graph of a -pg build, for BOLT on the release" },
			{ "tracer export --format propeller -o clusters.txt --symorder order.txt",
			  "Propeller's two files" },
			{ "tracer export --format sample -o app.prof", "a profile for clang" },
			{ 0 },
		},
	.groups =
		(const struct option_group[]){
			{ "Exporting", export_rows, 0 },
			{ "Input", merged_input_rows, FIELD(reading) },
			MATCH_OPTION_GROUP(struct export_options, match),
			{ 0 },
		},
	.options_size = sizeof(struct export_options),
	.defaults = &(const struct export_options){ .match = MATCH_OPTION_DEFAULTS },
	.run = run_export,
};
