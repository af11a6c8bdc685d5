#include "utils/profile/choice.h"

#include "utils/base/log.h"
#include "utils/base/text.h"
#include "utils/profile/count.h"

#define MOST_NAMES_LISTED 5

/* Several builds with one file name count as one. */
struct worker {
	const char *name;
	uint64_t calls;
	bool is_executable;
};

typedef VEC(struct worker) worker_vec;

static const char *name_of(const struct profile *profile, uint32_t module)
{
	return text_base_name(profile->catalog->modules.items[module].path);
}

static int compare_workers(const void *left, const void *right)
{
	const struct worker *a = left, *b = right;

	if (a->calls != b->calls)
		return COMPARE(b->calls, a->calls);
	return a->is_executable != b->is_executable ? COMPARE(b->is_executable, a->is_executable) :
						      strcmp(a->name, b->name);
}

/* The modules whose own functions ran, the busiest first. */
static worker_vec list_workers(const struct profile *profile)
{
	const struct catalog *catalog = profile->catalog;
	AUTO_FREE uint64_t *calls = NEW_ARRAY(uint64_t, catalog->modules.count);
	AUTO_STRING_MAP struct string_map positions = { 0 };
	worker_vec workers = { 0 };

	for (uint32_t i = 0; i < catalog->functions.count; i++) {
		const struct function *function = &catalog->functions.items[i];

		if (!function->library && profile_function_ran(profile, i))
			count_add(&calls[function->module], MAX(profile->stats.items[i].calls, 1));
	}
	for (uint32_t i = 0; i < catalog->modules.count; i++) {
		if (!calls[i])
			continue;
		uint64_t *position = &string_map_at(&positions, name_of(profile, i))->value;

		if (!*position) {
			VEC_PUSH(&workers, { .name = name_of(profile, i) });
			*position = workers.count;
		}
		count_add(&workers.items[*position - 1].calls, calls[i]);
		workers.items[*position - 1].is_executable |=
			catalog->modules.items[i].is_executable;
	}
	VEC_SORT(&workers, compare_workers);
	return workers;
}

static char *list_of(const string_vec *names)
{
	char *list = copy_string(names->items[0]);

	for (size_t i = 1; i < MIN(names->count, MOST_NAMES_LISTED + 1); i++) {
		AUTO_FREE char *earlier = list;

		list = format_string("%s, %s", earlier,
				     i < MOST_NAMES_LISTED ? names->items[i] : "...");
	}
	return list;
}

static struct error *add_module(const struct profile *profile, const char *name, u32_vec *modules)
{
	uint32_t module;

	TRY(profile_pick_module(profile, name, &module));
	VEC_FOR_EACH (earlier, modules) {
		if (*earlier == module)
			return NULL;
	}
	VEC_PUSH(modules, module);
	return NULL;
}

/* NULL if no module is that build or has its file name. */
static const char *traced_as(const struct profile *profile, const struct build *build)
{
	const char *name = NULL;

	VEC_FOR_EACH (traced, &profile->catalog->modules) {
		if (!strcmp(traced->identity, build->identity))
			return traced->path;
		if (!strcmp(text_base_name(traced->path), text_base_name(build->file->path)))
			name = text_base_name(traced->path);
	}
	return name;
}

/* Another build of a program is no build of its library, however busy that was. */
static const struct worker *busiest(const worker_vec *workers, const struct build *build)
{
	bool is_program = build && (build->file->type == ET_EXEC ||
				    elf_file_segment_of_type(build->file, PT_INTERP));

	VEC_FOR_EACH (worker, workers) {
		if (!build || worker->is_executable == is_program)
			return worker;
	}
	return workers->items;
}

static void explain(const worker_vec *workers, const struct worker *chosen)
{
	AUTO_VEC string_vec others = { 0 };
	struct match_share share = { 0 };

	VEC_FOR_EACH (worker, workers) {
		match_share_add(&share, worker->calls, worker == chosen);
		if (worker != chosen)
			VEC_PUSH(&others, worker->name);
	}
	if (!others.count)
		return;
	AUTO_FREE char *list = list_of(&others);

	log_notice(
		"using %s, which has %.1f%% of the calls; --module also takes %s or " ALL_MODULES,
		chosen->name, match_percent(share), list);
}

struct error *modules_choose(const struct profile *profile, const struct match_options *options,
			     const struct build *build, u32_vec *modules)
{
	AUTO_VEC worker_vec workers = list_workers(profile);

	if (!workers.count)
		return add_module(profile, NULL, modules);
	VEC_FOR_EACH (name, &options->modules) {
		if (strcmp(*name, ALL_MODULES) != 0) {
			TRY(add_module(profile, *name, modules));
			continue;
		}
		VEC_FOR_EACH (worker, &workers)
			TRY(add_module(profile, worker->name, modules));
	}
	if (modules->count)
		return NULL;

	const char *name = build ? traced_as(profile, build) : NULL;

	if (name)
		return add_module(profile, name, modules);

	const struct worker *chosen = busiest(&workers, build);

	explain(&workers, chosen);
	return add_module(profile, chosen->name, modules);
}

bool modules_are_all(const struct match_options *options)
{
	return options->modules.count == 1 && !strcmp(options->modules.items[0], ALL_MODULES);
}

struct error *modules_refuse_several(const struct profile *profile, const u32_vec *modules,
				     const char *what)
{
	AUTO_VEC string_vec names = { 0 };

	if (modules->count <= 1)
		return NULL;
	VEC_FOR_EACH (module, modules)
		VEC_PUSH(&names, name_of(profile, *module));
	AUTO_FREE char *list = list_of(&names);

	return error_new("%s is for one binary; run it once for each, with --module and one of %s",
			 what, list);
}
