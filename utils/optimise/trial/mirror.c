#include "utils/optimise/trial/mirror.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "utils/base/path.h"
#include "utils/base/text.h"
#include "utils/optimise/trial/workspace.h"

struct mirror {
	const char *original;
	const char *copy; /* its place in the mirror */
	const char *names; /* a directory of links to that, one for each name that it goes by */
	bool is_library;
	bool is_preloaded;
	char *setting[2]; /* for the environment, and NULL */
};

static bool is_original(const struct mirror *mirror, const char *path)
{
	AUTO_FREE char *real = realpath(path, NULL);

	return real && !strcmp(real, mirror->original);
}

/* The caller frees it. */
static char *link_by_name(const struct mirror *mirror, const char *name)
{
	char *link = format_string("%s/%s", mirror->names, name);

	if (symlink(mirror->copy, link) && errno != EEXIST)
		strcpy(link, ""); /* so that running it fails, rather than runs the original */
	return link;
}

static void offer_name(const struct mirror *mirror, const char *name)
{
	AUTO_FREE char *found = NULL;
	AUTO(error_free) struct error *missing = path_find_program(name, &found);

	/* A program must not hide a namesake that is on PATH. */
	if (mirror->is_library || (!missing && is_original(mirror, found)))
		free(link_by_name(mirror, name));
}

/* Fills the twin of `directory`, "" for the root, with all that it has but `omitted`. */
static struct error *reflect(const struct mirror *mirror, const char *directory,
			     const char *omitted, bool is_last)
{
	const char *twin = workspace_path("mirror%s", directory);

	if (mkdir(twin, 0700))
		return error_errno("cannot make %s", twin);
	DIR *listing = opendir(*directory ? directory : "/");
	struct error *error = NULL;

	for (const struct dirent *entry; listing && !error && (entry = readdir(listing));) {
		AUTO_FREE char *real = format_string("%s/%s", directory, entry->d_name);
		AUTO_FREE char *link = format_string("%s/%s", twin, entry->d_name);
		bool is_alias = is_last && entry->d_type != DT_REG && is_original(mirror, real);

		if (is_alias)
			offer_name(mirror, entry->d_name);
		if (strcmp(entry->d_name, omitted) != 0 &&
		    symlink(is_alias ? mirror->copy : real, link) && errno != EEXIST)
			error = error_errno("cannot make %s", link);
	}
	if (listing)
		closedir(listing);
	return error;
}

static void put_first(struct mirror *mirror, const char *variable, const char *value)
{
	const char *earlier = getenv(variable) ?: "";

	free(mirror->setting[0]);
	mirror->setting[0] =
		format_string("%s=%s%s%s", variable, value, *earlier ? ":" : "", earlier);
}

struct error *mirror_open(const char *path, bool is_library, struct mirror **out)
{
	struct mirror *mirror = *out = NEW(struct mirror);

	*mirror = (struct mirror){ path, workspace_path("mirror%s", path), workspace_path("names"),
				   .is_library = is_library };
	if (mkdir(mirror->names, 0700))
		return error_errno("cannot make %s", mirror->names);
	for (const char *slash = path; slash; slash = strchr(slash + 1, '/')) {
		AUTO_FREE char *directory = copy_prefix(path, slash - path);
		AUTO_FREE char *next = copy_prefix(slash + 1, strcspn(slash + 1, "/"));

		TRY(reflect(mirror, directory, next, !strchr(slash + 1, '/')));
	}
	offer_name(mirror, text_base_name(path));
	put_first(mirror, is_library ? "LD_LIBRARY_PATH" : "PATH", mirror->names);
	return NULL;
}

void mirror_close(struct mirror *mirror)
{
	free(mirror->setting[0]);
	free(mirror);
}

bool mirror_preload(struct mirror *mirror)
{
	if (mirror->is_preloaded)
		return false;
	AUTO_FREE char *link = link_by_name(mirror, text_base_name(mirror->original));

	put_first(mirror, "LD_PRELOAD", link);
	return mirror->is_preloaded = true;
}

/* NULL unless the word is a path to the original. The caller frees it. */
static char *replace_word(const struct mirror *mirror, const char *word)
{
	return strchr(word, '/') && is_original(mirror, word) ?
		       link_by_name(mirror, text_base_name(word)) :
		       NULL;
}

char *mirror_command(const struct mirror *mirror, const char *command)
{
	char_vec text = { 0 };

	while (*command) {
		size_t length = MAX(strcspn(command, SHELL_WORD_ENDS), 1);
		AUTO_FREE char *word = copy_prefix(command, length);
		AUTO_FREE char *replacement = replace_word(mirror, word);

		VEC_APPEND_TEXT(&text, replacement ?: word);
		command += length;
	}
	VEC_PUSH(&text, '\0');
	return text.items;
}

struct error *mirror_run(struct mirror *mirror, const char *copy, struct process *process)
{
	AUTO_TEXTS text_vec words = { 0 };
	struct process redirected = *process;
	AUTO_FREE char *program = NULL;
	struct stat before, after;

	TRY(path_find_program(process->words[0], &program));
	/* Moved and not linked, for the reason in pin.h. */
	if (lstat(copy, &before) || rename(copy, mirror->copy))
		return error_errno("cannot make %s", mirror->copy);
	VEC_PUSH(&words, replace_word(mirror, program) ?: copy_string(process->words[0]));
	for (const char *const *word = process->words + 1; *word; word++)
		VEC_PUSH(&words, replace_word(mirror, *word) ?: mirror_command(mirror, *word));
	VEC_PUSH(&words, NULL);
	redirected.words = (const char *const *)words.items;
	redirected.settings = mirror->setting;

	struct error *error = process_run(&redirected);

	bool is_back = !lstat(mirror->copy, &after) && after.st_ino == before.st_ino &&
		       !rename(mirror->copy, copy);

	if (!is_back && !error)
		error = error_new("a command replaced %s; give commands that only run it",
				  mirror->original);
	redirected.words = process->words;
	redirected.settings = process->settings;
	*process = redirected;
	return error;
}
