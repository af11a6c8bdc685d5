/*
 * Keeps a new program traced even if its parent gives it an environment of its own, keeps libmcount
 * from one that cannot take it, and reports those that will run untraced. The copies are on the
 * stack, since the caller may be a vfork child.
 */
#include "libmcount/processes/exec.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libmcount/lookup.h"
#include "libmcount/peek.h"
#include "libmcount/processes/clone_children.h"
#include "libmcount/processes/confinement.h"
#include "libmcount/processes/program.h"
#include "libmcount/recorder.h"
#include "libmcount/thread.h"

#define PRELOAD (session && session->is_emulated ? EMULATED_PRELOAD : NATIVE_PRELOAD)

#define SHELL "/bin/sh"
/* Room for a copy of the largest usual environment, and for a signal's handler. */
#define EXEC_STACK_SIZE (2 * MIB)

enum repair { REPAIR_NONE, REPAIR_ADD_LIBRARY, REPAIR_REMOVE_LIBRARY };

/* What an environment has and needs, and so what room a repaired copy takes. */
struct environment_scan {
	char *const *variables;
	size_t count;
	const char *preloads;
	enum repair repair;
	struct forecast forecast;
	bool is_watched; /* by the recorder, which will put libmcount into the program */
	char assignment[SESSION_ASSIGNMENT_SIZE + CONFINEMENT_TEXT_SIZE];
};

/* In a static program the wrappers see the C library's own calls too, such as a spawn's exec. */
static __thread bool is_spawning;

/* An environment lies on a few pages, so the kernel is asked once for each. */
static bool would_fault(const void *pointer, uintptr_t *last_page)
{
	uintptr_t page = (uintptr_t)pointer / SMALLEST_PAGE;
	bool is_known = page && page == *last_page;

	*last_page = page;
	return !is_known && peek_would_fault((uintptr_t)pointer);
}

/* Then the call is left to fail in the kernel. */
static bool has_bad_pointer(const char *path, char *const *variables)
{
	uintptr_t list_page = 0, text_page = 0;

	for (; variables; variables++) {
		if (would_fault(variables, &list_page))
			return true;
		if (!*variables)
			break;
		if (would_fault(*variables, &text_page))
			return true;
	}
	return would_fault(path, &text_page);
}

static void scan_start(struct environment_scan *found, struct program program,
		       char *const *variables)
{
	const char *given = NULL;
	bool only_lists = false;

	*found = (struct environment_scan){ .variables = variables, .preloads = "" };
	if (has_bad_pointer(program.path, variables))
		return;
	for (; variables && variables[found->count]; found->count++) {
		const char *variable = variables[found->count];

		found->preloads = text_after(variable, PRELOAD) ?: found->preloads;
		if (text_after(variable, SESSION_VARIABLE "="))
			given = variable;
		if (text_after(variable, "LD_TRACE_LOADED_OBJECTS="))
			only_lists = true;
	}
	/* Then another recorder is starting its program. */
	if (is_spawning || (given && !text_after(given, session_assignment)))
		return;
	/* ldd runs nothing, and would list the library. An emulator's own loader never sees it. */
	if (only_lists)
		found->forecast.rejects_library = true;
	else if (!session || !session->is_emulated)
		program_foresee(program, &found->forecast);
	confinement_put(put_text(found->assignment, session_assignment));
	bool has_library = text_contains(found->preloads, program_own_library());

	if (found->forecast.rejects_library)
		found->repair = has_library ? REPAIR_REMOVE_LIBRARY : REPAIR_NONE;
	else if (recorder_is_listening() &&
		 !(has_library && given && text_equals(given, found->assignment)))
		found->repair = REPAIR_ADD_LIBRARY;
}

static void report_obstacle(const struct forecast *forecast)
{
	if (forecast->obstacle)
		recorder_report_obstacle(forecast->obstacle, forecast->name);
}

/* Shells try each directory of PATH in turn. */
static void report_before_exec(const struct forecast *forecast)
{
	if (forecast->is_found)
		report_obstacle(forecast);
}

static void ask_for_watch(struct environment_scan *found, bool is_spawn)
{
	const struct forecast *forecast = &found->forecast;
	struct request *request =
		forecast->is_static && !forecast->obstacle ? request_begin() : NULL;

	if (!request)
		return;
	put_text(request->path, forecast->name);
	request->number = is_spawn;
	found->is_watched = request_send(request, REQUEST_WATCH_EXEC);
	request_end(request);
}

static void call_off_watch(const struct environment_scan *found)
{
	if (found->is_watched)
		SYSCALL(gettid, EXEC_IS_OFF);
}

/* Gives the result of `call`, an exec function, which returns only if it fails. */
#define EXEC(found, call) \
	({ \
		report_before_exec(&(found).forecast); \
		ask_for_watch(&(found), false); \
		int failure = call; \
		call_off_watch(&(found)); \
		failure; \
	})

/* `to` may be `preloads`. */
static void put_other_preloads(char *to, const char *preloads)
{
	for (const char *start = to; *preloads;) {
		const char *rest = text_after(preloads, program_own_library());

		if (!rest)
			*to++ = *preloads++;
		else if (*rest)
			preloads = rest + 1;
		else
			preloads = rest, to -= to > start;
	}
	*to = '\0';
}

static char **repair(struct environment_scan *found, char **copy, char *preload)
{
	char *list = put_text(preload, PRELOAD), *end = list;
	size_t count = 0;

	if (found->repair == REPAIR_REMOVE_LIBRARY) {
		put_other_preloads(list, found->preloads);
	} else {
		if (!text_contains(found->preloads, program_own_library()))
			end = put_text(put_text(end, program_own_library()),
				       *found->preloads ? ":" : "");
		put_text(end, found->preloads);
	}
	for (size_t i = 0; i < found->count; i++) {
		if (!text_after(found->variables[i], PRELOAD) &&
		    !text_after(found->variables[i], SESSION_VARIABLE "="))
			copy[count++] = found->variables[i];
	}
	if (*list)
		copy[count++] = preload;
	if (found->repair == REPAIR_ADD_LIBRARY)
		copy[count++] = found->assignment;
	copy[count] = NULL;
	return copy;
}

/* Declares `found`, and `traced`, the environment to pass in the place of `given`. */
#define TRACED_ENVIRONMENT(traced, given, ...) \
	struct environment_scan found; \
	scan_start(&found, (struct program){ __VA_ARGS__ }, given); \
	char *copy[found.repair ? found.count + 3 : 1]; \
	char preload[found.repair ? sizeof(EMULATED_PRELOAD ":") + strlen(program_own_library()) + \
					    strlen(found.preloads) : \
				    1]; \
	char **traced = found.repair ? repair(&found, copy, preload) : (char **)(given)

/* A static program that only has syscall() was linked without execve(). */
static int next_execve(const char *path, char *const argv[], char *const envp[])
{
	return NEXT(execve) ? NEXT(execve)(path, argv, envp) :
			      (int)NEXT(syscall)(SYS_execve, path, argv, envp);
}

int traced_execve(const char *path, char *const argv[], char *const envp[])
{
	TRACED_ENVIRONMENT(traced, envp, AT_FDCWD, path, false);

	return EXEC(found, next_execve(path, argv, traced));
}

__attribute__((noinline)) static void exec_raw(const char *path, char *const argv[],
					       char *const envp[])
{
	TRACED_ENVIRONMENT(traced, envp, AT_FDCWD, path, false);

	EXEC(found, (int)SYSCALL(execve, path, argv, traced));
}

/* The kernel frees a child's place at exec, so a stack that is kept there is never lost. */
static uintptr_t top_of_childs_stack(void)
{
	struct child *child = thread_shared_child();

	if (!child)
		return 0;
	if (!child->exec_stack) {
		long stack = map_memory(0, EXEC_STACK_SIZE, PROT_READ | PROT_WRITE,
					MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

		if (syscall_failed(stack))
			return 0;
		child->exec_stack = (char *)stack;
	}
	return (uintptr_t)(child->exec_stack + EXEC_STACK_SIZE);
}

/* A child that is only to exec may have been given next to no stack. */
void exec_first(const char *path, char *const argv[], char *const envp[])
{
	uintptr_t top = top_of_childs_stack();

	MOVE_TO_STACK(top);
	exec_raw(path, argv, envp);
}

static int traced_execvpe(const char *file, char *const argv[], char *const envp[])
{
	TRACED_ENVIRONMENT(traced, envp, AT_FDCWD, file, true);

	return EXEC(found, NEXT(execvpe)(file, argv, traced));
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
	TRACED_ENVIRONMENT(traced, envp, fd, "", false);

	return EXEC(found, NEXT(fexecve)(fd, argv, traced));
}

EXPORT int execveat(int fd, const char *path, char *const argv[], char *const envp[], int flags)
{
	TRACED_ENVIRONMENT(traced, envp, fd, path, false);

	return EXEC(found, NEXT(execveat)(fd, path, argv, traced, flags));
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

/* pidfd_spawn() has the same type, but gives a descriptor in the place of the pid. */
typedef __typeof__(posix_spawn) spawner;

#define WRAP_SPAWN(name, is_searched) \
	EXPORT spawner wrapped_##name __asm__(#name); \
	int wrapped_##name( \
		pid_t *child, const char *path, const posix_spawn_file_actions_t *actions, \
		const posix_spawnattr_t *attributes, char *const argv[], char *const envp[]) \
	{ \
		static void *next; \
		spawner *spawn = lookup_next(&next, #name); \
		TRACED_ENVIRONMENT(traced, envp, AT_FDCWD, path, is_searched); \
		ask_for_watch(&found, true); \
		is_spawning = is_static_program(); \
		int error = \
			spawn ? spawn(child, path, actions, attributes, argv, traced) : ENOSYS; \
		is_spawning = false; \
		call_off_watch(&found); \
		if (!error) \
			report_obstacle(&found.forecast); \
		return error; \
	}

WRAP_SPAWN(posix_spawn, false)
WRAP_SPAWN(posix_spawnp, true)
/* glibc has these from 2.39. A program that looks for them expects ENOSYS from an old kernel. */
WRAP_SPAWN(pidfd_spawn, false)
WRAP_SPAWN(pidfd_spawnp, true)

/*
 * system() and popen() take no environment, and replacing `environ` would show in other threads. So
 * the shell that they start is told to start another.
 */
static void scan_for_shell(struct environment_scan *found)
{
	scan_start(found, (struct program){ AT_FDCWD, SHELL, false }, environ);
	report_before_exec(&found->forecast);
	/* The first shell must not get a library that would harm it. Wrappers put it back. */
	if (*found->preloads && (found->repair == REPAIR_REMOVE_LIBRARY ||
				 (found->repair && confinement_forbids_any())))
		put_other_preloads((char *)found->preloads, found->preloads);
}

static size_t command_size(const char *command, const struct environment_scan *found)
{
	const size_t per_quoted_byte = sizeof("'\\''") - 1, fixed_words = 96;

	if (!command || found->repair != REPAIR_ADD_LIBRARY)
		return 1;
	return per_quoted_byte * (strlen(command) + strlen(program_own_library())) +
	       strlen(found->assignment) + fixed_words;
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

static const char *traced_command(const char *command, const struct environment_scan *found,
				  char *line)
{
	if (!command || found->repair != REPAIR_ADD_LIBRARY)
		return command;
	char *end = put_text(put_text(put_text(line, "export "), found->assignment), " ");

	end = put_quoted(put_text(end, PRELOAD), program_own_library());
	put_quoted(put_text(end, "\"${LD_PRELOAD:+:$LD_PRELOAD}\"; exec " SHELL " -c "), command);
	return line;
}

EXPORT int system(const char *command)
{
	struct environment_scan found;

	scan_for_shell(&found);
	char line[command_size(command, &found)];

	return NEXT(system)(traced_command(command, &found, line));
}

EXPORT FILE *popen(const char *command, const char *modes)
{
	struct environment_scan found;

	scan_for_shell(&found);
	char line[command_size(command, &found)];

	return NEXT(popen)(traced_command(command, &found, line), modes);
}
