#include "utils/record/target/relay.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define RELAY_NAME "signal-relay"

struct order {
	siginfo_t signal;
	pid_t program;
};

static pid_t relay;
static int orders = -1;

static bool has_reached_group(const struct order *order)
{
	siginfo_t info;
	sigset_t wanted;

	sigemptyset(&wanted);
	sigaddset(&wanted, order->signal.si_signo);
	return sigtimedwait(&wanted, &info, &(struct timespec){ 0 }) > 0 &&
	       info.si_pid == order->signal.si_pid;
}

/* The kernel lets only a queued signal name another sender. */
static void pass_on(const struct order *order)
{
	if (order->signal.si_code == SI_QUEUE)
		syscall(SYS_rt_sigqueueinfo, order->program, order->signal.si_signo,
			&order->signal);
	else
		kill(order->program, order->signal.si_signo);
}

void take_own_name(const char *name, char *const *arguments)
{
	size_t room = strlen(arguments[0]);

	prctl(PR_SET_NAME, name);
	for (char *const *word = arguments; *word; word++)
		memset(*word, 0, strlen(*word));
	stpncpy(arguments[0], name, room);
}

_Noreturn static void serve(int socket, char *const *arguments)
{
	struct order order;

	/* A signal to both would look like one to the group. */
	take_own_name(RELAY_NAME, arguments);
	dup2(socket, STDIN_FILENO);
	closefrom(STDIN_FILENO + 1);
	while (read(STDIN_FILENO, &order, sizeof(order)) == sizeof(order)) {
		bool has_arrived = has_reached_group(&order) && getpgid(order.program) == getpgrp();

		if (order.program && !has_arrived)
			pass_on(&order);
	}
	_exit(0);
}

void relay_start(char *const *own_arguments)
{
	sigset_t all, earlier;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return;
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &earlier);
	/* A fork with no SIGCHLD, so that waiting for the program's descendants passes it by. */
	relay = (pid_t)syscall(SYS_clone, 0, NULL, NULL, NULL, NULL);
	if (!relay)
		serve(ends[1], own_arguments);
	sigprocmask(SIG_SETMASK, &earlier, NULL);
	close(ends[1]);
	orders = ends[0];
}

void relay_signal(const siginfo_t *info, pid_t program)
{
	const struct order order = { *info, program };

	if (send(orders, &order, sizeof(order), MSG_DONTWAIT | MSG_NOSIGNAL) > 0)
		return;
	/* With no relay, only the terminal's signals are known to be for the group. */
	if (program && info->si_code != SI_KERNEL)
		pass_on(&order);
}

void relay_stop(void)
{
	if (relay > 0) {
		kill(relay, SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(relay, NULL, __WCLONE));
	}
	if (orders >= 0)
		close(orders);
	relay = 0;
	orders = -1;
}
