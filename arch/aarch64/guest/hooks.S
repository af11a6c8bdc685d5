/*
 * The trampolines. A thunk (arch/aarch64/thunks.c) runs before anything else of its function, so the
 * return address is in x30 and not yet signed, and the arguments are in their registers:
 *
 *	stp x16, x30, [sp, #-16]!; adr x16, continuation; ldr x30, ENTRY_POINT; br x30
 * continuation:
 *	ldr x16, [sp], #16; DISPLACED INSTRUCTION; b back
 *
 * The continuation gets the address to return to in x30. Every other register and the flags are
 * kept, since a compiler may hold values in them across a call to a function whose code it knows.
 */
#include "record.inc"

/* Calls the function in x15 as CALL_C says. Keeps x0 to x10, x16 and x18. */
FUNCTION call_c
	SAVE_WITH_RETURN x18
	SAVE x0, x1
	SAVE x2, x3
	SAVE x4, x5
	SAVE x6, x7
	SAVE x8, x9
	SAVE x10, x16
	mov x0, x11
	mov x1, x12
	mov x2, x13
	mov x3, x14
	blr x15
	mov x11, x0
	RESTORE x10, x16
	RESTORE x8, x9
	RESTORE x6, x7
	RESTORE x4, x5
	RESTORE x2, x3
	RESTORE x0, x1
	RESTORE_WITH_RETURN x18
	ret
END call_c

/* COMMIT for the other clocks, for a thread with no ring or no room in it, and after a signal. */
FUNCTION commit_with_any_clock
	SAVE_WITH_RETURN xzr
	mov x11, #0
	adrp x12, clock_kind
	ldr w12, [x12, #:lo12:clock_kind]
	cmp w12, #1 /* SESSION_CLOCK_NONE */
	b.eq .Lhas_time
	CALL_C clock_read
.Lhas_time:
	FIND_CELL TABLES_GENERATION, .Lsend
	WRITE_CELL .Lsend
	b .Lcommitted
.Lsend:
	mov w11, w10
	lsr x12, x10, #32
	CALL_C hook_send
.Lcommitted:
	RESTORE_WITH_RETURN xzr
	ret
END commit_with_any_clock

/*
 * For a function that calls mcount, and whose callers so expect nothing of the scratch registers.
 * Its thunk is just `adr x16, continuation; ldr x17, ENTRY_POINT; br x17`.
 */
FUNCTION thunk_enter_scratch
	.cfi_undefined x30 /* the function has not been entered, so there is no frame to go back to */
	RECORD scratch, 0
	ENTER_STUB 0, .Lscratch_continue
.Lscratch_continue:
	br x16
	RECORD_SLOWLY scratch, 0, HOOK_HIJACK, .Lscratch_continue
END thunk_enter_scratch

.macro THUNK_ENTRY name, hook
FUNCTION \name
	.cfi_undefined x30
	ldr x30, [sp, #8]
	SAVE_SCRATCH
	RECORD \name, SAVED_DEPTH
	.cfi_remember_state
	ENTER_STUB 1, .L\name\()_continue, RESTORE_SCRATCH
	.cfi_restore_state
	RECORD_SLOWLY \name, SAVED_DEPTH, \hook, .L\name\()_continue
.L\name\()_continue:
	RESTORE_SCRATCH
	ldr x30, [sp, #8] /* hook_new_link() may have put the real address back */
	br x16
END \name
.endm

THUNK_ENTRY thunk_enter, HOOK_HIJACK
THUNK_ENTRY thunk_enter_only, HOOK_KEEP

FUNCTION thunk_first
	.cfi_undefined x30
	SAVE_SCRATCH
	mov x11, x16
	CALL_C first_call_note
	tbz w11, #0, .Lhas_run
	.cfi_remember_state
	RESTORE_SCRATCH
	b thunk_enter_only
	.cfi_restore_state
.Lhas_run:
	RESTORE_SCRATCH
	ldr x30, [sp, #8]
	br x16
END thunk_first

/* Turns x30, which points into a stub, into the exit's code in w9 and the real address in x30. */
.macro LEAVE_STUB
	ldr w9, [x30, #STUB_HALF_SIZE - 4 - STUB_RETURN_OFFSET]
	ldr x10, .Lreturn_addresses
	ldr x30, [x10, x9]
.endm

FUNCTION stub_exit_scratch
	.cfi_undefined x30
	LEAVE_STUB
	COMMIT exit_scratch, 0
	ret
	COMMIT_SLOWLY exit_scratch
END stub_exit_scratch

FUNCTION stub_exit
	.cfi_undefined x30
	SAVE_SCRATCH
	LEAVE_STUB
	COMMIT exit, SCRATCH_SIZE
	.cfi_remember_state
	RESTORE_SCRATCH
	ret
	.cfi_restore_state
	COMMIT_SLOWLY exit
END stub_exit

/* The hooks that programs call by name. `prepare` is a macro that sets x16 and x30. */
.macro CALLED_HOOK name, prepare, type, hook
FUNCTION \name, default
	SAVE_WITH_RETURN xzr
	\prepare
	RECORD \name, 16, \type
.L\name\()_return:
	.cfi_remember_state
	RESTORE_WITH_RETURN xzr
	ret
	.cfi_restore_state
	RECORD_SLOWLY \name, 16, \hook, .L\name\()_return
END \name
.endm

/* -pg code that has no plan. Its frame record tells the caller, and only the entry is recorded. */
.macro FROM_FRAME_RECORD
	mov x16, x30
	ldr x30, [x29, #8]
	hint #7 /* xpaclri */
.endm

/* -finstrument-functions passes the function and its return address. */
.macro FROM_ARGUMENTS
	mov x16, x0
	mov x30, x1
.endm

CALLED_HOOK _mcount, FROM_FRAME_RECORD, RING_ENTER, HOOK_OBSERVE
CALLED_HOOK __cyg_profile_func_enter, FROM_ARGUMENTS, RING_ENTER, HOOK_PAIRED_ENTER
CALLED_HOOK __cyg_profile_func_exit, FROM_ARGUMENTS, RING_PAIRED_EXIT, HOOK_PAIRED_EXIT

	.globl mcount
	.type mcount, %function
	.set mcount, _mcount

	.section .data.rel.ro, "aw"
	.p2align 3
.Lreturn_addresses: /* indexed by an exit's code */
	.quad tables + TABLES_LINKS + LINK_RETURN_ADDRESS - RING_EXIT
