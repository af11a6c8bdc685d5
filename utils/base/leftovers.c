#include "utils/base/leftovers.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "utils/base/memory.h"

/* None is ever freed, since a handler on another thread may be reading it. */
static struct leftover {
	struct leftover *next;
	char *path;
	_Atomic pid_t owner; /* 0 once it is forgotten */
} * _Atomic leftovers;

/* nftw() allocates, which a signal handler must not. */
/* NOLINTNEXTLINE(misc-no-recursion): into directories */
static void remove_tree(int parent, const char *name)
{
	_Alignas(struct dirent64) char listing[2048];
	int directory = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (directory < 0) {
		unlinkat(parent, name, 0);
		return;
	}
	for (ssize_t size; (size = getdents64(directory, listing, sizeof(listing))) > 0;) {
		for (ssize_t at = 0; at < size;) {
			const struct dirent64 *entry = (const void *)(listing + at);

			if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
				remove_tree(directory, entry->d_name);
			at += entry->d_reclen;
		}
	}
	close(directory);
	unlinkat(parent, name, AT_REMOVEDIR);
}

void leftovers_remove(void)
{
	for (const struct leftover *each = leftovers; each; each = each->next) {
		if (each->owner == getpid())
			remove_tree(AT_FDCWD, each->path);
	}
}

static void on_fatal_signal(int number)
{
	leftovers_remove();
	signal(number, SIG_DFL);
	raise(number);
}

static bool is_fatal_by_default(int number)
{
	return number != SIGCHLD && number != SIGCONT && number != SIGURG && number != SIGWINCH &&
	       number != SIGTSTP && number != SIGTTIN && number != SIGTTOU;
}

static void catch_fatal_signals(void)
{
	struct sigaction action = { .sa_handler = on_fatal_signal }, earlier;

	sigfillset(&action.sa_mask);
	for (int number = 1; number < NSIG; number++) {
		if (is_fatal_by_default(number) && !sigaction(number, NULL, &earlier) &&
		    earlier.sa_handler == SIG_DFL)
			sigaction(number, &action, NULL);
	}
}

void leftover_add(const char *path)
{
	struct leftover *added = NEW(struct leftover);

	*added = (struct leftover){ leftovers, copy_string(path), getpid() };
	leftovers = added;
	catch_fatal_signals();
}

void leftover_forget(const char *path)
{
	for (struct leftover *each = leftovers; each; each = each->next) {
		if (!strcmp(each->path, path))
			each->owner = 0;
	}
}
