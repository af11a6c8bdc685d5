#include "utils/record/target/launch.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <paths.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/personality.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "arch/arch.h"
#include "utils/base/file.h"
#include "utils/base/log.h"
#include "utils/base/path.h"
#include "utils/base/text.h"
#include "utils/elf/static_program.h"
#include "utils/protocol/session.h"
#include "utils/record/transport/request_server.h"

/* A program that was just built as `test` or `sort` is easily mistaken for the system's. */
static void mention_namesake(const char *name, const char *path)
{
	if (!strchr(name, '/') && path_is_runnable(name) && !file_is_same(name, path))
		log_notice("running %s; write ./%s for the one in this directory", path, name);
}

/* The loader ignores LD_PRELOAD in a program that gains privileges. */
static struct error *refuse_privileged(const char *path)
{
	struct stat status;

	if (stat(path, &status))
		return error_errno("cannot examine %s", path);
	if (((status.st_mode & S_ISUID) && status.st_uid != getuid()) ||
	    ((status.st_mode & S_ISGID) && status.st_gid != getgid()))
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
static char *find_library(const char *directory, const char *name)
{
	AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
	const char *home = directory ?: self ? dirname(self) : ".";
	const char *const places[] = { directory ? "." : "../lib/tracer", "build" };

	for (size_t i = COUNT_OF(places); i--;) {
		AUTO_FREE char *path = format_string("%s/%s/%s", home, places[i], name);

		if (!access(path, R_OK))
			return realpath(path, NULL);
	}
	return NULL;
}

static struct error *read_emulator(struct launch *launch)
{
	const char *command = launch->options->emulator;

	if (!launch->arch)
		return error_new(
			"%s is a script, which an emulator cannot run; name its interpreter first",
			launch->program);
	if (wordexp(command, &launch->emulator, WRDE_NOCMD) || !launch->emulator.we_wordc)
		return error_new(
			"--emulator needs a plain command; give one such as 'qemu-%s -L /usr/%s'",
			launch->arch->name, launch->arch->triplet);

	const char *name = launch->emulator.we_wordv[0];
	AUTO(error_free) struct error *missing = path_find_program(name, &launch->emulator_path);

	if (missing)
		return error_new(
			"cannot find the emulator %s; check its name, or install qemu-user", name);
	return NULL;
}

struct error *launch_choose_library(struct launch *launch)
{
	const struct launch_options *options = launch->options;
	const char *arch = launch->arch ? launch->arch->name : TRACER_ARCH;
	bool is_foreign = launch->arch && strcmp(arch, TRACER_ARCH) != 0;

	if (is_foreign && !options->emulator)
		return error_new("%s is for %s; run it with --emulator 'qemu-%s -L /usr/%s'",
				 launch->program, arch, arch, launch->arch->triplet);
	AUTO_FREE char *name =
		format_string("libmcount-%s%s.so", arch, options->wraps_locks ? "-locks" : "");

	launch->library = find_library(options->libmcount_directory, name);
	if (!launch->library)
		return error_new(
			"cannot find %s; run '%s', or name its directory with --libmcount-path",
			name, is_foreign ? "make cross" : "make");
	/* LD_PRELOAD cannot hold these, so the library goes by a descriptor that stays open. */
	if (strpbrk(launch->library, " :,$") || strlen(launch->library) >= SESSION_PATH_SIZE) {
		AUTO_FREE char *path = launch->library;

		launch->library =
			format_string("/proc/%d/fd/%d", getpid(), open(path, O_RDONLY | O_CLOEXEC));
	}
	return NULL;
}

static bool runs_as_static(const char *path)
{
	AUTO(elf_file_close) struct elf_file *file = NULL;
	AUTO(error_free) struct error *error = elf_file_open(path, &file);
	FILE *script = error ? fopen(path, "re") : NULL;
	AUTO_FREE char *interpreter = NULL;

	if (script && fscanf(script, "#!%ms", &interpreter) == 1)
		error_free(elf_file_open(interpreter, &file));
	if (script)
		fclose(script);
	return file && elf_file_is_static(file);
}

struct error *launch_prepare(const struct launch_options *options, struct planner *planner,
			     struct launch *launch)
{
	uint16_t machine;

	*launch = (struct launch){ .options = options };
	TRY(path_find_program(options->command[0], &launch->program));
	mention_namesake(options->command[0], launch->program);
	TRY(refuse_privileged(launch->program));
	TRY(planner_check_program(planner, launch->program, &machine));
	launch->arch = arch_for_machine(machine);
	launch->is_static = runs_as_static(launch->program);
	if (launch->is_static && options->emulator)
		return error_new(
			"%s is statically linked, so --emulator cannot preload libmcount; link it without -static",
			launch->program);
	if (options->emulator)
		TRY(read_emulator(launch));
	return launch_choose_library(launch);
}

static void append_until_null(string_vec *words, const char *const *more)
{
	do
		VEC_PUSH(words, *more);
	while (*more++);
}

/* The libraries that the program would be given without tracer. qemu's -E takes a list. */
static char *other_preloads(const struct launch *launch)
{
	for (size_t i = launch->emulator.we_wordc; i-- > 0;) {
		const char *setting = strstr(launch->emulator.we_wordv[i], NATIVE_PRELOAD);

		if (setting)
			return copy_prefix(setting + strlen(NATIVE_PRELOAD),
					   strcspn(setting, ",") - strlen(NATIVE_PRELOAD));
	}
	return copy_string(getenv("LD_PRELOAD") ?: "");
}

static bool is_text(const char *path)
{
	char start[128];
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return false;
	ssize_t size = read(fd, start, sizeof(start));

	close(fd);
	return size >= 0 && !memchr(start, 0, (size_t)size);
}

/* As in a shell, a text file with no #! line is a shell script. */
static int spawn(const char *path, const string_vec *words, char **environment, pid_t *pid)
{
	int failure = posix_spawn(pid, path, NULL, NULL, (char **)words->items, environment);
	AUTO_VEC string_vec script = { 0 };

	if (failure != ENOEXEC || !is_text(path))
		return failure;
	VEC_PUSH(&script, _PATH_BSHELL);
	VEC_PUSH(&script, path);
	append_until_null(&script, words->items + 1);
	return posix_spawn(pid, _PATH_BSHELL, NULL, NULL, (char **)script.items, environment);
}

/* The child waits to be watched. Its end of the socket closes at exec, or else brings an errno. */
static struct error *spawn_watched(struct request_server *server, const char *path,
				   const string_vec *words, char **environment, pid_t *pid)
{
	int ends[2], failure = 0;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) || (*pid = _Fork()) < 0)
		return error_errno("cannot run %s", path);
	close(ends[!*pid]);
	if (!*pid) {
		if (TEMP_FAILURE_RETRY(recv(ends[0], &failure, sizeof(failure), 0)) > 0)
			execve(path, (char **)words->items, environment);
		send(ends[0], &errno, sizeof(errno), MSG_NOSIGNAL);
		_exit(127);
	}
	struct error *error = request_server_watch_exec(server, *pid, false, path);

	if (!error && send(ends[1], &failure, sizeof(failure), MSG_NOSIGNAL) > 0 &&
	    TEMP_FAILURE_RETRY(recv(ends[1], &failure, sizeof(failure), 0)) > 0) {
		errno = failure;
		error = error_errno("cannot run %s", path);
	}
	close(ends[1]);
	return error;
}

struct error *launch_start(const struct launch *launch, const char *session_assignment,
			   struct request_server *server, pid_t *pid)
{
	const struct launch_options *options = launch->options;
	bool is_emulated = launch->emulator.we_wordc;
	AUTO_FREE char *others = other_preloads(launch);
	AUTO_FREE char *preload =
		format_string(NATIVE_PRELOAD "%s%s%s", launch->library, *others ? ":" : "", others);
	const char *settings = getenv("QEMU_SET_ENV") ?: "";
	AUTO_FREE char *emulated_preload = format_string(EMULATED_PRELOAD "%s%s%s", launch->library,
							 *settings ? "," : "", settings);
	AUTO_VEC string_vec words = { 0 }, environment = { 0 };

	for (char **variable = environ; *variable; variable++) {
		if (!text_starts_with(*variable, is_emulated ? "QEMU_SET_ENV=" : NATIVE_PRELOAD) &&
		    !text_starts_with(*variable, SESSION_VARIABLE "="))
			VEC_PUSH(&environment, *variable);
	}
	VEC_PUSH(&environment, session_assignment);
	/* In an emulator's own LD_PRELOAD, the library would reach the wrong loader. */
	VEC_PUSH(&environment, is_emulated ? emulated_preload : preload);
	if (is_emulated) {
		const char *const preloading[] = { "-E", preload, launch->program };

		VEC_APPEND(&words, launch->emulator.we_wordv, launch->emulator.we_wordc);
		VEC_APPEND(&words, preloading, COUNT_OF(preloading));
	}
	append_until_null(&words, options->command + is_emulated);
	VEC_PUSH(&environment, NULL);
	if (options->no_randomize_address)
		personality((unsigned)personality(0xffffffff) | ADDR_NO_RANDOMIZE);
	const char *path = launch->emulator_path ?: launch->program;

	if (options->keeper.pid) {
		*pid = options->keeper.pid;
		if (launch->is_static)
			TRY(request_server_watch_exec(server, *pid, false, path));
		return pid_keeper_exec(&options->keeper, path, words.items, environment.items);
	}
	if (launch->is_static)
		return spawn_watched(server, path, &words, (char **)environment.items, pid);
	errno = spawn(path, &words, (char **)environment.items, pid);
	if (errno)
		return error_hint(error_errno("cannot run %s", path),
				  "check that it runs without tracer");
	return NULL;
}

void launch_free(struct launch *launch)
{
	free(launch->program);
	free(launch->library);
	free(launch->emulator_path);
	wordfree(&launch->emulator);
}
