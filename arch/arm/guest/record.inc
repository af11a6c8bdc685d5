/*
 * The assembly that every hook shares: writing an event to the thread's ring.
 *
 * Every hook runs with r0 to r12 pushed, and above them the return address. That word is the
 * event's slot: the one under the stack pointer of the call, as if the call had pushed it.
 *
 * A signal handler may record events at any point in a hook, so each hook is assembled in two ways.
 * One is a restartable sequence. The other serves where there are none, and only stores exclusively:
 * see `writer` in libmcount/thread_state.h.
 */
#include "libmcount/layout.h"
#include "machine.h"

#define ALL_SIZE 56
#define SLOT_OFFSET (ALL_SIZE - 4)
#define ALL_SAVED ".save {r0-r12, lr}"

#define RSEQ_SIGNATURE 0xe7f5def3
#define POSITION_BITS 20
#if RING_DEFERRED_UNIT != 1 << POSITION_BITS
#error "POSITION_BITS is out of date"
#endif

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

/*
 * `instruction` adds pc to the register, and so gets the place of `target` or what is there. For
 * this_thread, that is its offset from the thread pointer.
 */
.macro FROM_PC register, target, instruction:vararg
	ldr \register, .Ldistance\@
.Lbase\@:
	\instruction
	.subsection 1
.Ldistance\@:
	.ifc \target, this_thread
	.long this_thread(gottpoff) + (. - .Lbase\@ - 8)
	.else
	.long \target - (.Lbase\@ + 8)
	.endif
	.subsection 0
.endm

.macro LOAD register, variable
	FROM_PC \register, "\variable", ldr \register, [pc, \register]
.endm

/* Puts the thread pointer in r2, and this_thread in r4. */
.macro FIND_THREAD
	mrc p15, 0, r2, c13, c0, 3
	FROM_PC r4, this_thread, ldr r4, [pc, r4]
	add r4, r2, r4
.endm

/*
 * Assembles the macro `body` in both ways, and runs one after FIND_THREAD. The slot in r9 serves as
 * the writer. The body has one COMMIT, and may not run off its end. It may be started again, and may
 * write r2 to r6 and ip first.
 */
.macro IN_EITHER_WAY body, arguments:vararg
.Lretry\@:
	FIND_THREAD
	LOAD r3, rseq_cs_offset
	cmp r3, #0
	beq .Lexclusively\@
	.pushsection .data.rel.ro, "aw"
	.p2align 5
.Ldescriptor\@:
	.long 0, 0, .Lstart\@, 0, 99f - .Lstart\@, 0, .Labort\@, 0
	.popsection
	FROM_PC ip, .Ldescriptor\@, add ip, pc, ip
	str ip, [r2, r3]
.Lstart\@:
	.set .Lis_restartable, 1
	\body \arguments
	.inst RSEQ_SIGNATURE
.Labort\@:
	b .Lretry\@
.Lexclusively\@:
	str r9, [r4, #THREAD_WRITER]
	.set .Lis_restartable, 0
	\body \arguments
.endm

/* Puts the thread's ring in r5, its head in r6 and its limit in ip. */
.macro FIND_RING missing
	ldm r4, {r3, r5}
	LOAD r2, (generations + GENERATIONS_CURRENT)
	cmn r2, r3
	bcc \missing
	ldm r5, {r6, ip}
.endm

.macro POSITION_OF register, head
	ubfx \register, \head, #0, #POSITION_BITS
.endm

/*
 * Writes a pair of registers at ip, and moves that past them. Exclusive stores take effect only
 * while the flags say `eq`, and leave them so if they did.
 */
.macro WRITE_PAIR low, high
	.if .Lis_restartable
	strd \low, \high, [ip], #8
	.else
	ldrexd r2, r3, [ip]
	ldr r2, [r4, #THREAD_WRITER]
	cmpeq r2, r9
	strexdeq r2, \low, \high, [ip]
	cmpeq r2, #0
	add ip, ip, #8
	.endif
.endm

/* A call's cell has no Thumb bits. r1 is 0. */
.macro WRITE_ADDRESS register
	bic r0, \register, #1
	WRITE_PAIR r0, r1
.endm

/* Points ip at the cell at that position, for WRITE_PAIR. */
.macro BEGIN_CELLS position
	add ip, r5, \position
	.if !.Lis_restartable
	cmp ip, ip
	.endif
.endm

/*
 * Makes r6 the head of the ring. Exclusive stores may fail for ever, so `fail` may not retry. It has
 * to clear the monitor: qemu leaves that open across a signal, and this may be in the handler.
 */
.macro COMMIT fail
	.if .Lis_restartable
	str r6, [r5, #RING_HEAD]
99:
	.else
	ldrex r2, [r5]
	ldr r2, [r4, #THREAD_WRITER]
	cmpeq r2, r9
	strexeq r2, r6, [r5]
	cmpeq r2, #0
	bne \fail
	.endif
.endm

/* Commits the cells before ip. The recorder acquires the head, and then sees them too. */
.macro PUBLISH fail
	sub r6, ip, r5
	dmb ishst
	COMMIT \fail
.endm

/* An entry leaves it below the exit at its slot, and an exit leaves it level. */
.macro SET_WATERMARK type
	.if \type == RING_EXIT || \type == RING_WATCHED_EXIT
	str r9, [r4, #THREAD_WATERMARK]
	.elseif \type < RING_PAIRED_ENTER
	sub r2, r9, #4
	str r2, [r4, #THREAD_WATERMARK]
	.endif
.endm

/* The time is in r0 and r1, which a restartable sequence has to keep. */
.macro WRITE_EVENT fail, done, type
	SET_WATERMARK \type
	FIND_RING \fail
	POSITION_OF r6, r6
	cmp r6, ip
	bhs \fail
	BEGIN_CELLS r6
	.if .Lis_restartable
	stm ip!, {r0, r1, r8, r9}
	.if \type != RING_EXIT
	bic r2, r10, #1
	mov r3, #0
	bic r4, r7, #1
	mov r6, #0
	stm ip!, {r2, r3, r4, r6}
	.endif
	.else
	WRITE_PAIR r0, r1
	WRITE_PAIR r8, r9
	.if \type != RING_EXIT
	mov r1, #0
	WRITE_ADDRESS r10
	WRITE_ADDRESS r7
	.endif
	.endif
	PUBLISH \fail
	b \done
.endm

/*
 * Records an event with the slot in r9, the site in r10 and the return address in r7, and spares
 * those and r11. If it cannot, hook_send() does the work with signals blocked.
 */
.macro RECORD type
	bl clock_read
	.if \type == RING_EXIT
	mov r8, #\type
	.else
	mov r8, #WITH_CALL(\type)
	.endif
	IN_EITHER_WAY WRITE_EVENT, .Lsend\@, .Ldone\@, \type
.Lsend\@:
	mov r0, r8
	mov r1, r9
	mov r2, r10
	mov r3, r7
	bl hook_send
	clrex
	FIND_THREAD /* the events of a handler have moved the watermark */
	SET_WATERMARK \type
.Ldone\@:
.endm

/* `frame` is what the thunk has pushed. */
.macro RETURN_TO_THUNK frame:vararg
	msr apsr_nzcvq, r11
	AFTER_NEXT \frame
	pop {r0-r12}
	AFTER_NEXT \frame, ".save {r0-r12}"
	bx lr
.endm

#define DEPARTING ".save {lr}", ".pad #4"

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
	ldr r0, [r4, #THREAD_WATERMARK]
	cmp r0, #0
	subne r0, r0, r9
	cmp r0, #WATERMARK_REACH
	blo \unawaited
.endm

	.section .note.GNU-stack, "", %progbits
	.text
	.syntax unified
	.arm
