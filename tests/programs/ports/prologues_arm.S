/* Functions, in ARM or Thumb, whose first instructions are hard to move or are branched into. */
#include "prologues.inc"

	.syntax unified
#ifdef __thumb__
	.thumb
#define PC_AHEAD 4
#define THUMB_BIT 1
#else
#define PC_AHEAD 8
#define THUMB_BIT 0
#endif

	.p2align 2
FUNCTION only_returns
	bx lr
END only_returns
	.p2align 2

/* In Thumb this is two bytes, with the next function right behind. */
FUNCTION has_no_room
	bx lr
END has_no_room

FUNCTION loads_literal
	ldr r1, .Lseven
	adds r0, r1
	bx lr
END loads_literal

FUNCTION adds_pc
	ldr r3, 2f
1:	add r3, pc
	ldr r3, [r3]
	adds r0, r3
	bx lr
	.p2align 2
2:	.long .Lseven - (1b + PC_AHEAD)
END adds_pc

FUNCTION copies_pc
1:	mov r1, pc
	ldr r1, [r1, #.Lseven - (1b + PC_AHEAD)]
	adds r0, r1
	bx lr
END copies_pc

FUNCTION forms_address
	adr r0, .Lseven
	ldr r0, [r0]
	bx lr
END forms_address

	.p2align 3
.Lseven:
	.long 7, 0xfffffff7

FUNCTION forms_earlier_address
	adr r1, .Lseven
	ldr r0, [r1]
	bx lr
END forms_earlier_address

FUNCTION loads_earlier_halfword
	ldrsh r1, .Lseven + 4
	adds r0, r1
	bx lr
END loads_earlier_halfword

FUNCTION loads_pair
	ldrd r0, r1, .Lseven
	adds r0, r1
	bx lr
END loads_pair

FUNCTION loads_double
	vldr d0, .Lseven
	vmov r1, r2, d0
	adds r0, r2
	bx lr
END loads_double

FUNCTION starts_a_conditional_block
	cmp r0, #3
	itete gt
	addgt r0, r0, r0
	ldrle r0, .Lseven
	addgt r0, r0, r0
	bxle lr
	adds r0, #50
	bx lr
END starts_a_conditional_block

FUNCTION branches_on_flags
	cmp r0, #2
	bhi 1f
	movs r0, #100
1:	bx lr
END branches_on_flags

FUNCTION branches_on_zero
	lsrs r1, r0, #2
#ifdef __thumb__
	cbz r1, 1f
#else
	beq 1f
#endif
	movs r0, #100
1:	bx lr
END branches_on_zero

FUNCTION jumps_at_once
	b helper
END jumps_at_once

FUNCTION calls_early
	push {r3, lr}
	bl helper
	pop {r3, pc}
END calls_early

FUNCTION calls_the_other_set_early
	push {r3, lr}
	bl in_the_other_set
	pop {r3, pc}
END calls_the_other_set_early

FUNCTION passes_a_pointer
	ldr r1, 2f
1:	add r1, pc
	b calls_a_pointer_early
	.p2align 2
2:	.long .Lhelper + THUMB_BIT - (1b + PC_AHEAD)
END passes_a_pointer

HELPER calls_a_pointer_early
	push {r3, lr}
	blx r1
	pop {r3, pc}
END calls_a_pointer_early

FUNCTION loops_to_its_start
1:	subs r0, #3
	bpl 1b
	bx lr
END loops_to_its_start

FUNCTION loops_into_its_start
	movs r1, #0
1:	adds r1, #5
	cmp r1, #20
	beq 2f
	subs r0, #1
	bne 1b
2:	movs r0, r1
	bx lr
END loops_into_its_start

FUNCTION loops_around_a_call
	push {r4, lr}
1:	bl in_the_other_set
	cmp r0, #40
	blt 1b
	pop {r4, pc}
END loops_around_a_call

FUNCTION is_entered_by_another
	adds r0, #1
.Linside:
	adds r0, #2
	bx lr
END is_entered_by_another

FUNCTION enters_another
	adds r0, #10
	adds r0, #10
	b .Linside
END enters_another

FUNCTION measures_its_return_address
	push {r3, lr}
	bl gives_return_address
1:	mov r1, pc
	subs r0, r1
	pop {r3, pc}
END measures_its_return_address

HELPER gives_return_address
	mov r0, lr
	bx lr
END gives_return_address

HELPER helper
.Lhelper:
	add r0, r0, r0, lsl #2
	bx lr
END helper

	.p2align 2
#ifdef __thumb__
	.arm
#else
	.thumb
#endif
HELPER in_the_other_set
	adds r0, #11
	bx lr
END in_the_other_set

END_OF_LIST
