/*
 * The entry points of a throttled recording: see utils/protocol/counters.h. They are called as
 * those of hooks.S are, and go on to those for a call that is timed.
 */
#include "record.inc"
#include "utils/protocol/counters.h"

#define CALL_CELLS (2 * RING_CELL_SIZE)
#define LAST_SLOT (12 - CALL_CELLS) /* from the position */
#define LAST_SITE (16 - CALL_CELLS)

/*
 * Adds one to the count at x16. Release, paired with the recorder's acquire of the count: it then
 * sees the head that holds the entry.
 */
.macro ADD_TO_COUNT_AND_RETURN finish
.Lretry\@:
	.if .Lis_restartable
	mrs x13, tpidr_el0
	ldr x14, rseq_cs_offset
	ARM_SEQUENCE .Ladded\@, .Labort\@
	ldr x9, [x16]
	add x9, x9, #1
	stlr x9, [x16]
	.else
	ldxr x9, [x16]
	add x9, x9, #1
	stlxr w14, x9, [x16]
	cbnz w14, .Lretry\@
	.endif
.Ladded\@:
	.cfi_remember_state
	\finish
	ret
	.cfi_restore_state
	.if .Lis_restartable
	ABORT_TO .Labort\@, .Lretry\@
	.endif
.endm

/*
 * Counts the call whose slot is at that offset from the stack pointer. It does so only where its exit
 * would not be recorded if it were watched, so no timed call is open at its slot. Clobbers x15 and x16.
 */
.macro COUNT timed, finish, slot
	BECOME_WRITER
	add x10, sp, #\slot
	ldr x14, [x13, #THREAD_WATERMARK]
	sub x14, x14, x10
	and x14, x14, #-WATERMARK_REACH
	cbnz x14, \timed
	FIND_RING GENERATIONS_CURRENT, \timed
	ldp w15, w14, [x12, #RING_HEAD]
	and w11, w15, #RING_DEFERRED_UNIT - 1
	CHECK_BELOW x11, x14, \timed
	eor w14, w11, w15
	add x11, x12, x11
	ldr x16, =COUNTER_MULTIPLIER
	mov x9, x30
	cbz w14, 1f
	ldur w14, [x11, #LAST_SLOT]
	sub w14, w14, w10
	sub w14, w14, #DEFERRED_TAIL_MARK + 1
	tbz w14, #31, 1f
	/* It is not inside the last deferred call, but may be its tail call. */
	add w14, w14, #DEFERRED_TAIL_MARK + 1
	tbnz w14, #31, \timed
	add x10, x10, #DEFERRED_TAIL_MARK
	ldur x9, [x11, #LAST_SITE]
	madd x9, x9, x16, x30
1:	ldr x14, [sp, #\slot]
	madd x9, x9, x16, x14
	ldr x14, [x12, #RING_COUNTER_SALT]
	add x9, x9, x14
	mul x9, x9, x16
	/* The base is not read, since it might be read before the mask. */
	ldr w14, [x12, #RING_COUNTER_MASK]
	cbz w14, \timed
	and x16, x14, x9, lsr #COUNTER_HOME_SHIFT
	add x16, x12, x16
	add x16, x16, #RING_SIZE
2:	ldr x14, [x16], #8
	eor x14, x14, x9
	cbz x14, 3f
	add x16, x16, #COUNTER_SIZE - 8
	eor x14, x14, #COUNTER_ASLEEP
	cbz x14, 4f
	eor x14, x14, #COUNTER_ASLEEP
	eor x14, x14, x9
	cbnz x14, 2b
	b \timed
	/* Wakes it with a key that depends on the one read, as the count does below. */
4:	add x14, x14, x9
	stur x14, [x16, #-COUNTER_SIZE]
	b \timed
	/* This adds 0, but has the count read after the key: the recorder may have just cleared it. */
3:	add x16, x16, x14
	mov x14, #WITH_CALL(RING_DEFERRED)
	orr x10, x14, x10, lsl #32
	WRITE_CELL x9, x10, \timed
	ldr x9, [sp, #\slot]
	WRITE_BODY x30, x9, \timed
	add w15, w15, #RING_DEFERRED_UNIT
	add w15, w15, #CALL_CELLS
	COMMIT , w15, \timed
	ADD_TO_COUNT_AND_RETURN \finish
.endm

FUNCTION throttled_enter_quickly
	IN_EITHER_WAY COUNT, .Lis_timed, , THUNK_SLOT
.Lis_timed:
	b thunk_enter_quickly
END throttled_enter_quickly

.macro RESTORE_ALL
	RESTORE x15, x16
	RESTORE_SCRATCH
.endm

FUNCTION throttled_enter
	SAVE_SCRATCH
	SAVE x15, x16
	IN_EITHER_WAY COUNT, .Lis_timed_too, RESTORE_ALL, (SAVED_SLOT + 16)
.Lis_timed_too:
	RESTORE_ALL
	b thunk_enter
END throttled_enter

/* Puts in w14 how far the slot of the last deferred entry of the head in w11 lies above that in w9. */
.macro FIND_DEFERRED none
	and w14, w11, #-RING_DEFERRED_UNIT
	cbz w14, \none
	sub w14, w11, w14
	add x14, x12, x14
	ldur w14, [x14, #LAST_SLOT]
	sub w14, w14, w9
.endm

/* Takes back the deferred entries at its slot. */
.macro TAKE_BACK timed, finish, slot
	BECOME_WRITER
	FIND_RING GENERATIONS_CURRENT, \timed
	ldr w11, [x12, #RING_HEAD]
	ADDRESS_OF x9, sp, \slot
1:	FIND_DEFERRED \timed
	sub w11, w11, #RING_DEFERRED_UNIT
	sub w11, w11, #CALL_CELLS
	cbz w14, 2f
	sub w14, w14, #DEFERRED_TAIL_MARK
	cbz w14, 1b
	b \timed
2:	COMMIT , w11, \timed
	\finish
	ret
.endm

.macro THROTTLED_EXIT name, timed, start=SAVE_SCRATCH, finish=RESTORE_SCRATCH, slot=SAVED_SLOT
FUNCTION \name
	\start
	IN_EITHER_WAY TAKE_BACK, .L\name\()_is_timed, \finish, \slot
.L\name\()_is_timed:
	\finish
	b \timed
END \name
.endm

THROTTLED_EXIT throttled_exit, thunk_exit
THROTTLED_EXIT throttled_exit_quickly, thunk_exit_quickly, NOTHING, NOTHING, -8
THROTTLED_EXIT throttled_watched_exit, thunk_watched_exit
THROTTLED_EXIT throttled_capture_exit, thunk_capture_exit
THROTTLED_EXIT throttled_capture_watched_exit, thunk_capture_watched_exit

/* A counted call's departure is no event. */
FUNCTION throttled_depart
	SAVE_SCRATCH
	FIND_THREAD x13, x14
	FIND_RING GENERATIONS_CURRENT, .Ldeparts
	ldr w11, [x12, #RING_HEAD]
	add x9, sp, #SAVED_SLOT
	FIND_DEFERRED .Ldeparts
	and w14, w14, #~DEFERRED_TAIL_MARK
	cbnz w14, .Ldeparts
	.cfi_remember_state
	RESTORE_SCRATCH
	ret
	.cfi_restore_state
.Ldeparts:
	RESTORE_SCRATCH
	b thunk_depart
END throttled_depart
