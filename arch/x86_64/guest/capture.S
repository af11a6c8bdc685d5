/* The trampolines of the sites whose values are captured: see libmcount/capture.h. */
#include "record.inc"
#include "utils/base/capture.h"

.macro MAKE_ROOM
	sub $CAPTURED_SIZE, %rsp
	.cfi_adjust_cfa_offset CAPTURED_SIZE
.endm

/* Calls `function` with the third argument pointing at the room, and gives the room back. */
.macro CALL_WITH_REGISTERS function, first, fourth
	SAVE rax, rdx, rcx, rdi
	mov \first, %rdi
	lea 32(%rsp), %rdx
	mov $\fourth, %ecx
	CALL_C \function
	RESTORE rdi, rcx, rdx, rax
	add $CAPTURED_SIZE, %rsp
	.cfi_adjust_cfa_offset -CAPTURED_SIZE
.endm

.macro CAPTURING_ENTRY name, hook, next
FUNCTION \name
	.cfi_def_cfa_offset 16 /* what the thunk has saved */
	.cfi_undefined rip
	MAKE_ROOM
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7
	movups %xmm\n, CAPTURED_FLOATS+16*\n(%rsp)
	.endr
	mov %rdi, CAPTURED_WORDS(%rsp)
	mov CAPTURED_SIZE(%rsp), %rdi
	mov %rdi, CAPTURED_WORDS+8(%rsp)
	mov CAPTURED_WORDS(%rsp), %rdi
	mov %rdx, CAPTURED_WORDS+16(%rsp)
	mov %rcx, CAPTURED_WORDS+24(%rsp)
	mov %r8, CAPTURED_WORDS+32(%rsp)
	mov %r9, CAPTURED_WORDS+40(%rsp)
	movq $0, CAPTURED_SITE(%rsp)
	.cfi_rel_offset rip, CAPTURED_SITE
	CALL_WITH_REGISTERS capture_entry, %rax, \hook
	.cfi_undefined rip
	jmp \next
END \name
.endm

CAPTURING_ENTRY thunk_capture, HOOK_HIJACK, thunk_enter
CAPTURING_ENTRY thunk_capture_only, HOOK_KEEP, thunk_enter_only

#define X87_TOP 0x3800
#define X87_CLASS 0x4500
#define X87_EMPTY 0x4100

/* As stub_exit. The second 16 bytes of the floats are st0 if it holds a long double, else xmm1. */
FUNCTION stub_exit_capture
	.cfi_undefined rip
	/* In a large program these stubs stand in for plain ones too. */
	SAVE rax, rcx
	mov 16(%rsp), %ecx
	lea tables(%rip), %rax
	cmpw $0, TABLES_LINKS+LINK_CAPTURE_FLAGS-RING_EXIT(%rax,%rcx)
	RESTORE rcx, rax
	je stub_exit
	SAVE rsi
	lea 8(%rsp), %rsi
	MAKE_ROOM
	mov %rax, CAPTURED_WORDS(%rsp)
	mov %rdx, CAPTURED_WORDS+8(%rsp)
	movups %xmm0, CAPTURED_FLOATS(%rsp)
	movups %xmm1, CAPTURED_FLOATS+16(%rsp)
	/* fxam is slow on an empty register, and a result has moved the top of the stack. */
	fnstsw %ax
	test $X87_TOP, %eax
	jz .Lno_x87_result
	fxam
	fnstsw %ax
	and $X87_CLASS, %eax
	cmp $X87_EMPTY, %eax
	je .Lno_x87_result
	fstpt CAPTURED_FLOATS+16(%rsp)
	fldt CAPTURED_FLOATS+16(%rsp)
.Lno_x87_result:
	mov CAPTURED_WORDS(%rsp), %rax
	CALL_WITH_REGISTERS capture_exit, (%rsi), 0
	RESTORE rsi
	jmp stub_exit
END stub_exit_capture

/* size_t machine_copy(void *to, uintptr_t from, size_t size, int last) */
FUNCTION machine_copy
	.globl machine_copy_read, machine_copy_end
	.hidden machine_copy_read, machine_copy_end
	xor %eax, %eax
machine_copy_read:
	movzbl (%rsi,%rax), %r8d
	mov %r8b, (%rdi,%rax)
	inc %rax
	cmp %ecx, %r8d
	je machine_copy_end
	cmp %rdx, %rax
	jb machine_copy_read
machine_copy_end:
	ret
END machine_copy
