/*
 * Each child is single-stepped into the hook of a call that its parent has made before, one
 * instruction further than the last child, and there a handler makes a call of its own.
 */
#define _GNU_SOURCE
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define UNTRACED __attribute__((no_instrument_function))
#define TRAP_FLAG 0x100
#define CHILDREN 60

static volatile int steps_left;

void target(void)
{
}

void interruption(void)
{
}

pid_t split(int round)
{
	return round ? fork() : -1;
}

/* The hook's slow path blocks signals, and a blocked trap would be fatal. */
UNTRACED static void on_step(int signal, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	const unsigned char *next = (const unsigned char *)registers[REG_RIP];

	(void)signal, (void)info;
	if (--steps_left && !(next[0] == 0x0f && next[1] == 0x05))
		return;
	registers[REG_EFL] &= ~TRAP_FLAG;
	interruption();
}

int main(void)
{
	sigaction(SIGTRAP, &(struct sigaction){ .sa_sigaction = on_step, .sa_flags = SA_SIGINFO },
		  NULL);
	for (int round = 0; round <= CHILDREN; round++) {
		pid_t child = split(round);
		int status = 0;

		steps_left = round;
		if (child == 0)
			__builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | TRAP_FLAG);
		target();
		if (child == 0)
			_exit(0);
		if (round && (waitpid(child, &status, 0) != child || status))
			return 1;
	}
}
