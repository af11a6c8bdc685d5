/*
 * Makes the system call for the rest of one that a stop has cut short (utils/record/target/transfers.h).
 * arch/x86_64/remote.c has pointed %rbp at a struct transfer_frame, with the call's data below it.
 */
#include <sys/syscall.h>

#include "record.inc"

#define SAVED_RSI 16
#define CONTROL_SIZE 40 /* in struct msghdr */
#define MESSAGE_FLAGS 48

	.globl machine_finish_transfer
	.hidden machine_finish_transfer
	.type machine_finish_transfer, @function
machine_finish_transfer:
	.cfi_startproc
	.cfi_def_cfa rbp, 192
	.cfi_offset rip, -136
	.cfi_offset rbp, -152
	syscall
	cmpl $SYS_recvmsg, (%rbp)
	jne 1f
	test %rax, %rax
	jle 1f
	mov SAVED_RSI(%rbp), %r11
	mov CONTROL_SIZE(%rsi), %rcx
	mov %rcx, CONTROL_SIZE(%r11)
	mov MESSAGE_FLAGS(%rsi), %ecx
	mov %ecx, MESSAGE_FLAGS(%r11)
1:	lea 8(%rbp), %rsp
	.cfi_def_cfa rsp, 184
	RESTORE rcx
	jrcxz 3f
	test %rax, %rax /* an error adds nothing */
	js 2f
	add %rax, %rcx
2:	mov %rcx, %rax
3:	RESTORE rsi, rdx, r10, rbp
	.cfi_restore rbp
	movq $0, (%rsp)
	mov 8(%rsp), %rcx
	lea 144(%rsp), %rsp
	.cfi_def_cfa_offset 0
	.cfi_register rip, rcx
	jmp *%rcx
	/* Fails if it has outgrown transfer_code_size. */
	.org machine_finish_transfer + 80
END machine_finish_transfer
