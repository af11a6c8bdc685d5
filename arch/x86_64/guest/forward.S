/* The libc functions that libmcount stands in front of without adding a frame: see forward.c. */
#include <sys/syscall.h>

#include "record.inc"

.macro FORWARDER name, visibility=default
FUNCTION \name, \visibility
	SAVE rax, rdi, rsi, rdx, rcx, r8, r9
	call forward_\name
	mov %rax, %r11
	RESTORE r9, r8, rcx, rdx, rsi, rdi, rax
	jmp *%r11
END \name
.endm

#define DEFINE_FORWARDER(name) FORWARDER name;
FORWARDED_FUNCTIONS(DEFINE_FORWARDER)

/* See start.c. */
FORWARDER tracer_start_static

/* See libmcount/attach/interposition.c. */
FORWARDER machine_fork, hidden

/* See libmcount/signals/handlers.c. */
FORWARDER machine_on_signal, hidden

FUNCTION machine_handler_stubs
	.set .Lstub, 0
	.rept MACHINE_HANDLER_STUBS
	mov $.Lstub, %ecx
	{disp32} jmp machine_on_signal
	.set .Lstub, .Lstub + 1
	.org machine_handler_stubs + .Lstub * MACHINE_HANDLER_STUB_SIZE
	.endr
END machine_handler_stubs

/*
 * The child overwrites the stack, so the return address waits in a register. It shares a shadow
 * stack too, where the parent's copy of that address has to survive. So the child then jumps back.
 */
FUNCTION machine_vfork
	RESTORE rsi
	.cfi_register rip, rsi
	mov $SYS_vfork, %eax
	syscall
	SAVE rsi
	.cfi_offset rip, -8
	mov %rax, %rdi
	test %rax, %rax
	jnz forks_finish_vfork
	rdsspq %rax /* does nothing without a shadow stack */
	test %rax, %rax
	jz forks_finish_vfork
	SAVE rax
	call forks_finish_vfork
	RESTORE rsi, rsi
	.cfi_register rip, rsi
	jmp *%rsi
END machine_vfork
