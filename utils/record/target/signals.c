#include "utils/record/target/signals.h"

#include <errno.h>

#include "utils/record/target/relay.h"

static struct sigaction earlier_actions[NSIG];

static struct bell *bell_to_ring;
static bool ignores_stops;
static _Atomic pid_t forward_target;
static _Atomic bool has_child_news, has_end_request, has_snapshot_request;

static bool asks_for_end(int number)
{
	return number == SIGINT || number == SIGQUIT || number == SIGTERM || number == SIGHUP;
}

static bool asks_for_stop(int number)
{
	return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

static bool is_for_program(int number)
{
	return asks_for_end(number) || number == SIGUSR1 || number == SIGALRM ||
	       number == SIGWINCH || number == SIGPWR || number >= SIGRTMIN;
}

/* The last two would otherwise kill a recorder that can no longer write. */
static bool is_caught(int number)
{
	return is_for_program(number) || number == SIGCHLD || number == SIGUSR2 ||
	       number == SIGXFSZ || number == SIGPIPE;
}

static void on_signal(int number, siginfo_t *info, void *context)
{
	pid_t target = forward_target;
	int saved_errno = errno;

	(void)context;
	if (number == SIGCHLD)
		has_child_news = true;
	if (number == SIGUSR2)
		has_snapshot_request = true;
	if (asks_for_end(number))
		has_end_request = true;
	/* What the program sends to its parent is not for itself. */
	if (is_for_program(number))
		relay_signal(info, info->si_pid == target ? 0 : target);
	bell_ring(bell_to_ring);
	errno = saved_errno;
}

void signals_catch(struct bell *bell)
{
	const struct sigaction action = { .sa_sigaction = on_signal,
					  .sa_flags = SA_SIGINFO | SA_RESTART | SA_NOCLDSTOP };

	bell_to_ring = bell;
	for (int number = 1; number < NSIG; number++) {
		if (!is_caught(number))
			continue;
		sigaction(number, NULL, &earlier_actions[number]);
		if (number == SIGCHLD || earlier_actions[number].sa_handler != SIG_IGN)
			sigaction(number, &action, NULL);
	}
}

void signals_ignore_stops(void)
{
	ignores_stops = true;
	for (int number = 1; number < NSIG; number++) {
		if (asks_for_stop(number))
			sigaction(number, &(struct sigaction){ .sa_handler = SIG_IGN },
				  &earlier_actions[number]);
	}
}

void signals_forward_to(pid_t program)
{
	forward_target = program;
}

void signals_restore(void)
{
	for (int number = 1; bell_to_ring && number < NSIG; number++) {
		if (is_caught(number) || (ignores_stops && asks_for_stop(number)))
			sigaction(number, &earlier_actions[number], NULL);
	}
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
