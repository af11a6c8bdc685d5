/* The trampolines of the sites whose values are captured: see libmcount/capture.h. */
#include "record.inc"
#include "utils/base/capture.h"

/* Leaves the struct captured_registers at sp, and its address in x13. */
.macro CAPTURE_REGISTERS
	SAVE_SCRATCH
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
	mov x13, sp
.endm

.macro DROP_REGISTERS
	add sp, sp, #CAPTURED_SIZE
	.cfi_adjust_cfa_offset -CAPTURED_SIZE
	RESTORE_SCRATCH
.endm

.macro CAPTURING_ENTRY name, hook, next
FUNCTION \name
	.cfi_undefined x30
	CAPTURE_REGISTERS
	str x29, [sp, #CAPTURED_SIZE + SCRATCH_SIZE - 8] /* spare; arch/aarch64/unwinding.c reads it */
	mov x11, x16
	add x12, sp, #CAPTURED_SIZE + SAVED_DEPTH - 8
	mov w14, #\hook
	CALL_C capture_entry
	DROP_REGISTERS
	b \next
END \name
.endm

CAPTURING_ENTRY thunk_capture, HOOK_HIJACK, thunk_enter
CAPTURING_ENTRY thunk_capture_only, HOOK_KEEP, thunk_enter_only

FUNCTION stub_exit_capture
	.cfi_undefined x30
	SAVE xzr, x30
	CAPTURE_REGISTERS
	ldr w11, [x30, #STUB_HALF_SIZE - 4 - STUB_RETURN_OFFSET]
	add x12, sp, #CAPTURED_SIZE + SAVED_DEPTH - 8
	CALL_C capture_exit
	DROP_REGISTERS
	RESTORE xzr, x30
	b stub_exit
END stub_exit_capture
