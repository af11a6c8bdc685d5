#include "utils/base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "utils/base/inputs.h"
#include "utils/base/leftovers.h"
#include "utils/base/vec.h"

#define CHOOSE_ANOTHER "choose another place with -o"

bool path_means_stdout(const char *path)
{
	return !path || !strcmp(path, "-");
}

static mode_t default_mode(void)
{
	mode_t mask = umask(0);

	umask(mask);
	return DEFFILEMODE & ~mask;
}

/* Not even SIGKILL leaves a file that has no name, but NFS and some others cannot make one. */
static FILE *open_temporary(struct output *output)
{
	AUTO_FREE char *copy = copy_string(output->path);
	const int flags = O_WRONLY | O_CLOEXEC, mode = S_IRUSR | S_IWUSR;
	int fd = open(dirname(copy), flags | O_TMPFILE, mode);

	output->is_unnamed = fd >= 0;
	output->temporary_path = format_string("%s.%d.tmp", output->path, getpid());
	leftover_add(output->temporary_path);
	if (fd < 0)
		fd = open(output->temporary_path, flags | O_CREAT | O_EXCL, mode);
	return fd < 0 ? NULL : fdopen(fd, "w");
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
		TRY(error_hint(inputs_spare(path), CHOOSE_ANOTHER));
		/* A link is followed, so that it stays a link. */
		output->path = realpath(path, NULL) ?: copy_string(path);
		output->mode = exists ? status.st_mode & ACCESSPERMS : default_mode();
		output->stream = open_temporary(output);
	}
	if (!output->stream)
		return error_hint(error_errno("cannot write %s", path), CHOOSE_ANOTHER);
	return NULL;
}

struct error *output_check(const struct output *output)
{
	return output->temporary_path ? error_hint(inputs_spare(output->path), CHOOSE_ANOTHER) :
					NULL;
}

/* Gives the temporary file its permissions and its name. Sets errno on failure. */
static bool reveal(const struct output *output, int fd)
{
	AUTO_FREE char *link = format_string("/proc/self/fd/%d", fd);
	struct stat status;

	if (fstat(fd, &status))
		return false;
	/* It fails where files have no permissions, as on FAT. */
	fchmod(fd,
	       output->is_public ? output->mode : output->mode & inputs_audience(status.st_gid));
	return !output->is_unnamed ||
	       !linkat(AT_FDCWD, link, AT_FDCWD, output->temporary_path, AT_SYMLINK_FOLLOW);
}

struct error *output_commit(struct output *output)
{
	int earlier_errno = errno; /* of a write that failed */

	TRY(output_check(output));
	errno = earlier_errno;

	FILE *stream = TAKE(output->stream);
	bool failed = fflush(stream) || ferror(stream) ||
		      (output->temporary_path && !reveal(output, fileno(stream)));

	failed |= stream != stdout && fclose(stream);
	if (failed || (output->temporary_path && rename(output->temporary_path, output->path)))
		return error_hint(error_errno("cannot write %s", output->path ?: "the output"),
				  "free some space, or " CHOOSE_ANOTHER);
	if (output->temporary_path)
		leftover_forget(output->temporary_path);
	free(TAKE(output->temporary_path));
	return NULL;
}

void output_discard(struct output *output)
{
	if (output->stream && output->stream != stdout)
		fclose(output->stream);
	if (output->temporary_path) {
		unlink(output->temporary_path);
		leftover_forget(output->temporary_path);
	}
	free(output->temporary_path);
	free(output->path);
	*output = (struct output){ 0 };
}
