#include "libmcount/signals.h"

#include "libmcount/lookup.h"

int signals_set_action(int number, const struct sigaction *action, struct sigaction *old)
{
	static __typeof__(&sigaction) in_libc;

	if (!in_libc)
		in_libc = lookup_in_libc("sigaction");
#ifdef MACHINE_RUNS_WITHOUT_GLIBC
	/* A static program may have been linked without it. */
	if (!in_libc)
		in_libc = machine_sigaction;
#endif
	return in_libc ? in_libc(number, action, old) : -1;
}
