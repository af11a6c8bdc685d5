/*
 * The assembly that every hook shares: writing an event to the thread's ring. The macros clobber x9
 * to x14, and leave the flags alone.
 *
 * A call's slot is the word under its stack pointer, as if it had pushed its return address.
 *
 * A signal handler may record events at any point in a hook, so each hook is assembled in two ways.
 * One is a restartable sequence. The other serves where there are none, and only stores exclusively:
 * see `writer` in libmcount/thread_state.h.
 */
#include "libmcount/layout.h"
#include "machine.h"

/* Where a thunk has put the return address, which is the slot, from the hook's stack pointer. */
#define THUNK_SLOT 8
/* The same after SAVE_SCRATCH. */
#define SCRATCH_SIZE 48
#define SAVED_SLOT (SCRATCH_SIZE + THUNK_SLOT)

#define RSEQ_SIGNATURE 0xd428bc00
#define PREFETCH_DISTANCE 1024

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
 * The code from here to `end` is a restartable sequence: if a signal or another thread comes between,
 * the kernel goes to `abort` instead of on. Takes the thread pointer in x13 and rseq_cs_offset in x14.
 */
.macro ARM_SEQUENCE end, abort
	.pushsection .data.rel.ro, "aw"
	.p2align 5
.Ldescriptor\@:
	.long 0, 0
	.quad .Lstart\@, \end - .Lstart\@, \abort
	.popsection
	adr x11, .Ldescriptor\@
	str x11, [x13, x14]
.Lstart\@:
.endm

.macro ABORT_TO abort, retry
	.inst RSEQ_SIGNATURE
\abort:
	b \retry
.endm

/*
 * Assembles the macro `body` in both ways, and runs one with the thread in x13. It has one COMMIT,
 * and does not run off its end. It may be started again, and may write x11 to x14 first.
 */
.macro IN_EITHER_WAY body, arguments:vararg
.Lretry\@:
	mrs x13, tpidr_el0
	ldr x14, rseq_cs_offset
	cbz x14, .Lexclusively\@
	ARM_SEQUENCE 99f, .Labort\@
	IN_ONE_WAY 1, \body, \arguments
	ABORT_TO .Labort\@, .Lretry\@
.Lexclusively\@:
	IN_ONE_WAY 0, \body, \arguments
.endm

.macro IN_ONE_WAY is_restartable, body, arguments:vararg
	.set .Lis_restartable, \is_restartable
	ldr x14, :gottprel:this_thread
	add x13, x13, x14
	.cfi_remember_state
	\body \arguments
	.cfi_restore_state
.endm

/* Makes the stack pointer the thread's `writer`. */
.macro BECOME_WRITER
	.if !.Lis_restartable
	mov x14, sp
	str x14, [x13, #THREAD_WRITER]
	.endif
.endm

.macro CHECK_WRITER fail, writer
	ldr x14, [x13, #THREAD_WRITER]
	sub x14, \writer, x14
	cbnz x14, \fail
.endm

/* Puts the ring of the thread in x13 in x12, if it has caught up with that generation. */
.macro FIND_RING generation, missing
	ldp x14, x12, [x13, #THREAD_GENERATION]
	ldr w11, generations + \generation
	add x14, x11, w14, uxtw
	tbz x14, #32, \missing
.endm

/* Goes to `fail` unless the first is below the second, which it clobbers. They have 32 bits. */
.macro CHECK_BELOW value, limit, fail
	sub \limit, \value, \limit
	tbz \limit, #63, \fail
.endm

/* Writes two words to the cell at x11. Exclusive stores may fail for ever, so `fail` may not retry. */
.macro WRITE_CELL first, second, fail, writer=sp
	.if .Lis_restartable
	stp \first, \second, [x11]
	.else
	ldxp xzr, x14, [x11]
	CHECK_WRITER \fail, \writer
	stxp w14, \first, \second, [x11]
	cbnz w14, \fail
	.endif
.endm

/* Likewise to the cell after that. */
.macro WRITE_BODY first, second, fail, writer=sp
	.if .Lis_restartable
	stp \first, \second, [x11, #RING_CELL_SIZE]
	.else
	add x11, x11, #RING_CELL_SIZE
	WRITE_CELL \first, \second, \fail, \writer
	.endif
.endm

/*
 * Sets the head of the ring in x12. `order` is l for a release, which pairs with the recorder's
 * acquire of the head: it then sees the cells too. With a `step`, an exclusive store adds that instead.
 */
.macro COMMIT order, head, fail, writer=sp, step
	.if .Lis_restartable
	st\order\()r \head, [x12]
99:
	.else
	.ifb \step
	ldxr w14, [x12]
	.else
	ldxr \head, [x12]
	add \head, \head, #\step
	.endif
	CHECK_WRITER \fail, \writer
	st\order\()xr w14, \head, [x12]
	cbnz w14, \fail
	.endif
.endm

.macro NOTHING
.endm

.macro ADDRESS_OF register, base, offset
	.if \offset < 0
	sub \register, \base, #-(\offset)
	.else
	add \register, \base, #\offset
	.endif
.endm

/*
 * An exit leaves the watermark at its slot, and an entry a word below. The cell's second word serves
 * as the writer. A head with deferred entries lies past the limit. The counter is read with no isb:
 * like rdtsc, it may come a little early.
 */
.macro WRITE_EVENT fail, finish, type, base, offset, site, return_address, load
	.if \type == RING_EXIT || \type == RING_WATCHED_EXIT
	.set .Lbelow, 0
	.else
	.set .Lbelow, 8
	.endif
	ADDRESS_OF x9, \base, (\offset - .Lbelow)
	.if \type == RING_EXIT
	.set .Lsize, RING_CELL_SIZE
	lsl x10, x9, #32
	.else
	.set .Lsize, 2 * RING_CELL_SIZE
	ldr x10, =(.Lbelow << 32) + WITH_CALL(\type)
	add x10, x10, x9, lsl #32
	.endif
	.if \type < RING_PAIRED_ENTER
	stp x9, x10, [x13, #THREAD_WATERMARK]
	.else
	str x10, [x13, #THREAD_WRITER]
	.endif
	FIND_RING GENERATIONS_CYCLES, \fail
	ldp w11, w14, [x12, #RING_HEAD]
	CHECK_BELOW x11, x14, \fail
	.if .Lis_restartable
	add w13, w11, #.Lsize
	.endif
	mrs x9, cntvct_el0
	add x11, x12, x11
	WRITE_CELL x9, x10, \fail, x10
	.if \type != RING_EXIT
	\load
	WRITE_BODY \site, \return_address, \fail, x10
	.endif
	.if .Lis_restartable
	.if \type == RING_ENTER
	/* The recorder's core has these lines, and a release waits for the stores before it. */
	prfm pstl1keep, [x11, #PREFETCH_DISTANCE]
	.endif
	COMMIT l, w13
	.else
	COMMIT l, w9, \fail, x10, .Lsize
	.endif
	\finish
	ret
.endm

/*
 * The rest of a hook: records an event whose slot is at `base` + `offset`. If it has a body, that is
 * in the registers `site` and `return_address` after the macro `load`, which may write x9. `finish`
 * is a macro that comes before the return.
 */
.macro RECORD_AND_RETURN finish, type, base, offset, site, return_address, load
	IN_EITHER_WAY WRITE_EVENT, .Lother\@, \finish, \type, \base, \offset, \site, \return_address, \load
.Lother\@:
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
	\finish
	ret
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
