/* The entry point of --mode=first. A thunk jumps here as it does to thunk_enter. */
#include "record.inc"

FUNCTION thunk_first
	.cfi_undefined rip
	SAVE rax, rdx, rcx, rdi
	mov %rax, %rdi
	CALL_C first_call_note
	test %al, %al
	RESTORE rdi, rcx, rdx, rax
	jnz thunk_enter_only
	push %rax
	jmp *%rax
END thunk_first
