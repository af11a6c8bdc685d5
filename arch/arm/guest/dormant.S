/*
 * The entry points of a recording that may be switched off: see utils/protocol/dormancy.h. They are
 * called as those of hooks.S are, and go on to those unless they are dormant.
 */
#include "record.inc"
#include "utils/protocol/dormancy.h"

.macro LOAD_STATE register
	LOAD \register, dormancy_state
	ldr \register, [\register]
.endm

.macro CHECK_END ended
	LOAD_STATE r0
	tst r0, #DORMANCY_FOR_GOOD
	bne \ended
.endm

/*
 * An entry is deferred only where its exit would not be recorded if it were watched, so no recorded
 * call is open at its slot.
 */
.macro DEFER live, done, type
	LOAD_STATE r0
	tst r0, #DORMANCY_ON
	beq \live
	.if \type == RING_DORMANT
	ldr r2, [r4, #THREAD_WATERMARK]
	sub r2, r2, r9
	cmp r2, #WATERMARK_REACH
	bhs \live
	.endif
	FIND_RING \live
	POSITION_OF r1, r6
	cmp r1, ip
	bhs \live
	BEGIN_CELLS r1
	mov r1, #0
	WRITE_PAIR r0, r1
	mov r8, #WITH_CALL(\type)
	WRITE_PAIR r8, r9
	WRITE_ADDRESS r10
	WRITE_ADDRESS r7
	add r6, r6, #RING_DEFERRED_UNIT
	add r6, r6, #DORMANT_SIZE
	dmb ishst
	COMMIT \live
	b \done
.endm

.macro DORMANT_ENTRY name, live
HOOK \name
	mrs r11, apsr
	mov r10, lr
	CHECK_END .L\name\()_returns
	add r9, sp, #SLOT_OFFSET
	ldr r7, [r9]
	IN_EITHER_WAY DEFER, .L\name\()_is_live, .L\name\()_returns, RING_DORMANT
.L\name\()_is_live:
	clrex
	msr apsr_nzcvq, r11
	b \live
.L\name\()_returns:
	RETURN_TO_THUNK ".save {lr}"
END \name
.endm

DORMANT_ENTRY dormant_enter, thunk_enter
DORMANT_ENTRY dormant_capture, thunk_capture

/* This and its exit come with the event in r9, r10 and r7. */
HOOK dormant_paired_enter
	CHECK_END .Lpaired_returns
	mov r0, r10
	bl dormancy_meet_function
	IN_EITHER_WAY DEFER, .Lpaired_is_live, .Lpaired_returns, RING_DORMANT_PAIRED
.Lpaired_is_live:
	clrex
	b record_paired_enter
.Lpaired_returns:
	pop {r0-r12, pc}
END dormant_paired_enter

/* Points ip at the position of the head in r6. */
.macro FIND_DEFERRED none
	POSITION_OF ip, r6
	cmp ip, r6
	beq \none
	add ip, r5, ip
.endm

.macro CHECK_LAST field, value, other
	ldr r2, [ip, #\field]
	cmp r2, \value
	bne \other
.endm

.macro CHECK_SLOT other
	CHECK_LAST DORMANT_SLOT, r9, \other
	mov r1, #WITH_CALL(RING_DORMANT)
	CHECK_LAST DORMANT_CODE, r1, \other
.endm

.macro DROP_LAST
	sub r6, r6, #RING_DEFERRED_UNIT
	sub r6, r6, #DORMANT_SIZE
.endm

/*
 * Takes back the entries of its call, and of the tail calls that led to it. The recorder has been
 * shown those of an earlier state, so it awaits their exits however deep they lie.
 */
.macro TAKE_BACK live, done, type
	FIND_RING \live
	FIND_DEFERRED \live
	LOAD_STATE r0
	CHECK_LAST DORMANT_STATE, r0, 3f
	.if \type == RING_DORMANT
	CHECK_SLOT \live
1:	DROP_LAST
	FIND_DEFERRED 2f
	CHECK_SLOT 2f
	CHECK_LAST DORMANT_STATE, r0, 3f
	b 1b
	.else
	bic r1, r10, #1
	CHECK_LAST DORMANT_SITE, r1, 3f
	DROP_LAST
	.endif
2:	cmp ip, ip
	COMMIT \live
	b \done
3:	mov r2, #WATERMARK_ANYWHERE
	str r2, [r4, #THREAD_WATERMARK]
	b \live
.endm

.macro DORMANT_EXIT name, live
HOOK \name
	BEGIN_EXIT
	CHECK_END .L\name\()_returns
	IN_EITHER_WAY TAKE_BACK, .L\name\()_is_live, .L\name\()_returns, RING_DORMANT
.L\name\()_is_live:
	clrex
	msr apsr_nzcvq, r11
	b \live
.L\name\()_returns:
	FINISH_EXIT
END \name
.endm

DORMANT_EXIT dormant_exit, thunk_exit
DORMANT_EXIT dormant_watched_exit, thunk_watched_exit
DORMANT_EXIT dormant_capture_exit, thunk_capture_exit
DORMANT_EXIT dormant_capture_watched_exit, thunk_capture_watched_exit

HOOK dormant_paired_exit
	CHECK_END .Lpaired_exit_returns
	IN_EITHER_WAY TAKE_BACK, .Lpaired_exit_is_live, .Lpaired_exit_returns, RING_DORMANT_PAIRED
.Lpaired_exit_is_live:
	clrex
	b record_paired_exit
.Lpaired_exit_returns:
	pop {r0-r12, pc}
END dormant_paired_exit

/* A deferred call's departure is no event. */
FUNCTION dormant_depart, hidden, DEPARTING, ".save {r0-r12}"
	mrs r11, apsr
	CHECK_END .Lstays
	add r9, sp, #SLOT_OFFSET + 4
	FIND_THREAD
	FIND_RING .Ldeparts
	FIND_DEFERRED .Ldeparts
	CHECK_LAST DORMANT_STATE, r0, .Ldeparts
	CHECK_SLOT .Ldeparts
	b .Lstays
.Ldeparts:
	msr apsr_nzcvq, r11
	b thunk_depart
.Lstays:
	RETURN_TO_THUNK DEPARTING
END dormant_depart
