#include "libmcount/hooks.h"

#include "libmcount/clock.h"
#include "libmcount/links.h"
#include "libmcount/thread.h"

static enum link_kind kind_of(unsigned hook, uintptr_t return_address)
{
	if (hook == HOOK_PAIRED_ENTER || hook == HOOK_PAIRED_EXIT)
		return LINK_PAIRED;
	if (is_stub(return_address))
		return LINK_TAIL;
	return hook == HOOK_HIJACK ? LINK_HIJACKED : LINK_ENTRY_ONLY;
}

uint32_t hook_new_link(uintptr_t site, uintptr_t *slot, uintptr_t return_address, unsigned hook)
{
	if (!thread_is_traced())
		return 0;
	/* A tail call into a function that must see its real return address ends the chain. */
	if (hook == HOOK_KEEP && is_stub(return_address)) {
		*slot = return_address = real_return_address(return_address);
		hook_send(RING_RELEASED, (uintptr_t)slot);
	}
	uint32_t code = link_get(site, return_address, kind_of(hook, return_address));

	if (code)
		hook_send(code + (hook == HOOK_PAIRED_EXIT ? RING_PAIRED_EXIT : RING_ENTER),
			  (uintptr_t)slot);
	return code;
}

void hook_send(uint32_t code, uintptr_t slot)
{
	thread_send_alone(code, slot, NULL, 0);
}

void hook_release(uintptr_t *slot)
{
	if (!is_stub(*slot))
		return;
	*slot = real_return_address(*slot);
	hook_send(RING_RELEASED, (uintptr_t)slot);
}

void hook_unwound(void)
{
	hook_send(RING_UNWOUND, 0);
}

void __cyg_profile_func_enter(void *function, void *return_address);
void __cyg_profile_func_exit(void *function, void *return_address);

/* These two need no patched code, and do nearly the work of the others. */
uint32_t hooks_measure_cost(void)
{
	static char function, return_address;
	struct thread real = this_thread;
	uint64_t least = UINT32_MAX;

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
	return (uint32_t)least;
}
