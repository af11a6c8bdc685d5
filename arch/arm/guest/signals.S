/* The ways into the program's handlers (libmcount/signals/handlers.c) and back, and reads that may fault. */
#include <sys/syscall.h>

#include "record.inc"

FUNCTION machine_handler_stubs
	.set .Lstub, 0
	.rept MACHINE_HANDLER_STUBS
	mov r3, #.Lstub
	b machine_on_signal
	.set .Lstub, .Lstub + 1
	.endr
END machine_handler_stubs

/* The registers lie 32 bytes into a context. Debuggers and unwinders know these two instructions. */
FUNCTION machine_plain_restorer, hidden, ".save {r0-r15}", ".pad #32"
	mov r7, #SYS_sigreturn
	svc 0
END machine_plain_restorer

/* Here the context follows a siginfo_t. */
FUNCTION machine_restorer, hidden, ".save {r0-r15}", ".pad #160"
	mov r7, #SYS_rt_sigreturn
	svc 0
END machine_restorer

/* The two copies of machine.h. Neither uses the stack, so one return can abandon both. */
	.globl machine_copies_start, machine_copies_end
	.hidden machine_copies_start, machine_copies_end
machine_copies_start:

FUNCTION machine_copy
	mov r3, #0
	b 2f
1:	ldr ip, [r1, r3]
	str ip, [r0, r3]
	add r3, r3, #4
2:	add ip, r3, #4
	cmp ip, r2
	bls 1b
3:	cmp r3, r2
	bhs .Lcopied
	ldrb ip, [r1, r3]
	strb ip, [r0, r3]
	add r3, r3, #1
	b 3b
END machine_copy

FUNCTION machine_copy_text
	mov r3, #0
	b 2f
1:	ldr ip, [r1, r3]
	tst ip, #0xff
	tstne ip, #0xff00
	tstne ip, #0xff0000
	tstne ip, #0xff000000
	beq 3f
	str ip, [r0, r3]
	add r3, r3, #4
2:	add ip, r3, #4
	cmp ip, r2
	bls 1b
3:	cmp r3, r2
	bhs .Lcopied
	ldrb ip, [r1, r3]
	strb ip, [r0, r3]
	add r3, r3, #1
	cmp ip, #0
	bne 3b
.Lcopied:
	mov r0, r3
machine_copies_end:
	bx lr
END machine_copy_text
