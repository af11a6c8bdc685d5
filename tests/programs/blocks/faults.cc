// Fault handlers that look at the program counter: to throw, to retry, and to skip an instruction.
#include <csignal>
#include <cstdio>
#include <sys/mman.h>
#include <ucontext.h>

#define KEPT extern "C" __attribute__((noinline))

extern "C" const char probe_load[], probe_failed[];
static const char *const volatile fixup[] = { probe_load, probe_failed };
static int *guarded;

struct Noisy {
	~Noisy()
	{
		puts("unwound");
	}
};

KEPT int probe(const int *address)
{
	int value;

	asm volatile("probe_load: mov (%1),%0; jmp 1f; probe_failed: mov $-1,%0; 1:"
		     : "=r"(value)
		     : "r"(address));
	return value;
}

KEPT void on_fault(int, siginfo_t *info, void *context)
{
	greg_t &counter = static_cast<ucontext_t *>(context)->uc_mcontext.gregs[REG_RIP];

	if (counter == reinterpret_cast<greg_t>(fixup[0]))
		counter = reinterpret_cast<greg_t>(fixup[1]);
	else if (info->si_addr == guarded)
		mprotect(guarded, 1, PROT_READ);
	else
		throw 7;
}

KEPT int load(const volatile int *address)
{
	Noisy noisy;

	return *address;
}

KEPT int call_through(int (*const volatile *function)())
{
	Noisy noisy;

	return (*function)() + 1;
}

int main()
{
	struct sigaction action = {}, installed = {};
	void *volatile nothing = nullptr;

	action.sa_sigaction = on_fault;
	action.sa_flags = SA_SIGINFO | SA_NODEFER;
	sigaction(SIGSEGV, &action, nullptr);
	sigaction(SIGSEGV, nullptr, &installed);
	printf("own handler: %d\n", installed.sa_sigaction == on_fault);
	guarded =
		static_cast<int *>(mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	printf("probed: %d\n", probe(guarded));
	printf("retried: %d\n", load(guarded));
	for (int turn = 0; turn < 2; turn++) {
		try {
			turn ? load(static_cast<int *>(nothing)) :
			       call_through(static_cast<int (**)()>(nothing));
		} catch (int thrown) {
			printf("caught: %d\n", thrown);
		}
	}
}
