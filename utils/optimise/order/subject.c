#include "utils/optimise/order/subject.h"

#include "utils/base/log.h"
#include "utils/base/text.h"
#include "utils/profile/choice.h"

typedef VEC(struct profile_match *) match_vec;

static void matches_free(match_vec *matches)
{
	VEC_FOR_EACH (match, matches)
		profile_match_free(*match);
	VEC_FREE(matches);
}

void subject_close(struct subject *subject)
{
	if (subject->workload)
		workload_free(subject->workload);
	if (subject->build)
		build_close(subject->build);
	free(subject);
}

/* A profile file does not say what it describes, so it goes with whatever is ordered. */
static bool is_same_program(const struct module *a, const struct module *b)
{
	return !module_has_addresses(a) ||
	       strcmp(text_base_name(a->path), text_base_name(b->path)) == 0;
}

static bool is_chosen(const struct profile *profile, const struct module *module,
		      const u32_vec *chosen)
{
	VEC_FOR_EACH (index, chosen) {
		if (is_same_program(module, &profile->catalog->modules.items[*index]))
			return true;
	}
	return false;
}

static struct error *carry_to_build(struct subject *subject, const struct profile *profile,
				    const struct match_options *options, const u32_vec *chosen)
{
	__attribute__((cleanup(matches_free))) match_vec matches = { 0 };

	TRY(build_require_symbols(subject->build));
	for (size_t i = 0; i < profile->catalog->modules.count; i++) {
		const struct module *module = &profile->catalog->modules.items[i];

		if (!is_chosen(profile, module, chosen) &&
		    strcmp(module->identity, subject->build->identity) != 0)
			continue;

		struct profile_match *match =
			VEC_PUSH(&matches, profile_match_new(profile, i, subject->build));

		if (match->function_share.total)
			TRY(profile_match_require(match, options->min_percent));
	}
	VEC_FOR_EACH (match, &matches) {
		AUTO_FREE char *shares = profile_match_describe(*match);

		if ((*match)->function_share.total && (options->binary || !(*match)->is_same_build))
			log_notice("%s", shares);
	}
	subject->workload = workload_from_matches(profile, matches.items, matches.count);
	return NULL;
}

/* Of several builds with one name, only the latest is likely to be there still. */
static struct build *open_any_traced(const struct profile *profile, const struct module *module)
{
	struct build *build = build_open_traced(module);

	VEC_FOR_EACH (other, &profile->catalog->modules)
		if (!build && other != module && module_has_addresses(other) &&
		    is_same_program(other, module))
			build = build_open_traced(other);
	return build;
}

/* Takes `build`, which may be NULL. Only with one may there be several modules. */
static struct error *subject_new(const struct profile *profile, const struct match_options *options,
				 const u32_vec *modules, struct build *build, bool needs_build,
				 struct subject **out)
{
	AUTO(subject_close) struct subject *subject = NEW(struct subject);
	uint32_t index = modules->items[0];

	subject->build = build;
	subject->module = &profile->catalog->modules.items[index];
	if (!subject->build)
		subject->build = open_any_traced(profile, subject->module);

	const char *path = subject->module->path;
	const char *trouble = module_has_addresses(subject->module) ?
				      "is gone or has changed since it was traced" :
				      "does not name its binary";

	if (subject->build) {
		TRY(carry_to_build(subject, profile, options, modules));
	} else if (needs_build) {
		return error_new("%s %s; name the build to use with --binary", path, trouble);
	} else {
		subject->workload = workload_from_module(profile, index);
	}
	if (!subject->workload->units.count)
		return error_new(
			"none of the functions that ran in %s has a symbol to order it by; pass --binary with the unstripped file of that build",
			path);
	if (!subject->build)
		log_warning(
			"%s %s, so the names are unchecked and aliases are missing; name the build to link with --binary",
			path, trouble);
	*out = TAKE(subject);
	return NULL;
}

static struct error *open_each(const struct profile *profile, const struct match_options *options,
			       const char *only_one, bool needs_build, subject_vec *out)
{
	AUTO(build_close) struct build *build = NULL;
	AUTO_VEC u32_vec modules = { 0 };
	struct subject *subject;

	if (options->binary)
		TRY(build_open(options->binary, &build));
	TRY(modules_choose(profile, options, build, &modules));
	if (build || modules.count == 1) {
		TRY(subject_new(profile, options, &modules, TAKE(build), needs_build, &subject));
		VEC_PUSH(out, subject);
		return NULL;
	}
	if (only_one)
		return modules_refuse_several(profile, &modules, only_one);
	VEC_FOR_EACH (module, &modules) {
		const u32_vec one = { .items = module, .count = 1 };
		struct error *error = subject_new(profile, options, &one, NULL, false, &subject);

		if (!error)
			VEC_PUSH(out, subject);
		else if (modules_are_all(options))
			log_and_free(error_wrap(error, "left out a module"));
		else
			return error;
	}
	return out->count ? NULL :
			    error_new("no module can be ordered; keep the symbol table of one");
}

struct error *subjects_open(const struct profile *profile, const struct match_options *options,
			    const char *only_one, subject_vec *out)
{
	return open_each(profile, options, only_one, false, out);
}

void subjects_close(subject_vec *subjects)
{
	VEC_FOR_EACH (subject, subjects)
		subject_close(*subject);
	VEC_FREE(subjects);
}

struct error *subject_open(const struct profile *profile, const struct match_options *options,
			   const char *purpose, struct subject **out)
{
	AUTO_VEC subject_vec subjects = { 0 };

	TRY(open_each(profile, options, purpose, true, &subjects));
	*out = subjects.items[0];
	return NULL;
}

const char *subject_path(const struct subject *subject)
{
	return subject->build ? subject->build->file->path : subject->module->path;
}
