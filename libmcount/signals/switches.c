#include "libmcount/signals/switches.h"

#include <signal.h>

#include "libmcount/clock.h"
#include "libmcount/recorder.h"
#include "libmcount/signals/handlers.h"
#include "libmcount/signals/signals.h"

static uint64_t watched_signals, ignored_signals;

static bool try_to_log(struct signal_log *log, int number, uint64_t time)
{
	for (struct caught_signal *caught = log->caught; caught < log->caught + SIGNAL_LOG_SIZE;
	     caught++) {
		if (atomic_compare_exchange_strong(&caught->number, &(uint32_t){ CAUGHT_NONE },
						   CAUGHT_CLAIMED)) {
			caught->time = time;
			/* Releases the time. */
			caught->number = (uint32_t)number;
			log->count++;
			return true;
		}
	}
	return false;
}

static void on_signal(int number)
{
	struct signal_log *log = &session->signal_log;

	session->dormancy.signal_count++;
	if (log->opening_signals >> (number - 1) & 1)
		dormancy_end(&session->dormancy, clock_read());
	uint64_t time = clock_read();

	do
		recorder_ring_bell(&session->drain_bell);
	while (!try_to_log(log, number, time) &&
	       recorder_await_briefly(&log->caught[0].number, log->caught[0].number,
				      50 * NS_PER_MS));
	session->dormancy.signal_count--;
	/* The calls that follow the signal are to be traced. */
	while ((log->opening_signals >> (number - 1) & 1) && log->hooks_are_out &&
	       recorder_await_briefly(&log->hooks_are_out, true, 50 * NS_PER_MS))
		;
}

void switches_watch(void)
{
	uint64_t signals = watched_signals = session->signal_log.signals;
	struct sigaction old;
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART | SA_ONSTACK };

	memset(&action.sa_mask, 0xff, sizeof(action.sa_mask));
	for (int number = 1; signals; number++, signals >>= 1) {
		if ((signals & 1) && !signals_set_action(number, &action, &old))
			ignored_signals |= (uint64_t)(old.sa_handler == SIG_IGN) << (number - 1);
	}
}

void switches_stop_watching(void)
{
	for (int number = 1; watched_signals;
	     number++, watched_signals >>= 1, ignored_signals >>= 1) {
		const struct sigaction earlier = { .sa_handler = ignored_signals & 1 ? SIG_IGN :
										       SIG_DFL };
		struct sigaction action;

		if ((watched_signals & 1) && !signals_set_action(number, NULL, &action) &&
		    handlers_unwrap(action.sa_handler) == on_signal)
			signals_set_action(number, &earlier, NULL);
	}
}
