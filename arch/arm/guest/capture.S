/* The trampolines of the sites whose values are captured: see libmcount/capture.h. */
#include "record.inc"
#include "utils/base/capture.h"

	.fpu vfpv3-d16

/* Follows SAVE_ALL. Gives the slot in r1, and the struct captured_registers in r2. */
.macro CAPTURE_REGISTERS
	ldm sp, {r0-r3}
	sub sp, sp, #CAPTURED_SIZE
	vstm sp, {d0-d7}
	add ip, sp, #CAPTURED_WORDS
	stm ip, {r0-r3}
	str r0, [sp, #CAPTURED_RESULT_ADDRESS]
	add r1, sp, #CAPTURED_SIZE + SLOT_OFFSET
	mov r2, sp
.endm

.macro CALL_AND_DROP_REGISTERS function
	bl \function
	clrex
	add sp, sp, #CAPTURED_SIZE
.endm

.macro CAPTURING_ENTRY name, hook, next
FUNCTION \name
	CAPTURE_REGISTERS
	mov r0, r10
	mov r3, #\hook
	CALL_AND_DROP_REGISTERS capture_entry
	ldr lr, [sp, #SLOT_OFFSET]
	b \next
END \name
.endm

CAPTURING_ENTRY thunk_capture, HOOK_HIJACK, thunk_enter
CAPTURING_ENTRY thunk_capture_only, HOOK_KEEP, thunk_enter_only

FUNCTION stub_exit_capture
	SAVE_ALL
	mrs r10, apsr
	CAPTURE_REGISTERS
	mov r0, lr
	CALL_AND_DROP_REGISTERS capture_exit
	msr apsr_nzcvq, r10
	pop {r0-r12, lr}
	b stub_exit
END stub_exit_capture
