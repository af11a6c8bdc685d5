/* A static glibc opens libraries with a second C library, of which libmcount knows nothing. */
#include <dlfcn.h>

#include "libmcount/lookup.h"
#include "libmcount/process.h"
#include "libmcount/recorder.h"

EXPORT void *tracer_dlopen(const char *path, int flags);
void *tracer_dlopen(const char *path, int flags)
{
	void *handle = NEXT(dlopen)(path, flags);

	if (handle && path && !process_is_left_out)
		recorder_report_obstacle(OBSTACLE_STATIC_DLOPEN, path);
	return handle;
}
