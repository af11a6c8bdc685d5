/*
 * Looks in on the libc functions that move between stacks or look symbols up. The trampoline
 * for each of FORWARDED_FUNCTIONS calls forward_NAME(), and then jumps to the address that it
 * gives.
 */
#include <signal.h>
#include <ucontext.h>

#include "libmcount/jump_target.h"
#include "libmcount/lookup.h"
#include "libmcount/patching/loader.h"
#include "libmcount/processes/forks.h"
#include "libmcount/recorder.h"
#include "libmcount/signals/memory_test.h"
#include "libmcount/signals/signal_masks.h"
#include "libmcount/thread.h"

#define DECLARE(name) void *forward_##name(uintptr_t first_argument);
FORWARDED_FUNCTIONS(DECLARE)

#define FORWARD(name, action) \
	void *forward_##name(uintptr_t first_argument) \
	{ \
		static void *next; \
		action((const void *)first_argument); \
		return lookup_next(&next, #name); \
	}

/* A library with no _init() does not announce itself, but its symbols have to be looked up. */
static void look_for_modules(const void *handle)
{
	(void)handle;
	loader_rescan();
}

static void note_jump(const void *jump_buffer)
{
	signal_masks_note_change();
	if (!thread_has_ring())
		return;
	thread_send_alone(RING_JUMPED, jump_target(jump_buffer), NULL, 0);
	this_thread.watermark = WATERMARK_ANYWHERE;
}

static void note_switch(const void *context)
{
	(void)context;
	signal_masks_distrust(); /* a context that ends sets the mask of its successor */
	if (!thread_has_ring())
		return;
	thread_send_alone(RING_SWITCHED, 0, NULL, 0);
	this_thread.watermark = WATERMARK_ANYWHERE;
}

/*
 * A signal's own frame takes the top of its stack. If that is a local array, the same word may
 * count as the slot of the function that owns it, where calls push no return address.
 */
#define SIGNAL_FRAME_MARGIN 16
/* Likewise the bottom, where the hooks of -finstrument-functions find the owner's stack pointer. */
#define OWNER_MARGIN 16

static void note_stack(const stack_t *stack, size_t margin)
{
	uint32_t size = (uint32_t)MIN(stack->ss_size - OWNER_MARGIN - margin, INT32_MAX);

	thread_send_alone(RING_STACK, (uintptr_t)stack->ss_sp + OWNER_MARGIN, &size, sizeof(size));
}

static void note_fiber(const ucontext_t *context)
{
	note_stack(&context->uc_stack, 0);
}

static void note_cancel(const void *thread)
{
	(void)thread;
	memory_test_make_way();
}

FORWARD(pthread_cancel, note_cancel)
FORWARD(dlsym, look_for_modules)
FORWARD(dlvsym, look_for_modules)
FORWARD(longjmp, note_jump)
FORWARD(_longjmp, note_jump)
FORWARD(siglongjmp, note_jump)
FORWARD(__longjmp_chk, note_jump)
FORWARD(makecontext, note_fiber)
FORWARD(swapcontext, note_switch)
FORWARD(setcontext, note_switch)

void *forward_vfork(uintptr_t first_argument)
{
	static void *next_vfork, *next_fork;

	(void)first_argument;
	/* qemu gives a vfork child memory of its own and lets the parent run on. */
	if (session && session->is_emulated)
		return lookup_next(&next_fork, "fork");
	return thread_is_traced() ? (void *)machine_vfork : lookup_next(&next_vfork, "vfork");
}

EXPORT int sigaltstack(const stack_t *restrict stack, stack_t *restrict old)
{
	int result = NEXT(sigaltstack)(stack, old);

	if (!result && stack && !(stack->ss_flags & SS_DISABLE))
		note_stack(stack, SIGNAL_FRAME_MARGIN);
	return result;
}
