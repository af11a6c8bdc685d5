/* The trampolines of the sites whose values are captured: see libmcount/capture.h. */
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
