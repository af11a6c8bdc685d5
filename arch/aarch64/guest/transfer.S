/*
 * Makes the system call for the rest of one that a stop has cut short (utils/record/target/transfers.h).
 * arch/aarch64/remote.c has pointed x19 at a signal's frame, with the call's data below it, and x20
 * at the restorer. So this returns with every register as it was, and unwinds as a handler does.
 */
#include <sys/syscall.h>

#include "record.inc"

#define SAVED_X0 312
#define CONTROL_SIZE 40 /* in struct msghdr */
#define MESSAGE_FLAGS 48

FUNCTION machine_finish_transfer
	.cfi_def_cfa x19, 0
	.cfi_register x30, x20
	svc 0
	ldr x2, [x19, #SAVED_X0 + 8*8]
	cmp x2, #SYS_recvmsg
	ccmp x0, #0, #4, eq
	b.le 2f
	ldr x2, [x19, #SAVED_X0 + 8]
	ldr x3, [x1, #CONTROL_SIZE]
	str x3, [x2, #CONTROL_SIZE]
	ldr w3, [x1, #MESSAGE_FLAGS]
	str w3, [x2, #MESSAGE_FLAGS]
2:	ldr x1, [x19, #SAVED_X0]
	cbz x1, 3f
	bic x0, x0, x0, asr #63 /* an error adds nothing */
3:	add x1, x1, x0
	str x1, [x19, #SAVED_X0]
	mov sp, x19
	b 1f
END machine_finish_transfer
	/* Unwinders know these two by sight, if no rule covers the word before. */
	.org machine_finish_transfer + 0x48
1:	mov x8, #SYS_rt_sigreturn
	svc 0
