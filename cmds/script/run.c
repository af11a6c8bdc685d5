#include "cmds/script/run.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cmds/cli/usage.h"
#include "cmds/script/feed.h"
#include "utils/base/text.h"
#include "utils/view/embed.h"

EMBED(script_runner, ".incbin \"cmds/script/runner.py\"\n");

struct error *script_check(const char *path)
{
	if (text_ends_with(path, ".lua"))
		return error_new(
			"Lua scripts are not supported; write the same callbacks in Python");
	if (access(path, R_OK))
		return error_hint(error_errno("cannot read %s", path), "name a Python file");
	return NULL;
}

/* The runner gets the socket `channel`, which is closed here. */
static struct error *start_runner(const char *path, const string_vec *operands, int channel,
				  pid_t *runner)
{
	AUTO_FREE char *number = format_string("%d", channel);
	const char *const first[] = {
		"python3", "-c", script_runner, number, tracer_version, path
	};
	AUTO_VEC string_vec words = { 0 };
	posix_spawn_file_actions_t actions;

	VEC_APPEND(&words, first, COUNT_OF(first));
	VEC_APPEND(&words, operands->items, operands->count);
	VEC_PUSH(&words, NULL);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, channel, channel);
	fflush(stdout);
	int problem = posix_spawnp(runner, first[0], &actions, NULL, (char **)words.items, environ);

	posix_spawn_file_actions_destroy(&actions);
	close(channel);
	errno = problem;
	return problem ? error_hint(error_errno("cannot run python3"),
				    "install it, or put it on PATH") :
			 NULL;
}

DEFINE_AUTO(fclose, FILE *)

/* Closes the socket. */
static struct error *feed_through(int channel, struct selection *selection, bool no_args)
{
	AUTO(fclose) FILE *from = fdopen(channel, "r");
	AUTO(fclose) FILE *to = fdopen(dup(channel), "w");

	if (!from || !to)
		return error_hint(error_errno("cannot talk to python3"), "raise ulimit -n");
	/* A script may end early, and its status is then the one to give. */
	signal(SIGPIPE, SIG_IGN);
	return script_feed(selection, no_args, from, to);
}

struct error *script_run(const char *path, bool no_args, struct reading_options *reading,
			 struct invocation *invocation)
{
	AUTO(tracer_calls_free) struct tracer_calls *calls = NULL;
	int ends[2], status = 0;
	pid_t runner = 0;

	TRY(script_check(path));
	reading->selection.filter.no_outer_sched = true;
	TRY(reading_open(reading, SELECT_EXTERNAL_MESSAGES, "a script", &calls));
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return error_hint(error_errno("cannot talk to python3"), "raise ulimit -n");
	/* If it were ignored, the kernel would throw the status away. */
	signal(SIGCHLD, SIG_DFL);
	TRY(start_runner(path, &invocation->operands, ends[1], &runner));
	struct error *error = feed_through(ends[0], calls->selection, no_args);

	TEMP_FAILURE_RETRY(waitpid(runner, &status, 0));
	invocation->status = invocation->status ?: exit_status_of(status);
	return error;
}
