#include "cmds/view/browser.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "utils/base/log.h"
#include "utils/base/memory.h"
#include "utils/base/path.h"

static bool has_setting(const char *name)
{
	const char *value = getenv(name);
	return value && *value;
}

static bool has_browser(void)
{
	return has_setting("BROWSER") || has_setting("DISPLAY") || has_setting("WAYLAND_DISPLAY");
}

/* The browser outlives tracer, so it gets none of its streams, and no Ctrl-C that is meant for it.
 */
void browser_open_file(const char *path)
{
	if (!has_browser())
		return;
	AUTO_FREE char *absolute = realpath(path, NULL);
	char *words[] = { "sh", "-c", "exec ${BROWSER:-xdg-open} \"$0\"", absolute, NULL };
	posix_spawn_file_actions_t streams;
	posix_spawn_file_actions_init(&streams);
	for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
		posix_spawn_file_actions_addopen(&streams, stream, "/dev/null", O_RDWR, 0);
	posix_spawnattr_t attributes;
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
	if (!absolute || posix_spawnp(NULL, words[0], &streams, &attributes, words, environ) != 0)
		log_warning("cannot start a browser; open %s in one", path);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&streams);
}

char *browser_open_secret_url(const char *url)
{
	if (!has_browser())
		return NULL;
	AUTO_FREE char *path = format_string("%s/tracer-XXXXXX.html", temporary_directory());
	int file = mkostemps(path, strlen(".html"), O_CLOEXEC);
	if (file < 0) {
		log_and_free(error_hint(error_errno("cannot start a browser through %s", path),
					"open the address in one"));
		return NULL;
	}
	dprintf(file, "<!DOCTYPE html>\n<meta http-equiv=\"refresh\" content=\"0; url=%s\">\n",
		url);
	close(file);
	browser_open_file(path);
	return TAKE(path);
}
