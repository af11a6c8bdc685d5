/* The libc functions that libmcount stands in front of without adding a frame: see forward.c. */
#include <sys/syscall.h>

#include "record.inc"

.macro FORWARDER name
FUNCTION \name, default
	SAVE rax, rdi, rsi, rdx, rcx, r8, r9
	mov %rsi, %rdx
	lea 56(%rsp), %rsi
	call forward_\name
	mov %rax, %r11
	RESTORE r9, r8, rcx, rdx, rsi, rdi, rax
	jmp *%r11
END \name
.endm

#define DEFINE_FORWARDER(name) FORWARDER name;
FORWARDED_FUNCTIONS(DEFINE_FORWARDER)

/* The child overwrites the stack, so the return address waits in a register. */
FUNCTION machine_vfork
	RESTORE rsi
	.cfi_register rip, rsi
	mov $SYS_vfork, %eax
	syscall
	SAVE rsi
	.cfi_offset rip, -8
	mov %rax, %rdi
	jmp process_finish_vfork
END machine_vfork
