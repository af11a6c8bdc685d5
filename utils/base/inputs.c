#include "utils/base/inputs.h"

#include <elf.h>
#include <fcntl.h>
#include <libgen.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/base/vec.h"

struct input {
	char *path;
	struct stat status;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VEC(struct input) inputs;

/* The path by which the file was read, or NULL if it was not. */
static const char *find_input(const char *path)
{
	const char *found = NULL;
	struct stat status;

	if (stat(path, &status))
		return NULL;
	pthread_mutex_lock(&lock);
	VEC_FOR_EACH (input, &inputs) {
		if (file_status_is_same(&input->status, &status))
			found = input->path;
	}
	pthread_mutex_unlock(&lock);
	return found;
}

void inputs_note(const char *path)
{
	struct stat status;

	if (find_input(path) || stat(path, &status))
		return;
	pthread_mutex_lock(&lock);
	VEC_PUSH(&inputs, { copy_string(path), status });
	pthread_mutex_unlock(&lock);
}

/*
 * tracer writes none. This covers the traced modules, also for a command that does not open them,
 * and the debug files that libdw finds by itself.
 */
static bool is_elf_file(const char *path)
{
	char magic[SELFMAG];
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0)
		return false;
	bool is_elf = pread(fd, magic, SELFMAG, 0) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG);

	close(fd);
	return is_elf;
}

struct error *inputs_spare(const char *path)
{
	AUTO_FREE char *copy = realpath(path, NULL) ?: copy_string(path);
	AUTO_FREE char *parent = realpath(dirname(copy), NULL);
	struct stat status;

	if (!stat(path, &status) && S_ISREG(status.st_mode) && is_elf_file(path))
		return error_new("%s is a program or another ELF file", path);
	if (find_input(path))
		return error_new("%s is an input of this command", path);
	for (char *above = parent; above && strcmp(above, "/") != 0; above = dirname(above)) {
		const char *input = find_input(above);

		if (input)
			return error_new("%s is inside %s, which this command reads", path, input);
	}
	return NULL;
}

mode_t inputs_audience(gid_t group)
{
	mode_t audience = ACCESSPERMS;

	pthread_mutex_lock(&lock);
	VEC_FOR_EACH (input, &inputs) {
		mode_t mode = input->status.st_mode;
		bool is_directory = S_ISDIR(mode);
		bool admits_group = mode & (is_directory ? S_IXGRP : S_IRGRP);
		bool admits_others = mode & (is_directory ? S_IXOTH : S_IROTH);

		if (input->status.st_gid != group)
			admits_group = admits_others = admits_group && admits_others;
		audience &= ~((admits_group ? 0 : S_IRWXG) | (admits_others ? 0 : S_IRWXO));
	}
	pthread_mutex_unlock(&lock);
	return audience;
}
