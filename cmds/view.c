/* tracer view: one HTML page to look at a trace in. */
#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include "cmds/cli/command.h"
#include "cmds/options/matching.h"
#include "cmds/options/summary.h"
#include "utils/base/log.h"
#include "utils/base/output.h"
#include "utils/base/text.h"
#include "utils/base/units.h"
#include "utils/optimise/order/evidence.h"
#include "utils/optimise/order/subject.h"
#include "utils/view/html.h"

struct view_options {
	struct reading_options reading;
	struct match_options match;
	const char *output;
	const char *order;
	bool no_open;
};

static struct error *map_pages(struct view_options *options, struct html_pages *pages)
{
	AUTO(profile_free) struct profile *profile = NULL;
	AUTO(subject_close) struct subject *subject = NULL;
	AUTO(order_file_free) struct order_file *file = NULL;
	TRY(reading_load_profile(&options->reading, (struct profile_load_options){ 0 }, &profile));
	TRY(subject_open(profile, &options->match, "--order", &subject));
	TRY(order_file_read(options->order, subject->build, &file));
	AUTO_VEC placement listed = order_file_placement(file, subject->build);
	if (!listed.count)
		return error_new("%s names no function of %s; write it again with `tracer order`",
				 options->order, subject->build->file->path);
	*pages = (struct html_pages){
		.module = text_for_terminal(text_base_name(subject->build->file->path)),
		.page_size = CODE_PAGE_SIZE,
		.before = page_usage(subject->workload, &(placement){ 0 }),
		.after = page_usage(subject->workload, &listed),
	};
	return NULL;
}

static void free_pages(struct html_pages *pages)
{
	free(pages->module);
	VEC_FREE(&pages->before);
	VEC_FREE(&pages->after);
}

static bool has_setting(const char *name)
{
	const char *value = getenv(name);
	return value && *value;
}

/* The browser outlives tracer, so it gets none of its streams. */
static void open_in_browser(const char *path)
{
	if (!has_setting("BROWSER") && !has_setting("DISPLAY") && !has_setting("WAYLAND_DISPLAY"))
		return;
	AUTO_FREE char *absolute = realpath(path, NULL);
	char *words[] = { "sh", "-c", "exec ${BROWSER:-xdg-open} \"$0\"", absolute, NULL };
	posix_spawn_file_actions_t streams;
	posix_spawn_file_actions_init(&streams);
	for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
		posix_spawn_file_actions_addopen(&streams, stream, "/dev/null", O_RDWR, 0);
	if (!absolute || posix_spawnp(NULL, words[0], &streams, NULL, words, environ) != 0)
		log_warning("cannot start a browser; open %s in one", path);
	posix_spawn_file_actions_destroy(&streams);
}

static struct error *run(struct invocation *invocation)
{
	struct view_options *options = invocation->options;
	if (!options->order && (options->match.binary || options->match.modules.count))
		return error_new(
			"--binary and --module are for the map of text pages; add --order FILE");
	AUTO_OUTPUT struct output output = { 0 };
	TRY(output_open(options->output, &output));

	AUTO(selection_close) struct selection *selection = NULL;
	AUTO(call_summary_free) struct call_summary *summary = NULL;
	struct summary_request request = { .purpose = "view", .details = DETAIL_SELF };
	TRY(reading_summarise(&options->reading, &request, &summary, &selection));
	__attribute__((cleanup(free_pages))) struct html_pages pages = { 0 };
	if (options->order)
		TRY(map_pages(options, &pages));
	AUTO(json_decref)
	json_t *data = html_data_new(summary, selection, options->order ? &pages : NULL);
	html_write(data, output.stream);

	bool is_file = output.temporary_path;
	off_t size = ftello(output.stream);
	TRY(output_commit(&output));
	if (is_file)
		log_notice("wrote %s (%s)", options->output, size_text(size).text);
	if (is_file && !options->no_open)
		open_in_browser(options->output);
	return NULL;
}

#define AT(member) offsetof(struct view_options, member)

static const struct option_spec rows[] = {
	{ "output", 'o', "FILE", option_string, AT(output),
	  "write the page to FILE (default: tracer.html)" },
	{ "no-open", 0, NULL, option_set, AT(no_open), "do not open it in a browser" },
	{ "order", 0, "FILE", option_string, AT(order),
	  "map the text pages touched, before and after this order file" },
	{ 0 },
};

const struct command view_command = {
	.name = "view",
	.summary = "show the trace as a web page",
	.description =
		"Writes one HTML file that needs no network: a flame graph, a table of functions with\n"
		"their callers and callees, and a timeline of each thread. A long trace loses its\n"
		"shortest calls from the charts, and the page says so; its totals stay exact.\n\n"
		"On a desktop, or if BROWSER is set, the page is then opened.",
	.examples =
		(const struct command_example[]){
			{ "tracer view", "look at tracer.data" },
			{ "tracer view --order order.txt -o pages.html",
			  "see also how an order packs the code that ran" },
			{ 0 },
		},
	.groups = (const struct option_group[]){ { "Output", rows, 0 },
						 MATCH_OPTION_GROUP(struct view_options, match),
						 READING_GROUPS(AT(reading)),
						 { 0 } },
	.options_size = sizeof(struct view_options),
	.defaults = &(const struct view_options){ .match = MATCH_OPTION_DEFAULTS,
						  .output = "tracer.html" },
	.run = run,
};
