#include "utils/base/output.h"

#include <sys/stat.h>
#include <unistd.h>

#include "utils/base/vec.h"

bool path_means_stdout(const char *path)
{
	return !path || !strcmp(path, "-");
}

struct error *output_open(const char *path, struct output *output)
{
	struct stat status;

	*output = (struct output){ .stream = stdout };
	if (path_means_stdout(path))
		return NULL;
	bool exists = !stat(path, &status);

	if (exists && !S_ISREG(status.st_mode)) {
		output->path = copy_string(path);
		output->stream = fopen(path, "we");
	} else {
		/* A link is followed, so that it stays a link. */
		output->path = realpath(path, NULL) ?: copy_string(path);
		output->temporary_path = format_string("%s.%d.tmp", output->path, getpid());
		output->stream = fopen(output->temporary_path, "wxe");
		if (exists && output->stream)
			fchmod(fileno(output->stream), status.st_mode & ACCESSPERMS);
	}
	if (!output->stream)
		return error_hint(error_errno("cannot write %s", path),
				  "choose another place with -o");
	return NULL;
}

struct error *output_commit(struct output *output)
{
	FILE *stream = TAKE(output->stream);
	bool failed = ferror(stream);

	failed |= (stream == stdout ? fflush(stream) : fclose(stream)) != 0;
	if (failed || (output->temporary_path && rename(output->temporary_path, output->path)))
		return error_hint(error_errno("cannot write %s", output->path ?: "the output"),
				  "free some space, or choose another place with -o");
	free(TAKE(output->temporary_path));
	return NULL;
}

void output_discard(struct output *output)
{
	if (output->stream && output->stream != stdout)
		fclose(output->stream);
	if (output->temporary_path)
		unlink(output->temporary_path);
	free(output->temporary_path);
	free(output->path);
	*output = (struct output){ 0 };
}
