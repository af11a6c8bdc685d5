/* The libc functions that libmcount stands in front of without adding a frame: see forward.c. */
#include <sys/syscall.h>

#include "record.inc"

.macro FORWARD_TO name
	SAVE_WITH_RETURN xzr
	mov x9, x0
	CALL_C forward_\name
	mov x16, x9 /* the one register through which a jump may reach `bti c` */
	RESTORE_WITH_RETURN xzr
	br x16
.endm

.macro FORWARDER name
	.ifnc \name, makecontext
FUNCTION \name, default
	FORWARD_TO \name
END \name
	.endif
.endm

#define DEFINE_FORWARDER(name) FORWARDER name;
FORWARDED_FUNCTIONS(DEFINE_FORWARDER)

/* See start.c. */
FORWARDER tracer_start_static

/* See libmcount/attach/interposition.c. */
FUNCTION machine_fork
	FORWARD_TO machine_fork
END machine_fork

#define CONTEXT_STACK_SIZE 32 /* the offset of uc_stack.ss_size */
#define REGISTER_ARGUMENTS 5 /* of those that follow the count */

/*
 * Starts a fiber two words below the top of its stack. gcc may put a local array right under its
 * function's CFA, and a fiber that started at the top of that would have the same slot as its owner.
 */
FUNCTION makecontext, default
	SAVE_WITH_RETURN x29
	.cfi_rel_offset x29, 0
	mov x29, sp
	.cfi_def_cfa_register x29
	ldr x9, [x0, #CONTEXT_STACK_SIZE]
	stp x0, x9, [sp, #-16]!
	sub x9, x9, #16
	str x9, [x0, #CONTEXT_STACK_SIZE]
	sub w10, w2, #REGISTER_ARGUMENTS - 1
	asr w10, w10, #1 /* pairs of arguments on the stack */
.Lcopy_pair:
	cmp w10, #0
	b.le .Lcall
	add x11, x29, w10, uxtw #4
	ldp x12, x13, [x11]
	stp x12, x13, [sp, #-16]!
	sub w10, w10, #1
	b .Lcopy_pair
.Lcall:
	bl forward_makecontext_call
	ldp x0, x9, [x29, #-16]
	str x9, [x0, #CONTEXT_STACK_SIZE]
	mov sp, x29
	.cfi_def_cfa_register sp
	RESTORE_WITH_RETURN x29
	.cfi_restore x29
	ret
END makecontext

FUNCTION forward_makecontext_call
	FORWARD_TO makecontext
END forward_makecontext_call

#define CLONE_AS_VFORK 0x4111 /* CLONE_VM | CLONE_VFORK | SIGCHLD */

/*
 * The child overwrites the stack, but the return address waits in x30. The two also share a guarded
 * control stack, so there the child leaves by a jump, which keeps the parent's record.
 */
FUNCTION machine_vfork
	mov x0, #CLONE_AS_VFORK
	mov x1, sp
	mov x8, #SYS_clone
	svc 0
	mov x16, #1
	hint #40 /* chkfeat x16: clears the bit if that stack is on */
	orr x16, x16, x0
	cbnz x16, forks_finish_vfork
	SAVE_WITH_RETURN xzr
	bl forks_finish_vfork
	RESTORE_WITH_RETURN xzr
	br x30
END machine_vfork
