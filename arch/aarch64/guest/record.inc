/*
 * The assembly that every hook shares: writing an event to the thread's ring. The macros clobber x9
 * to x14, and leave the flags alone.
 *
 * A call's slot is the word under its stack pointer, as if it had pushed its return address.
 */
#include "libmcount/layout.h"
#include "machine.h"

/* Where a thunk has put the return address, which is the slot, from the hook's stack pointer. */
#define THUNK_SLOT 8
/* The same after SAVE_SCRATCH. */
#define SCRATCH_SIZE 48
#define SAVED_SLOT (SCRATCH_SIZE + THUNK_SLOT)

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

.macro SAVE_FIRST_SCRATCH
	stp x9, x10, [sp, #-SCRATCH_SIZE]!
	.cfi_adjust_cfa_offset SCRATCH_SIZE
.endm

.macro SAVE_OTHER_SCRATCH
	stp x11, x12, [sp, #16]
	stp x13, x14, [sp, #32]
.endm

.macro SAVE_SCRATCH
	SAVE_FIRST_SCRATCH
	SAVE_OTHER_SCRATCH
.endm

.macro RESTORE_FIRST_SCRATCH
	ldp x9, x10, [sp], #SCRATCH_SIZE
	.cfi_adjust_cfa_offset -SCRATCH_SIZE
.endm

.macro RESTORE_SCRATCH
	ldp x13, x14, [sp, #32]
	ldp x11, x12, [sp, #16]
	RESTORE_FIRST_SCRATCH
.endm

/* Calls a C function with x9 to x12 as its arguments, and gives its result in x9. */
.macro CALL_C function
	adr x14, \function
	bl call_c
.endm

.macro FIND_THREAD register, spare
	mrs \register, tpidr_el0
	ldr \spare, :gottprel:this_thread
	add \register, \register, \spare
.endm

/*
 * Replaces the thread in x12 with its ring, and puts the head and limit of that in x13. Goes to
 * `fail` if there is no room, or if the thread's generation is not the one at `generation`.
 */
.macro FIND_CELL generation, fail
	ldp x13, x12, [x12, #THREAD_GENERATION]
	ldr w14, generations + \generation
	eor w14, w14, w13
	cbnz w14, \fail
	ldr x13, [x12, #RING_HEAD]
	sub x14, x13, x13, lsr #32 /* the limit is the upper half */
	tbz w14, #31, \fail
.endm

/*
 * Writes two words to the cell at x11.
 *
 * A signal handler may record events at any point in a hook. Taking a signal clears the exclusive
 * monitor, so each store takes effect only if the head has not moved since FIND_CELL. On failure
 * nothing is published. Exclusive stores may fail for ever, so `fail` has to lead to hook_send().
 */
.macro WRITE_CELL first, second, fail
	ldxp xzr, x14, [x11]
	ldr x14, [x12, #RING_HEAD]
	eor x14, x14, x13
	cbnz x14, \fail
	stxp w14, \first, \second, [x11]
	cbnz w14, \fail
.endm

.macro PUBLISH size, fail
	add x11, x13, \size
	ldxr x14, [x12]
	eor x14, x14, x13
	cbnz x14, \fail
	/* Release, paired with the recorder's acquire of the head: it then sees the cells too. */
	stlxr w14, x11, [x12]
	cbnz w14, \fail
.endm

.macro ADDRESS_OF register, base, offset
	.if \offset < 0
	sub \register, \base, #-(\offset)
	.else
	add \register, \base, #\offset
	.endif
.endm

/*
 * Records an event whose slot is at `base` + `offset`, and goes on after itself. If it has a body,
 * that is in the registers `site` and `return_address` after the macro `load`, which may write x9
 * and x10. RECORD_SLOWLY with the same arguments has to follow somewhere out of the way, with the
 * same stack.
 *
 * An exit leaves the watermark at its slot, and an entry a word below. The counter is read with no
 * isb: like rdtsc, it may come a little early.
 */
.macro RECORD name, type, base, offset, site, return_address, load
	.if \type == RING_EXIT || \type == RING_WATCHED_EXIT
	.set .Lbelow, 0
	.else
	.set .Lbelow, 8
	.endif
	FIND_THREAD x12, x13
	ADDRESS_OF x10, \base, (\offset - .Lbelow)
	.if \type < RING_PAIRED_ENTER
	str x10, [x12, #THREAD_WATERMARK]
	.endif
	FIND_CELL GENERATIONS_CYCLES, .L\name\()_other
	.if \type == RING_EXIT
	lsl x10, x10, #32
	.else
	ldr x9, =(.Lbelow << 32) + WITH_CALL(\type)
	add x10, x9, x10, lsl #32
	.endif
	mrs x9, cntvct_el0
	add x11, x12, w13, uxtw
	WRITE_CELL x9, x10, .L\name\()_other
	.if \type == RING_EXIT
	PUBLISH RING_CELL_SIZE, .L\name\()_other
	.else
	add x11, x11, #RING_CELL_SIZE
	\load
	WRITE_CELL \site, \return_address, .L\name\()_other
	PUBLISH (2 * RING_CELL_SIZE), .L\name\()_other
	.endif
.L\name\()_done:
.endm

.macro RECORD_SLOWLY name, type, base, offset, site, return_address, load
.L\name\()_other:
	.if \type == RING_EXIT
	mov x9, #RING_EXIT
	.else
	\load
	mov x11, \site
	mov x12, \return_address
	mov x9, #WITH_CALL(\type)
	.endif
	ADDRESS_OF x10, \base, \offset
	SAVE_WITH_RETURN xzr
	bl record_with_any_clock
	RESTORE_WITH_RETURN xzr
	b .L\name\()_done
.endm

/* The rest of a hook. `finish` is a macro that comes before its return. */
.macro RECORD_AND_RETURN name, finish, type, base, offset, site, return_address, load
	RECORD \name, \type, \base, \offset, \site, \return_address, \load
	.cfi_remember_state
	\finish
	ret
	.cfi_restore_state
	RECORD_SLOWLY \name, \type, \base, \offset, \site, \return_address, \load
.endm

/* Returns unless a watched exit is to be recorded (libmcount/thread_state.h). Else it is SAVE_SCRATCH. */
.macro SAVE_SCRATCH_IF_AWAITED
	.if WATERMARK_REACH & (WATERMARK_REACH - 1)
	.error "the mask below needs a power of two"
	.endif
	SAVE_FIRST_SCRATCH
	FIND_THREAD x9, x10
	ldr x9, [x9, #THREAD_WATERMARK]
	cbz x9, 1f
	add x10, sp, #SAVED_SLOT
	sub x9, x9, x10
	and x9, x9, #-WATERMARK_REACH
	cbnz x9, 2f
1:	.cfi_remember_state
	RESTORE_FIRST_SCRATCH
	ret
	.cfi_restore_state
2:	SAVE_OTHER_SCRATCH
.endm

	.section .note.GNU-stack, "", %progbits
	.text
