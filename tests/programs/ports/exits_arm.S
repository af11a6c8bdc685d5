/* Functions, in ARM or Thumb, whose exits are hard to find or have little room. */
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

/* It has no symbol, so it is never hooked. */
	.p2align 2
.Lnameless:
	adds r0, #3
	bx lr

HELPER helper
.Lhelper:
	add r0, r0, r0, lsl #2
	bx lr
END helper

	.p2align 2
FUNCTION returns_after_a_call
	push {r3, lr}
	bl helper
	pop {r3, pc}
END returns_after_a_call

FUNCTION returns_at_a_branch_target
	push {r4, lr}
	movs r4, r0
	adds r4, #1
	adds r4, #1
	cmp r0, #3
	bls 1f
	adds r0, r4
1:	pop {r4, pc}
END returns_at_a_branch_target

FUNCTION returns_twice_alike
	push {r4, lr}
	movs r4, r0
	cmp r0, #3
	bls 1f
	bl helper
	pop {r4, pc}
1:	adds r0, #2
	bl helper
	pop {r4, pc}
END returns_twice_alike

FUNCTION returns_conditionally
	adds r0, #1
	cmp r0, #2
	it eq
	bxeq lr
	push {r4, r8, lr}
	cmp r0, #3
	itt eq
	addeq r0, #40
	popeq {r4, r8, pc}
	pop {r4, r8, lr}
	push {r4, lr}
	cmp r0, #4
	itet eq
	addeq r0, #50
	addne r0, #1
	popeq {r4, pc}
	cmp r0, #6
	pop {r4, pc}
END returns_conditionally

FUNCTION returns_in_every_way
	cmp r0, #2
	bhi 1f
	movs r0, #9
	mov pc, lr
1:	cmp r0, #4
	bhi 2f
	str lr, [sp, #-8]!
	bl helper
	ldr pc, [sp], #8
2:	cmp r0, #5
	bhi 3f
	push {r8, lr}
	pop {r8, pc}
3:	push {r3, lr}
	bl helper
	add sp, #4
	ldr pc, [sp], #4
END returns_in_every_way

FUNCTION returns_after_a_literal
	adds r0, #1
	adds r0, #1
	ldr r0, 1f
	bx lr
	.p2align 2
1:	.long 77
END returns_after_a_literal

/* The constants read as returns in either set, and have to stay as they are. */
FUNCTION has_constants_after_a_call
	push {r4, lr}
	cmp r0, #100
	bhi 1f
	bl helper
	b 4f
1:	bl abort
	.p2align 2
2:	.long 0xbd10bd10
3:	.long 0xe8bd8010
4:	ldr r1, 2b
	ldr r2, 3b
	adds r0, r1
	adds r0, r2
	pop {r4, pc}
END has_constants_after_a_call

FUNCTION switches
	push {r4, lr}
	cmp r0, #3
#ifdef __thumb__
	bhi 4f
	tbb [pc, r0]
0:	.byte (1f - 0b) / 2, (1f - 0b) / 2, (2f - 0b) / 2, (3f - 0b) / 2
#else
	addls pc, pc, r0, lsl #2
	b 4f
	b 1f
	b 1f
	b 2f
	b 3f
#endif
1:	adds r0, #10
2:	pop {r4, pc}
3:	adds r0, #20
	pop {r4, pc}
4:	movs r0, #0
	pop {r4, pc}
END switches

FUNCTION switches_by_words
	adds r1, r0, #0
	and r1, r0, #1
	adr r2, 0f
	ldr r1, [r2, r1, lsl #2]
	add r2, r1
	bx r2
	.p2align 2
0:	.long 1f + THUMB_BIT - 0b, 2f + THUMB_BIT - 0b
1:	adds r0, #10
2:	bx lr
END switches_by_words

/* As gcc's computed goto, whose labels have no Thumb bit. */
FUNCTION goes_to_a_label
	push {r4, lr}
	and r1, r0, #1
	ldr r2, 3f
0:	add r2, pc
	ldr r1, [r2, r1, lsl #2]
	orr r1, r1, #THUMB_BIT
	bx r1
1:	adds r0, #10
2:	pop {r4, pc}
	.p2align 2
3:	.long 4f - (0b + PC_AHEAD)
END goes_to_a_label
	.pushsection .data.rel.ro.labels, "aw"
4:	.long 1b, 2b
	.popsection

FUNCTION jumps_to_nameless_code
	adds r0, #1
	cmp r0, #4
	bhi .Lnameless
	adds r0, #7
	b .Lnameless
END jumps_to_nameless_code

FUNCTION jumps_through_a_register
	push {r4, lr}
	ldr r4, 2f
1:	add r4, pc
	mov r1, r4
	pop {r4, lr}
	bx r1
	.p2align 2
2:	.long .Lhelper + THUMB_BIT - (1b + PC_AHEAD)
END jumps_through_a_register

FUNCTION jumps_to_a_library
	rsbs r0, r0, #0
	subs r0, #1
	b labs
END jumps_to_a_library

FUNCTION runs_on
	adds r0, #1
	adds r0, #1
END runs_on
	adds r0, #5
	bx lr

END_OF_LIST
