#include "utils/record/signals.h"

#include <signal.h>

/* The last two would otherwise kill a recorder that can no longer write. */
static const int caught[] = {
	SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR2, SIGXFSZ, SIGPIPE
};
static struct sigaction earlier_actions[COUNT_OF(caught)];

static struct bell *bell_to_ring;
static _Atomic pid_t forward_target;
static _Atomic bool has_child_news, has_end_request, has_snapshot_request;

static void on_signal(int number, siginfo_t *info, void *context)
{
	pid_t target = forward_target;

	(void)context;
	if (number == SIGCHLD) {
		has_child_news = true;
	} else if (number == SIGUSR2) {
		has_snapshot_request = true;
	} else if (number != SIGXFSZ && number != SIGPIPE) {
		has_end_request = true;
		/* The terminal signals the program itself, and so does a program that signals its
		 * group. */
		if (target && info->si_code != SI_KERNEL && info->si_pid != target)
			kill(target, number);
	}
	bell_ring(bell_to_ring);
}

void signals_catch(struct bell *bell)
{
	const struct sigaction action = { .sa_sigaction = on_signal,
					  .sa_flags = SA_SIGINFO | SA_RESTART | SA_NOCLDSTOP };

	bell_to_ring = bell;
	for (size_t i = 0; i < COUNT_OF(caught); i++) {
		sigaction(caught[i], NULL, &earlier_actions[i]);
		if (caught[i] == SIGCHLD || earlier_actions[i].sa_handler != SIG_IGN)
			sigaction(caught[i], &action, NULL);
	}
}

void signals_forward_to(pid_t program)
{
	forward_target = program;
}

void signals_restore(void)
{
	for (size_t i = 0; bell_to_ring && i < COUNT_OF(caught); i++)
		sigaction(caught[i], &earlier_actions[i], NULL);
}

bool signals_take_child_news(void)
{
	return atomic_exchange(&has_child_news, false);
}

bool signals_take_end_request(void)
{
	return atomic_exchange(&has_end_request, false);
}

bool signals_take_snapshot_request(void)
{
	return atomic_exchange(&has_snapshot_request, false);
}
