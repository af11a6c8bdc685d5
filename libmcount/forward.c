/*
 * Looks in on the libc functions that move between stacks or care who called them. The trampoline
 * for each of FORWARDED_FUNCTIONS calls forward_NAME(), and then jumps to the address that it
 * gives.
 */
#include <dlfcn.h>
#include <signal.h>
#include <ucontext.h>

#include "libmcount/hooks.h"
#include "libmcount/links.h"
#include "libmcount/lookup.h"
#include "libmcount/modules.h"
#include "libmcount/process.h"
#include "libmcount/recorder.h"
#include "libmcount/thread.h"

struct forwarded_call {
	uintptr_t first_argument;
	uintptr_t *slot;
	uintptr_t second_argument;
};

#define DECLARE(name) void *forward_##name(uintptr_t first, uintptr_t *slot, uintptr_t second);
FORWARDED_FUNCTIONS(DECLARE)

#define FORWARD(name, action) \
	void *forward_##name(uintptr_t first, uintptr_t *slot, uintptr_t second) \
	{ \
		static void *next; \
		action((struct forwarded_call){ first, slot, second }); \
		return lookup_next(&next, #name); \
	}

static bool is_from_executable(struct forwarded_call call)
{
	struct place caller = modules_place(machine_code_address(real_return_address(*call.slot)));

	return !caller.is_thunk && caller.module == process_identity.executable;
}

static bool wants_result(struct forwarded_call call)
{
	return is_stub(*call.slot) && link_of_stub(*call.slot)->capture_flags;
}

/*
 * The loader takes RUNPATH, $ORIGIN and RTLD_NEXT from the module of the return address. A stub may
 * stay only where libmcount gets the same answer, as it does with the executable's scope and RPATH.
 */
static void show_caller_of_open(struct forwarded_call call, const char *name)
{
	bool is_plain = !name || !text_contains(name, "$");
	bool is_path = !name || text_contains(name, "/");

	if (!wants_result(call) || !is_plain ||
	    !(is_path || (is_from_executable(call) && !lookup_has_own_search(_r_debug.r_map))))
		hook_release(call.slot);
}

static void open_first(struct forwarded_call call)
{
	show_caller_of_open(call, (const char *)call.first_argument);
}

static void open_second(struct forwarded_call call)
{
	show_caller_of_open(call, (const char *)call.second_argument);
}

/* A library with no _init() does not announce itself, but its symbols have to be looked up. */
static void survey_and_show_caller(struct forwarded_call call, bool depends_on_caller)
{
	modules_survey();
	if (!wants_result(call) || depends_on_caller)
		hook_release(call.slot);
}

static bool has_pseudo_handle(struct forwarded_call call)
{
	void *handle = (void *)call.first_argument;

	return handle == RTLD_NEXT || handle == RTLD_DEFAULT;
}

/* If RTLD_DEFAULT finds nothing, dlerror() names the caller. */
static void find_symbol(struct forwarded_call call)
{
	bool is_sure = wants_result(call) && (void *)call.first_argument == RTLD_DEFAULT &&
		       is_from_executable(call) &&
		       lookup_is_global((const char *)call.second_argument);

	survey_and_show_caller(call, has_pseudo_handle(call) && !is_sure);
}

static void find_version(struct forwarded_call call)
{
	survey_and_show_caller(call, has_pseudo_handle(call));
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

FORWARD(dlopen, open_first)
FORWARD(dlmopen, open_second)
FORWARD(dlsym, find_symbol)
FORWARD(dlvsym, find_version)
FORWARD(longjmp, note_jump)
FORWARD(_longjmp, note_jump)
FORWARD(siglongjmp, note_jump)
FORWARD(__longjmp_chk, note_jump)
FORWARD(makecontext, note_fiber)
FORWARD(swapcontext, note_switch)
FORWARD(setcontext, note_switch)

void *forward_vfork(uintptr_t first, uintptr_t *slot, uintptr_t second)
{
	static void *next_vfork, *next_fork;

	(void)first, (void)slot, (void)second;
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
