// A handler throws from a fault in a function's first instruction.
// flags: -fnon-call-exceptions
// needs: gcc async-unwinding
// calls: load=3
#include "hazard.h"

static void on_fault(int)
{
	throw 1;
}

extern "C" TRACED int load(int *pointer)
{
	return *pointer;
}

int main()
{
	struct sigaction action = {};
	action.sa_handler = on_fault;
	action.sa_flags = SA_NODEFER;
	sigaction(SIGSEGV, &action, nullptr);
	for (int i = 0; i < 3; i++) {
		try {
			load(nullptr);
		} catch (int) {
			SAY("caught\n");
		}
	}
}
