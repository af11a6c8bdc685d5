/*
 * The trampolines. They keep every register but the flags, because a compiler may hold values in
 * any register across a call to a function whose code it knows. arch/x86_64/thunks.c has their
 * callers.
 */
#include "record.inc"

/*
 * RECORD for the other clocks, after deferred entries, and for a thread with no ring or no room in
 * it. Takes the code in edi, the slot in rax, the site in rdx and the return address in rcx, and
 * clobbers those.
 */
FUNCTION record_with_any_clock
	SAVE rsi, r8, rdi, rdx, rcx
	.set .Lcode, 16
	.set .Lsite, 8
	mov %rax, %rsi
	xor %r8d, %r8d
	cmpl $1, clock_kind(%rip) /* SESSION_CLOCK_NONE */
	jne .Lread_clock
.Lretry:
	ARM_SEQUENCE .Lcommitted, .Labort
	FIND_THREAD %rcx
	FIND_RING GENERATIONS_CURRENT, .Lsend
	FIND_CELL .Lsend, 1
	mov %r8, (%rcx,%rdi)
	mov .Lcode(%rsp), %edx
	mov %edx, 8(%rcx,%rdi)
	mov %esi, 12(%rcx,%rdi)
	/* An exit has no body, but there is room for one. */
	mov .Lsite(%rsp), %rax
	mov %rax, 16(%rcx,%rdi)
	mov (%rsp), %rax
	mov %rax, 24(%rcx,%rdi)
	prefetchw PREFETCH_DISTANCE(%rcx,%rdi)
	and $RING_CODE_UNIT, %edx
	shr %edx
	add %edx, %edi
	COMMIT_CELLS 1, 1
.Lcommitted:
	.cfi_remember_state
	add $24, %rsp
	.cfi_adjust_cfa_offset -24
	RESTORE r8, rsi
	ret
	.cfi_restore_state
	ABORT_TO .Labort, .Lretry
.Lread_clock:
	SAVE rsi
	CALL_C clock_read
	RESTORE rsi
	mov %rax, %r8
	jmp .Lretry
.Lsend:
	mov .Lcode(%rsp), %edi
	mov .Lsite(%rsp), %rdx
	mov (%rsp), %rcx
	CALL_C hook_send
	jmp .Lcommitted
END record_with_any_clock

/* bool machine_try_send(const void *cells, size_t size) */
FUNCTION machine_try_send
.Lsend_again:
	ARM_SEQUENCE .Lsent, .Lsend_aborted
	FIND_THREAD %rcx
	FIND_RING GENERATIONS_CURRENT, .Lnot_sent
	mov RING_HEAD(%rcx), %edx
	and $RING_DEFERRED_UNIT - 1, %edx
	mov RING_LIMIT(%rcx), %eax
	lea (%rdx,%rsi), %r9
	cmp %rax, %r9
	ja .Lnot_sent
	mov %rdi, %r8
.Lcopy:
	mov (%r8), %rax
	mov 8(%r8), %r10
	mov %rax, (%rcx,%rdx)
	mov %r10, 8(%rcx,%rdx)
	prefetchw PREFETCH_DISTANCE(%rcx,%rdx)
	add $RING_CELL_SIZE, %r8
	add $RING_CELL_SIZE, %rdx
	cmp %r9, %rdx
	jb .Lcopy
	mov %edx, RING_HEAD(%rcx)
.Lsent:
	mov $1, %eax
	ret
	ABORT_TO .Lsend_aborted, .Lsend_again
.Lnot_sent:
	xor %eax, %eax
	ret
END machine_try_send

/* Called with the slot's address in rax. */
FUNCTION thunk_enter
	SAVE_SCRATCH
	RECORD_AND_RETURN enter, RING_ENTER, WORD(VALUE_OF, SAVED_RAX), \
		WORD(VALUE_OF, ON_STACK(0)), WORD(BEHIND, SAVED_RAX)
END thunk_enter

/* Called with the slot on top of the stack. */
FUNCTION thunk_enter_quickly
	SAVE_SCRATCH
	RECORD_AND_RETURN quickly, RING_ENTER, WORD(ADDRESS_OF, ON_STACK(1)), \
		WORD(VALUE_OF, ON_STACK(0)), WORD(VALUE_OF, ON_STACK(1))
END thunk_enter_quickly

/* Called with the slot above the word that rbp points to, as -pg code has it. */
FUNCTION thunk_enter_framed
	SAVE_SCRATCH
	RECORD_AND_RETURN framed, RING_ENTER, WORD(ADDRESS_OF, 8(%rbp)), \
		WORD(VALUE_OF, ON_STACK(0)), WORD(VALUE_OF, 8(%rbp))
END thunk_enter_framed

/* Jumped to in the place of a function's return, which it makes. */
FUNCTION thunk_exit
	SAVE_SCRATCH
	RECORD_AND_RETURN exit, RING_EXIT, WORD(ADDRESS_OF, ON_STACK(0))
END thunk_exit

FUNCTION thunk_watched_exit
	RETURN_IF_UNAWAITED
	.globl record_watched_exit
	.hidden record_watched_exit
record_watched_exit:
	SAVE_SCRATCH
	RECORD_AND_RETURN watched, RING_WATCHED_EXIT, WORD(ADDRESS_OF, ON_STACK(0)), , \
		WORD(VALUE_OF, ON_STACK(0))
END thunk_watched_exit

/*
 * Called with the target on the stack, and the red zone between that and the slot. The jump may
 * after all stay in its function, so the flags are kept too. The slot is not read: on a new
 * fiber's stack it may lie past the end.
 */
FUNCTION thunk_depart
	SAVE_SCRATCH
	lahf
	seto %al
	SAVE rax
	RECORD_AND_RETURN depart, RING_DEPARTURE, WORD(ADDRESS_OF, ON_STACK(19)), \
		WORD(VALUE_OF, ON_STACK(2)), WORD(VALUE_OF, $0), RESTORE_FLAGS
END thunk_depart

FUNCTION thunk_dormant
	ret
END thunk_dormant

/* A compiler's hooks are called with no recorder, and while the patches are out: see struct control. */
.macro RETURN_IF_OFF
	cmpq $0, rseq_cs_offset(%rip)
	je 1f
	cmpl $0, memory_test_is_near(%rip)
	jne 1f
	cmpl $0, control(%rip)
	je 2f
1:	ret
2:
.endm

/* The hooks that -pg code calls where it has no plan, and so no rule for the slot and no exits. */
FUNCTION mcount, default
	RETURN_IF_OFF
	jmp thunk_enter_framed
END mcount

	.globl _mcount
	.type _mcount, @function
	.set _mcount, mcount

FUNCTION __fentry__, default
	RETURN_IF_OFF
	jmp thunk_enter_quickly
END __fentry__

/* -finstrument-functions: ordinary calls, with the function and its return address. */
.macro PAIRED_HOOK name, type, kind
FUNCTION \name, default
	RETURN_IF_OFF
	cmpl $0, dormancy_is_foreseen(%rip)
	jne dormant_paired_\kind
	.globl record_paired_\kind
	.hidden record_paired_\kind
record_paired_\kind:
	SAVE_SCRATCH
	RECORD_AND_RETURN \name, \type, WORD(ADDRESS_OF, ON_STACK(0)), WORD(VALUE_OF, SAVED_RDI), \
		WORD(VALUE_OF, %rsi)
END \name
.endm

PAIRED_HOOK __cyg_profile_func_enter, RING_PAIRED_ENTER, enter
PAIRED_HOOK __cyg_profile_func_exit, RING_PAIRED_EXIT, exit
