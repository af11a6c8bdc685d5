/*
 * A stop cuts a blocking write() short, and few programs expect that of one with no signal handler.
 * So the recorder has the thread transfer the rest here: see arch/x86_64/remote.c, which has put a
 * struct transfer_frame on the stack.
 */
#include "record.inc"

	.globl machine_finish_transfer
	.hidden machine_finish_transfer
	.type machine_finish_transfer, @function
machine_finish_transfer:
	.cfi_startproc
	.cfi_def_cfa_offset 168
	.cfi_offset rip, -136
	syscall
	RESTORE rcx
	test %rax, %rax
	js 1f
	add %rax, %rcx
1:	mov %rcx, %rax
	RESTORE rsi, rdx
	movq $0, (%rsp)
	mov 8(%rsp), %rcx
	lea 144(%rsp), %rsp
	.cfi_def_cfa_offset 0
	.cfi_register rip, rcx
	jmp *%rcx
END machine_finish_transfer
