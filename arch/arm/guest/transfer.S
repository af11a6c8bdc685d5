/*
 * Makes the system call for the rest of one that a stop has cut short (utils/record/target/transfers.h).
 * arch/arm/remote.c has pointed r8 at a signal's frame, with the call's data below it. So this
 * returns with every register as it was.
 */
#include <sys/syscall.h>

#include "record.inc"

#define CONTROL_SIZE 20 /* in struct msghdr */
#define MESSAGE_FLAGS 24

/* r0 lies 160 bytes into the frame. */
FUNCTION machine_finish_transfer, hidden, ".save {r0-r15}", ".pad #160", ".movsp r8"
	svc 0
	ldr r2, [r8, #160 + 7*4]
	sub r2, r2, #256
	cmp r2, #SYS_recvmsg - 256
	bne 1f
	cmp r0, #0
	ble 1f
	ldr r2, [r8, #160 + 4]
	ldr r3, [r1, #CONTROL_SIZE]
	str r3, [r2, #CONTROL_SIZE]
	ldr r3, [r1, #MESSAGE_FLAGS]
	str r3, [r2, #MESSAGE_FLAGS]
1:	ldr r1, [r8, #160]
	cmp r1, #0
	bicne r0, r0, r0, asr #31 /* an error adds nothing */
	add r1, r1, r0
	str r1, [r8, #160]
	mov sp, r8
	mov r7, #SYS_rt_sigreturn
	svc 0
END machine_finish_transfer
