/*
 * Looks in on the libc functions that move between stacks or care who called them. The trampoline
 * for each of FORWARDED_FUNCTIONS calls forward_NAME(), and then jumps to the address that it
 * gives.
 */
#include <signal.h>
#include <ucontext.h>

#include "libmcount/hooks.h"
#include "libmcount/lookup.h"
#include "libmcount/modules.h"
#include "libmcount/process.h"
#include "libmcount/recorder.h"
#include "libmcount/thread.h"

struct forwarded_call {
	uintptr_t first_argument;
	uintptr_t *slot;
};

#define DECLARE(name) void *forward_##name(uintptr_t first_argument, uintptr_t *slot);
FORWARDED_FUNCTIONS(DECLARE)

#define FORWARD(name, action) \
	void *forward_##name(uintptr_t first_argument, uintptr_t *slot) \
	{ \
		static void *next; \
		action((struct forwarded_call){ first_argument, slot }); \
		return lookup_next(&next, #name); \
	}

/* The loader takes RUNPATH, $ORIGIN and RTLD_NEXT from the module of the return address. */
static void show_real_caller(struct forwarded_call call)
{
	hook_release(call.slot);
}

/* A library with no _init() does not announce itself, but its symbols have to be looked up. */
static void survey_and_show_caller(struct forwarded_call call)
{
	modules_survey();
	show_real_caller(call);
}

static void note_jump(struct forwarded_call call)
{
	if (thread_has_ring())
		hook_send(RING_JUMPED, machine_jump_target((const void *)call.first_argument));
}

static void note_switch(struct forwarded_call call)
{
	(void)call;
	if (thread_has_ring())
		hook_send(RING_SWITCHED, 0);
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

static void note_fiber(struct forwarded_call call)
{
	note_stack(&((const ucontext_t *)call.first_argument)->uc_stack, 0);
}

FORWARD(dlopen, show_real_caller)
FORWARD(dlmopen, show_real_caller)
FORWARD(dlsym, survey_and_show_caller)
FORWARD(dlvsym, survey_and_show_caller)
FORWARD(longjmp, note_jump)
FORWARD(_longjmp, note_jump)
FORWARD(siglongjmp, note_jump)
FORWARD(__longjmp_chk, note_jump)
FORWARD(makecontext, note_fiber)
FORWARD(swapcontext, note_switch)
FORWARD(setcontext, note_switch)

void *forward_vfork(uintptr_t first_argument, uintptr_t *slot)
{
	static void *next_vfork, *next_fork;

	(void)first_argument, (void)slot;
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
