/*
 * The trampolines. They keep every register and the flags, since assembly may run on into the next
 * function, or return values in any of them. arch/arm/hooks.c writes their callers, in ARM or Thumb:
 *
 * An entry:	push {lr}; bl shim; continuation: pop {lr}; DISPLACED INSTRUCTIONS; b back
 * An exit:	THE RETURN, BUT WITH ITS ADDRESS LEFT ON THE STACK; b shim
 * A departure:	push {lr}; push {target}; bl shim; add sp, #4; pop {lr}; THE JUMP
 * A shim:	push {r0-r12}; ldr pc, ENTRY_POINT
 */
#include "record.inc"

/* `frame` is what the thunk has pushed. */
.macro RETURN_TO_THUNK frame:vararg
	msr apsr_nzcvq, r11
	AFTER_NEXT \frame
	pop {r0-r12}
	AFTER_NEXT \frame, ".save {r0-r12}"
	bx lr
.endm

HOOK thunk_enter
	mrs r11, apsr
	mov r10, lr
	.globl record_entry
	.hidden record_entry
record_entry:
	add r9, sp, #SLOT_OFFSET
	ldr r7, [r9]
	RECORD enter, RING_ENTER
	mov lr, r10
.Lcontinue:
	RETURN_TO_THUNK ".save {lr}"
	RECORD_SLOWLY enter, RING_ENTER
END thunk_enter

HOOK thunk_exit
	BEGIN_EXIT
	.globl record_exit
	.hidden record_exit
record_exit:
	RECORD exit, RING_EXIT
	FINISH_EXIT
	RECORD_SLOWLY exit, RING_EXIT
END thunk_exit

HOOK thunk_watched_exit
	BEGIN_EXIT
	CHECK_WATERMARK .Lunawaited
	.globl record_watched_exit
	.hidden record_watched_exit
record_watched_exit:
	ldr r7, [r9]
	RECORD watched, RING_WATCHED_EXIT
.Lunawaited:
	FINISH_EXIT
	RECORD_SLOWLY watched, RING_WATCHED_EXIT
END thunk_watched_exit

#define DEPARTING ".save {lr}", ".pad #4"

FUNCTION thunk_depart, hidden, DEPARTING, ".save {r0-r12}"
	mrs r11, apsr
	AFTER_NEXT DEPARTING, ".save {r0-r12}", ".pad #4"
	push {lr}
	add r9, sp, #SLOT_OFFSET + 8
	ldr r10, [r9, #-4]
	ldr r7, [r9]
	RECORD depart, RING_DEPARTURE
	AFTER_NEXT DEPARTING, ".save {r0-r12}"
	pop {lr}
	RETURN_TO_THUNK DEPARTING
	AFTER_NEXT DEPARTING, ".save {r0-r12}", ".pad #4"
	nop
	RECORD_SLOWLY depart, RING_DEPARTURE
END thunk_depart

#define FIRST_SITE_SIZE 20 /* struct plan_first_site, whose first word leads to `is_done` */

HOOK thunk_first
	mrs r11, apsr
	bic r0, lr, #1
	ldr r1, [r0, #-MACHINE_FIRST_SITE_GAP - FIRST_SITE_SIZE]!
	ldrb r1, [r0, r1]
	cmp r1, #0
	bne .Lcontinue
	mov r10, lr
	mov r0, lr
	bl first_call_note
	mov lr, r10
	cmp r0, #0
	bne record_entry
	b .Lcontinue
END thunk_first

/* The hooks that programs call by name. `prepare` is a macro that sets r10 and r7. */
.macro CALLED_HOOK name, prepare, type
FUNCTION \name, default
	AFTER_NEXT ALL_SAVED
	push {r0-r12, lr}
	add r9, sp, #SLOT_OFFSET
	\prepare
	RECORD \name, \type
	pop {r0-r12, pc}
	RECORD_SLOWLY \name, \type
END \name
.endm

/* -pg code that has no plan records only its entry. gcc's has pushed lr, for the hook to pop. */
FUNCTION __gnu_mcount_nc, default, ".pad #4"
	AFTER_NEXT ".pad #4", ALL_SAVED
	push {r0-r12, lr}
	add r9, sp, #SLOT_OFFSET
	mov r10, lr
	ldr r7, [sp, #ALL_SIZE]
	RECORD gnu_mcount, RING_ENTER
	mov lr, r7
	AFTER_NEXT ".pad #4", ".save {lr}"
	pop {r0-r12}
	AFTER_NEXT ".pad #4", ALL_SAVED
	ldr pc, [sp], #8
	RECORD_SLOWLY gnu_mcount, RING_ENTER
END __gnu_mcount_nc

/* clang's has a frame record, at r7 in Thumb code and else at r11. */
.macro FROM_FRAME_RECORD
	mov r10, lr
	tst lr, #1
	ldrne r7, [r7, #4]
	ldreq r7, [r11, #4]
.endm

/* -finstrument-functions passes the function and its return address. */
.macro FROM_ARGUMENTS
	mov r10, r0
	mov r7, r1
.endm

CALLED_HOOK mcount, FROM_FRAME_RECORD, RING_ENTER
CALLED_HOOK __cyg_profile_func_enter, FROM_ARGUMENTS, RING_PAIRED_ENTER
CALLED_HOOK __cyg_profile_func_exit, FROM_ARGUMENTS, RING_PAIRED_EXIT
