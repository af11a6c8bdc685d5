#include "utils/record/transport/obstacles.h"

struct error *obstacle_describe(uint32_t obstacle, const char *name)
{
	static const char *const meanings[OBSTACLE_COUNT] = {
		[OBSTACLE_MACHINE] = "is not traced, nor what it starts: "
				     "it is for another architecture",
		[OBSTACLE_PRIVILEGES] = "is not traced, nor what it starts: it gains privileges, "
					"so the loader ignores libmcount",
		[OBSTACLE_UNREADABLE_LIBRARY] = "is not traced, nor what it starts: it cannot read "
						"libmcount; put a copy within its reach, and "
						"name the directory with --libmcount-path",
		[OBSTACLE_OUT_OF_REACH] = "is not traced, nor what it starts: "
					  "its namespaces or user id keep it from the recorder",
		[OBSTACLE_SECCOMP_AT_START] = "is not traced, nor what it starts: its seccomp "
					      "filter forbids system calls that tracing needs",
		[OBSTACLE_SECCOMP] = "is traced only in part: its seccomp filter forbids system "
				     "calls that tracing needs, so later calls are missing",
		[OBSTACLE_NAMESPACE] = "is not traced, nor the libraries that it uses: "
				       "it was loaded into a link-map namespace of its own",
		[OBSTACLE_STATIC_DLOPEN] = "is not traced: a statically linked program opened it",
		[OBSTACLE_LOADER] =
			"is not traced in the libraries that it loads from now on: its loader cannot be hooked",
		[OBSTACLE_MEMORY_TEST] = "is traced only until its crash report's memory test, "
					 "which overwrites what the hooks need",
	};

	if (obstacle >= OBSTACLE_COUNT || !meanings[obstacle])
		return NULL;
	return error_new("%s %s", name, meanings[obstacle]);
}
