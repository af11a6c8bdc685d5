/* tracer merge: joins recordings into one profile. */
#include "cmds/cli/command.h"
#include "cmds/cli/usage.h"
#include "cmds/options/times.h"
#include "utils/base/log.h"
#include "utils/base/text.h"
#include "utils/base/units.h"
#include "utils/profile/store.h"
#include "utils/trace/format/rotation.h"

struct merge_options {
	struct reading_options reading;
	const char *output;
};

static const char *mode_of(const struct profile *profile)
{
	if (profile->contents & (PROFILE_BLOCKS | PROFILE_BRANCHES))
		return "blocks";
	return profile->contents == PROFILE_SEQUENCES ? "first" : "profile";
}

/* What qualifies the times of any input qualifies their sum. The least value is kept, whatever the
 * order. */
static void carry_info(struct trace_writer *writer, const profile_input_vec *inputs,
		       const char *key)
{
	AUTO_FREE char *least = NULL;

	VEC_FOR_EACH (input, inputs) {
		AUTO(tracer_close) struct tracer_trace *trace = library_peek(input->path);
		const char *value = trace ? tracer_info(trace, key) : NULL;

		if (value && (!least || strcmp(value, least) < 0)) {
			free(least);
			least = copy_string(value);
		}
	}
	if (least)
		trace_writer_info(writer, key, least);
}

/* Nothing here may depend on how the inputs were grouped, so it names none of them. */
static struct error *write_recording(const char *path, const profile_input_vec *inputs,
				     const struct profile *profile, const struct profile *own,
				     const struct string_map *gaps, uint64_t *size)
{
	AUTO(catalog_free) struct catalog *modules = catalog_new();
	AUTO_VEC string_vec descriptions = string_map_sorted_keys(gaps);
	struct trace_writer *writer;

	VEC_FOR_EACH (module, &profile->catalog->modules)
		catalog_add_module(modules, module);

	TRY(rotation_spare_inputs(path));
	TRY(trace_writer_open(path, modules, &writer));
	trace_writer_info(writer, INFO_MODE, mode_of(profile));
	trace_writer_info(writer, INFO_VERSION, tracer_version);
	carry_info(writer, inputs, INFO_THROTTLED);
	carry_info(writer, inputs, INFO_NO_SAMPLING);
	VEC_FOR_EACH (description, &descriptions)
		trace_writer_gap(writer, *description);
	profile_save(profile, writer);
	if (own && own->contents & PROFILE_OWN_TIMES)
		profile_save(own, writer);
	return error_hint(trace_writer_close(writer, size),
			  "free some space, or choose another place with -o");
}

static struct error *run_merge(struct invocation *invocation)
{
	struct merge_options *options = invocation->options;
	AUTO_STRING_MAP struct string_map gaps = { 0 };
	AUTO(profile_free) struct profile *profile = NULL;
	AUTO(profile_free) struct profile *own = NULL;
	uint64_t size;

	if (!options->reading.inputs.count || !options->output)
		return error_new(
			"merge needs its inputs and a directory for the result; write `tracer merge A B -o C`");
	TRY(reading_load_profile(&options->reading, (struct profile_load_options){ .gaps = &gaps },
				 &profile));
	times_settle(&options->reading, NULL);
	if (options->reading.selection.times == TIMES_OWN)
		TRY(reading_load_profile(
			&options->reading,
			(struct profile_load_options){ .own_times = true, .is_quiet = true },
			&own));
	TRY(write_recording(options->output, &options->reading.inputs, profile, own, &gaps, &size));

	AUTO_FREE char *word = text_for_shell(options->output);

	log_notice("merged %s functions of %s processes into %s (%s); try `tracer order -d %s`",
		   count_text(profile->stats.count).text, count_text(profile->processes).text,
		   options->output, size_text(size).text, word);
	return NULL;
}

static const struct option_spec merge_rows[] = {
	{ "output", 'o', "DIR", option_string, offsetof(struct merge_options, output),
	  "write the merged recording to DIR" },
	{ OPTION_FOR_OPERANDS, 0, "INPUT", reading_add_input,
	  offsetof(struct merge_options, reading), NULL },
	{ 0 },
};

const struct command merge_command = {
	.name = "merge",
	.operands = "INPUT...",
	.summary = "join recordings from several runs or machines",
	.description =
		"Sums recordings of any mode, uftrace.data directories and profile files into one recording, which holds counts, times, call edges, blocks and first calls but no single events. The result is the same in any order and grouping of the inputs. An earlier recording at the output is kept as DIR.old.",
	.examples =
		(const struct command_example[]){
			{ "tracer merge monday.data tuesday.data -o week.data",
			  "sum two recordings" },
			{ "tracer merge --weight 10 start.data tests.data -o all.data",
			  "count the first of them ten times" },
			{ 0 },
		},
	.groups =
		(const struct option_group[]){
			{ "Merging", merge_rows, 0 },
			{ "Input", merged_input_rows, offsetof(struct merge_options, reading) },
			{ 0 },
		},
	.options_size = sizeof(struct merge_options),
	.run = run_merge,
};
