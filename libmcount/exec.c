/*
 * Keeps a new program traced even if its parent gives it an environment of its own. The copies are
 * on the stack, since the caller may be a vfork child.
 */
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "libmcount/lookup.h"
#include "libmcount/recorder.h"

#define PRELOAD (session && session->is_emulated ? EMULATED_PRELOAD : NATIVE_PRELOAD)

/* What an environment has, and so what room a repaired copy needs. */
struct survey {
	char *const *variables;
	size_t count;
	const char *preloads;
	bool has_session;
	bool is_traced;
};

static struct survey survey_environment(char *const *variables)
{
	struct survey found = { .variables = variables, .preloads = "" };
	bool has_other_session = false;

	for (; variables && variables[found.count]; found.count++) {
		const char *variable = variables[found.count];

		found.preloads = text_after(variable, PRELOAD) ?: found.preloads;
		if (text_after(variable, SESSION_VARIABLE "=")) {
			found.has_session = true;
			has_other_session = !text_equals(variable, session_assignment);
		}
	}
	found.is_traced =
		!recorder_is_listening() || has_other_session ||
		(found.has_session && text_contains(found.preloads, session->library_path));
	return found;
}

static char **repair(const struct survey *found, char **copy, char *preload)
{
	char *end = put_text(preload, PRELOAD);
	size_t count = 0;

	if (!text_contains(found->preloads, session->library_path))
		end = put_text(put_text(end, session->library_path), *found->preloads ? ":" : "");
	put_text(end, found->preloads);
	for (size_t i = 0; i < found->count; i++) {
		if (!text_after(found->variables[i], PRELOAD))
			copy[count++] = found->variables[i];
	}
	copy[count++] = preload;
	if (!found->has_session)
		copy[count++] = session_assignment;
	copy[count] = NULL;
	return copy;
}

/* Declares `traced`, the environment to pass in the place of `given`. */
#define TRACED_ENVIRONMENT(traced, given) \
	struct survey found = survey_environment(given); \
	char *copy[found.is_traced ? 1 : found.count + 3]; \
	char preload[found.is_traced ? \
			     1 : \
			     sizeof(EMULATED_PRELOAD ":") + strlen(session->library_path) + \
				     strlen(found.preloads)]; \
	char **traced = found.is_traced ? (char **)(given) : repair(&found, copy, preload)

static int traced_execve(const char *path, char *const argv[], char *const envp[])
{
	TRACED_ENVIRONMENT(traced, envp);

	return NEXT(execve)(path, argv, traced);
}

static int traced_execvpe(const char *file, char *const argv[], char *const envp[])
{
	TRACED_ENVIRONMENT(traced, envp);

	return NEXT(execvpe)(file, argv, traced);
}

EXPORT int execve(const char *path, char *const argv[], char *const envp[])
{
	return traced_execve(path, argv, envp);
}

EXPORT int execvpe(const char *file, char *const argv[], char *const envp[])
{
	return traced_execvpe(file, argv, envp);
}

EXPORT int execv(const char *path, char *const argv[])
{
	return traced_execve(path, argv, environ);
}

EXPORT int execvp(const char *file, char *const argv[])
{
	return traced_execvpe(file, argv, environ);
}

EXPORT int fexecve(int fd, char *const argv[], char *const envp[])
{
	TRACED_ENVIRONMENT(traced, envp);

	return NEXT(fexecve)(fd, argv, traced);
}

EXPORT int execveat(int fd, const char *path, char *const argv[], char *const envp[], int flags)
{
	TRACED_ENVIRONMENT(traced, envp);

	return NEXT(execveat)(fd, path, argv, traced, flags);
}

static int exec_list(__typeof__(&execve) exec, const char *path, const char *first, va_list rest,
		     bool has_environment)
{
	size_t count = 0;
	va_list counted;

	va_copy(counted, rest);
	for (const char *word = first; word; word = va_arg(counted, const char *))
		count++;
	va_end(counted);
	char *words[count + 1];

	words[0] = (char *)first;
	for (size_t i = 1; i <= count; i++)
		words[i] = va_arg(rest, char *);
	return exec(path, words, has_environment ? va_arg(rest, char **) : environ);
}

#define WRAP_EXEC_LIST(name, path, exec, has_environment) \
	EXPORT int name(const char *path, const char *arg, ...) \
	{ \
		va_list rest; \
		va_start(rest, arg); \
		int result = exec_list(exec, path, arg, rest, has_environment); \
		va_end(rest); \
		return result; \
	}

WRAP_EXEC_LIST(execl, path, traced_execve, false)
WRAP_EXEC_LIST(execle, path, traced_execve, true)
WRAP_EXEC_LIST(execlp, file, traced_execvpe, false)

#define WRAP_SPAWN(name) \
	EXPORT int name(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions, \
			const posix_spawnattr_t *attributes, char *const argv[], \
			char *const envp[]) \
	{ \
		TRACED_ENVIRONMENT(traced, envp); \
		return NEXT(name)(pid, path, actions, attributes, argv, traced); \
	}

WRAP_SPAWN(posix_spawn)
WRAP_SPAWN(posix_spawnp)

/*
 * system() and popen() take no environment, and changing `environ` would show in other threads. So
 * the shell that they start is told to start another.
 */
static size_t command_size(const char *command, const struct survey *found)
{
	const size_t per_quoted_byte = sizeof("'\\''") - 1, fixed_words = 96;

	if (!command || found->is_traced)
		return 1;
	return per_quoted_byte * (strlen(command) + strlen(session->library_path)) +
	       strlen(session_assignment) + fixed_words;
}

static char *put_quoted(char *to, const char *text)
{
	*to++ = '\'';
	for (; *text; text++) {
		if (*text == '\'')
			to = put_text(to, "'\\'");
		*to++ = *text;
	}
	return put_text(to, "'");
}

static const char *traced_command(const char *command, const struct survey *found, char *line)
{
	if (!command || found->is_traced)
		return command;
	char *end = put_text(put_text(put_text(line, "export "), session_assignment), " ");

	end = put_quoted(put_text(end, PRELOAD), session->library_path);
	put_quoted(put_text(end, "\"${LD_PRELOAD:+:$LD_PRELOAD}\"; exec /bin/sh -c "), command);
	return line;
}

EXPORT int system(const char *command)
{
	struct survey found = survey_environment(environ);
	char line[command_size(command, &found)];

	return NEXT(system)(traced_command(command, &found, line));
}

EXPORT FILE *popen(const char *command, const char *modes)
{
	struct survey found = survey_environment(environ);
	char line[command_size(command, &found)];

	return NEXT(popen)(traced_command(command, &found, line), modes);
}
