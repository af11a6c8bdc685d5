#include "libmcount/signals.h"

#include "libmcount/lookup.h"

int signals_set_action(int number, const struct sigaction *action, struct sigaction *old)
{
	static __typeof__(&sigaction) in_libc;

#ifdef MACHINE_RUNS_WITHOUT_GLIBC
	/* A static program may lack the function, and musl's way back from a handler has no rules.
	 */
	if (!lookup_has_glibc())
		return machine_sigaction(number, action, old);
#endif
	if (!in_libc)
		in_libc = lookup_in_libc("sigaction");
	return in_libc ? in_libc(number, action, old) : -1;
}
