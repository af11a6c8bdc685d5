/*
 * The trampolines. They keep every register but the flags, because a compiler may hold values in
 * any register across a call to a function whose code it knows.
 */
#include "record.inc"

/* Takes what RECORD does and the hook in ecx. Keeps rax and rsi, and gives the code in ecx. */
FUNCTION record_with_new_link
	SAVE rax
	mov %rax, %rdi
	CALL_C hook_new_link
	mov %eax, %ecx
	RESTORE rax
	ret
END record_with_new_link

/* COMMIT for the other clocks, and for a thread with no ring or no room in it. */
FUNCTION commit_with_any_clock
	SAVE rbx
	.cfi_rel_offset rbx, 0
	xor %ebx, %ebx
	cmpl $1, clock_kind(%rip) /* SESSION_CLOCK_NONE */
	jne .Lread_clock
.Lretry:
	ARM_SEQUENCE .Lcommitted, .Labort
	FIND_THREAD %rdi
	FIND_RING TABLES_GENERATION, .Lsend
	WRITE_CELL %rbx, .Lsend
.Lcommitted:
	.cfi_remember_state
	RESTORE rbx
	.cfi_restore rbx
	ret
	.cfi_restore_state
	ABORT_TO .Labort, .Lretry
.Lread_clock:
	SAVE rcx
	CALL_C clock_read
	RESTORE rcx
	mov %rax, %rbx
	jmp .Lretry
.Lsend:
	SAVE rcx
	mov %ecx, %edi
	CALL_C hook_send
	RESTORE rcx
	jmp .Lcommitted
END commit_with_any_clock

/* bool machine_try_send(const void *cells, size_t size) */
FUNCTION machine_try_send
	mov %rdi, %r8
.Lsend_again:
	ARM_SEQUENCE .Lsent, .Lsend_aborted
	FIND_THREAD %rdi
	FIND_RING TABLES_GENERATION, .Lnot_sent
	mov RING_HEAD(%rdi), %edx
	mov RING_LIMIT(%rdi), %eax
	lea (%rdx,%rsi), %r9
	cmp %rax, %r9
	ja .Lnot_sent
	mov %r8, %rcx
.Lcopy:
	mov (%rcx), %rax
	mov 8(%rcx), %r10
	mov %rax, (%rdi,%rdx)
	mov %r10, 8(%rdi,%rdx)
	prefetchw PREFETCH_DISTANCE(%rdi,%rdx)
	add $RING_CELL_SIZE, %rcx
	add $RING_CELL_SIZE, %rdx
	cmp %r9, %rdx
	jb .Lcopy
	mov %edx, RING_HEAD(%rdi)
.Lsent:
	mov $1, %eax
	ret
	ABORT_TO .Lsend_aborted, .Lsend_again
.Lnot_sent:
	xor %eax, %eax
	ret
END machine_try_send

/*
 * A thunk jumps here with its continuation in rax and the slot's address in rsi, both saved on the
 * stack. The continuation drops one word and then restores them.
 */
.macro THUNK_ENTRY name, hook
FUNCTION \name
	.cfi_undefined rip /* the function has not been entered, so there is no frame to go back to */
	SAVE rdx, rcx, rdi
	mov (%rsi), %rdx
	RECORD \name
	cmp $STUB_LINKS_SIZE, %ecx
	jae .L\name\()_no_stub
	/* The stub calls the continuation, so that the processor predicts the return to the stub. */
	shr %ecx
	lea stubs(%rip), %rax
	add %rcx, %rax
	lea STUB_RETURN_OFFSET(%rax), %rdx
	mov %rdx, (%rsi)
	.cfi_remember_state
	RESTORE rdi, rcx, rdx
	jmp *%rax
	.cfi_restore_state
.L\name\()_no_stub:
	lea tables(%rip), %rax
	mov TABLES_LINKS+LINK_SITE(%rax,%rcx), %rax
.L\name\()_continue:
	.cfi_remember_state
	RESTORE rdi, rcx, rdx
	push %rax
	jmp *%rax
	.cfi_restore_state
	RECORD_SLOWLY \name, \hook, .L\name\()_continue
END \name
.endm

THUNK_ENTRY thunk_enter, HOOK_HIJACK
THUNK_ENTRY thunk_enter_only, HOOK_KEEP

/* A stub jumps here with its exit's code in the slot, which is on top of the stack. */
FUNCTION stub_exit
	.cfi_undefined rip
	SAVE rax, rcx, rdx
	mov 24(%rsp), %ecx
	lea tables(%rip), %rax
	PREFETCH_GUESS LINK_AFTER_EXIT-RING_EXIT, %rax
	mov TABLES_LINKS+LINK_RETURN_ADDRESS-RING_EXIT(%rax,%rcx), %rax
	mov %rax, 24(%rsp)
	.cfi_offset rip, -8
	SAVE rsi, rdi
	lea 40(%rsp), %rsi
	COMMIT exit, LINK_AFTER_EXIT-RING_EXIT
	.cfi_remember_state
	RESTORE rdi, rsi, rdx, rcx, rax
	ret
	.cfi_restore_state
	COMMIT_SLOWLY exit
END stub_exit

/*
 * The hooks that -pg code calls where it has no plan. With no rule for the slot that can be
 * trusted, they record only the entry.
 */
.macro UNPLANNED_HOOK name, slot
FUNCTION \name, default
	SAVE rax, rsi, rdx, rcx, rdi
	mov 40(%rsp), %rax
	lea \slot, %rsi
	mov (%rsi), %rdx
	RECORD \name
.L\name\()_return:
	.cfi_remember_state
	RESTORE rdi, rcx, rdx, rsi, rax
	ret
	.cfi_restore_state
	RECORD_SLOWLY \name, HOOK_OBSERVE, .L\name\()_return
END \name
.endm

UNPLANNED_HOOK mcount, 8(%rbp)
UNPLANNED_HOOK __fentry__, 48(%rsp)
	.globl _mcount
	.type _mcount, @function
	.set _mcount, mcount

/* -finstrument-functions: ordinary calls, with the function and its return address. */
.macro PAIRED_HOOK name, type, hook, after
FUNCTION \name, default
	mov %rdi, %rax
	mov %rsi, %rdx
	mov %rsp, %rsi
	RECORD \name, \type, \after
.L\name\()_return:
	ret
	RECORD_SLOWLY \name, \hook, .L\name\()_return, \after
END \name
.endm

PAIRED_HOOK __cyg_profile_func_enter, RING_ENTER, HOOK_PAIRED_ENTER, LINK_AFTER_ENTRY
PAIRED_HOOK __cyg_profile_func_exit, RING_PAIRED_EXIT, HOOK_PAIRED_EXIT, LINK_AFTER_EXIT
