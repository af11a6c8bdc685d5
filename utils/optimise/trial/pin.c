#include "utils/optimise/trial/pin.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

bool needs_pin_for_inotify(const char *path)
{
	struct statfs status;

	return !statfs(path, &status) && status.f_type == V9FS_MAGIC;
}

int pin_for_inotify(const char *path)
{
	return open(path, O_PATH | O_CLOEXEC);
}
