#include "utils/optimise/trial/stand_in.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/base/log.h"
#include "utils/optimise/trial/mirror.h"
#include "utils/optimise/trial/pin.h"
#include "utils/optimise/trial/workspace.h"

struct stand_in {
	const struct target *target;
	const char *paths[SIDE_COUNT];
	int opens; /* inotify's, of both */
	int pins[SIDE_COUNT]; /* see pin_for_inotify() */
	struct mirror *mirror; /* NULL if the copies are mounted */
};

static bool write_text(const char *path, const char *text)
{
	int file = open(path, O_WRONLY | O_CLOEXEC);
	bool is_written = file >= 0 && file_write_all(file, text, strlen(text));

	close(file);
	return is_written;
}

/* The commands keep their ids, and the rights that it gives end at their exec. */
static bool enter_user_namespace(void)
{
	AUTO_FREE char *user = format_string("%1$u %1$u 1", geteuid());
	AUTO_FREE char *group = format_string("%1$u %1$u 1", getegid());

	return !unshare(CLONE_NEWUSER | CLONE_NEWNS) && write_text("/proc/self/uid_map", user) &&
	       write_text("/proc/self/setgroups", "deny") &&
	       write_text("/proc/self/gid_map", group);
}

static bool enter_namespace(void)
{
	return (!unshare(CLONE_NEWNS) || enter_user_namespace()) &&
	       !mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL);
}

static bool mount_over(const struct stand_in *stand_in, enum side side)
{
	return !mount(stand_in->paths[side], stand_in->target->path, NULL, MS_BIND, NULL);
}

/* In a child, since AppArmor lets a process in and then refuses the rest, and there is no way back.
 */
static bool may_mount(const struct stand_in *stand_in)
{
	int status = 1;
	pid_t child = fork();

	if (!child)
		_exit(!(enter_namespace() && mount_over(stand_in, SIDE_NEW)));
	return child > 0 && waitpid(child, &status, 0) == child && !status;
}

struct error *stand_in_open(const struct target *target, const char *new_path,
			    struct stand_in **out)
{
	struct stand_in *stand_in = *out = NEW(struct stand_in);

	*stand_in = (struct stand_in){ target,
				       { workspace_path("original"), new_path },
				       .opens = inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
				       .pins = { -1, -1 } };
	TRY(copy_file(target->path, stand_in->paths[SIDE_ORIGINAL]));
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		stand_in->pins[side] = pin_for_inotify(stand_in->paths[side]);
		if (inotify_add_watch(stand_in->opens, stand_in->paths[side], IN_OPEN) < 0)
			return error_hint(error_errno("cannot watch %s", stand_in->paths[side]),
					  "raise the limits in /proc/sys/fs/inotify");
	}
	if (may_mount(stand_in))
		return enter_namespace() ? NULL : error_errno("cannot make a mount namespace");
	log_verbose("mount namespaces are not permitted, so the commands are redirected instead");
	return mirror_open(target->path, target->is_library, &stand_in->mirror);
}

void stand_in_close(struct stand_in *stand_in)
{
	if (stand_in->mirror)
		mirror_close(stand_in->mirror);
	close(stand_in->opens);
	for (enum side side = 0; side < SIDE_COUNT; side++)
		close(stand_in->pins[side]);
	free(stand_in);
}

const char *stand_in_path(const struct stand_in *stand_in, enum side side)
{
	return stand_in->paths[side];
}

void stand_in_evict(const struct stand_in *stand_in)
{
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		int file = open(stand_in->paths[side], O_RDONLY | O_CLOEXEC);

		fsync(file);
		posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
		close(file);
	}
}

static bool take_opens(const struct stand_in *stand_in)
{
	char events[4 * KIB];
	bool was_opened = false;

	while (read(stand_in->opens, events, sizeof(events)) > 0)
		was_opened = true;
	return was_opened;
}

static struct error *run_mounted(const struct stand_in *stand_in, enum side side,
				 struct process *process)
{
	if (!mount_over(stand_in, side))
		return error_errno("cannot put a copy in the place of %s", stand_in->target->path);
	struct error *error = process_run(process);

	if (umount2(stand_in->target->path, MNT_DETACH) && !error)
		return error_new("a command replaced %s; give commands that only run it",
				 stand_in->target->path);
	return error;
}

struct error *stand_in_run(struct stand_in *stand_in, enum side side, struct process *process,
			   bool *was_used)
{
	take_opens(stand_in);
	TRY(stand_in->mirror ? mirror_run(stand_in->mirror, stand_in->paths[side], process) :
			       run_mounted(stand_in, side, process));
	*was_used = take_opens(stand_in);
	return NULL;
}

char *stand_in_command(const struct stand_in *stand_in, const char *command)
{
	return stand_in->mirror ? mirror_command(stand_in->mirror, command) : copy_string(command);
}

bool stand_in_try_harder(struct stand_in *stand_in)
{
	/* A plug-in would be loaded twice, and the original would be the one to run. */
	return stand_in->mirror && stand_in->target->is_linked_against &&
	       mirror_preload(stand_in->mirror);
}

bool stand_in_is_partial(const struct stand_in *stand_in)
{
	return stand_in->mirror;
}
