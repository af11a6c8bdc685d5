/*
 * The entry points of a throttled recording: see utils/protocol/counters.h. They are called as
 * those of hooks.S are, and do as those do for a call that is timed.
 */
#include "record.inc"
#include "utils/protocol/counters.h"

#define CALL_CELLS (2 * RING_CELL_SIZE)
#define ONE_DEFERRED (RING_DEFERRED_UNIT + CALL_CELLS) /* what it adds to the head */
#define LAST_SLOT (12 - CALL_CELLS) /* from the position */
#define LAST_SITE (16 - CALL_CELLS)
#define WAKING_TIMES (RING_SIZE / 2 + COUNTERS_SIZE) /* from half of a counter's offset in the ring */

	.set .Lexpects_deferred, 1

	.section .rodata
	.p2align 3
multiplier:
	.quad COUNTER_MULTIPLIER
	.text

/*
 * Counts the call and returns, or else goes on after itself. A call is counted only where its exit
 * would not be recorded if it were watched, so no timed call is open at its slot.
 */
.macro COUNT_AND_RETURN name, slot, site, return_address
.L\name\()_retry:
	ARM_SEQUENCE .L\name\()_deferred, .L\name\()_abort
	FIND_THREAD %rcx
	\slot, %rdx
	mov %fs:THREAD_WATERMARK(%rcx), %rax
	sub %rdx, %rax
	add $SCRATCH_SIZE, %rax
	cmp $WATERMARK_REACH, %rax
	jae .L\name\()_timed
	FIND_RING GENERATIONS_CURRENT, .L\name\()_timed
	FIND_CELL .L\name\()_timed
	mov %edx, 12(%rcx,%rdi)
	\site, %rax
	mov %rax, 16(%rcx,%rdi)
	cmp RING_HEAD(%rcx), %edi
	je .L\name\()_hash
	sub LAST_SLOT(%rcx,%rdi), %edx
	cmp $-DEFERRED_TAIL_MARK, %edx
	jl .L\name\()_hash
	/* It is not inside the last deferred call, but may be its tail call. */
	test %edx, %edx
	jg .L\name\()_timed
	addl $DEFERRED_TAIL_MARK, 12(%rcx,%rdi)
	mov LAST_SITE(%rcx,%rdi), %rdx
	imul multiplier(%rip), %rdx
	add %rdx, %rax
.L\name\()_hash:
	imul multiplier(%rip), %rax
	\return_address, %rdx
	mov %rdx, 24(%rcx,%rdi)
	add RING_COUNTER_SALT(%rcx), %rdx
	add %rdx, %rax
	imul multiplier(%rip), %rax
	mov %rax, %rdx
	shr $COUNTER_HOME_SHIFT, %rdx
	and RING_COUNTER_MASK(%rcx), %edx
	add RING_COUNTER_BASE(%rcx), %edx
.L\name\()_search:
	cmp (%rcx,%rdx), %rax
	je .L\name\()_found
	cmpq $0, (%rcx,%rdx)
	je .L\name\()_timed
	xor $COUNTER_ASLEEP, %rax
	cmp (%rcx,%rdx), %rax
	je .L\name\()_wake
	xor $COUNTER_ASLEEP, %rax
	add $COUNTER_SIZE, %edx
	jmp .L\name\()_search
.L\name\()_wake:
	cmpl $0, clock_kind(%rip) /* SESSION_CLOCK_CYCLES */
	je .L\name\()_note_time
	xorq $COUNTER_ASLEEP, (%rcx,%rdx)
	jmp .L\name\()_timed
.L\name\()_note_time:
	mov %edx, %edi
	shr %edi
	rdtsc
	mov %eax, WAKING_TIMES(%rcx,%rdi)
	mov %edx, WAKING_TIMES + 4(%rcx,%rdi)
	xorq $COUNTER_ASLEEP, (%rcx,%rdi,2)
	jmp .L\name\()_retry
.L\name\()_found:
	mov %rax, (%rcx,%rdi)
	movl $WITH_CALL(RING_DEFERRED), 8(%rcx,%rdi)
	addl $ONE_DEFERRED, RING_HEAD(%rcx)
.L\name\()_deferred:
	incq 8(%rcx,%rdx)
	.cfi_remember_state
	RESTORE_SCRATCH
	ret
	.cfi_restore_state
	ABORT_TO .L\name\()_abort, .L\name\()_retry
.L\name\()_timed:
.endm

FUNCTION throttled_enter_quickly
	SAVE_SCRATCH
	COUNT_AND_RETURN count_quickly, WORD(ADDRESS_OF, ON_STACK(1)), WORD(VALUE_OF, ON_STACK(0)), \
		WORD(VALUE_OF, ON_STACK(1))
	RECORD_AND_RETURN quickly, RING_ENTER, WORD(ADDRESS_OF, ON_STACK(1)), \
		WORD(VALUE_OF, ON_STACK(0)), WORD(VALUE_OF, ON_STACK(1))
END throttled_enter_quickly

/* The hook runs below the function's frame, where the watermark would keep its callees timed. */
.macro RAISE_WATERMARK slot:vararg
	\slot, %rax
	sub $SCRATCH_SIZE + 8, %rax
	FIND_THREAD %rcx
	mov %rax, %fs:THREAD_WATERMARK(%rcx)
.endm

FUNCTION throttled_enter
	SAVE_SCRATCH
	COUNT_AND_RETURN count, WORD(VALUE_OF, SAVED_RAX), WORD(VALUE_OF, ON_STACK(0)), \
		WORD(BEHIND, SAVED_RAX)
	RECORD_AND_RETURN enter, RING_ENTER, WORD(VALUE_OF, SAVED_RAX), \
		WORD(VALUE_OF, ON_STACK(0)), WORD(BEHIND, SAVED_RAX), \
		WORD(RAISE_WATERMARK VALUE_OF, SAVED_RAX)
END throttled_enter

FUNCTION throttled_enter_framed
	SAVE_SCRATCH
	COUNT_AND_RETURN count_framed, WORD(ADDRESS_OF, 8(%rbp)), WORD(VALUE_OF, ON_STACK(0)), \
		WORD(VALUE_OF, 8(%rbp))
	RECORD_AND_RETURN framed, RING_ENTER, WORD(ADDRESS_OF, 8(%rbp)), \
		WORD(VALUE_OF, ON_STACK(0)), WORD(VALUE_OF, 8(%rbp)), \
		WORD(RAISE_WATERMARK ADDRESS_OF, 8(%rbp))
END throttled_enter_framed

/* Leaves in edx how far the slot of the last deferred entry lies above the stack pointer. */
.macro FIND_DEFERRED none
	cmp $RING_DEFERRED_UNIT, %eax
	jb \none
	mov %eax, %edx
	and $RING_DEFERRED_UNIT - 1, %edx
	mov LAST_SLOT(%rcx,%rdx), %edx
	sub %esp, %edx
.endm

/* Takes back the deferred entries at its slot, or else goes on to `timed`. */
.macro THROTTLED_EXIT name, timed
FUNCTION \name
	SAVE rax, rdx, rcx
.L\name\()_retry:
	ARM_SEQUENCE .L\name\()_done, .L\name\()_abort
	FIND_THREAD %rcx
	FIND_RING GENERATIONS_CURRENT, .L\name\()_timed
	mov RING_HEAD(%rcx), %eax
.L\name\()_next:
	FIND_DEFERRED .L\name\()_timed
	sub $ONE_DEFERRED, %eax
	cmp $24 + DEFERRED_TAIL_MARK, %edx
	je .L\name\()_next
	cmp $24, %edx
	jne .L\name\()_timed
	mov %eax, RING_HEAD(%rcx)
.L\name\()_done:
	.cfi_remember_state
	RESTORE rcx, rdx, rax
	ret
	.cfi_restore_state
	ABORT_TO .L\name\()_abort, .L\name\()_retry
.L\name\()_timed:
	RESTORE rcx, rdx, rax
	jmp \timed
END \name
.endm

THROTTLED_EXIT throttled_exit, thunk_exit
THROTTLED_EXIT throttled_watched_exit, thunk_watched_exit
THROTTLED_EXIT throttled_capture_exit, thunk_capture_exit
THROTTLED_EXIT throttled_capture_watched_exit, thunk_capture_watched_exit

/* A counted call's departure is no event. Its slot lies beyond the target and the red zone. */
FUNCTION throttled_depart
	SAVE rax
	lahf
	seto %al
	SAVE rax, rdx, rcx
	FIND_THREAD %rcx
	FIND_RING GENERATIONS_CURRENT, .Ldeparts
	mov RING_HEAD(%rcx), %eax
	FIND_DEFERRED .Ldeparts
	sub $32 + 16 + 128, %edx
	cmp $DEFERRED_TAIL_MARK, %edx
	ja .Ldeparts
	.cfi_remember_state
	RESTORE rcx, rdx
	RESTORE_FLAGS
	RESTORE rax
	ret
	.cfi_restore_state
.Ldeparts:
	RESTORE rcx, rdx
	RESTORE_FLAGS
	RESTORE rax
	jmp thunk_depart
END throttled_depart
