/*
 * The entry points of a recording that may be switched off: see utils/protocol/dormancy.h. They are
 * called as those of hooks.S are, and go on to those unless they are dormant.
 */
#include "record.inc"
#include "utils/protocol/dormancy.h"

.macro LOAD_STATE number
	adrp x\number, dormancy_state
	ldr x\number, [x\number, #:lo12:dormancy_state]
	ldr w\number, [x\number]
.endm

/*
 * A hook that runs `body`, unless no window can come. That goes to the label that is its first
 * argument for the `live` hook.
 */
.macro DORMANT_HOOK name, live, start, finish, body, arguments:vararg
FUNCTION \name
	\start
	LOAD_STATE 9
	tbnz w9, #DORMANCY_END_BIT, .L\name\()_returns
	IN_EITHER_WAY \body, .L\name\()_is_live, \finish, \arguments
.L\name\()_is_live:
	.cfi_remember_state
	\finish
	b \live
	.cfi_restore_state
.L\name\()_returns:
	\finish
	ret
END \name
.endm

/* Puts in x10 the second word of an entry's cell. */
.macro MAKE_CODE type, slot
	ADDRESS_OF x10, sp, \slot
	mov x14, #WITH_CALL(\type)
	orr x10, x14, x10, lsl #32
.endm

/*
 * An entry is deferred only where its exit would not be recorded if it were watched, so no recorded
 * call is open at its slot.
 */
.macro DEFER live, finish, type, slot
	LOAD_STATE 9
	tbz w9, #DORMANCY_BIT, \live
	BECOME_WRITER
	.if \type == RING_DORMANT
	add x10, sp, #\slot
	ldr x14, [x13, #THREAD_WATERMARK]
	sub x14, x14, x10
	and x14, x14, #-WATERMARK_REACH
	cbnz x14, \live
	.endif
	FIND_RING GENERATIONS_CURRENT, \live
	ldp w11, w14, [x12, #RING_HEAD]
	and w11, w11, #RING_DEFERRED_UNIT - 1
	CHECK_BELOW x11, x14, \live
	add x11, x12, x11
	MAKE_CODE \type, \slot
	WRITE_CELL x9, x10, \live
	.if \type == RING_DORMANT
	ldr x9, [sp, #\slot]
	WRITE_BODY x30, x9, \live
	.else
	WRITE_BODY x0, x1, \live
	.endif
	ldr w9, [x12, #RING_HEAD]
	add w9, w9, #RING_DEFERRED_UNIT
	add w9, w9, #DORMANT_SIZE
	COMMIT l, w9, \live
	\finish
	ret
.endm

.macro MEET_FUNCTION
	SAVE_WITH_RETURN xzr
	SAVE x0, x1
	bl dormancy_meet_function
	RESTORE x0, x1
	RESTORE_WITH_RETURN xzr
.endm

#define KEEPING_SCRATCH SAVE_SCRATCH, RESTORE_SCRATCH

DORMANT_HOOK dormant_enter, thunk_enter, KEEPING_SCRATCH, DEFER, RING_DORMANT, SAVED_SLOT
DORMANT_HOOK dormant_capture, thunk_capture, KEEPING_SCRATCH, DEFER, RING_DORMANT, SAVED_SLOT
DORMANT_HOOK dormant_enter_quickly, thunk_enter_quickly, NOTHING, NOTHING, DEFER, RING_DORMANT, \
	THUNK_SLOT
DORMANT_HOOK dormant_paired_enter, record_paired_enter, MEET_FUNCTION, NOTHING, DEFER, \
	RING_DORMANT_PAIRED, -8

/* For the head in w11. */
.macro CHECK_DEFERRED none
	and w14, w11, #-RING_DEFERRED_UNIT
	cbz w14, \none
.endm

/* Goes to `other` unless that word of the last deferred entry is `value`. */
.macro CHECK_LAST field, value, other
	and w14, w11, #RING_DEFERRED_UNIT - 1
	add x14, x12, x14
	ldur x14, [x14, #\field]
	eor x14, x14, \value
	cbnz x14, \other
.endm

.macro DROP_LAST
	sub w11, w11, #RING_DEFERRED_UNIT
	sub w11, w11, #DORMANT_SIZE
.endm

/*
 * Takes back the entries of its call, and of the tail calls that led to it. The recorder has been
 * shown those of an earlier state, so it awaits their exits however deep they lie.
 */
.macro TAKE_BACK live, finish, type, slot
	BECOME_WRITER
	FIND_RING GENERATIONS_CURRENT, \live
	ldr w11, [x12, #RING_HEAD]
	CHECK_DEFERRED \live
	LOAD_STATE 9
	CHECK_LAST DORMANT_STATE, x9, 3f
	.if \type == RING_DORMANT
	MAKE_CODE \type, \slot
	CHECK_LAST DORMANT_CODE, x10, \live
1:	DROP_LAST
	CHECK_DEFERRED 2f
	CHECK_LAST DORMANT_CODE, x10, 2f
	CHECK_LAST DORMANT_STATE, x9, 3f
	b 1b
	.else
	CHECK_LAST DORMANT_SITE, x0, 3f
	DROP_LAST
	.endif
2:	COMMIT , w11, \live
	.cfi_remember_state
	\finish
	ret
	.cfi_restore_state
3:	mov x14, #WATERMARK_ANYWHERE
	str x14, [x13, #THREAD_WATERMARK]
	b \live
.endm

.macro DORMANT_EXIT name, live
DORMANT_HOOK \name, \live, KEEPING_SCRATCH, TAKE_BACK, RING_DORMANT, SAVED_SLOT
.endm

DORMANT_EXIT dormant_exit, thunk_exit
DORMANT_EXIT dormant_watched_exit, thunk_watched_exit
DORMANT_EXIT dormant_capture_exit, thunk_capture_exit
DORMANT_EXIT dormant_capture_watched_exit, thunk_capture_watched_exit
DORMANT_HOOK dormant_exit_quickly, thunk_exit_quickly, NOTHING, NOTHING, TAKE_BACK, RING_DORMANT, -8
DORMANT_HOOK dormant_paired_exit, record_paired_exit, NOTHING, NOTHING, TAKE_BACK, \
	RING_DORMANT_PAIRED, 0

/* A deferred call's departure is no event. */
FUNCTION dormant_depart
	SAVE_SCRATCH
	LOAD_STATE 9
	tbnz w9, #DORMANCY_END_BIT, .Lstays
	FIND_THREAD x13, x14
	FIND_RING GENERATIONS_CURRENT, .Ldeparts
	ldr w11, [x12, #RING_HEAD]
	CHECK_DEFERRED .Ldeparts
	CHECK_LAST DORMANT_STATE, x9, .Ldeparts
	MAKE_CODE RING_DORMANT, SAVED_SLOT
	CHECK_LAST DORMANT_CODE, x10, .Ldeparts
.Lstays:
	.cfi_remember_state
	RESTORE_SCRATCH
	ret
	.cfi_restore_state
.Ldeparts:
	RESTORE_SCRATCH
	b thunk_depart
END dormant_depart
