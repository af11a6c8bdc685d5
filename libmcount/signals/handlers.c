#include "libmcount/signals/handlers.h"

#include "libmcount/patching/modules.h"
#include "libmcount/patching/moved_fault.h"
#include "libmcount/signals/bad_reads.h"
#include "libmcount/signals/signal_masks.h"
#include "libmcount/signals/signals.h"

#define FORWARDER_DEPTH 256

typedef void signal_handler(int number, siginfo_t *info, void *context);

/* In forward.S. A stub passes its index too, and then jumps to what this gives. */
extern HIDDEN const char machine_handler_stubs[];
void *forward_machine_on_signal(int number, siginfo_t *info, void *context, unsigned stub);

/*
 * Each stub leads to one handler for good. So it stays right in a child of vfork, and for code that
 * has read it by a system call and calls it or puts it back.
 */
static _Atomic(signal_handler *) handlers[MACHINE_HANDLER_STUBS];

/* What the program's action had, if it lacked SA_SIGINFO. */
static struct {
	bool has_added_info;
	void (*restorer)(void);
} actions[NSIG];

static void on_moved_fault(int number, siginfo_t *info, void *context, unsigned stub)
{
	moved_fault_handle(number, info, context, handlers[stub]);
}

static void ignore(void)
{
}

static bool is_bad_access(int number)
{
	return number == SIGSEGV || number == SIGBUS;
}

/* The context then shows the instruction that caused it. */
static bool is_fault(int number)
{
	return is_bad_access(number) || number == SIGILL || number == SIGFPE ||
	       (number == SIGTRAP && MACHINE_STOPS_AT_TRAPS);
}

/* For any other signal, the handler finds no frame of libmcount's on the stack. */
void *forward_machine_on_signal(int number, siginfo_t *info, void *context, unsigned stub)
{
	if (!is_bad_access(number) && number != SIGILL && number != SIGFPE) {
		uintptr_t frame = MIN((uintptr_t)info, (uintptr_t)context);

		/* Code that chains handlers may pass no context. The kernel's lies just above. */
		if (frame - (uintptr_t)__builtin_frame_address(0) >= FORWARDER_DEPTH)
			return handlers[stub];
	}
	if (is_bad_access(number) && bad_read_abandon(info, context))
		return ignore;
	signal_masks_note_handler(context);
	if (is_fault(number) && modules_with_thunk(CONTEXT_WORD(context, MACHINE_CONTEXT_PC)))
		return on_moved_fault;
#ifdef MACHINE_LEAVES_ISLANDS
	if (!is_fault(number))
		machine_leave_island(context);
#endif
	return handlers[stub];
}

/* MACHINE_HANDLER_STUBS if all are taken. */
static size_t claim_stub(signal_handler *handler)
{
	size_t stub = 0;

	for (; stub < MACHINE_HANDLER_STUBS; stub++) {
		signal_handler *holder = NULL;

		if (atomic_compare_exchange_strong(&handlers[stub], &holder, handler) ||
		    holder == handler)
			break;
	}
	return stub;
}

bool handlers_wrap(int number, struct sigaction *action)
{
	size_t stub = claim_stub(action->sa_sigaction);
	/* Only with SA_SIGINFO does the kernel say whether it was a fault. */
	bool adds_info = (is_bad_access(number) || !MACHINE_ALWAYS_PASSES_CONTEXT) &&
			 !(action->sa_flags & SA_SIGINFO);

	if (stub == MACHINE_HANDLER_STUBS)
		return false;
	action->sa_handler = (void *)&machine_handler_stubs[stub * MACHINE_HANDLER_STUB_SIZE];
	actions[number].has_added_info = adds_info;
	actions[number].restorer = action->sa_restorer;
	action->sa_flags |= adds_info ? SA_SIGINFO : 0;
#ifdef MACHINE_HAS_TWO_RESTORERS
	action->sa_flags &= adds_info ? ~(int)SA_RESTORER : ~0;
#endif
	return true;
}

sighandler_t handlers_unwrap(sighandler_t handler)
{
	uintptr_t stub =
		((uintptr_t)handler - (uintptr_t)machine_handler_stubs) / MACHINE_HANDLER_STUB_SIZE;

	return stub < MACHINE_HANDLER_STUBS ? (sighandler_t)(void *)handlers[stub] : handler;
}

void handlers_unwrap_action(int number, struct sigaction *action)
{
	sighandler_t behind = handlers_unwrap(action->sa_handler);

	if (behind != action->sa_handler && actions[number].has_added_info) {
		action->sa_flags &= ~SA_SIGINFO;
		action->sa_restorer = actions[number].restorer;
	}
	action->sa_handler = behind;
}
