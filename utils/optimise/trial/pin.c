#include "utils/optimise/trial/pin.h"

#include <fcntl.h>
#include <mntent.h>
#include <string.h>

bool inotify_needs_pins(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	bool has_9p = false;

	if (!mounts)
		return false;
	for (const struct mntent *mount; !has_9p && (mount = getmntent(mounts));)
		has_9p = !strcmp(mount->mnt_type, "9p");
	endmntent(mounts);
	return has_9p;
}

int pin_for_inotify(const char *path)
{
	return open(path, O_PATH | O_CLOEXEC);
}
