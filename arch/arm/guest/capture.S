/* The trampolines of the sites whose values are captured: see libmcount/values/capture.h. */
#include "record.inc"
#include "utils/protocol/capture.h"

	.fpu vfpv3-d16

#define QUOTED(text) #text
#define PAD(size) QUOTED(.pad size)

/* Calls `function` with `first`, the slot in r9, a struct captured_registers and the slot's word. */
.macro CALL_WITH_REGISTERS function, first
	ldm sp, {r0-r3}
	AFTER_NEXT ALL_SAVED, PAD(#CAPTURED_SIZE)
	sub sp, sp, #CAPTURED_SIZE
	vstm sp, {d0-d7}
	add ip, sp, #CAPTURED_WORDS
	stm ip, {r0-r3}
	str r0, [sp, #CAPTURED_RESULT_ADDRESS]
	ldr r3, [r9]
	bic r3, r3, #1
	mov r2, sp
	mov r1, r9
	mov r0, \first
	bl \function
	clrex
	AFTER_NEXT ALL_SAVED
	add sp, sp, #CAPTURED_SIZE
.endm

HOOK thunk_capture
	mrs r11, apsr
	mov r10, lr
	add r9, sp, #SLOT_OFFSET
	CALL_WITH_REGISTERS capture_entry, r10
	b record_entry
END thunk_capture

#define PROBE_SAVED ".save {r0-r12}", ".save {lr}"

/*
 * The thunk has pushed the probe's lr, so its stack pointer lies above that. In the middle of a
 * function it need not be aligned.
 */
.macro PROBE name, function
FUNCTION \name, hidden, ".save {r0-r12}"
	mrs r11, apsr
	AFTER_NEXT PROBE_SAVED
	push {lr}
	mov r9, sp
	AFTER_NEXT PROBE_SAVED, ".setfp r9, sp"
	sub sp, sp, #16 * 4
	bic sp, sp, #7
	add ip, r9, #4
	mov r8, sp
	ldm ip!, {r0-r6}
	stm r8!, {r0-r6}
	ldm ip!, {r0-r5, r7}
	mov r6, ip
	stm r8, {r0-r7}
	mov r0, lr
	mov r1, sp
	bl \function
	clrex
	mov sp, r9
	AFTER_NEXT ".save {r0-r12}"
	pop {lr}
	RETURN_TO_THUNK
END \name
.endm

PROBE thunk_probe, capture_probe
PROBE thunk_system_call, raw_calls_foresee

HOOK thunk_capture_exit
	BEGIN_EXIT
	CALL_WITH_REGISTERS capture_exit, r3
	b record_exit
END thunk_capture_exit

HOOK thunk_capture_watched_exit
	BEGIN_EXIT
	CHECK_WATERMARK .Lunawaited
	CALL_WITH_REGISTERS capture_exit, r3
	b record_watched_exit
.Lunawaited:
	FINISH_EXIT
END thunk_capture_watched_exit
