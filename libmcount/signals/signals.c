#include "libmcount/signals/signals.h"

#include "libmcount/lookup.h"

#ifdef MACHINE_RUNS_WITHOUT_GLIBC
#define SA_RESTORER 0x04000000U

/* sigaction() with no C library, and no errno. */
static int ask_the_kernel(int number, const struct sigaction *action, struct sigaction *old)
{
	struct {
		sighandler_t handler;
		unsigned long flags;
		void (*restorer)(void);
		uint64_t mask;
	} given = { 0 }, taken = { 0 };

	if (action) {
		given.handler = action->sa_handler;
		given.flags = (unsigned)action->sa_flags & ~SA_RESTORER;
#ifdef MACHINE_RESTORER
		given.flags |= SA_RESTORER;
		given.restorer = MACHINE_RESTORER;
#endif
		memcpy(&given.mask, &action->sa_mask, sizeof(given.mask));
	}
	if (SYSCALL(rt_sigaction, number, action ? &given : NULL, &taken, sizeof(taken.mask)))
		return -1;
	if (old) {
		*old = (struct sigaction){ .sa_handler = taken.handler,
					   .sa_flags = (int)taken.flags };
		memcpy(&old->sa_mask, &taken.mask, sizeof(taken.mask));
	}
	return 0;
}
#endif

int signals_set_action(int number, const struct sigaction *action, struct sigaction *old)
{
	static __typeof__(&sigaction) in_libc;

#ifdef MACHINE_RUNS_WITHOUT_GLIBC
	/* A static program may lack the function, and musl's way back from a handler has no rules.
	 */
	if (!lookup_has_glibc())
		return ask_the_kernel(number, action, old);
#endif
	if (!in_libc)
		in_libc = lookup_in_libc("sigaction");
	return in_libc ? in_libc(number, action, old) : -1;
}
