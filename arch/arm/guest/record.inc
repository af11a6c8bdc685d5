/*
 * The assembly that every hook shares: finding a link, and writing a cell to the thread's ring.
 *
 * Every hook starts with SAVE_ALL, whose last word is the event's slot: the word under the stack
 * pointer of the call, as if the call had pushed its return address. The macros take the site in r10
 * and the return address in lr, and keep the link's code in r8. They spare only r10 and r11.
 */
#include "libmcount/layout.h"
#include "machine.h"

#define ALL_SIZE 56
#define SLOT_OFFSET (ALL_SIZE - 4)

/* The trampolines have no unwind entry but `cantunwind`, which the linker gives them. */
.macro FUNCTION name, visibility=hidden
	.globl \name
	.ifc \visibility, hidden
	.hidden \name
	.endif
	.type \name, %function
	.p2align 2
\name:
.endm

.macro END name
	.size \name, . - \name
.endm

.macro SAVE_ALL
	push {r0-r12, lr}
.endm

/* Puts `tables` in r7, for the COMMIT of the same name. */
.macro FIND_TABLES name
	ldr r7, .L\name\()_tables
.L\name\()_tables_base:
	add r7, pc, r7
.endm

/*
 * Writes a pair of registers at ip, if the flags say `eq` and the head of the ring in r5 is still r6.
 * Leaves `eq` if it did.
 */
.macro STORE_IF_UNDISTURBED low, high
	ldrexd r2, r3, [ip]
	ldr r2, [r5, #RING_HEAD]
	cmpeq r2, r6
	strexdeq r2, \low, \high, [ip]
	cmpeq r2, #0
.endm

/*
 * Records the code in r8, with `tables` in r7. COMMIT_SLOWLY with the same name has to follow
 * somewhere out of the way, with the same stack.
 *
 * A signal handler may record events at any point in here. Taking a signal clears the exclusive
 * monitor, so each store takes effect only if the head has not moved since it was first read. On
 * failure nothing is published, and hook_send() does the work with signals blocked.
 */
.macro COMMIT name
	mrc p15, 0, r0, c13, c0, 3 /* the thread pointer */
	ldr r1, .L\name\()_thread
.L\name\()_thread_base:
	ldr r1, [pc, r1]
	ldrd r4, r5, [r0, r1] /* this_thread's generation and ring */
	ldm r5, {r6, ip} /* the ring's head and limit */
	add r9, sp, #SLOT_OFFSET
	cmp r6, ip
	bhs .L\name\()_send
	bl clock_read
	ldr r2, [r7, #TABLES_GENERATION]
	cmp r2, r4
	add ip, r5, r6
	STORE_IF_UNDISTURBED r0, r1
	add ip, ip, #8
	STORE_IF_UNDISTURBED r8, r9
	add r4, r6, #RING_CELL_SIZE
	/* Paired with the recorder's acquire of the head: it then sees the cell too. */
	dmb ishst
	ldrex r2, [r5]
	cmpeq r2, r6
	strexeq r2, r4, [r5]
	cmpeq r2, #0
	bne .L\name\()_send
.L\name\()_done:
.endm

.macro COMMIT_SLOWLY name
.L\name\()_send:
	mov r0, r8
	mov r1, r9
	bl hook_send
	clrex /* qemu leaves the monitor open across a signal, if this is in its handler */
	b .L\name\()_done
.L\name\()_tables:
	.long tables - (.L\name\()_tables_base + 8)
.L\name\()_thread:
	.long this_thread(gottpoff) + (. - .L\name\()_thread_base - 8)
.endm

/* Records an event, and leaves the link's code in r8. RECORD_SLOWLY has to follow likewise. */
.macro RECORD name, type=RING_ENTER
	FIND_TABLES \name
	ldr r1, .L\name\()_multiplier
	add r0, lr, r10, lsl #3
	mul r0, r0, r1
	lsr r0, r0, #32 - BUCKET_BITS
	add r1, r7, #TABLES_BUCKETS
	ldr r8, [r1, r0, lsl #2]
	add r1, r7, #TABLES_LINKS
.L\name\()_compare:
	/* No barrier: the link's address depends on the bucket, so it is read after that. */
	ldrd r2, r3, [r1, r8] /* its site and return address */
	cmp r2, r10
	cmpeq r3, lr
	bne .L\name\()_next
	.if \type
	add r8, r8, #\type
	.endif
	COMMIT \name
.endm

/* Goes to `unrecorded` if there is no link to be had. */
.macro RECORD_SLOWLY name, hook, unrecorded
	COMMIT_SLOWLY \name
.L\name\()_multiplier:
	.long BUCKET_MULTIPLIER
.L\name\()_next:
	add r2, r1, r8
	ldr r8, [r2, #LINK_NEXT]
	cmp r8, #0
	bne .L\name\()_compare
	mov r0, r10
	add r1, sp, #SLOT_OFFSET
	mov r2, lr
	mov r3, #\hook
	bl hook_new_link
	clrex
	movs r8, r0
	bne .L\name\()_done
	b \unrecorded
.endm

	.section .note.GNU-stack, "", %progbits
	.text
	.syntax unified
	.arm
