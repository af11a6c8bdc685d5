#include "utils/record/target/sleepers.h"

#include <sched.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "utils/base/by_address.h"
#include "utils/base/map.h"
#include "utils/base/units.h"
#include "utils/record/target/proc.h"

#define SWITCHES "voluntary_ctxt_switches"

struct timeout_place timeout_place_of(int64_t number)
{
	switch (number) {
#ifdef SYS_epoll_wait
	case SYS_epoll_wait:
#endif
	case SYS_epoll_pwait:
		return (struct timeout_place){ TIMEOUT_MILLISECONDS, 3 };
	case SYS_rt_sigtimedwait:
		return (struct timeout_place){ TIMEOUT_LONGS, 2 };
	case SYS_semtimedop:
		return (struct timeout_place){ TIMEOUT_LONGS, 3 };
#ifdef SYS_semtimedop_time64
	case SYS_rt_sigtimedwait_time64:
		return (struct timeout_place){ TIMEOUT_64_BITS, 2 };
	case SYS_semtimedop_time64:
#endif
	case SYS_epoll_pwait2:
		return (struct timeout_place){ TIMEOUT_64_BITS, 3 };
	default:
		return (struct timeout_place){ TIMEOUT_NONE, 0 };
	}
}

/* When it last ran, by its processor's clock for tasks. 0 if the kernel does not say. */
static uint64_t last_run_ns(pid_t tid)
{
	AUTO_VEC byte_vec text = { 0 };
	const char *line = proc_read(tid, "sched", &text) ?
				   strstr((char *)text.items, "\nse.exec_start") :
				   NULL;
	const char *colon = line ? strchr(line, ':') : NULL;

	return colon ? (uint64_t)(strtod(colon + 1, NULL) * NS_PER_MS) : 0;
}

/*
 * What CLOCK_MONOTONIC is ahead of that clock, or 0. Each processor's leaves out the time that was
 * stolen from it, so only a thread that runs there can tell.
 */
static uint64_t lead_on(unsigned processor)
{
	cpu_set_t own, other;

	CPU_ZERO(&other);
	CPU_SET(processor, &other);
	if (sched_getaffinity(0, sizeof(own), &own) || sched_setaffinity(0, sizeof(other), &other))
		return 0;
	uint64_t now_ns = last_run_ns(gettid());
	uint64_t lead_ns = now_ns ? monotonic_ns() - now_ns : 0;

	sched_setaffinity(0, sizeof(own), &own);
	return lead_ns;
}

static uint64_t asleep_since(pid_t tid, struct map *leads)
{
	uint64_t then_ns = last_run_ns(tid);
	unsigned processor = proc_processor(tid);
	uint64_t *lead_ns = map_at(leads, processor);

	*lead_ns = *lead_ns ?: lead_on(processor);
	return then_ns && *lead_ns ? then_ns + *lead_ns : 0;
}

/* The file has the number, and the arguments in hex. */
static bool read_call(pid_t tid, long *number, uint64_t arguments[4])
{
	AUTO_VEC byte_vec text = { 0 };
	char *rest;

	if (!proc_read(tid, "syscall", &text))
		return false;
	*number = strtol((char *)text.items, &rest, 10);
	if (rest == (char *)text.items)
		return false;
	for (size_t i = 0; i < 4; i++)
		arguments[i] = strtoull(rest, &rest, 16);
	return true;
}

static bool has_timeout(long number, const uint64_t *arguments)
{
	struct timeout_place place = timeout_place_of(number);

	return place.form == TIMEOUT_MILLISECONDS ? (int)arguments[place.argument] > 0 :
						    place.form && arguments[place.argument];
}

void sleepers_list(pid_t pid, sleeper_vec *sleepers)
{
	AUTO_VEC u32_vec tids = { 0 };
	AUTO_MAP struct map leads = { 0 };

	proc_threads(pid, &tids);
	VEC_FOR_EACH (each, &tids) {
		pid_t tid = (pid_t)*each;
		uint64_t arguments[4];
		struct msghdr header;
		long number;

		if (!read_call(tid, &number, arguments))
			continue;
		if (has_timeout(number, arguments)) {
			/* First, so that it shows whether the rest is of this sleep. */
			long switches = proc_status(tid, SWITCHES);

			VEC_PUSH(sleepers,
				 { *each, switches, .since_ns = asleep_since(tid, &leads) });
		} else if (number == SYS_recvmsg && PROC_READ(tid, arguments[1], &header)) {
			VEC_PUSH(sleepers, { *each, .message = arguments[1],
					     .control = (uintptr_t)header.msg_control,
					     .control_size = header.msg_controllen });
		}
	}
	SORT_BY_ADDRESS(sleepers);
}

struct sleeper sleepers_find(const sleeper_vec *sleepers, pid_t tid)
{
	const struct sleeper *found = LAST_UP_TO(sleepers, (uint64_t)tid);

	/* The stop is one more switch. With any other, it has woken and may be in a new call. */
	if (!found || found->tid != (uint64_t)tid ||
	    (found->since_ns && proc_status(tid, SWITCHES) != found->switches + 1))
		return (struct sleeper){ 0 };
	return *found;
}
