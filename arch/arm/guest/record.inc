/*
 * The assembly that every hook shares: writing an event to the thread's ring.
 *
 * Every hook runs with r0 to r12 pushed, and above them the return address. That word is the
 * event's slot: the one under the stack pointer of the call, as if the call had pushed it.
 */
#include "libmcount/layout.h"
#include "machine.h"

#define ALL_SIZE 56
#define SLOT_OFFSET (ALL_SIZE - 4)
#define ALL_SAVED ".save {r0-r12, lr}"

/*
 * Unwinders take an interrupted pc for a return address, and look up the instruction before it. So
 * an instruction's unwind entry has to tell of the stack after it. `frame` is a list of directives.
 */
.macro FIRST_RULE frame:vararg
	.fnstart
	.irp directive, \frame
	\directive
	.endr
.endm

.macro AFTER_NEXT frame:vararg
	.fnend
	FIRST_RULE \frame
.endm

.macro FUNCTION name, visibility=hidden, frame:vararg
	.globl \name
	.ifc \visibility, hidden
	.hidden \name
	.endif
	.type \name, %function
	.p2align 2
	FIRST_RULE \frame
	nop
\name:
.endm

/* One that a shim jumps to. */
.macro HOOK name
FUNCTION \name, hidden, ALL_SAVED
.endm

.macro END name
	.fnend
	.size \name, . - \name
.endm

/* Puts the thread pointer in r0, and the offset of this_thread in r1. */
.macro FIND_THREAD
	mrc p15, 0, r0, c13, c0, 3
	ldr r1, .Lthread\@
.Lthread_base\@:
	ldr r1, [pc, r1]
	.subsection 1
.Lthread\@:
	.long this_thread(gottpoff) + (. - .Lthread_base\@ - 8)
	.subsection 0
.endm

/*
 * Adds `offset` to ip. Writes a pair of registers there, if the flags say `eq` and the head of the
 * ring in r5 is still r6. Leaves `eq` if it did.
 */
.macro STORE_IF_UNDISTURBED low, high, offset
	add ip, \offset
	ldrexd r2, r3, [ip]
	ldr r2, [r5, #RING_HEAD]
	cmpeq r2, r6
	strexdeq r2, \low, \high, [ip]
	cmpeq r2, #0
.endm

/* The second cell has no Thumb bits. r1 is 0. */
.macro STORE_ADDRESS register, offset
	bic r0, \register, #1
	STORE_IF_UNDISTURBED r0, r1, \offset
.endm

/* An entry leaves it below the exit at its slot, and an exit leaves it level. Follows FIND_THREAD. */
.macro SET_WATERMARK type
	add r0, r0, r1
	.if \type == RING_EXIT || \type == RING_WATCHED_EXIT
	str r9, [r0, #THREAD_WATERMARK]
	.elseif \type < RING_PAIRED_ENTER
	sub r1, r9, #4
	str r1, [r0, #THREAD_WATERMARK]
	.endif
.endm

/*
 * Records an event with the slot in r9, the site in r10 and the return address in r7, and spares
 * those and r11. RECORD_SLOWLY with the same arguments has to follow somewhere out of the way, with
 * the same stack.
 *
 * A signal handler may record events at any point in here. Taking a signal clears the exclusive
 * monitor, so each store takes effect only if the head has not moved since it was first read. On
 * failure nothing is published, and hook_send() does the work with signals blocked.
 */
.macro RECORD name, type
	FIND_THREAD
	SET_WATERMARK \type
	ldm r0, {r4, r5} /* this_thread's generation and ring */
	ldm r5, {r6, ip} /* the ring's head and limit */
	.if \type == RING_EXIT
	mov r8, #\type
	.else
	mov r8, #\type + RING_CODE_UNIT
	.endif
	cmp r6, ip
	bhs .L\name\()_send
	bl clock_read
	ldr r2, .L\name\()_generations
.L\name\()_generations_base:
	ldr r2, [pc, r2]
	cmp r2, r4
	STORE_IF_UNDISTURBED r0, r1, "r5, r6"
	STORE_IF_UNDISTURBED r8, r9, #8
	.if \type == RING_EXIT
	add r4, r6, #RING_CELL_SIZE
	.else
	mov r1, #0
	.if \type == RING_WATCHED_EXIT
	STORE_ADDRESS r7, #16
	.else
	STORE_ADDRESS r10, #8
	STORE_ADDRESS r7, #8
	.endif
	add r4, r6, #2 * RING_CELL_SIZE
	.endif
	/* Paired with the recorder's acquire of the head: it then sees the cells too. */
	dmb ishst
	ldrex r2, [r5]
	cmpeq r2, r6
	strexeq r2, r4, [r5]
	cmpeq r2, #0
	bne .L\name\()_send
.L\name\()_done:
.endm

.macro RECORD_SLOWLY name, type
.L\name\()_send:
	mov r0, r8
	mov r1, r9
	mov r2, r10
	mov r3, r7
	bl hook_send
	clrex /* qemu leaves the monitor open across a signal, if this is in its handler */
	FIND_THREAD /* the events of a handler have moved the watermark */
	SET_WATERMARK \type
	b .L\name\()_done
.L\name\()_generations:
	.long generations + GENERATIONS_CURRENT - (.L\name\()_generations_base + 8)
.endm

/* An exit's hook keeps the flags in r11 and lr in r10. */
.macro BEGIN_EXIT
	mrs r11, apsr
	mov r10, lr
	add r9, sp, #SLOT_OFFSET
.endm

.macro FINISH_EXIT
	mov lr, r10
	msr apsr_nzcvq, r11
	pop {r0-r12, pc}
.endm

/* Goes to `unawaited` unless a watched exit is to be recorded: see libmcount/thread_state.h. */
.macro CHECK_WATERMARK unawaited
	FIND_THREAD
	add r0, r0, r1
	ldr r0, [r0, #THREAD_WATERMARK]
	cmp r0, #0
	subne r0, r0, r9
	cmp r0, #WATERMARK_REACH
	blo \unawaited
.endm

	.section .note.GNU-stack, "", %progbits
	.text
	.syntax unified
	.arm
