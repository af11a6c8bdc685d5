#include "utils/optimise/trial/workspace.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/base/log.h"
#include "utils/base/path.h"
#include "utils/base/text.h"

/* For make and compilers to remove their own temporary files. */
#define GRACE_MS 2000

struct displaced {
	char path[PATH_MAX];
	char aside[PATH_MAX]; /* "" if there was no such file */
	char spare[PATH_MAX]; /* a copy, since a build may clean the whole directory */
	struct stat status;
};

/* Shared with the janitor. An entry is counted before its file moves. */
static struct chores {
	_Atomic pid_t group;
	_Atomic size_t displaced_count;
	struct displaced displaced[2];
} * chores;

static const int ending_signals[] = { SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM };

static char *directory;
static text_vec paths;
static pid_t owner, janitor;
static int lifeline = -1;

static void stop_group(pid_t group)
{
	kill(-group, SIGTERM);
	kill(-group, SIGCONT);
	for (int waited = 0; waited < GRACE_MS; waited++) {
		if (kill(-group, 0))
			return;
		usleep(1000);
	}
	kill(-group, SIGKILL);
}

struct error *copy_file(const char *from, const char *to)
{
	struct stat status;
	int in = open(from, O_RDONLY | O_CLOEXEC), out = -1;
	ssize_t size = -1;

	if (in >= 0 && !fstat(in, &status))
		out = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
			   status.st_mode & ACCESSPERMS);
	while (out >= 0 && (size = sendfile(out, in, NULL, GIB)) > 0)
		continue;
	struct error *error =
		size || fsync(out) ? error_errno("cannot copy %s to %s", from, to) : NULL;

	close(in);
	close(out);
	return error;
}

static struct error *restore_spare(const struct displaced *file)
{
	const struct timespec times[] = { file->status.st_atim, file->status.st_mtim };

	for (const char *slash = file->path; (slash = strchr(slash + 1, '/'));) {
		AUTO_FREE char *parent = copy_prefix(file->path, slash - file->path);

		mkdir(parent, ACCESSPERMS);
	}
	unlink(file->path);
	TRY(copy_file(file->spare, file->path));
	chmod(file->path, file->status.st_mode & ACCESSPERMS);
	utimensat(AT_FDCWD, file->path, times, 0);
	return NULL;
}

static struct error *put_back(const struct displaced *file)
{
	if (!*file->aside)
		unlink(file->path);
	if (!*file->aside || !rename(file->aside, file->path))
		return NULL;
	if (errno == ENOENT)
		return restore_spare(file);
	return error_hint(error_errno("cannot put %s back", file->path), "it is kept as %s",
			  file->aside);
}

struct error *workspace_put_back(void)
{
	struct error *first = NULL;

	for (; chores->displaced_count; chores->displaced_count--) {
		struct error *error = put_back(&chores->displaced[chores->displaced_count - 1]);

		if (first)
			log_and_free(error);
		else
			first = error;
	}
	return first;
}

static _Noreturn void be_janitor(int pipe)
{
	char byte;

	setsid();
	for (size_t i = 0; i < COUNT_OF(ending_signals); i++)
		signal(ending_signals[i], SIG_IGN);
	while (read(pipe, &byte, 1) < 0 && errno == EINTR)
		continue;
	if (chores->group)
		stop_group(chores->group);
	log_and_free(workspace_put_back());
	error_free(file_remove_tree(directory));
	_exit(0);
}

/* It reaps every descendant, since a dead one would still count as a member of its group. */
static void await_janitor(void)
{
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	close(lifeline);
	lifeline = -1;
	while (janitor) {
		pid_t ended = wait(NULL);

		if (ended == janitor || (ended < 0 && errno != EINTR))
			janitor = 0;
	}
}

static void on_ending_signal(int number)
{
	if (getpid() == owner)
		await_janitor();
	signal(number, SIG_DFL);
	raise(number);
}

static void catch_ending_signals(void)
{
	struct sigaction action = { .sa_handler = on_ending_signal }, earlier;

	sigfillset(&action.sa_mask);
	for (size_t i = 0; i < COUNT_OF(ending_signals); i++) {
		if (!sigaction(ending_signals[i], NULL, &earlier) && earlier.sa_handler != SIG_IGN)
			sigaction(ending_signals[i], &action, NULL);
	}
	/* Inherited as ignored, it would take the commands' statuses away. */
	signal(SIGCHLD, SIG_DFL);
}

/* Its paths go into linkers' flags and search paths, through any number of shells. */
static bool is_plain(const char *path)
{
	AUTO_FREE char *quoted = text_for_shell(path);

	return !strcmp(quoted, path) && !strpbrk(path, ",:=");
}

static struct error *make_directory(void)
{
	const char *wanted = temporary_directory();
	AUTO_FREE char *real = realpath(wanted, NULL);
	struct statvfs status;

	if (!real)
		return error_hint(error_errno("cannot use %s", wanted), "set TMPDIR");
	const char *parent = is_plain(real) ? real : P_tmpdir;

	if (!statvfs(parent, &status) && (status.f_flag & ST_NOEXEC))
		return error_new("no program can run from %s; set TMPDIR to another place", parent);
	directory = format_string("%s/tracer-optimize-XXXXXX", parent);
	return mkdtemp(directory) ? NULL :
				    error_hint(error_errno("cannot make a directory in %s", parent),
					       "set TMPDIR");
}

struct error *workspace_open(void)
{
	int ends[2];

	chores = mmap(NULL, sizeof(*chores), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	if (chores == MAP_FAILED || pipe2(ends, O_CLOEXEC))
		return error_errno("cannot prepare a scratch directory");
	TRY(make_directory());
	pid_t child = fork();

	if (child < 0) {
		struct error *error = error_errno("cannot start a process");

		rmdir(directory);
		return error;
	}
	close(ends[child ? 0 : 1]);
	if (!child)
		be_janitor(ends[0]);
	janitor = child;
	lifeline = ends[1];
	owner = getpid();
	catch_ending_signals();
	return NULL;
}

void workspace_close(void)
{
	await_janitor();
	text_vec_free(&paths);
	free(TAKE(directory));
	munmap(TAKE(chores), sizeof(*chores));
}

const char *workspace_directory(void)
{
	return directory;
}

const char *workspace_path(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *name = format_string_v(format, arguments);

	va_end(arguments);
	AUTO_FREE char *path = format_string("%s/%s", directory, name);

	VEC_FOR_EACH (known, &paths) {
		if (!strcmp(*known, path))
			return *known;
	}
	return VEC_PUSH(&paths, TAKE(path));
}

void workspace_note_group(pid_t group)
{
	chores->group = group;
}

struct error *workspace_set_aside(const char *path, bool leaves_copy)
{
	struct displaced *file = &chores->displaced[chores->displaced_count];
	AUTO_FREE char *aside = format_string("%s.tracer-%d", path, owner);
	const char *spare = workspace_path("spare-%zu", chores->displaced_count);

	assert(chores->displaced_count < COUNT_OF(chores->displaced));
	if (MAX(strlen(aside), strlen(spare)) >= PATH_MAX)
		return error_new("the path %s is too long; use a shorter one", path);
	bool exists = !stat(path, &file->status);

	strcpy(file->path, path);
	strcpy(file->aside, exists ? aside : "");
	strcpy(file->spare, spare);
	unlink(spare);
	if (exists)
		TRY(copy_file(path, spare));
	chores->displaced_count++;
	if (exists && rename(path, aside)) {
		chores->displaced_count--;
		return error_errno("cannot move %s aside", path);
	}
	return exists && leaves_copy ? copy_file(spare, path) : NULL;
}
