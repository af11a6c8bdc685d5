#include "utils/optimise/job.h"

#include <inttypes.h>

#include "utils/base/log.h"
#include "utils/base/text.h"
#include "utils/optimise/counts/fit.h"
#include "utils/optimise/counts/unbolt.h"
#include "utils/profile/choice.h"

const struct optimiser_format optimiser_formats[] = {
	{ "fdata", .write = write_fdata },
	{ "fdata-nolbr", .write = write_fdata_nolbr },
	{ "bolt-yaml", .write = write_bolt_yaml },
	{ "propeller", .writes_symbol_order = true, .write = write_propeller },
	{ "sample", .write = write_sample, .finish = finish_nested_samples },
	{ "sample-cs", .uses_contexts = true, .write = write_sample_cs,
	  .finish = finish_context_samples },
	{ "probe", .write = write_probe, .finish = finish_nested_samples },
};

static const struct module *module_of(const struct export_job *job)
{
	return &job->profile->catalog->modules.items[job->module];
}

void job_advise(struct export_job *job, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *line = format_string_v(format, arguments);

	va_end(arguments);
	VEC_FOR_EACH (earlier, job->advice) {
		if (!strcmp(*earlier, line))
			return;
	}
	VEC_PUSH(job->advice, TAKE(line));
}

bool name_is_plain(const char *name)
{
	for (const unsigned char *next = (const unsigned char *)name; *next; next++)
		if (*next <= ' ' || *next == '\x7f')
			return false;
	return *name;
}

struct binary *job_own_binary(const struct export_job *job)
{
	return job->traced && !binary_is_bolted(job->traced) ? job->traced : NULL;
}

struct error *job_require_binary(const struct export_job *job)
{
	if (job->target || job_own_binary(job))
		return NULL;
	return error_new(
		"--format %s needs the code that the counts are for; name %s with --binary",
		job->format->name, job->traced ? "the binary that BOLT was given" : "the binary");
}

struct error *job_is_empty(const struct export_job *job)
{
	if (job->target)
		return error_new(
			"nothing that ran is unchanged in %s, so the export would be empty; record that build",
			job->target->path);
	return error_new(
		"nothing with a name was counted in %s, so the export would be empty; record a run that does some work, or choose another --module",
		module_of(job)->path);
}

struct error *job_count(struct export_job *job)
{
	TRY(counts_gather(job->profile, job->module, job->traced, &job->counts));
	if (job->traced)
		counts_fit(job->counts, NULL);
	if (job->traced && job->traced->bat)
		counts_unbolt(job->counts);
	return NULL;
}

struct error *job_require_match(struct export_job *job, const struct carry_shares *shares,
				const char *fate)
{
	AUTO_FREE char *blocks =
		shares->blocks.total ?
			format_string(", %.1f%% of block runs", match_percent(shares->blocks)) :
			copy_string("");
	struct profile_match match = {
		.module = module_of(job),
		.build = job->target->build,
		.function_share = shares->functions,
		.call_share = shares->calls,
	};

	TRY(profile_match_require(&match, job->request->match.min_percent));
	log_notice("matched %.1f%% of functions (%" PRIu64 " of %" PRIu64
		   ")%s and %.1f%% of calls to %s",
		   match_percent(shares->functions), shares->functions.matched,
		   shares->functions.total, blocks, match_percent(shares->calls),
		   job->target->path);
	if (shares->changed || shares->missing)
		log_notice("functions changed: %" PRIu64 " (%s); functions gone: %" PRIu64
			   "; -v names them",
			   shares->changed, fate, shares->missing);
	return NULL;
}

struct error *job_carry(struct export_job *job, const struct carry_policy *policy)
{
	if (!job->target)
		return NULL;

	AUTO(profile_match_free)
	struct profile_match *match =
		profile_match_new(job->profile, job->module, job->target->build);
	bool had_only_calls = counts_detail(job->counts) <= DETAIL_SITES;
	struct carry_shares shares = counts_carry(job->counts, job->target, match, policy);
	struct error *error = job_require_match(
		job, &shares, policy->changed == DETAIL_NONE ? "left out" : "kept at call level");

	if (!error || policy->names_suffice || !had_only_calls)
		return error;
	if (!job->traced && module_has_addresses(module_of(job))) {
		error_free(error);
		return error_new(
			"%s is no longer the build that was traced, and a recording of calls cannot tell which functions have changed; record again, or use --format bolt-yaml, which goes by names",
			module_of(job)->path);
	}
	return error_hint(error, "--format bolt-yaml carries a call graph to any build");
}

/* Takes `build`, which is that of --binary or NULL. */
static struct error *open_binaries(struct export_job *job, struct build *build)
{
	AUTO(build_close) struct build *named = build;
	const struct module *module = module_of(job);

	if (named && strcmp(named->identity, module->identity) == 0)
		return binary_new(TAKE(named), &job->traced);
	if (named)
		TRY(binary_new(TAKE(named), &job->target));
	if (!module_has_addresses(module))
		return NULL;

	struct build *traced = build_open_traced(module);

	if (traced)
		return binary_new(traced, &job->traced);
	if (job->target)
		return NULL;
	return error_new(
		"%s is gone or is no longer the build that was traced; name that build, or the new one, with --binary",
		module->path);
}

static struct error *check_bolted(const struct export_job *job)
{
	const struct binary *bolted = job->target ?: job->traced;

	if (!bolted || !binary_is_bolted(bolted))
		return NULL;
	if (job->target)
		return error_new(
			"%s is BOLT's output, which no optimiser takes; name the binary that BOLT was given",
			bolted->path);
	if (!bolted->bat)
		return error_new(
			"BOLT rewrote %s without a note of where its code came from; rewrite it with -enable-bat and record again",
			bolted->path);
	return NULL;
}

static struct error *export_module(struct export_job job, uint32_t module, struct build *named)
{
	job.module = module;

	struct error *error = open_binaries(&job, named) ?:
				      check_bolted(&job) ?:
							   job.format->write(&job);

	if (job.counts)
		counts_free(job.counts);
	if (job.traced)
		binary_free(job.traced);
	if (job.target)
		binary_free(job.target);
	return error;
}

static struct error *export_several(const struct export_job *job, const u32_vec *modules)
{
	AUTO_FREE char *option = format_string("--format %s", job->format->name);
	const struct match_options *options = &job->request->match;

	if (!job->format->finish || options->binary)
		return modules_refuse_several(job->profile, modules,
					      job->format->finish ? "--binary" : option);
	VEC_FOR_EACH (module, modules) {
		struct error *error = export_module(*job, *module, NULL);

		if (error && !modules_are_all(options))
			return error;
		log_and_free(error_wrap(error, "left out a module"));
	}
	return job->samples->flags ?
		       NULL :
		       error_new(
			       "no module could be exported; see the warnings for what each lacks");
}

static struct error *run(struct export_job *job)
{
	const struct match_options *options = &job->request->match;
	AUTO(build_close) struct build *named = NULL;
	AUTO_VEC u32_vec modules = { 0 };

	TRY(profile_require(job->profile, PROFILE_COUNTS, "export"));
	if (options->binary)
		TRY(build_open(options->binary, &named));
	TRY(modules_choose(job->profile, options, named, &modules));
	TRY(modules.count > 1 ? export_several(job, &modules) :
				export_module(*job, modules.items[0], TAKE(named)));
	if (job->format->finish)
		job->format->finish(job);
	return NULL;
}

struct error *optimiser_export(const struct optimiser_format *format,
			       const struct optimiser_request *request, text_vec *advice)
{
	AUTO_FREE char *out_word = text_for_shell(request->output.path);
	struct sample_sum samples = { 0 };
	struct export_job job = {
		format,	  request,	    request->profile,	 request->output.stream,
		out_word, .advice = advice, .samples = &samples,
	};
	struct error *error = run(&job);

	sample_tree_free(&samples.tree);
	return error;
}
