#include "utils/optimise/trial/process.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <paths.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/base/log.h"
#include "utils/base/path.h"
#include "utils/base/text.h"
#include "utils/base/units.h"
#include "utils/optimise/trial/input.h"
#include "utils/optimise/trial/workspace.h"

#define TAIL_SIZE 4096
#define PROGRESS_PERIOD_US 10000

const char *process_output_path(void)
{
	return workspace_path("stdout");
}

const char *process_errors_path(void)
{
	return workspace_path("stderr");
}

/* A new file, since ext4 writes one that was truncated to disk when it is closed. */
static int create_anew(const char *path)
{
	unlink(path);
	return open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
}

/*
 * Calls by an address that the loader has filled in. A first call through the PLT would read every
 * library's symbols, and that megabyte would count as the command's peak memory.
 */
#define BOUND(function) (*(typeof(function) *volatile){ function })

static _Noreturn void become(const struct process *process, const char *program,
			     const int streams[3])
{
	BOUND(setpgid)(0, 0);
	workspace_note_group(BOUND(getpid)());
	for (int i = 0; i < 3; i++)
		BOUND(dup2)(streams[i], i);
	for (char *const *setting = process->settings; setting && *setting; setting++)
		BOUND(putenv)(*setting);
	BOUND(execvp)(program, (char *const *)process->words);
	dprintf(STDERR_FILENO, "cannot run %s: %m\n", program);
	_exit(127);
}

static struct error *await(struct process *process, pid_t pid, uint64_t start_ns)
{
	struct rusage usage;
	uint64_t shown = UINT64_MAX;

	for (;;) {
		pid_t ended = wait4(pid, &process->status,
				    WUNTRACED | (process->progress ? WNOHANG : 0), &usage);
		uint64_t elapsed_ns = monotonic_ns() - start_ns;

		if (ended < 0 && errno != EINTR)
			return error_errno("cannot wait for %s", process->words[0]);
		if (ended > 0 && !WIFSTOPPED(process->status)) {
			process->cost[METRIC_WALL_NS] = elapsed_ns;
			break;
		}
		if (ended > 0 &&
		    (WSTOPSIG(process->status) == SIGTTIN || WSTOPSIG(process->status) == SIGTTOU))
			return error_new(
				"a command wants the terminal; give one that runs unattended");
		if (ended)
			continue;
		if (shown != elapsed_ns / NS_PER_S)
			log_progress("%s: %" PRIu64 " s", process->progress,
				     shown = elapsed_ns / NS_PER_S);
		usleep(PROGRESS_PERIOD_US);
	}
	workspace_note_group(0);
	process->cost[METRIC_CPU_NS] = timeval_ns(usage.ru_utime) + timeval_ns(usage.ru_stime);
	process->cost[METRIC_PEAK_BYTES] = (uint64_t)usage.ru_maxrss * KIB;
	process->cost[METRIC_FAULTS] = (uint64_t)usage.ru_minflt + (uint64_t)usage.ru_majflt;
	return NULL;
}

static volatile sig_atomic_t limited_group, has_overrun;

static void on_overrun(int number)
{
	(void)number;
	has_overrun = true;
	kill(-limited_group, SIGKILL);
}

/* By a signal, since polling would blur the time at which the command ends. */
static void limit_time(pid_t group, uint64_t limit_ns)
{
	has_overrun = false;
	if (!limit_ns)
		return;
	limited_group = group;
	signal(SIGALRM, on_overrun);
	alarm((unsigned)(limit_ns / NS_PER_S) + 1);
}

static struct error *run_with(struct process *process, const char *program, const int streams[3])
{
	if (streams[0] < 0 || streams[1] < 0 || streams[2] < 0)
		return error_hint(error_errno("cannot keep a command's input and output"),
				  "set TMPDIR to a place with room");
	uint64_t start_ns = monotonic_ns();
	/* After vfork(), as in posix_spawn(), the command's peak memory would start at tracer's. */
	pid_t pid = fork();

	if (pid < 0)
		return error_errno("cannot start %s", program);
	if (!pid)
		become(process, program, streams);
	limit_time(pid, process->limit_ns);
	struct error *error = await(process, pid, start_ns);

	alarm(0);
	process->was_too_slow = has_overrun;
	return error;
}

struct error *process_run(struct process *process)
{
	AUTO_FREE char *program = NULL;

	TRY(path_find_program(process->words[0], &program));
	const int streams[] = {
		process->takes_input ? input_begin() : open(_PATH_DEVNULL, O_RDONLY | O_CLOEXEC),
		create_anew(process_output_path()),
		create_anew(process_errors_path()),
	};
	struct error *error = run_with(process, program, streams);

	if (process->progress)
		log_progress_end();
	if (process->takes_input)
		input_end();
	for (size_t i = 0; i < COUNT_OF(streams); i++)
		close(streams[i]);
	return error;
}

char *process_status_text(int status)
{
	if (WIFSIGNALED(status))
		return format_string("signal %d (%s)", WTERMSIG(status),
				     strsignal(WTERMSIG(status)));
	return format_string("exit status %d", WEXITSTATUS(status));
}

/* The last lines of a file, within `text`. */
static string_vec read_tail(const char *path, char text[TAIL_SIZE])
{
	int file = open(path, O_RDONLY | O_CLOEXEC);
	off_t start = MAX(lseek(file, 0, SEEK_END) - (TAIL_SIZE - 1), 0);
	ssize_t size = pread(file, text, TAIL_SIZE - 1, start);
	string_vec lines = { 0 };

	close(file);
	text[MAX(size, 0)] = '\0';
	for (char *line; (line = strsep(&text, "\n"));) {
		if (*text_trim(line))
			VEC_PUSH(&lines, line);
	}
	return lines;
}

char *process_last_words(void)
{
	char text[TAIL_SIZE];
	AUTO_VEC string_vec lines = read_tail(process_errors_path(), text);

	if (!lines.count)
		lines = read_tail(process_output_path(), text);
	return copy_string(lines.count ? VEC_LAST(&lines) : "(it printed nothing)");
}

void process_log_tail(size_t count)
{
	const char *const paths[] = { process_output_path(), process_errors_path() };

	for (size_t i = 0; i < COUNT_OF(paths); i++) {
		char text[TAIL_SIZE];
		AUTO_VEC string_vec lines = read_tail(paths[i], text);

		for (size_t j = lines.count - MIN(count, lines.count); j < lines.count; j++)
			log_notice("  | %s", lines.items[j]);
	}
}
