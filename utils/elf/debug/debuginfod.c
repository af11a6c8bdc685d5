/* libdebuginfod brings in libcurl and some thirty more libraries, so it is loaded only for use. */
#include "utils/elf/debug/debuginfod.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "utils/base/log.h"
#include "utils/base/macros.h"
#include "utils/base/memory.h"

#define LIBRARY "libdebuginfod.so.1"

typedef int progress_function(void *client, long done, long total);

/* As in elfutils/debuginfod.h. */
static struct {
	void *(*begin)(void);
	void (*set_progressfn)(void *client, progress_function *function);
	int (*find_debuginfo)(void *client, const char *build_id, int size, char **path);
	void (*end)(void *client);
} library;

static _Thread_local const char *current_subject;

static void load_library(void)
{
	void *handle = dlopen(LIBRARY, RTLD_NOW);

	if (!handle) {
		log_notice("DEBUGINFOD_URLS is not used: %s; install libdebuginfod1", dlerror());
		return;
	}
	library.begin = dlsym(handle, "debuginfod_begin");
	library.set_progressfn = dlsym(handle, "debuginfod_set_progressfn");
	library.find_debuginfo = dlsym(handle, "debuginfod_find_debuginfo");
	library.end = dlsym(handle, "debuginfod_end");
}

static int show_progress(void *client, long done, long total)
{
	(void)client;
	log_progress("fetching the debug file of %s: %.0f%%", current_subject,
		     total > 0 ? 100 * (double)done / (double)total : 0);
	return 0;
}

char *debuginfod_fetch(const char *build_id, const char *subject)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	/* Or every module would wait for the same dead server. */
	static atomic_bool has_failed;
	const char *servers = getenv("DEBUGINFOD_URLS") ?: "";
	char *path = NULL;

	if (!servers[strspn(servers, " ")] || has_failed)
		return NULL;
	pthread_once(&once, load_library);
	void *client = library.begin ? library.begin() : NULL;

	if (!client)
		return NULL;
	current_subject = subject;
	library.set_progressfn(client, show_progress);
	int descriptor = library.find_debuginfo(client, build_id, 0, &path);

	library.end(client);
	log_progress_end();
	if (descriptor >= 0) {
		close(descriptor);
		log_verbose("%s: debuginfod has its debug file at %s", subject, path);
		return path;
	}
	if (descriptor != -ENOENT && !atomic_exchange(&has_failed, true))
		log_notice(
			"cannot fetch the debug file of %s: %s; check DEBUGINFOD_URLS, or unset it",
			subject, strerror(-descriptor));
	return NULL;
}
