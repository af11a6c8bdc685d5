#include "utils/optimise/trial/input.h"

#include <fcntl.h>
#include <paths.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/optimise/trial/workspace.h"

static off_t start = -1; /* of the input, once stdin is a file */
static pid_t feeder;
static int copy = -1;

/* The copy comes first, so that it has all that the command has seen, whenever this is killed. */
static _Noreturn void feed(int pipe)
{
	char bytes[64 * KIB];
	ssize_t size;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	dup2(copy, STDOUT_FILENO);
	dup2(pipe, STDERR_FILENO);
	closefrom(STDERR_FILENO + 1);
	while ((size = read(STDIN_FILENO, bytes, sizeof(bytes))) > 0 &&
	       file_write_all(STDOUT_FILENO, bytes, size) &&
	       file_write_all(STDERR_FILENO, bytes, size))
		continue;
	_exit(0);
}

static int begin_copying(void)
{
	int ends[2];

	copy = open(workspace_path("stdin"), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	if (copy < 0 || pipe2(ends, O_CLOEXEC) || (feeder = fork()) < 0)
		return -1;
	if (!feeder)
		feed(ends[1]);
	close(ends[1]);
	return ends[0];
}

int input_begin(void)
{
	struct stat status = { 0 };

	fstat(STDIN_FILENO, &status);
	if (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode))
		return begin_copying();
	if (!S_ISREG(status.st_mode))
		return open(_PATH_DEVNULL, O_RDONLY | O_CLOEXEC);
	if (start < 0)
		start = lseek(STDIN_FILENO, 0, SEEK_CUR);
	lseek(STDIN_FILENO, start, SEEK_SET);
	return fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
}

void input_end(void)
{
	if (feeder <= 0)
		return;
	kill(feeder, SIGKILL);
	waitpid(feeder, NULL, 0);
	dup2(copy, STDIN_FILENO);
	close(copy);
	feeder = 0;
	start = 0;
}
