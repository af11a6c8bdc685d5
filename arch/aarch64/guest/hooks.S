/*
 * The trampolines. A thunk (arch/aarch64/thunks.c) calls one where its function has no frame, and
 * the return address is in x30 and not signed:
 *
 *	stp x29, x30, [sp, #-16]!; ldr x30, ENTRY_POINT; blr x30
 * continuation:
 *	ldp x29, x30, [sp], #16; DISPLACED INSTRUCTION; b back
 *
 * So each return pairs with a call, as a guarded control stack demands. Every other register and
 * the flags are kept, since a compiler may hold values in them across a call to a function whose
 * code it knows.
 */
#include "record.inc"

/* Calls the function in x14 as CALL_C says. Keeps the flags, and all but x9 to x14. */
FUNCTION call_c
	SAVE_WITH_RETURN x18
	SAVE x0, x1
	SAVE x2, x3
	SAVE x4, x5
	SAVE x6, x7
	SAVE x8, x15
	SAVE x16, x17
	mrs x13, nzcv
	SAVE x13, xzr
	mov x0, x9
	mov x1, x10
	mov x2, x11
	mov x3, x12
	blr x14
	mov x9, x0
	RESTORE x13, xzr
	msr nzcv, x13
	RESTORE x16, x17
	RESTORE x8, x15
	RESTORE x6, x7
	RESTORE x4, x5
	RESTORE x2, x3
	RESTORE x0, x1
	RESTORE_WITH_RETURN x18
	ret
END call_c

/* Puts the position of the head in x11, and the limit in x14. */
.macro FIND_POSITION missing
	BECOME_WRITER
	FIND_RING GENERATIONS_CURRENT, \missing
	ldp w11, w14, [x12, #RING_HEAD]
	and w11, w11, #RING_DEFERRED_UNIT - 1
.endm

#define STACKED_CELLS (2 * RING_CELL_SIZE)

.macro DROP_CELLS_AND_RETURN
	add sp, sp, #STACKED_CELLS
	.cfi_adjust_cfa_offset -STACKED_CELLS
	RESTORE_WITH_RETURN xzr
	ret
.endm

.macro COPY_STACKED_CELLS fail
	FIND_POSITION \fail
	CHECK_BELOW x11, x14, \fail
	add x11, x12, x11
	ldp x9, x10, [sp]
	WRITE_CELL x9, x10, \fail
	and x9, x10, #RING_CODE_UNIT
	cbz x9, 1f
	add x11, x11, #RING_CELL_SIZE
	ldp x9, x10, [sp, #RING_CELL_SIZE]
	WRITE_CELL x9, x10, \fail
1:	sub w9, w11, w12
	add w9, w9, #RING_CELL_SIZE
	COMMIT l, w9, \fail
	DROP_CELLS_AND_RETURN
.endm

/*
 * Records an event with another clock, after deferred entries, in a thread with no ring or no room in
 * it, or when an exclusive store has failed. Takes the arguments of hook_send() in x9 to x12.
 */
FUNCTION record_with_any_clock
	SAVE_WITH_RETURN xzr
	SAVE x11, x12
	orr x10, x9, x10, lsl #32
	SAVE xzr, x10
	adrp x9, clock_kind
	ldr w9, [x9, #:lo12:clock_kind]
	sub w9, w9, #1 /* SESSION_CLOCK_NONE */
	cbz w9, .Lhas_time
	CALL_C clock_read
	str x9, [sp]
.Lhas_time:
	IN_EITHER_WAY COPY_STACKED_CELLS, .Lsend
.Lsend:
	ldp w9, w10, [sp, #8]
	ldp x11, x12, [sp, #RING_CELL_SIZE]
	CALL_C hook_send
	DROP_CELLS_AND_RETURN
END record_with_any_clock

.macro COPY_CELLS fail
	FIND_POSITION \fail
	add x2, x11, x1
	cmp x2, x14
	b.hi \fail
	add x11, x12, x11
	mov x3, x0
	add x4, x0, x1
1:	ldp x9, x10, [x3], #RING_CELL_SIZE
	WRITE_CELL x9, x10, \fail
	add x11, x11, #RING_CELL_SIZE
	cmp x3, x4
	b.lo 1b
	COMMIT l, w2, \fail
	mov w0, #1
	ret
.endm

/* bool machine_try_send(const void *cells, size_t size) */
FUNCTION machine_try_send
	IN_EITHER_WAY COPY_CELLS, .Lnot_sent
.Lnot_sent:
	mov w0, #0
	ret
END machine_try_send

.macro LOAD_SLOT
	ldr x9, [sp, #THUNK_SLOT]
.endm

.macro LOAD_SAVED_SLOT
	ldr x9, [sp, #SAVED_SLOT]
.endm

.macro LOAD_TARGET
	ldr x9, [sp, #SAVED_SLOT - 8]
.endm

FUNCTION thunk_enter
	SAVE_SCRATCH
	RECORD_AND_RETURN RESTORE_SCRATCH, RING_ENTER, sp, SAVED_SLOT, x30, x9, LOAD_SAVED_SLOT
END thunk_enter

FUNCTION thunk_exit
	SAVE_SCRATCH
	RECORD_AND_RETURN RESTORE_SCRATCH, RING_EXIT, sp, SAVED_SLOT
END thunk_exit

FUNCTION thunk_watched_exit
	SAVE_SCRATCH_IF_AWAITED
	.globl record_watched_exit
	.hidden record_watched_exit
record_watched_exit:
	RECORD_AND_RETURN RESTORE_SCRATCH, RING_WATCHED_EXIT, sp, SAVED_SLOT, xzr, x9, LOAD_SAVED_SLOT
END thunk_watched_exit

/* Its thunk pushes the jump's target in the place of x29. */
FUNCTION thunk_depart
	SAVE_SCRATCH
	RECORD_AND_RETURN RESTORE_SCRATCH, RING_DEPARTURE, sp, SAVED_SLOT, x9, xzr, LOAD_TARGET
END thunk_depart

/* These two serve a function that calls mcount, whose callers expect nothing of x9 to x17. */
FUNCTION thunk_enter_quickly
	RECORD_AND_RETURN , RING_ENTER, sp, THUNK_SLOT, x30, x9, LOAD_SLOT
END thunk_enter_quickly

/* Jumped to in the place of the function's return, which it makes. */
FUNCTION thunk_exit_quickly
	RECORD_AND_RETURN , RING_EXIT, sp, -8
END thunk_exit_quickly

FUNCTION thunk_first
	SAVE_SCRATCH
	SAVE_WITH_RETURN xzr
	mov x9, x30
	CALL_C first_call_note
	RESTORE_WITH_RETURN xzr
	tbz w9, #0, .Lhas_run
	.cfi_remember_state
	RESTORE_SCRATCH
	b thunk_enter
	.cfi_restore_state
.Lhas_run:
	RESTORE_SCRATCH
	ret
END thunk_first

.macro RETURN_IF_MEMORY_TEST
	ldr w9, memory_test_is_near
	cbz w9, 1f
	ret
1:
.endm

/* The hook that -pg code calls where it has no plan, and so no exits. */
FUNCTION _mcount, default
	RETURN_IF_MEMORY_TEST
	mov x9, x30
	.cfi_register x30, x9
	ldr x30, [x29, #8]
	hint #7 /* xpaclri */
	mov x15, x30
	mov x30, x9
	.cfi_restore x30
	RECORD_AND_RETURN , RING_ENTER, x29, 8, x30, x15
END _mcount

	.globl mcount
	.type mcount, %function
	.set mcount, _mcount

/* -finstrument-functions: ordinary calls, with the function and its return address. */
.macro PAIRED_HOOK name, type, kind
FUNCTION \name, default
	RETURN_IF_MEMORY_TEST
	adrp x9, dormancy_is_foreseen
	ldr w9, [x9, #:lo12:dormancy_is_foreseen]
	cbnz w9, dormant_paired_\kind
	.globl record_paired_\kind
	.hidden record_paired_\kind
record_paired_\kind:
	RECORD_AND_RETURN , \type, sp, -8, x0, x1
END \name
.endm

PAIRED_HOOK __cyg_profile_func_enter, RING_PAIRED_ENTER, enter
PAIRED_HOOK __cyg_profile_func_exit, RING_PAIRED_EXIT, exit
