/* The assembly that every hook shares: writing an event to the thread's ring. */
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

/* Calls a C function on an aligned stack, keeping r8 to r11. */
.macro CALL_C function
	SAVE r8, r9, r10, r11, rbp
	.cfi_rel_offset rbp, 0
	mov %rsp, %rbp
	.cfi_def_cfa_register rbp
	and $-16, %rsp
	call \function
	mov %rbp, %rsp
	.cfi_def_cfa_register rsp
	RESTORE rbp
	.cfi_restore rbp
	RESTORE r11, r10, r9, r8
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

/* Replaces the thread in rcx with its ring, if it has caught up with that generation. Clobbers rax. */
.macro FIND_RING generation, missing
	mov %fs:THREAD_GENERATION(%rcx), %eax
	add generations+\generation(%rip), %eax
	jnc \missing
	mov %fs:THREAD_RING(%rcx), %rcx
.endm

/* A head with deferred entries lies past the limit, unless the file says that it expects those. */
.macro FIND_CELL full, expects_deferred=.Lexpects_deferred
	mov RING_HEAD(%rcx), %edi
	.if \expects_deferred
	and $RING_DEFERRED_UNIT - 1, %edi
	.endif
	cmp RING_LIMIT(%rcx), %edi
	jae \full
.endm

/* The store commits. x86 keeps stores in order, so the recorder sees the cells before it. */
.macro COMMIT_CELLS count, expects_deferred=.Lexpects_deferred
	.if \expects_deferred
	add $\count * RING_CELL_SIZE, %edi
	mov %edi, RING_HEAD(%rcx)
	.else
	addl $\count * RING_CELL_SIZE, RING_HEAD(%rcx)
	.endif
.endm

	.set .Lexpects_deferred, 0

/* What every hook saves, and RECORD clobbers. */
#define SCRATCH_SIZE 32

.macro SAVE_SCRATCH
	SAVE rax, rdx, rcx, rdi
.endm

.macro RESTORE_SCRATCH
	RESTORE rdi, rcx, rdx, rax
.endm

/* Where these are once the scratch registers are saved. */
#define SAVED_RAX 24(%rsp)
#define SAVED_RDI (%rsp)
#define ON_STACK(word) SCRATCH_SIZE+8*word(%rsp)
#define QUOTED(text...) #text
#define WORD(way, operand) QUOTED(way operand)

.macro RESTORE_FLAGS
	RESTORE rax
	add $0x7f, %al
	sahf
.endm

/* Ways to get a word of an event, for RECORD. */
.macro ADDRESS_OF operand, register
	lea \operand, \register
.endm

.macro VALUE_OF operand, register
	mov \operand, \register
.endm

.macro BEHIND operand, register
	mov \operand, \register
	mov (\register), \register
.endm

/*
 * Records an event, and goes on after itself. The last three are each one of the ways above with
 * its operand, in quotes; an event with no `return_address` has no body. RECORD_SLOWLY with the
 * same arguments has to follow somewhere out of the way, with the same stack.
 *
 * The watermark is the stack pointer in here. An entry has one more word on the stack than the
 * exit at its slot, so an entry leaves it below that exit, and an exit leaves it level.
 */
.macro RECORD name, type, slot, site, return_address
.L\name\()_retry:
	ARM_SEQUENCE .L\name\()_done, .L\name\()_abort
	FIND_THREAD %rcx
	.if \type < RING_PAIRED_ENTER
	mov %rsp, %fs:THREAD_WATERMARK(%rcx)
	.endif
	FIND_RING GENERATIONS_CYCLES, .L\name\()_other
	FIND_CELL .L\name\()_other
	rdtsc
	mov %eax, (%rcx,%rdi)
	mov %edx, 4(%rcx,%rdi)
	\slot, %rax
	mov %eax, 12(%rcx,%rdi)
	.ifb \return_address
	movl $\type, 8(%rcx,%rdi)
	COMMIT_CELLS 1
	.else
	movl $\type + RING_CODE_UNIT, 8(%rcx,%rdi)
	.ifnb \site
	\site, %rax
	mov %rax, 16(%rcx,%rdi)
	.endif
	\return_address, %rax
	mov %rax, 24(%rcx,%rdi)
	/* The recorder's core has these lines. Waiting for them at the store costs 20 ns a call. */
	prefetchw PREFETCH_DISTANCE(%rcx,%rdi)
	COMMIT_CELLS 2
	.endif
.L\name\()_done:
.endm

.macro RECORD_SLOWLY name, type, slot, site, return_address
	ABORT_TO .L\name\()_abort, .L\name\()_retry
.L\name\()_other:
	.ifb \return_address
	mov $\type, %edi
	.else
	mov $\type + RING_CODE_UNIT, %edi
	\return_address, %rcx
	.endif
	.ifnb \site
	\site, %rdx
	.endif
	\slot, %rax
	call record_with_any_clock
	jmp .L\name\()_done
.endm

/* A whole hook, from where it has saved the scratch registers. `finish` comes before its return. */
.macro RECORD_AND_RETURN name, type, slot, site, return_address, finish
	RECORD \name, \type, "\slot", "\site", "\return_address"
	.cfi_remember_state
	\finish
	RESTORE_SCRATCH
	ret
	.cfi_restore_state
	RECORD_SLOWLY \name, \type, "\slot", "\site", "\return_address"
.endm

/*
 * Returns unless a watched exit is to be recorded: see libmcount/thread_state.h. The distance is taken as
 * if the scratch registers were saved.
 */
.macro RETURN_IF_UNAWAITED
	SAVE rax
	FIND_THREAD %rax
	mov %fs:THREAD_WATERMARK(%rax), %rax
	test %rax, %rax
	jz 1f
	add $SCRATCH_SIZE - 8, %rax
	sub %rsp, %rax
	cmp $WATERMARK_REACH, %rax
	jae 2f
1:	.cfi_remember_state
	RESTORE rax
	ret
	.cfi_restore_state
2:	RESTORE rax
.endm

	.section .note.GNU-stack, "", @progbits
	.text
