/* The trampolines of the sites whose values are captured: see libmcount/values/capture.h. */
#include "record.inc"
#include "utils/protocol/capture.h"

#define ROOM_SLOT (CAPTURED_SIZE + 16 + SAVED_SLOT)

/* After SAVE_SCRATCH. Leaves a struct captured_registers at x11, and the slot's address in x10. */
.macro CAPTURE_REGISTERS
	SAVE_WITH_RETURN xzr
	sub sp, sp, #CAPTURED_SIZE
	.cfi_adjust_cfa_offset CAPTURED_SIZE
	stp q0, q1, [sp, #CAPTURED_FLOATS]
	stp q2, q3, [sp, #CAPTURED_FLOATS + 32]
	stp q4, q5, [sp, #CAPTURED_FLOATS + 64]
	stp q6, q7, [sp, #CAPTURED_FLOATS + 96]
	stp x0, x1, [sp, #CAPTURED_WORDS]
	stp x2, x3, [sp, #CAPTURED_WORDS + 16]
	stp x4, x5, [sp, #CAPTURED_WORDS + 32]
	stp x6, x7, [sp, #CAPTURED_WORDS + 48]
	str x8, [sp, #CAPTURED_RESULT_ADDRESS]
	mov x11, sp
	add x10, sp, #ROOM_SLOT
.endm

.macro DROP_REGISTERS
	add sp, sp, #CAPTURED_SIZE
	.cfi_adjust_cfa_offset -CAPTURED_SIZE
	RESTORE_WITH_RETURN xzr
.endm

FUNCTION thunk_capture
	SAVE_SCRATCH
	CAPTURE_REGISTERS
	mov x9, x30
	ldr x12, [x10]
	CALL_C capture_entry
	DROP_REGISTERS
	RESTORE_SCRATCH
	b thunk_enter
END thunk_capture

.macro CAPTURE_RESULT
	CAPTURE_REGISTERS
	ldr x9, [x10]
	CALL_C capture_exit
	DROP_REGISTERS
.endm

FUNCTION thunk_capture_exit
	SAVE_SCRATCH
	CAPTURE_RESULT
	RESTORE_SCRATCH
	b thunk_exit
END thunk_capture_exit

FUNCTION thunk_capture_watched_exit
	SAVE_SCRATCH_IF_AWAITED
	CAPTURE_RESULT
	b record_watched_exit
END thunk_capture_watched_exit

/* The thunk has pushed x29 and x30, so the probe's own stack pointer lies above those. */
.macro PROBE name, function
FUNCTION \name
	sub sp, sp, #16
	.cfi_adjust_cfa_offset 16
	SAVE x28, x29
	SAVE x26, x27
	SAVE x24, x25
	SAVE x22, x23
	SAVE x20, x21
	SAVE x18, x19
	SAVE x16, x17
	SAVE x14, x15
	SAVE x12, x13
	SAVE x10, x11
	SAVE x8, x9
	SAVE x6, x7
	SAVE x4, x5
	SAVE x2, x3
	SAVE x0, x1
	ldr x9, [sp, #32*8 + THUNK_SLOT]
	add x10, sp, #32*8 + 16
	stp x9, x10, [sp, #30*8]
	mov x9, x30
	mov x10, sp
	SAVE_WITH_RETURN xzr
	CALL_C \function
	RESTORE_WITH_RETURN xzr
	ldp x9, x10, [sp, #9*8]
	ldp x11, x12, [sp, #11*8]
	ldp x13, x14, [sp, #13*8]
	add sp, sp, #32*8
	.cfi_adjust_cfa_offset -32*8
	ret
END \name
.endm

PROBE thunk_probe, capture_probe
PROBE thunk_system_call, raw_calls_foresee
