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

HOOK thunk_enter
	mrs r11, apsr
	mov r10, lr
	.globl record_entry
	.hidden record_entry
record_entry:
	add r9, sp, #SLOT_OFFSET
	ldr r7, [r9]
	RECORD RING_ENTER
	mov lr, r10
.Lcontinue:
	RETURN_TO_THUNK ".save {lr}"
END thunk_enter

HOOK thunk_exit
	BEGIN_EXIT
	.globl record_exit
	.hidden record_exit
record_exit:
	RECORD RING_EXIT
	FINISH_EXIT
END thunk_exit

HOOK thunk_watched_exit
	BEGIN_EXIT
	CHECK_WATERMARK .Lunawaited
	.globl record_watched_exit
	.hidden record_watched_exit
record_watched_exit:
	ldr r7, [r9]
	RECORD RING_WATCHED_EXIT
.Lunawaited:
	FINISH_EXIT
END thunk_watched_exit

FUNCTION thunk_depart, hidden, DEPARTING, ".save {r0-r12}"
	mrs r11, apsr
	AFTER_NEXT DEPARTING, ".save {r0-r12}", ".pad #4"
	push {lr}
	add r9, sp, #SLOT_OFFSET + 8
	ldr r10, [r9, #-4]
	ldr r7, [r9]
	RECORD RING_DEPARTURE
	AFTER_NEXT DEPARTING, ".save {r0-r12}"
	pop {lr}
	RETURN_TO_THUNK DEPARTING
END thunk_depart

.macro COPY_CELLS fail
	FIND_RING \fail
	POSITION_OF r6, r6
	add r2, r6, r8
	cmp r2, ip
	bhi \fail
	mov r10, r7
	add lr, r7, r8
	add ip, r5, r6
1:	ldrd r0, r1, [r10], #8
	cmp ip, ip
	WRITE_PAIR r0, r1
	bne \fail
	cmp r10, lr
	bne 1b
	PUBLISH \fail
	mov r0, #1
	pop {r4-r10, pc}
.endm

/* bool machine_try_send(const void *cells, size_t size) */
FUNCTION machine_try_send
	AFTER_NEXT ".save {r4-r10, lr}"
	push {r4-r10, lr}
	mov r7, r0
	mov r8, r1
	mov r9, sp
	IN_EITHER_WAY COPY_CELLS, .Lnot_sent
.Lnot_sent:
	clrex
	mov r0, #0
	pop {r4-r10, pc}
END machine_try_send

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

.macro SKIP_IF_MEMORY_TEST end
	LOAD r2, memory_test_is_near
	cmp r2, #0
	bne \end
.endm

/* The hooks that programs call by name. `prepare` is a macro that sets r10 and r7. */
.macro CALLED_HOOK name, prepare, type, kind
FUNCTION \name, default
	AFTER_NEXT ALL_SAVED
	push {r0-r12, lr}
	add r9, sp, #SLOT_OFFSET
	\prepare
	SKIP_IF_MEMORY_TEST .L\name\()_end
	.ifnb \kind
	LOAD r2, dormancy_is_foreseen
	cmp r2, #0
	bne dormant_paired_\kind
	.globl record_paired_\kind
	.hidden record_paired_\kind
record_paired_\kind:
	.endif
	RECORD \type
.L\name\()_end:
	pop {r0-r12, pc}
END \name
.endm

/* -pg code that has no plan records only its entry. gcc's has pushed lr, for the hook to pop. */
FUNCTION __gnu_mcount_nc, default, ".pad #4"
	AFTER_NEXT ".pad #4", ALL_SAVED
	push {r0-r12, lr}
	add r9, sp, #SLOT_OFFSET
	mov r10, lr
	ldr r7, [sp, #ALL_SIZE]
	SKIP_IF_MEMORY_TEST .Lrecorded_by_name
	RECORD RING_ENTER
.Lrecorded_by_name:
	mov lr, r7
	AFTER_NEXT ".pad #4", ".save {lr}"
	pop {r0-r12}
	AFTER_NEXT ".pad #4", ALL_SAVED
	ldr pc, [sp], #8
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
CALLED_HOOK __cyg_profile_func_enter, FROM_ARGUMENTS, RING_PAIRED_ENTER, enter
CALLED_HOOK __cyg_profile_func_exit, FROM_ARGUMENTS, RING_PAIRED_EXIT, exit
