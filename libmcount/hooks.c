#include "libmcount/hooks.h"

#include "libmcount/clock.h"
#include "libmcount/recorder.h"
#include "libmcount/thread.h"

void hook_send(uint32_t code, uintptr_t slot, uintptr_t site, uintptr_t return_address)
{
	const struct ring_call call = { machine_code_address(site),
					machine_code_address(return_address) };

	thread_send_slowly(code % RING_CODE_UNIT, slot, &call,
			   code / RING_CODE_UNIT * sizeof(call));
}

void __cyg_profile_func_enter(void *function, void *return_address);
void __cyg_profile_func_exit(void *function, void *return_address);

/* These two need no patched code, and do nearly the work of the others. */
uint32_t hooks_measure_cost(void)
{
	static char function, return_address;
	struct thread real = this_thread;
	uint64_t least = UINT32_MAX;

	dormancy_is_foreseen = false;
	thread_discard_events();
	for (int round = 0; round < 3; round++) {
		uint64_t start = clock_read();

		for (int i = 0; i < HOOK_COST_CALLS; i++) {
			__cyg_profile_func_enter(&function, &return_address);
			__cyg_profile_func_exit(&function, &return_address);
		}
		uint64_t ticks = clock_read() - start;

		least = MIN(least, ticks);
	}
	this_thread = real;
	dormancy_is_foreseen = session->dormancy.is_foreseen;
	return (uint32_t)least;
}
