/*
 * The assembly that every hook shares: finding a link, and writing a cell to the thread's ring.
 *
 * The macros take the site in x16 and the return address in x30, and keep the link's code in w9.
 * They clobber x9 to x15, x17 and the flags. `depth` is how far sp lies below its value at the call.
 * An event's slot is the word under that value, as if the call had pushed its return address.
 */
#include "libmcount/layout.h"
#include "machine.h"

/* What a thunk pushes: x16, and x30 into the slot. */
#define THUNK_DEPTH 16
/* The same, and what SAVE_SCRATCH adds. */
#define SCRATCH_SIZE 80
#define SAVED_DEPTH (THUNK_DEPTH + SCRATCH_SIZE)

.macro FUNCTION name, visibility=hidden
	.globl \name
	.ifc \visibility, hidden
	.hidden \name
	.endif
	.type \name, %function
	.p2align 6
\name:
	.cfi_startproc
.endm

.macro END name
	.cfi_endproc
	.size \name, . - \name
.endm

.macro SAVE first, second
	stp \first, \second, [sp, #-16]!
	.cfi_adjust_cfa_offset 16
.endm

.macro RESTORE first, second
	ldp \first, \second, [sp], #16
	.cfi_adjust_cfa_offset -16
.endm

/* Puts x30 on the stack where an unwinder finds it. */
.macro SAVE_WITH_RETURN first
	SAVE \first, x30
	.cfi_rel_offset x30, 8
.endm

.macro RESTORE_WITH_RETURN first
	RESTORE \first, x30
	.cfi_restore x30
.endm

.macro SAVE_SCRATCH
	stp x9, x10, [sp, #-SCRATCH_SIZE]!
	.cfi_adjust_cfa_offset SCRATCH_SIZE
	mrs x9, nzcv
	stp x11, x12, [sp, #16]
	stp x13, x14, [sp, #32]
	stp x15, x17, [sp, #48]
	str x9, [sp, #64]
.endm

.macro RESTORE_SCRATCH
	ldr x9, [sp, #64]
	ldp x15, x17, [sp, #48]
	ldp x13, x14, [sp, #32]
	ldp x11, x12, [sp, #16]
	msr nzcv, x9
	ldp x9, x10, [sp], #SCRATCH_SIZE
	.cfi_adjust_cfa_offset -SCRATCH_SIZE
.endm

/* Calls a C function with x11 to x14 as its arguments, and gives its result in x11. */
.macro CALL_C function
	adr x15, \function
	bl call_c
.endm

/*
 * Puts the ring in x12, its head and limit in x13, and the same a cell later in x17. Goes to `fail`
 * if there is no room, or if the thread's generation is not the one at `generation`.
 */
.macro FIND_CELL generation, fail
	mrs x12, tpidr_el0
	ldr x13, :gottprel:this_thread
	add x12, x12, x13
	ldp x14, x12, [x12, #THREAD_GENERATION]
	ldr w15, tables + \generation
	ldr x13, [x12, #RING_HEAD]
	add x17, x13, #RING_CELL_SIZE
	cmp x13, x17, lsl #32 /* the limit, which is the upper half, against the next head */
	ccmp w14, w15, #0, hs
	b.ne \fail
.endm

/*
 * Writes the time in x11 and the code and slot in x10 to the cell that FIND_CELL found.
 *
 * A signal handler may record events at any point in here. Taking a signal clears the exclusive
 * monitor, so each store takes effect only if the head has not moved since FIND_CELL. On failure
 * nothing is published. Exclusive stores may fail for ever, so `fail` has to lead to hook_send().
 */
.macro WRITE_CELL fail
	add x14, x12, w13, uxtw
	ldxp xzr, x15, [x14]
	ldr x15, [x12, #RING_HEAD]
	cmp x15, x13
	b.ne \fail
	stxp w15, x11, x10, [x14]
	cbnz w15, \fail
	ldxr x15, [x12]
	cmp x15, x13
	b.ne \fail
	/* Release, paired with the recorder's acquire of the head: it then sees the cell too. */
	stlxr w15, x17, [x12]
	cbnz w15, \fail
.endm

/*
 * Records the code in w9. COMMIT_SLOWLY with the same name has to follow somewhere out of the way,
 * with the same stack. The counter is read with no isb: like rdtsc, it may come a little early.
 */
.macro COMMIT name, depth
	.if \depth
	add x10, sp, #\depth - 8
	.else
	sub x10, sp, #8
	.endif
	orr x10, x9, x10, lsl #32
	FIND_CELL TABLES_CYCLE_GENERATION, .L\name\()_other
	mrs x11, cntvct_el0
	WRITE_CELL .L\name\()_other
.L\name\()_done:
.endm

.macro COMMIT_SLOWLY name
.L\name\()_other:
	.cfi_remember_state
	SAVE_WITH_RETURN xzr
	bl commit_with_any_clock
	RESTORE xzr, x30
	.cfi_restore_state
	b .L\name\()_done
.endm

/* Records an event, and leaves the link's code in w9. RECORD_SLOWLY has to follow likewise. */
.macro RECORD name, depth, type=RING_ENTER
	ldr w10, =BUCKET_MULTIPLIER
	add w9, w30, w16, lsl #3
	mul w9, w9, w10
	lsr w9, w9, #32 - BUCKET_BITS
	adrp x10, tables + TABLES_BUCKETS
	ldr w9, [x10, x9, lsl #2]
.L\name\()_compare:
	/* No barrier: the link's address depends on the bucket, so it is read after that. */
	adrp x10, tables + TABLES_LINKS
	add x10, x10, x9
	ldp x11, x12, [x10, #LINK_SITE]
	cmp x11, x16
	ccmp x12, x30, #0, eq
	b.ne .L\name\()_next
	.if \type
	add w9, w9, #\type
	.endif
	COMMIT \name, \depth
.endm

/* Goes to `unrecorded` if there is no link to be had. */
.macro RECORD_SLOWLY name, depth, hook, unrecorded
	COMMIT_SLOWLY \name
.L\name\()_next:
	ldr w9, [x10, #LINK_NEXT]
	cbnz w9, .L\name\()_compare
	.cfi_remember_state
	SAVE_WITH_RETURN xzr
	mov x11, x16
	add x12, sp, #16 + \depth - 8
	mov x13, x30
	mov w14, #\hook
	CALL_C hook_new_link
	RESTORE xzr, x30
	.cfi_restore_state
	mov w9, w11
	cbnz w9, .L\name\()_done
	b \unrecorded
.endm

/*
 * Enters the continuation from a half of the stub for the code in w9, by a call, so that the
 * processor predicts the function's return. `leave` is a macro that restores registers.
 */
.macro ENTER_STUB half, no_stub, leave=
	.if STUB_LINKS_SIZE != 1 << 24
	.error "the bit tested below is out of date"
	.endif
	tbnz w9, #24, \no_stub
	adrp x10, stubs
	add x30, x10, x9
	.if \half
	add x30, x30, #STUB_HALF_SIZE
	.endif
	\leave
	br x30
.endm

	.section .note.GNU-stack, "", %progbits
	.text
