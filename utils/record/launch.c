#include "utils/record/launch.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <spawn.h>
#include <sys/personality.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "arch/arch.h"
#include "utils/base/session.h"
#include "utils/base/text.h"

#define PRELOAD "LD_PRELOAD="

static bool is_runnable(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISREG(status.st_mode) && !access(path, X_OK);
}

struct error *launch_find_program(const char *name, char **path)
{
	AUTO_FREE char *search = format_string("%s:.", getenv("PATH") ?: "/bin:/usr/bin");

	for (char *rest = strchr(name, '/') ? NULL : search; rest;) {
		const char *directory = strsep(&rest, ":");

		*path = format_string("%s/%s", *directory ? directory : ".", name);
		if (is_runnable(*path))
			return NULL;
		free(*path);
	}
	*path = is_runnable(name) ? copy_string(name) : NULL;
	if (*path)
		return NULL;
	if (!access(name, F_OK))
		return error_new(
			"%s is not an executable file; name a program, or run chmod +x on it",
			name);
	return error_hint(error_errno("cannot find the program %s", name),
			  "check its name and PATH");
}

/* The loader ignores LD_PRELOAD in a program that gains privileges. */
static struct error *refuse_privileged(const char *path)
{
	struct stat status;

	if (stat(path, &status))
		return error_errno("cannot examine %s", path);
	if (status.st_mode & (S_ISUID | S_ISGID))
		return error_new(
			"%s is setuid or setgid, so it would not load libmcount; trace a copy of it",
			path);
	if (geteuid() && getxattr(path, "security.capability", NULL, 0) > 0)
		return error_new(
			"%s has file capabilities, so it would not load libmcount; trace a copy of it",
			path);
	return NULL;
}

/* In the build tree, or else where `make install` puts it. */
static char *find_library(const char *directory, const char *arch)
{
	AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
	const char *home = directory ?: self ? dirname(self) : ".";
	const char *const places[] = { directory ? "." : "../lib/tracer", "build" };

	for (size_t i = COUNT_OF(places); i--;) {
		AUTO_FREE char *path =
			format_string("%s/%s/libmcount-%s.so", home, places[i], arch);

		if (!access(path, R_OK))
			return realpath(path, NULL);
	}
	return NULL;
}

static struct error *choose_library(struct launch *launch, uint16_t machine)
{
	const struct launch_options *options = launch->options;
	const char *arch = machine == EM_NONE ? TRACER_ARCH : arch_for_machine(machine)->name;
	bool is_foreign = strcmp(arch, TRACER_ARCH) != 0;

	if (is_foreign && !options->emulator)
		return error_new("%s is for %s; run it with --emulator 'qemu-%s -L SYSROOT'",
				 launch->program, arch, arch);
	launch->library = find_library(options->libmcount_directory, arch);
	if (!launch->library)
		return error_new(
			"cannot find libmcount-%s.so; run '%s', or name its directory with --libmcount-path",
			arch, is_foreign ? "make cross" : "make");
	/* LD_PRELOAD cannot hold these, so the library goes by a descriptor that stays open. */
	if (strpbrk(launch->library, " :,$") || strlen(launch->library) >= SESSION_PATH_SIZE) {
		AUTO_FREE char *path = launch->library;

		launch->library =
			format_string("/proc/%d/fd/%d", getpid(), open(path, O_RDONLY | O_CLOEXEC));
	}
	return NULL;
}

struct error *launch_prepare(const struct launch_options *options, struct planner *planner,
			     struct launch *launch)
{
	uint16_t machine;

	*launch = (struct launch){ .options = options };
	TRY(launch_find_program(options->command[0], &launch->program));
	TRY(refuse_privileged(launch->program));
	TRY(planner_check_program(planner, launch->program, &machine));
	return choose_library(launch, machine);
}

static void append_until_null(string_vec *words, const char *const *more)
{
	do
		VEC_PUSH(words, *more);
	while (*more++);
}

struct error *launch_start(const struct launch *launch, const char *session_assignment, pid_t *pid)
{
	const struct launch_options *options = launch->options;
	const char *others = getenv("LD_PRELOAD") ?: "";
	AUTO_FREE char *preload =
		format_string(PRELOAD "%s%s%s", launch->library, *others ? ":" : "", others);
	AUTO_FREE char *emulator = copy_string(options->emulator ?: "");
	AUTO_VEC string_vec words = { 0 }, environment = { 0 };
	char *rest;

	for (char **variable = environ; *variable; variable++) {
		if (!text_starts_with(*variable, PRELOAD) &&
		    !text_starts_with(*variable, SESSION_VARIABLE "="))
			VEC_PUSH(&environment, *variable);
	}
	VEC_PUSH(&environment, session_assignment);
	for (char *word = strtok_r(emulator, " \t", &rest); word;
	     word = strtok_r(NULL, " \t", &rest))
		VEC_PUSH(&words, word);
	bool is_emulated = words.count;

	if (is_emulated) {
		/* In the emulator's own environment, it would reach the wrong loader. */
		const char *const preloading[] = { "-E", preload, launch->program };

		VEC_APPEND(&words, preloading, COUNT_OF(preloading));
	} else {
		VEC_PUSH(&environment, preload);
	}
	append_until_null(&words, options->command + is_emulated);
	VEC_PUSH(&environment, NULL);
	if (options->no_randomize_address)
		personality((unsigned)personality(0xffffffff) | ADDR_NO_RANDOMIZE);
	const char *path = is_emulated ? words.items[0] : launch->program;

	errno = posix_spawnp(pid, path, NULL, NULL, (char **)words.items,
			     (char **)environment.items);
	if (errno)
		return error_hint(error_errno("cannot run %s", path),
				  "check that it runs without tracer");
	return NULL;
}

void launch_free(struct launch *launch)
{
	free(launch->program);
	free(launch->library);
}
