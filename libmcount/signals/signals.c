#include "libmcount/signals/signals.h"

#include "libmcount/lookup.h"

/* sigaction() with no C library, and no errno. */
static int ask_the_kernel(int number, const struct sigaction *action, struct sigaction *old)
{
	struct {
		sighandler_t handler;
		unsigned long flags;
		void (*restorer)(void);
		uint32_t mask[2];
	} given = { 0 }, taken = { 0 };

	if (action) {
		given.handler = action->sa_handler;
		given.flags = (unsigned)action->sa_flags;
		given.restorer = action->sa_restorer;
		/* musl's way back from a handler has no unwind rules. */
		if (!lookup_has_glibc())
			given.flags &= ~SA_RESTORER;
#ifdef MACHINE_RESTORER
		if (!(given.flags & SA_RESTORER))
			given.restorer = MACHINE_RESTORER(given.flags);
		given.flags |= SA_RESTORER;
#endif
		memcpy(&given.mask, &action->sa_mask, sizeof(given.mask));
	}
	if (SYSCALL(rt_sigaction, number, action ? &given : NULL, &taken, sizeof(taken.mask)))
		return -1;
	if (old) {
		*old = (struct sigaction){ .sa_handler = taken.handler,
					   .sa_flags = (int)taken.flags,
					   .sa_restorer = taken.restorer };
		memcpy(&old->sa_mask, &taken.mask, sizeof(taken.mask));
	}
	return 0;
}

int signals_set_action(int number, const struct sigaction *action, struct sigaction *old)
{
	static __typeof__(&sigaction) in_libc;

	/*
	 * A static program may lack the function. From 2.41, glibc's takes a lock for SIGABRT that
	 * a thread holds while it forks, and that thread may be stopped until this returns. The
	 * hook of a raw seccomp() restores defaults, and has to keep the vector registers.
	 */
	if (!lookup_has_glibc() || number == SIGABRT || (action && action->sa_handler == SIG_DFL))
		return ask_the_kernel(number, action, old);
	if (!in_libc)
		in_libc = lookup_in_libc("sigaction");
	return in_libc ? in_libc(number, action, old) : -1;
}
