/*
 * The entry points of a throttled recording: see utils/protocol/counters.h. They are called as
 * those of hooks.S are, and go on to those for a call that is timed.
 */
#include "record.inc"
#include "utils/protocol/counters.h"

#define CALL_CELLS (2 * RING_CELL_SIZE)
#define LAST_SLOT (12 - CALL_CELLS) /* from the position */
#define LAST_SITE (16 - CALL_CELLS)

/* Multiplies r0 and r1 by r2 and r3. */
.macro MULTIPLY
	mul r1, r1, r2
	mla r1, r0, r3, r1
	umull r0, lr, r0, r2
	add r1, r1, lr
.endm

.macro ADD_ADDRESS register
	bic lr, \register, #1
	adds r0, r0, lr
	adc r1, r1, #0
.endm

/*
 * Counts the call. It does so only where its exit would not be recorded if it were watched, so no
 * timed call is open at its slot. Leaves the address of its key in lr.
 */
.macro DEFER timed, deferred
	ldr r2, [r4, #THREAD_WATERMARK]
	sub r2, r2, r9
	cmp r2, #WATERMARK_REACH
	bhs \timed
	FIND_RING \timed
	POSITION_OF r0, r6
	cmp r0, ip
	bhs \timed
	add ip, r5, r0
	adr r2, 4f
	ldrd r2, r3, [r2]
	mov r8, r9
	cmp r0, r6
	bic r0, r10, #1
	mov r1, #0
	beq 1f
	ldr lr, [ip, #LAST_SLOT]
	subs lr, lr, r9
	bmi \timed
	cmp lr, #DEFERRED_TAIL_MARK
	bhi 1f
	add r8, r9, #DEFERRED_TAIL_MARK
	ldr r0, [ip, #LAST_SITE]
	MULTIPLY
	ADD_ADDRESS r10
1:	MULTIPLY
	ADD_ADDRESS r7
	ldr lr, [r5, #RING_COUNTER_SALT + 4] /* its low half is 0 */
	add r1, r1, lr
	MULTIPLY
	/* The base is not read, since it might be read before the mask. */
	ldr lr, [r5, #RING_COUNTER_MASK]
	cmp lr, #0
	beq \timed
	and lr, lr, r1, lsr #COUNTER_HOME_SHIFT - 32
	add lr, r5, lr
	add lr, lr, #RING_SIZE
2:	ldrd r2, r3, [lr]
	cmp r2, r0
	cmpeq r3, r1
	beq 3f
	eor r2, r2, #COUNTER_ASLEEP
	cmp r2, r0
	cmpeq r3, r1
	streq r2, [lr]
	beq \timed
	eor r2, r2, #COUNTER_ASLEEP
	add lr, lr, #COUNTER_SIZE
	orrs r2, r2, r3
	bne 2b
	b \timed
3:	WRITE_PAIR r0, r1
	mov r0, #WITH_CALL(RING_DEFERRED)
	mov r1, r8
	WRITE_PAIR r0, r1
	mov r1, #0
	WRITE_ADDRESS r10
	WRITE_ADDRESS r7
	add r6, r6, #RING_DEFERRED_UNIT
	add r6, r6, #CALL_CELLS
	COMMIT \timed
	b \deferred
	.p2align 3
4:	.quad COUNTER_MULTIPLIER
.endm

HOOK throttled_enter
	mrs r11, apsr
	mov r10, lr
	add r9, sp, #SLOT_OFFSET
	ldr r7, [r9]
	IN_EITHER_WAY DEFER, .Lis_timed, .Lis_deferred
.Lis_timed:
	b record_entry
.Lis_deferred:
	/*
	 * Paired with the recorder's acquire of the count: it then sees the head that holds the entry.
	 * Only an exclusive store is sure to write both halves at once.
	 */
	dmb ishst
	add lr, lr, #8
1:	ldrexd r0, r1, [lr]
	adds r0, r0, #1
	adc r1, r1, #0
	strexd r2, r0, r1, [lr]
	cmp r2, #0
	bne 1b
	mov lr, r10
	RETURN_TO_THUNK ".save {lr}"
END throttled_enter

/* Puts in r2 how far the slot of the last deferred entry of the head in r6 lies above that in r9. */
.macro FIND_DEFERRED none
	POSITION_OF r2, r6
	cmp r2, r6
	beq \none
	add r2, r5, r2
	ldr r2, [r2, #LAST_SLOT]
	sub r2, r2, r9
.endm

/* Takes back the deferred entries at its slot. */
.macro TAKE_BACK timed
	FIND_RING \timed
1:	FIND_DEFERRED \timed
	sub r6, r6, #RING_DEFERRED_UNIT
	sub r6, r6, #CALL_CELLS
	cmp r2, #DEFERRED_TAIL_MARK
	beq 1b
	cmp r2, #0
	bne \timed
	COMMIT \timed
	FINISH_EXIT
.endm

.macro THROTTLED_EXIT name, timed
HOOK \name
	BEGIN_EXIT
	IN_EITHER_WAY TAKE_BACK, .L\name\()_is_timed
.L\name\()_is_timed:
	clrex
	msr apsr_nzcvq, r11
	b \timed
END \name
.endm

THROTTLED_EXIT throttled_exit, thunk_exit
THROTTLED_EXIT throttled_watched_exit, thunk_watched_exit
THROTTLED_EXIT throttled_capture_exit, thunk_capture_exit
THROTTLED_EXIT throttled_capture_watched_exit, thunk_capture_watched_exit

/* A counted call's departure is no event. */
FUNCTION throttled_depart, hidden, DEPARTING, ".save {r0-r12}"
	mrs r11, apsr
	add r9, sp, #SLOT_OFFSET + 4
	FIND_THREAD
	FIND_RING .Ldeparts
	FIND_DEFERRED .Ldeparts
	cmp r2, #DEFERRED_TAIL_MARK
	bls .Lis_counted
.Ldeparts:
	msr apsr_nzcvq, r11
	b thunk_depart
.Lis_counted:
	RETURN_TO_THUNK DEPARTING
END throttled_depart
