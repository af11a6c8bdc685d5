/* The assembly that every hook shares: finding a link, and writing a cell to the thread's ring. */
#include "libmcount/layout.h"
#include "machine.h"

#define RSEQ_SIGNATURE 0x53053053
#define PREFETCH_DISTANCE 1024

.macro FUNCTION name, visibility=hidden
	.globl \name
	.ifc \visibility, hidden
	.hidden \name
	.endif
	.type \name, @function
	.p2align 6
\name:
	.cfi_startproc
.endm

.macro END name
	.cfi_endproc
	.size \name, . - \name
.endm

.macro SAVE registers:vararg
	.irp register, \registers
	push %\register
	.cfi_adjust_cfa_offset 8
	.endr
.endm

.macro RESTORE registers:vararg
	.irp register, \registers
	pop %\register
	.cfi_adjust_cfa_offset -8
	.endr
.endm

/* Calls a C function on an aligned stack, keeping rsi and r8 to r11. */
.macro CALL_C function
	SAVE rsi, r8, r9, r10, r11, rbp
	.cfi_rel_offset rbp, 0
	mov %rsp, %rbp
	.cfi_def_cfa_register rbp
	and $-16, %rsp
	call \function
	mov %rbp, %rsp
	.cfi_def_cfa_register rsp
	RESTORE rbp
	.cfi_restore rbp
	RESTORE r11, r10, r9, r8, rsi
.endm

/*
 * The code from here to `end` is a restartable sequence: if a signal or another thread comes
 * between, the kernel goes to `abort` instead of on. Clobbers rax and rdx.
 */
.macro ARM_SEQUENCE end, abort
	.pushsection .data.rel.ro, "aw"
	.p2align 5
.Ldescriptor\@:
	.long 0, 0
	.quad .Lstart\@, \end - .Lstart\@, \abort
	.popsection
	mov rseq_cs_offset(%rip), %rdx
	lea .Ldescriptor\@(%rip), %rax
	mov %rax, %fs:(%rdx)
.Lstart\@:
.endm

.macro ABORT_TO abort, retry
	.long RSEQ_SIGNATURE
\abort:
	jmp \retry
.endm

.macro FIND_THREAD register
	mov this_thread@gottpoff(%rip), \register
.endm

/*
 * Replaces the thread in rdi with its ring, if its generation is the one at `generation`. Clobbers
 * rax.
 */
.macro FIND_RING generation, missing
	mov %fs:THREAD_GENERATION(%rdi), %eax
	cmp tables+\generation(%rip), %eax
	jne \missing
	mov %fs:THREAD_RING(%rdi), %rdi
.endm

/* The last store commits. x86 keeps stores in order, so the recorder sees the cell before it. */
.macro WRITE_CELL time, full
	mov RING_HEAD(%rdi), %edx
	cmp RING_LIMIT(%rdi), %edx
	jae \full
	mov \time, (%rdi,%rdx)
	mov %ecx, 8(%rdi,%rdx)
	mov %esi, 12(%rdi,%rdx)
	/* The recorder's core has these lines. Waiting for them at the store costs 20 ns a call. */
	prefetchw PREFETCH_DISTANCE(%rdi,%rdx)
	add $RING_CELL_SIZE, %edx
	mov %edx, RING_HEAD(%rdi)
.endm

/* Tells the thread in rdi that its next guess is `guess` bytes past the code in ecx. Clobbers rax. */
.macro NOTE_GUESS guess
	lea \guess(%rcx), %eax
	mov %eax, %fs:THREAD_NEXT_GUESS(%rdi)
.endm

/* Starts to load the link that is guessed there, with the tables in `tables`. */
.macro PREFETCH_GUESS guess, tables
	mov TABLES_LINKS+\guess(\tables,%rcx), %edx
	prefetcht0 TABLES_LINKS(\tables,%rdx)
.endm

/*
 * Records the code in ecx with the slot in rsi. Clobbers rax, rdx and rdi. COMMIT_SLOWLY with the
 * same name has to follow somewhere out of the way, with the same stack.
 */
.macro COMMIT name, guess
.L\name\()_retry:
	FIND_THREAD %rdi
	NOTE_GUESS \guess
	ARM_SEQUENCE .L\name\()_done, .L\name\()_abort
	FIND_RING TABLES_CYCLE_GENERATION, .L\name\()_other
	rdtsc
	shl $32, %rdx
	or %rdx, %rax
	WRITE_CELL %rax, .L\name\()_other
.L\name\()_done:
.endm

.macro COMMIT_SLOWLY name
	ABORT_TO .L\name\()_abort, .L\name\()_retry
.L\name\()_other:
	call commit_with_any_clock
	jmp .L\name\()_done
.endm

/* Goes to `other` unless the link in ecx is for the site in rax and the return address in rdx. */
.macro CHECK_LINK other
	cmp %rax, TABLES_LINKS+LINK_SITE(%rdi,%rcx)
	jne \other
	cmp %rdx, TABLES_LINKS+LINK_RETURN_ADDRESS(%rdi,%rcx)
	jne \other
.endm

/*
 * Records an event for the site in rax, the return address in rdx and the slot in rsi, and leaves
 * the link's code in ecx. Clobbers rax, rdx and rdi. RECORD_SLOWLY has to follow likewise.
 */
.macro RECORD name, type=RING_ENTER, after=LINK_AFTER_ENTRY
	FIND_THREAD %rcx
	mov %fs:THREAD_NEXT_GUESS(%rcx), %ecx
	lea tables(%rip), %rdi
	/* The mask first, or a guess could predate its clearing. Link 0 begins with a zero. */
	and TABLES_GUESS_MASK(%rdi), %ecx
	mov TABLES_LINKS(%rdi,%rcx), %ecx
	CHECK_LINK .L\name\()_hash
.L\name\()_found:
	PREFETCH_GUESS \after, %rdi
	.if \type
	add $\type, %ecx
	.endif
	COMMIT \name, \after-\type
.endm

/* Makes the link in ecx the thread's guess if it had none. Clobbers rax. */
.macro LEARN_GUESS learnt
	FIND_THREAD %rax
	mov %fs:THREAD_NEXT_GUESS(%rax), %eax
	cmpl $0, TABLES_LINKS(%rdi,%rax)
	jne \learnt
	cmpl $0, TABLES_GUESS_MASK(%rdi)
	je \learnt
	mov %ecx, TABLES_LINKS(%rdi,%rax)
.endm

/* Goes to `unrecorded`, with rax as it was, if there is no link to be had. */
.macro RECORD_SLOWLY name, hook, unrecorded, after=LINK_AFTER_ENTRY
	COMMIT_SLOWLY \name
.L\name\()_hash:
	lea (%rdx,%rax,8), %ecx
	imul $BUCKET_MULTIPLIER, %ecx, %ecx
	shr $32 - BUCKET_BITS, %ecx
	mov TABLES_BUCKETS(%rdi,%rcx,4), %ecx
.L\name\()_compare:
	CHECK_LINK .L\name\()_next
	LEARN_GUESS .L\name\()_found
	jmp .L\name\()_found
.L\name\()_next:
	mov TABLES_LINKS+LINK_NEXT(%rdi,%rcx), %ecx
	test %ecx, %ecx
	jnz .L\name\()_compare
	mov $\hook, %ecx
	call record_with_new_link
	test %ecx, %ecx
	jz \unrecorded
	lea tables(%rip), %rdi
	LEARN_GUESS 1f
1:	FIND_THREAD %rdi
	NOTE_GUESS \after
	jmp .L\name\()_done
.endm

	.section .note.GNU-stack, "", @progbits
	.text
