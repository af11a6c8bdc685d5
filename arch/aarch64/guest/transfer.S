/*
 * Makes the system call for the rest of one that a stop has cut short (utils/record/target/transfers.h).
 * arch/aarch64/remote.c has pointed x19 at a signal's frame, with the call's data below it, and x20
 * at the restorer. So this returns with every register as it was, and unwinds as a handler does.
 */
#include <sys/syscall.h>

#include "record.inc"

#define SAVED_X0 312

FUNCTION machine_finish_transfer
	.cfi_def_cfa x19, 0
	.cfi_register x30, x20
	svc 0
	ldr x1, [x19, #SAVED_X0]
	bic x0, x0, x0, asr #63 /* an error adds nothing */
	add x1, x1, x0
	str x1, [x19, #SAVED_X0]
	mov sp, x19
	b 1f
END machine_finish_transfer
	/* Unwinders know these two by sight, if no rule covers the word before. */
	.org machine_finish_transfer + 0x20
1:	mov x8, #SYS_rt_sigreturn
	svc 0
