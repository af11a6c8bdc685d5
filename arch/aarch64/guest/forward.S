/* The libc functions that libmcount stands in front of without adding a frame: see forward.c. */
#include <sys/syscall.h>

#include "record.inc"

.macro FORWARDER name
FUNCTION \name, default
	SAVE_WITH_RETURN xzr
	mov x11, x0
	add x12, sp, #8
	CALL_C forward_\name
	mov x16, x11 /* the one register through which a jump may reach `bti c` */
	RESTORE_WITH_RETURN xzr
	br x16
END \name
.endm

#define DEFINE_FORWARDER(name) FORWARDER name;
FORWARDED_FUNCTIONS(DEFINE_FORWARDER)

#define CLONE_AS_VFORK 0x4111 /* CLONE_VM | CLONE_VFORK | SIGCHLD */

/* The child overwrites the stack, but the return address waits in x30. */
FUNCTION machine_vfork
	mov x0, #CLONE_AS_VFORK
	mov x1, sp
	mov x8, #SYS_clone
	svc 0
	b process_finish_vfork
END machine_vfork
