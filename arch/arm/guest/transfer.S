/*
 * Makes the system call for the rest of one that a stop has cut short (utils/record/target/transfers.h).
 * arch/arm/remote.c has pointed r8 at a signal's frame, with the call's data below it. So this
 * returns with every register as it was.
 */
#include <sys/syscall.h>

#include "record.inc"

/* r0 lies 160 bytes into the frame. */
FUNCTION machine_finish_transfer, hidden, ".save {r0-r15}", ".pad #160", ".movsp r8"
	svc 0
	ldr r1, [r8, #160]
	bic r0, r0, r0, asr #31 /* an error adds nothing */
	add r1, r1, r0
	str r1, [r8, #160]
	mov sp, r8
	mov r7, #SYS_rt_sigreturn
	svc 0
END machine_finish_transfer
