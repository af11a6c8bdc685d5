/*
 * The libc functions that libmcount stands in front of without adding a frame (see forward.c), and
 * the system calls.
 */
#include <sys/syscall.h>

#include "record.inc"

.macro FORWARDER name, visibility=default
FUNCTION \name, \visibility
	AFTER_NEXT ".save {r0-r4, lr}"
	push {r0-r4, lr}
	bl forward_\name
	mov ip, r0
	AFTER_NEXT
	pop {r0-r4, lr}
	bx ip
END \name
.endm

#define DEFINE_FORWARDER(name) FORWARDER name;
FORWARDED_FUNCTIONS(DEFINE_FORWARDER)

/* See start.c. */
FORWARDER tracer_start_static

/* See libmcount/attach/interposition.c. */
FORWARDER machine_fork, hidden

/* See musl.c. */
FORWARDER __dlsym_time64

/* See libmcount/signals/handlers.c. */
FORWARDER machine_on_signal, hidden

/* The child overwrites the stack, so r7 waits in a register like the return address. */
FUNCTION machine_vfork
	mov ip, r7
	mov r7, #SYS_vfork
	svc 0
	mov r7, ip
	b forks_finish_vfork
END machine_vfork

FUNCTION machine_syscall
	mov ip, sp
	AFTER_NEXT ".save {r4, r5, r7, lr}"
	push {r4, r5, r7, lr}
	mov r7, r0
	mov r0, r1
	mov r1, r2
	mov r2, r3
	ldm ip, {r3, r4, r5}
	svc 0
	pop {r4, r5, r7, pc}
END machine_syscall

/*
 * Unwind tables name these only to pull libgcc into the link. An unwinder uses its own, and
 * libmcount is to need nothing but libc.
 */
	.irp name, __aeabi_unwind_cpp_pr0, __aeabi_unwind_cpp_pr1
FUNCTION \name
	udf #0
END \name
	.endr
