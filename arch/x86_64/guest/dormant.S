/*
 * The entry points of a recording that may be switched off: see utils/protocol/dormancy.h. They are
 * called as those of hooks.S are, and go on to those unless they are dormant.
 */
#include "record.inc"
#include "utils/protocol/dormancy.h"

#define ONE_DEFERRED (RING_DEFERRED_UNIT + DORMANT_SIZE) /* what it adds to the head */

	.set .Lexpects_deferred, 1

.macro FIND_STATE register
	mov dormancy_state(%rip), \register
.endm

/* Returns if no window can come, and goes to any `live` unless the hooks are dormant. */
.macro SAVE_SCRATCH_IF_DORMANT live
	SAVE rax
	FIND_STATE %rax
	mov (%rax), %eax
	.ifb \live
	test $DORMANCY_FOR_GOOD, %al
	jz 1f
	.else
	test $DORMANCY_ON, %al
	jnz 1f
	test $DORMANCY_FOR_GOOD, %al
	.endif
	.cfi_remember_state
	RESTORE rax
	.ifnb \live
	jz \live
	.endif
	ret
	.cfi_restore_state
1:	SAVE rdx, rcx, rdi
.endm

/* The end of a hook whose restartable sequence is `name`. */
.macro RETURN_OR_GO_ON name, live
.L\name\()_done:
	.cfi_remember_state
	RESTORE_SCRATCH
	ret
	.cfi_restore_state
	ABORT_TO .L\name\()_abort, .L\name\()_retry
.L\name\()_live:
	RESTORE_SCRATCH
	jmp \live
.endm

/*
 * An entry is deferred only where its exit would not be recorded if it were watched, so no recorded
 * call is open at its slot.
 */
.macro DEFER name, live, type, slot, site, return_address
	SAVE_SCRATCH_IF_DORMANT \live
.L\name\()_retry:
	ARM_SEQUENCE .L\name\()_done, .L\name\()_abort
	FIND_THREAD %rcx
	\slot, %rdx
	.if \type == RING_DORMANT
	mov %fs:THREAD_WATERMARK(%rcx), %rax
	sub %rdx, %rax
	add $SCRATCH_SIZE, %rax
	cmp $WATERMARK_REACH, %rax
	jae .L\name\()_live
	.endif
	FIND_RING GENERATIONS_CURRENT, .L\name\()_live
	FIND_CELL .L\name\()_live
	FIND_STATE %rax
	mov (%rax), %eax
	test $DORMANCY_ON, %al
	jz .L\name\()_live
	mov %rax, (%rcx,%rdi)
	movl $WITH_CALL(\type), 8(%rcx,%rdi)
	mov %edx, 12(%rcx,%rdi)
	\site, %rax
	mov %rax, 16(%rcx,%rdi)
	\return_address, %rax
	mov %rax, 24(%rcx,%rdi)
	addl $ONE_DEFERRED, RING_HEAD(%rcx)
	RETURN_OR_GO_ON \name, \live
.endm

.macro DORMANT_ENTRY name, live, slot, return_address
FUNCTION \name
	DEFER \name, \live, RING_DORMANT, "\slot", WORD(VALUE_OF, ON_STACK(0)), "\return_address"
END \name
.endm

DORMANT_ENTRY dormant_enter, thunk_enter, WORD(VALUE_OF, SAVED_RAX), WORD(BEHIND, SAVED_RAX)
DORMANT_ENTRY dormant_capture, thunk_capture, WORD(VALUE_OF, SAVED_RAX), WORD(BEHIND, SAVED_RAX)
DORMANT_ENTRY dormant_enter_quickly, thunk_enter_quickly, WORD(ADDRESS_OF, ON_STACK(1)), \
	WORD(VALUE_OF, ON_STACK(1))
DORMANT_ENTRY dormant_enter_framed, thunk_enter_framed, WORD(ADDRESS_OF, 8(%rbp)), \
	WORD(VALUE_OF, 8(%rbp))

FUNCTION dormant_paired_enter
	SAVE rdi, rsi
	CALL_C dormancy_meet_function
	RESTORE rsi, rdi
	DEFER paired, record_paired_enter, RING_DORMANT_PAIRED, WORD(ADDRESS_OF, ON_STACK(0)), \
		WORD(VALUE_OF, SAVED_RDI), WORD(VALUE_OF, %rsi)
END dormant_paired_enter

/* Puts the position of the head in eax in rdi. */
.macro FIND_DEFERRED none
	cmp $RING_DEFERRED_UNIT, %eax
	jb \none
	mov %eax, %edi
	and $RING_DEFERRED_UNIT - 1, %edi
.endm

.macro CHECK_STATE other
	FIND_STATE %rdx
	mov (%rdx), %edx
	cmp DORMANT_STATE(%rcx,%rdi), %edx
	jne \other
.endm

.macro CHECK_SLOT other, slot:vararg
	lea \slot, %edx
	cmp DORMANT_SLOT(%rcx,%rdi), %edx
	jne \other
	cmpl $WITH_CALL(RING_DORMANT), DORMANT_CODE(%rcx,%rdi)
	jne \other
.endm

/*
 * Takes back the entries of its call, and of the tail calls that led to it. The recorder has been
 * shown those of an earlier state, so it awaits their exits however deep they lie.
 */
.macro DORMANT_EXIT name, live, is_watched=0, is_paired=0
FUNCTION \name
	.if \is_watched
	SAVE_SCRATCH_IF_DORMANT
	.else
	SAVE_SCRATCH_IF_DORMANT \live
	.endif
.L\name\()_retry:
	ARM_SEQUENCE .L\name\()_done, .L\name\()_abort
	FIND_THREAD %rcx
	FIND_RING GENERATIONS_CURRENT, .L\name\()_live
	mov RING_HEAD(%rcx), %eax
	FIND_DEFERRED .L\name\()_live
	CHECK_STATE .L\name\()_awaited
	.if \is_paired
	mov SAVED_RDI, %rdx
	cmp DORMANT_SITE(%rcx,%rdi), %rdx
	jne .L\name\()_awaited
	sub $ONE_DEFERRED, %eax
	jmp .L\name\()_commit
	.else
	CHECK_SLOT .L\name\()_live, ON_STACK(0)
.L\name\()_next:
	sub $ONE_DEFERRED, %eax
	FIND_DEFERRED .L\name\()_commit
	CHECK_SLOT .L\name\()_commit, ON_STACK(0)
	CHECK_STATE .L\name\()_awaited
	jmp .L\name\()_next
	.endif
.L\name\()_awaited:
	FIND_THREAD %rcx
	movq $WATERMARK_ANYWHERE, %fs:THREAD_WATERMARK(%rcx)
	jmp .L\name\()_live
.L\name\()_commit:
	mov %eax, RING_HEAD(%rcx)
	RETURN_OR_GO_ON \name, \live
END \name
.endm

DORMANT_EXIT dormant_exit, thunk_exit
DORMANT_EXIT dormant_capture_exit, thunk_capture_exit
DORMANT_EXIT dormant_watched_exit, thunk_watched_exit, 1
DORMANT_EXIT dormant_capture_watched_exit, thunk_capture_watched_exit, 1
DORMANT_EXIT dormant_paired_exit, record_paired_exit, 1, 1

/* A deferred call's departure is no event. Its slot lies beyond the target and the red zone. */
FUNCTION dormant_depart
	SAVE_SCRATCH
	lahf
	seto %al
	SAVE rax
	FIND_STATE %rax
	testb $DORMANCY_FOR_GOOD, (%rax)
	jnz .Lstays
	FIND_THREAD %rcx
	FIND_RING GENERATIONS_CURRENT, .Ldeparts
	mov RING_HEAD(%rcx), %eax
	FIND_DEFERRED .Ldeparts
	CHECK_STATE .Ldeparts
	CHECK_SLOT .Ldeparts, ON_STACK(19)
.Lstays:
	.cfi_remember_state
	RESTORE_FLAGS
	RESTORE_SCRATCH
	ret
	.cfi_restore_state
.Ldeparts:
	RESTORE_FLAGS
	RESTORE_SCRATCH
	jmp thunk_depart
END dormant_depart
