/* The trampolines of the sites whose values are captured: see libmcount/values/capture.h. */
#include "record.inc"
#include "utils/protocol/capture.h"

/* Makes room for the struct captured_registers at the stack pointer. */
.macro MAKE_ROOM
	SAVE_SCRATCH
	SAVE rsi
	sub $CAPTURED_SIZE, %rsp
	.cfi_adjust_cfa_offset CAPTURED_SIZE
.endm

/* Where the hook's own return address then is. */
#define ROOM_DEPTH (CAPTURED_SIZE + 8 + SCRATCH_SIZE)

/* Calls `function` with the third argument pointing at the room, and gives the room back. */
.macro CALL_WITH_REGISTERS function
	mov %rsp, %rdx
	CALL_C \function
	add $CAPTURED_SIZE, %rsp
	.cfi_adjust_cfa_offset -CAPTURED_SIZE
	RESTORE rsi
	RESTORE_SCRATCH
.endm

FUNCTION thunk_capture
	MAKE_ROOM
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7
	movups %xmm\n, CAPTURED_FLOATS+16*\n(%rsp)
	.endr
	mov %rdi, CAPTURED_WORDS(%rsp)
	mov %rsi, CAPTURED_WORDS+8(%rsp)
	mov %rdx, CAPTURED_WORDS+16(%rsp)
	mov %rcx, CAPTURED_WORDS+24(%rsp)
	mov %r8, CAPTURED_WORDS+32(%rsp)
	mov %r9, CAPTURED_WORDS+40(%rsp)
	mov ROOM_DEPTH(%rsp), %rdi
	mov %rax, %rsi
	mov (%rax), %rcx
	CALL_WITH_REGISTERS capture_entry
	jmp thunk_enter
END thunk_capture

#define X87_TOP 0x3800
#define X87_CLASS 0x4500
#define X87_EMPTY 0x4100

/* The second 16 bytes of the floats are st0 if it holds a long double, else xmm1. */
FUNCTION machine_complete_result
	/* fxam is slow on an empty register, and a result has moved the top of the stack. */
	fnstsw %ax
	test $X87_TOP, %eax
	jz 1f
	fxam
	fnstsw %ax
	and $X87_CLASS, %eax
	cmp $X87_EMPTY, %eax
	je 1f
	fstpt 16(%rdi)
	fldt 16(%rdi)
1:	ret
END machine_complete_result

.macro CAPTURE_RESULT
	MAKE_ROOM
	mov %rax, CAPTURED_WORDS(%rsp)
	mov %rdx, CAPTURED_WORDS+8(%rsp)
	movups %xmm0, CAPTURED_FLOATS(%rsp)
	movups %xmm1, CAPTURED_FLOATS+16(%rsp)
	lea ROOM_DEPTH(%rsp), %rsi
	mov (%rsi), %rdi
	CALL_WITH_REGISTERS capture_exit
.endm

FUNCTION thunk_capture_exit
	CAPTURE_RESULT
	jmp thunk_exit
END thunk_capture_exit

FUNCTION thunk_capture_watched_exit
	RETURN_IF_UNAWAITED
	CAPTURE_RESULT
	jmp record_watched_exit
END thunk_capture_watched_exit

/* Called with the probe's stack pointer in rax, whose own value lies above the return address. */
.macro PROBE name, function
FUNCTION \name
	SAVE r15, r14, r13, r12, r11, r10, r9, r8, rax, rbp, rdi, rsi, rbx, rcx, rdx
	pushq 16*8(%rsp)
	.cfi_adjust_cfa_offset 8
	mov 16*8(%rsp), %rdi
	mov %rsp, %rsi
	CALL_C \function
	RESTORE rax, rdx, rcx, rbx, rsi, rdi
	add $10*8, %rsp
	.cfi_adjust_cfa_offset -10*8
	ret
END \name
.endm

PROBE thunk_probe, capture_probe
PROBE thunk_system_call, raw_calls_foresee

/* The two copies of machine.h. Neither uses the stack, so one `ret` can abandon both. */
	.globl machine_copies_start, machine_copies_end
	.hidden machine_copies_start, machine_copies_end
machine_copies_start:

FUNCTION machine_copy
	xor %eax, %eax
	jmp 2f
1:	mov (%rsi,%rax), %r8
	mov %r8, (%rdi,%rax)
	mov %rcx, %rax
2:	lea 8(%rax), %rcx
	cmp %rdx, %rcx
	jbe 1b
	jmp 4f
3:	movzbl (%rsi,%rax), %r8d
	mov %r8b, (%rdi,%rax)
	inc %rax
4:	cmp %rdx, %rax
	jb 3b
	ret
END machine_copy

FUNCTION machine_copy_text
	xor %eax, %eax
	movabs $-0x0101010101010101, %r9
	movabs $0x8080808080808080, %r10
	jmp 2f
1:	mov (%rsi,%rax), %r8
	mov %r8, (%rdi,%rax)
	/* The lowest bit that this leaves is in the first byte that was 0. */
	lea (%r8,%r9), %r11
	not %r8
	and %r11, %r8
	and %r10, %r8
	jnz 5f
	mov %rcx, %rax
2:	lea 8(%rax), %rcx
	cmp %rdx, %rcx
	jbe 1b
	jmp 4f
3:	movzbl (%rsi,%rax), %r8d
	mov %r8b, (%rdi,%rax)
	inc %rax
	test %r8d, %r8d
	jz machine_copies_end
4:	cmp %rdx, %rax
	jb 3b
	ret
5:	tzcnt %r8, %r8
	shr $3, %r8d
	lea 1(%rax,%r8), %rax
machine_copies_end:
	ret
END machine_copy_text
