#include "libmcount/dormancy.h"

#include "libmcount/clock.h"
#include "libmcount/patching/modules.h"
#include "libmcount/recorder.h"
#include "libmcount/thread.h"

/* No load bias changes these bits of an address. */
#define OFFSET_BITS 0xfff

HIDDEN void dormant_enter(void);
HIDDEN void dormant_exit(void);
HIDDEN void dormant_watched_exit(void);
HIDDEN void dormant_capture(void);
HIDDEN void dormant_capture_exit(void);
HIDDEN void dormant_capture_watched_exit(void);
HIDDEN void dormant_depart(void);
/* Not every port has these. */
HIDDEN __attribute__((weak)) void dormant_enter_quickly(void);
HIDDEN __attribute__((weak)) void dormant_enter_framed(void);
HIDDEN __attribute__((weak)) void dormant_exit_quickly(void);

static void (*const hooks[PLAN_ENTRY_POINT_LIMIT])(void) = {
	[PLAN_ENTER] = dormant_enter,
	[PLAN_EXIT] = dormant_exit,
	[PLAN_WATCHED_EXIT] = dormant_watched_exit,
	[PLAN_CAPTURE] = dormant_capture,
	[PLAN_CAPTURE_EXIT] = dormant_capture_exit,
	[PLAN_CAPTURE_WATCHED_EXIT] = dormant_capture_watched_exit,
	[PLAN_DEPART] = dormant_depart,
	[PLAN_ENTER_QUICKLY] = dormant_enter_quickly,
	[PLAN_ENTER_FRAMED] = dormant_enter_framed,
	[PLAN_EXIT_QUICKLY] = dormant_exit_quickly,
};

void (*dormancy_hook(enum plan_entry_point entry_point))(void)
{
	return dormancy_is_foreseen ? hooks[entry_point] : NULL;
}

bool dormancy_is_on(void)
{
	return dormancy_is_foreseen && (*dormancy_state & (DORMANCY_ON | DORMANCY_FOR_GOOD));
}

void dormancy_end_for_call(void)
{
	thread_send_alone(RING_WAKING, 0, NULL, 0);
	/* Either the recorder sees that message, or this sees what it has made of the state. */
	atomic_thread_fence(memory_order_seq_cst);
	if (*dormancy_state)
		dormancy_end(&session->dormancy, clock_read());
}

static bool has_trigger(uintptr_t function)
{
	const struct dormancy *dormancy = &session->dormancy;
	uint32_t count = dormancy->function_count;

	for (uint32_t i = 0; i < count; i++) {
		if (count > DORMANCY_FUNCTION_LIMIT ||
		    (!((dormancy->functions[i] ^ function) & OFFSET_BITS) &&
		     dormancy->functions[i] == (uint32_t)modules_place(function).address))
			return true;
	}
	return false;
}

void dormancy_meet_function(uintptr_t function)
{
	if (!(*dormancy_state & DORMANCY_FOR_GOOD) && has_trigger(machine_code_address(function)))
		dormancy_end_for_call();
	/* The live hook will publish them, but unlike the others it leaves the watermark alone. */
	if (!dormancy_is_on() && thread_has_ring() && this_thread.ring->head >= RING_DEFERRED_UNIT)
		this_thread.watermark = WATERMARK_ANYWHERE;
}
