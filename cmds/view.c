/* tracer view: one HTML page to look at a trace in. */
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "cmds/cli/command.h"
#include "cmds/options/matching.h"
#include "cmds/options/summary.h"
#include "cmds/options/times.h"
#include "cmds/view/baselines.h"
#include "cmds/view/browser.h"
#include "cmds/view/remarks.h"
#include "utils/base/log.h"
#include "utils/base/output.h"
#include "utils/base/text.h"
#include "utils/base/units.h"
#include "utils/optimise/order/evidence.h"
#include "utils/optimise/order/subject.h"
#include "utils/view/durations.h"
#include "utils/view/html/document.h"
#include "utils/view/html/locks.h"
#include "utils/view/html/server.h"
#include "utils/view/html/source.h"

#define DEFAULT_MAX_SIZE (16 * MIB)

struct view_options {
	struct reading_options reading;
	struct match_options match;
	struct baseline_options baselines;
	const char *output;
	const char *order;
	uint64_t max_size;
	uint64_t port;
	bool serves;
	bool no_open;
	bool no_source;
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

static struct error *add_source(struct view_options *options, struct call_summary *summary,
				const struct selection *selection, struct html_data *data)
{
	AUTO(profile_free)
	struct profile *samples = selection ? source_samples_of(selection) : NULL;
	if (!selection)
		TRY(reading_load_profile(
			&options->reading,
			(struct profile_load_options){ .own_times = true, .is_quiet = true },
			&samples));
	size_t count =
		samples ? source_add_to_page(data, summary, samples,
					     options->reading.selection.filter.style.demangle) :
			  0;
	if (count && !options->serves)
		log_notice(
			"the page quotes the source of %zu hot function%s; --no-source leaves that out",
			count, count == 1 ? "" : "s");
	return NULL;
}

static struct error *start_overview(const struct tracer_calls *calls, void *overview)
{
	return calls->trace->has_times ? overview_start(calls, overview) : NULL;
}

static struct error *make_page(struct view_options *options, struct call_summary **summary,
			       struct tracer_calls **calls, struct html_data **out)
{
	AUTO_FREE char *filters = filters_text(&options->reading.selection);
	if (options->baselines.paths.count && *filters)
		return error_new(
			"--base compares whole recordings; give %s to `tracer record` instead",
			filters);
	warnings_keep();
	AUTO(overview_free) struct overview *overview = NULL;
	struct summary_request reading = { .purpose = "view",
					   .details = DETAIL_SELF,
					   .opened = start_overview,
					   .user = &overview };
	TRY(reading_summarise(&options->reading, &reading, summary, calls));
	struct selection *selection = *calls ? (*calls)->selection : NULL;
	__attribute__((cleanup(free_pages))) struct html_pages pages = { 0 };
	if (options->order)
		TRY(map_pages(options, &pages));
	__attribute__((cleanup(baselines_free))) struct baselines baselines = { 0 };
	if (options->baselines.paths.count)
		TRY(baselines_compare(&options->baselines, &options->reading, &baselines));
	struct html_request request = { .summary = *summary,
					.selection = selection,
					.overview = TAKE(overview),
					.pages = options->order ? &pages : NULL,
					.filters = filters,
					.comparison =
						baselines.comparison ? &baselines.for_page : NULL,
					.is_served = options->serves };
	TRY(html_data_new(&request, out));
	TRY(locks_add_to_page(*out));
	if (!options->no_source && (*summary)->has_own_times)
		TRY(add_source(options, *summary, selection, *out));
	if (!options->serves)
		TRY(html_data_add_short_calls(*out, *summary,
					      options->max_size ?: DEFAULT_MAX_SIZE));
	warnings_add_to_page(*out);
	if ((*out)->is_empty && *filters)
		log_warning("no call passes %s; loosen that", filters);
	return NULL;
}

static struct error *write_page(const struct view_options *options, const struct html_data *data,
				struct output *output)
{
	html_write(data, output->stream);
	bool is_file = output->temporary_path;
	uint64_t size = ftello(output->stream);
	TRY(output_commit(output));
	if (!is_file)
		return NULL;
	log_notice("wrote %s (%s)", options->output, size_text(size).text);
	if (options->max_size && size > options->max_size)
		log_warning(
			"the page needs more than --max-size even with no short calls; narrow it "
			"with -D, -t or -F");
	if (data->bytes_for_every_call)
		log_notice(
			"its timeline lacks most calls under %s; for all, add --serve or --max-size "
			"%" PRIu64 "M",
			cutoff_text(data->overview->longest.shortest_ns).text,
			(uint64_t)(data->bytes_for_every_call / MIB + 1));
	if (!options->no_open)
		browser_open_file(options->output);
	return NULL;
}

static struct error *serve_page(const struct view_options *options, const struct html_data *data,
				struct html_server *server)
{
	sigset_t endings;
	sigemptyset(&endings);
	sigaddset(&endings, SIGINT);
	sigaddset(&endings, SIGTERM);
	sigaddset(&endings, SIGHUP);
	pthread_sigmask(SIG_BLOCK, &endings, NULL);
	TRY(html_server_start(server, data));
	puts(html_server_url(server));
	fflush(stdout);
	log_notice("serving the page at that address until Ctrl-C");
	AUTO_FREE char *signpost =
		options->no_open ? NULL : browser_open_secret_url(html_server_url(server));
	sigwait(&endings, &(int){ 0 });
	if (signpost)
		unlink(signpost);
	return NULL;
}

static struct error *check_options(const struct view_options *options)
{
	if (!options->order && (options->match.binary || options->match.modules.count))
		return error_new(
			"--binary and --module are for the map of text pages; add --order FILE");
	if (!options->baselines.paths.count && options->baselines.metric != METRIC_BEST)
		return error_new("--metric is for a comparison; add --base DIR");
	if (options->serves && (options->output || options->max_size))
		return error_new("--serve writes no file; leave out -o and --max-size");
	if (options->port && !options->serves)
		return error_new("--port is for the server; add --serve");
	if (options->port > UINT16_MAX)
		return error_new("there is no port %" PRIu64 "; give one up to 65535",
				 options->port);
	return NULL;
}

static struct error *run(struct invocation *invocation)
{
	struct view_options *options = invocation->options;
	TRY(check_options(options));
	AUTO(tracer_calls_free) struct tracer_calls *calls = NULL;
	AUTO(call_summary_free) struct call_summary *summary = NULL;
	AUTO(html_data_free) struct html_data *data = NULL;
	AUTO(html_server_close) struct html_server *server = NULL;
	AUTO_OUTPUT struct output output = { 0 };
	options->output = options->output ?: "tracer.html";
	TRY(options->serves ? html_server_open(options->port, &server) :
			      output_open(options->output, &output));
	TRY(make_page(options, &summary, &calls, &data));
	return server ? serve_page(options, data, server) : write_page(options, data, &output);
}

#define AT(member) offsetof(struct view_options, member)

static const struct option_spec rows[] = {
	{ "output", 'o', "FILE", option_string, AT(output),
	  "write the page to FILE (default: tracer.html)" },
	{ "max-size", 0, "SIZE", option_size, AT(max_size),
	  "leave out short calls to keep the file within SIZE (default: 16M)" },
	{ "serve", 0, NULL, option_set, AT(serves),
	  "serve the page on 127.0.0.1 instead, with every call" },
	{ "port", 0, "N", option_count, AT(port), "serve it on port N (default: any free one)" },
	{ "no-open", 0, NULL, option_set, AT(no_open), "do not open it in a browser" },
	{ "no-source", 0, NULL, option_set, AT(no_source),
	  "leave out the hot functions' source and instructions" },
	{ "order", 0, "FILE", option_string, AT(order),
	  "map the text pages touched, before and after this order file" },
	{ 0 },
};

const struct command view_command = {
	.name = "view",
	.summary = "show the trace as a web page",
	.description =
		"Writes one HTML file that needs no network: flame graphs from the top down and from the\n"
		"bottom up, a timeline of each thread, and for each function its callers, its callees and\n"
		"its slowest calls. The timeline of a long trace loses its shortest calls, and says so;\n"
		"--serve or a larger --max-size keeps them all. Totals are always exact.\n\n"
		"On a desktop, or if BROWSER is set, the page is then opened.",
	.examples =
		(const struct command_example[]){
			{ "tracer view", "look at tracer.data" },
			{ "tracer view -r 2s~2.1s -o part.html", "look at a tenth of a second" },
			{ "tracer view --base tracer.data.old",
			  "see also what changed since the last run" },
			{ "tracer view --order order.txt -o pages.html",
			  "see also how an order packs the code that ran" },
			{ 0 },
		},
	.groups = (const struct option_group[]){ { "Output", rows, 0 },
						 { "Comparison", baseline_rows, AT(baselines) },
						 MATCH_OPTION_GROUP(struct view_options, match),
						 READING_GROUPS(AT(reading)),
						 TIMES_GROUP(AT(reading)),
						 { 0 } },
	.options_size = sizeof(struct view_options),
	.defaults = &(const struct view_options){ .match = MATCH_OPTION_DEFAULTS,
						  .baselines.metric = METRIC_BEST },
	.run = run,
};
