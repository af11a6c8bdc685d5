/* Moves every register from or to a struct registers, through x30. */
.macro MOVE_ALL opcode, struct
	adrp x30, \struct
	add x30, x30, #:lo12:\struct
	.ifc \opcode, ldr
	ldr x0, [x30, #512 + 30 * 8]
	msr nzcv, x0
	.endif
	.irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
	\opcode q\n, [x30, #16 * \n]
	.if \n < 30
	\opcode x\n, [x30, #512 + 8 * \n]
	.endif
	.endr
	.ifc \opcode, str
	mrs x0, nzcv
	str x0, [x30, #512 + 30 * 8]
	.endif
.endm

.macro PAIR name, hook
	.type \name, %function
\name:
	stp x29, x30, [sp, #-16]!
	MOVE_ALL str, received
	\hook
	MOVE_ALL ldr, returned
	ldr x30, [sp, #8]
	add sp, sp, #16
	ret
	.size \name, . - \name

	.globl call_\name
	.type call_\name, %function
call_\name:
	str x30, [sp, #-16]!
	MOVE_ALL str, callers
	MOVE_ALL ldr, passed
	bl \name
	MOVE_ALL str, got_back
	MOVE_ALL ldr, callers
	ldr x30, [sp], #16
	ret
	.size call_\name, . - call_\name
.endm

	.text
	PAIR plain, nop
	PAIR profiled, "bl _mcount"

	.comm callers, 768, 16
	.section .note.GNU-stack, "", %progbits
