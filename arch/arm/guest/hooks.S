/*
 * The trampolines. A thunk (arch/arm/thunks.c) runs before anything else of its function, so the
 * return address is in lr and the arguments are in their registers. In ARM or Thumb, it is:
 *
 *	push {r0-r12, lr}; adr r10, continuation; ldr pc, ENTRY_POINT
 * continuation:
 *	pop {r0-r12}; add sp, #4; DISPLACED INSTRUCTIONS; b back
 *
 * The continuation gets the address to return to in lr, and r11 as it was: a thunk may keep the
 * flags there. stubs.S has thunk_enter and the exit.
 */
#include "record.inc"

/* Leaves the return address as it is in the slot, where hook_new_link() may have changed it. */
FUNCTION thunk_continue
	ldr lr, [sp, #SLOT_OFFSET]
	bx r10
END thunk_continue

FUNCTION thunk_enter_only
	RECORD only
	b thunk_continue
	RECORD_SLOWLY only, HOOK_KEEP, thunk_continue
END thunk_enter_only

FUNCTION thunk_first
	mov r0, r10
	bl first_call_note
	ldr lr, [sp, #SLOT_OFFSET]
	cmp r0, #0
	bne thunk_enter_only
	bx r10
END thunk_first

/* The hooks that programs call by name. `prepare` is a macro that sets r10 and lr. */
.macro CALLED_HOOK name, prepare, type, hook, return=RETURN
FUNCTION \name, default
	SAVE_ALL
	\prepare
	RECORD \name, \type
.L\name\()_return:
	\return
	RECORD_SLOWLY \name, \hook, .L\name\()_return
END \name
.endm

.macro RETURN
	pop {r0-r12, pc}
.endm

/* -pg code that has no plan records only its entry. gcc's has pushed lr, for the hook to pop. */
.macro FROM_PUSHED_WORD
	mov r10, lr
	ldr lr, [sp, #ALL_SIZE]
.endm

.macro RETURN_AND_POP
	ldrd r0, r1, [sp, #SLOT_OFFSET]
	str r1, [sp, #SLOT_OFFSET]
	str r0, [sp, #ALL_SIZE]
	pop {r0-r12, lr}
	pop {pc}
.endm

/* clang's has a frame record, at r7 in Thumb code and else at r11. */
.macro FROM_FRAME_RECORD
	mov r10, lr
	tst lr, #1
	ldrne lr, [r7, #4]
	ldreq lr, [r11, #4]
.endm

/* -finstrument-functions passes the function and its return address. */
.macro FROM_ARGUMENTS
	mov r10, r0
	mov lr, r1
.endm

CALLED_HOOK __gnu_mcount_nc, FROM_PUSHED_WORD, RING_ENTER, HOOK_OBSERVE, RETURN_AND_POP
CALLED_HOOK mcount, FROM_FRAME_RECORD, RING_ENTER, HOOK_OBSERVE
CALLED_HOOK __cyg_profile_func_enter, FROM_ARGUMENTS, RING_ENTER, HOOK_PAIRED_ENTER
CALLED_HOOK __cyg_profile_func_exit, FROM_ARGUMENTS, RING_PAIRED_EXIT, HOOK_PAIRED_EXIT
