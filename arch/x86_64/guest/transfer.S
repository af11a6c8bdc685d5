/*
 * Makes the system call for the rest of one that a stop has cut short (utils/record/target/transfers.h).
 * arch/x86_64/remote.c has pointed %rbp at a struct transfer_frame, with the call's data below it.
 */
#include "record.inc"

#define FRAME_PC 48
/* The end of glibc's __syscall_cancel_arch: mov %r11,8(%rsp); syscall; ret */
#define CANCELLABLE_SYSCALL 0xc3050f08245c894c

	.globl machine_finish_transfer
	.hidden machine_finish_transfer
	.type machine_finish_transfer, @function
machine_finish_transfer:
	.cfi_startproc
	.cfi_def_cfa rbp, 184
	.cfi_offset rip, -136
	.cfi_offset rbp, -152
	.cfi_remember_state
	jmp .Lmake_call /* as long as a syscall, which it is to the kernel that restarts it */
.Lhas_result:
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

	/*
	 * From 2.41, glibc cancels a thread only at its own syscall instruction. A ret follows that,
	 * so if the first call was made there, the second can be too.
	 */
	.cfi_restore_state
.Lmake_call:
	mov FRAME_PC(%rbp), %rcx
	test $0xff8, %ecx /* the page before may be missing */
	jz 1f
	movabs $CANCELLABLE_SYSCALL, %r11
	cmp %r11, -7(%rcx)
	jne 1f
	sub $2, %rcx
	call *%rcx
	jmp .Lhas_result
1:	syscall
	jmp .Lhas_result
END machine_finish_transfer
