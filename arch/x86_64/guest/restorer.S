/* Where the handlers of libmcount/signals/signals.c return to, with the stack at their ucontext_t. */
#include <sys/syscall.h>

#include "record.inc"

/* DW_OP_breg7 with the offset of that one of its registers, in two bytes. */
#define SAVED_AT(index) 0x77, (40 + 8 * index) & 0x7f | 0x80, (40 + 8 * index) >> 7
#define SAVED_RSP SAVED_AT(15)

	.cfi_startproc simple
	.cfi_signal_frame
	.cfi_escape 0x0f, 4, SAVED_RSP, 0x06 /* the CFA is the word there */
	.set .Lindex, 0
	.irp dwarf_number, 8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16
	.cfi_escape 0x10, \dwarf_number, 3, SAVED_AT(.Lindex)
	.set .Lindex, .Lindex + 1
	.endr
	nop /* unwinders look at the byte before a return address */
	.globl machine_restorer
	.hidden machine_restorer
machine_restorer:
	mov $SYS_rt_sigreturn, %rax
	syscall
	.cfi_endproc
