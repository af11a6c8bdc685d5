/*
 * Makes the system call for the rest of one that a stop has cut short (utils/record/target/transfers.h).
 * arch/x86_64/remote.c has pointed %rbp at a struct transfer_frame, with the call's data below it.
 */
#include "record.inc"

	.globl machine_finish_transfer
	.hidden machine_finish_transfer
	.type machine_finish_transfer, @function
machine_finish_transfer:
	.cfi_startproc
	.cfi_def_cfa rbp, 184
	.cfi_offset rip, -136
	.cfi_offset rbp, -152
	syscall
	mov %rbp, %rsp
	.cfi_def_cfa_register rsp
	RESTORE rcx
	test %rax, %rax
	js 1f
	add %rax, %rcx
1:	mov %rcx, %rax
	RESTORE rsi, rdx, r10, rbp
	.cfi_restore rbp
	movq $0, (%rsp)
	mov 8(%rsp), %rcx
	lea 144(%rsp), %rsp
	.cfi_def_cfa_offset 0
	.cfi_register rip, rcx
	jmp *%rcx
	/* Fails if it has outgrown transfer_code_size. */
	.org machine_finish_transfer + 45
END machine_finish_transfer
