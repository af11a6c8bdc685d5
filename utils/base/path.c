#include "utils/base/path.h"

#include <libgen.h>
#include <paths.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "utils/base/text.h"

char *path_real_directory(const char *path)
{
	char *directory = realpath(path, NULL) ?: copy_string("/");

	*strrchr(directory, '/') = '\0';
	return directory;
}

char *path_absolute(const char *path)
{
	AUTO_FREE char *copy = copy_string(path), *parent = realpath(dirname(copy), NULL);

	return realpath(path, NULL) ?:
		       parent	    ? format_string("%s/%s", parent, text_base_name(path)) :
				      NULL;
}

bool path_is_runnable(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISREG(status.st_mode) && !access(path, X_OK);
}

struct error *path_find_program(const char *name, char **path)
{
	AUTO_FREE char *search = format_string("%s:.", getenv("PATH") ?: _PATH_STDPATH);

	for (char *rest = strchr(name, '/') ? NULL : search; rest;) {
		const char *directory = strsep(&rest, ":");

		*path = format_string("%s/%s", *directory ? directory : ".", name);
		if (path_is_runnable(*path))
			return NULL;
		free(*path);
	}
	*path = path_is_runnable(name) ? copy_string(name) : NULL;
	if (*path)
		return NULL;
	if (!access(name, F_OK))
		return error_new(
			"%s is not an executable file; name a program, or run chmod +x on it",
			name);
	return error_hint(error_errno("cannot find the program %s", name),
			  "check its name and PATH");
}

const char *temporary_directory(void)
{
	const char *chosen = getenv("TMPDIR");

	return chosen && *chosen ? chosen : "/tmp";
}
