/* Functions whose ways out are hard to find or to hook, for prologues.c. */
#include "prologues.inc"

	.arch armv8.3-a

#define RET_AS_DATA 0xd65f03c0

.macro BEGIN name
FUNCTION \name
	.cfi_startproc
.endm

.macro FINISH name
	.cfi_endproc
END \name
.endm

/* Code that no hook enters. */
.macro UNHOOKED name
	.type \name, %function
\name:
	.cfi_startproc
	.cfi_undefined x30
.endm

.macro CHECKS_AS_IT_RETURNS key
BEGIN returns_with_key_\key
	.ifc \key, b
	.cfi_b_key_frame
	.endif
	paci\key\()sp
	.cfi_negate_ra_state
	add x0, x0, #1
	reta\key
FINISH returns_with_key_\key
.endm

	CHECKS_AS_IT_RETURNS a
	CHECKS_AS_IT_RETURNS b

BEGIN returns_by_a_jump
	add x0, x0, #2
	br x30
FINISH returns_by_a_jump

BEGIN returns_through_x9
	mov x9, x30
	ret x9
FINISH returns_through_x9

BEGIN may_leave_for_a_cold_part
	add x0, x0, #3
	tbz x0, #0, .Lcold
.Lwarm_again:
	ret
FINISH may_leave_for_a_cold_part

UNHOOKED cold_part
.Lcold:
	tbz x0, #1, .Lwarm_again
	lsl x0, x0, #1
	ret
FINISH cold_part

BEGIN runs_into_the_next
	add x0, x0, #4
FINISH runs_into_the_next
	nop

UNHOOKED the_next
	add x0, x0, #5
	ret
FINISH the_next

BEGIN jumps_through_a_pointer
	adr x1, the_next
	br x1
FINISH jumps_through_a_pointer

BEGIN may_jump_to_a_library
	subs x0, x0, #4
	b.pl 1f
	b labs
1:	ret
FINISH may_jump_to_a_library

/* Nothing tells where that code ends, so this exit alone has to be estimated. */
BEGIN may_leave_for_unknown_code
	tbz x0, #0, 1f
	ret
FINISH may_leave_for_unknown_code
1:	add x0, x0, #8
	ret

BEGIN switches_by_a_table
	and x1, x0, #1
	adrp x2, .Ltable
	add x2, x2, #:lo12:.Ltable
	ldrb w2, [x2, w1, uxtw]
	adr x3, 1f
	add x2, x3, w2, sxtb #2
	br x2
1:	ret
2:	add x0, x0, #6
	ret
	.pushsection .rodata
.Ltable:
	.byte 0, (2b - 1b) / 4
	.popsection
FINISH switches_by_a_table

/* The flags and the scratch registers live on across the jump. */
BEGIN goes_to_a_computed_label
	adr x9, 1f
	mov x10, #7
	cmp x0, #3
	br x9
1:	csel x0, x0, x10, hi
	ret
FINISH goes_to_a_computed_label

BEGIN holds_a_literal
	nop
	ldr w0, 1f
	ret
1:	.word RET_AS_DATA
FINISH holds_a_literal

BEGIN holds_a_table
	adr x1, 1f
	and x0, x0, #1
	ldr w0, [x1, x0, lsl #2]
	ret
1:	.word RET_AS_DATA, 0x17fffffb /* and a branch to the function's start */
FINISH holds_a_table

BEGIN holds_data_after_a_last_call
	stp x29, x30, [sp, #-16]!
	.cfi_adjust_cfa_offset 16
	adrp x1, 2f
	cbz x0, 1f
	ldr w0, [x1, #:lo12:2f]
	ldp x29, x30, [sp], #16
	ret
1:	bl abort
2:	.word RET_AS_DATA
FINISH holds_data_after_a_last_call

END_OF_LIST
