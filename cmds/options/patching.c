/* The table of patching options. Patterns are checked here and compiled by the planner. */
#include "cmds/options/patching.h"

#include <sys/stat.h>

#include "utils/base/units.h"

static struct error *add_argument(struct patch_options *options, const char *value, bool unpatches)
{
	AUTO_CLAUSES pattern_clause_vec clauses = { 0 };

	TRY(pattern_split(value, &clauses));
	VEC_PUSH(&options->arguments, { unpatches, value });
	return NULL;
}

static struct error *parse_patch(void *field, const char *value)
{
	return add_argument(field, value, false);
}

static struct error *parse_unpatch(void *field, const char *value)
{
	return add_argument(field, value, true);
}

static struct error *parse_directory(void *field, const char *value)
{
	struct stat status;

	if (stat(value, &status) != 0 || !S_ISDIR(status.st_mode))
		return error_new(
			"%s is not a directory; name the one that holds the unstripped files",
			value);
	return option_string(field, value);
}

static struct error *parse_cache_size(void *field, const char *value)
{
	struct patch_options *options = field;

	TRY(parse_size(value, &options->cache_size));
	options->no_cache = options->cache_size == 0;
	return NULL;
}

const struct option_spec patching_option_rows[] = {
	{ "patch", 'P', "FUNC", parse_patch, 0,
	  "patch FUNC, or FUNC@LIBRARY, though it has no hook; . is every function" },
	{ "unpatch", 'U', "FUNC", parse_unpatch, 0,
	  "do not patch FUNC, and remove any hook it has" },
	{ "exe", 0, "NAME", option_append, offsetof(struct patch_options, programs),
	  "trace only the processes whose program matches NAME" },
	{ "with-syms", 0, "DIR", parse_directory, offsetof(struct patch_options, symbol_directory),
	  "look in DIR for the symbols of stripped files" },
	{ "cache-size", 0, "SIZE", parse_cache_size, 0,
	  "keep at most SIZE of plans between runs (default 2G; 0 for none)" },
	{ 0 },
};
