#include "libmcount/guest.h"

#define SA_RESTORER 0x04000000

HIDDEN void machine_restorer(void);

int machine_sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
	struct {
		sighandler_t handler;
		unsigned long flags;
		void (*restorer)(void);
		uint64_t mask;
	} given = { .restorer = machine_restorer }, taken = { 0 };

	if (action) {
		given.handler = action->sa_handler;
		given.flags = (unsigned)action->sa_flags | SA_RESTORER;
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
