# Control flow that compilers rarely write, for --mode=blocks. Each function takes a number and
# gives one that depends on every path through it.
	.text
.macro FUNCTION name
	.globl \name
	.type \name, @function
\name:
.endm
.macro END name
	.size \name, .-\name
.endm

# The flags, %rax and the red zone all live across branches of every kind.
FUNCTION live_state
	mov %rdi, -128(%rsp)
	mov %rdi, -8(%rsp)
	movabs $0x7ffffffffffffffd, %rax
	lea 3f(%rip), %rcx
	add %rdi, %rax
	jp 1f
	nop
1:	jmp 2f
2:	jmp *%rcx
3:	pushfq
	pop %rdx
	and $0x8d5, %edx
	add %rdx, %rax
	add -128(%rsp), %rax
	ret
END live_state

FUNCTION gives_flags
	cmp $3, %rdi
	jl 1f
	nop
1:	ret
END gives_flags

FUNCTION takes_flags
	call gives_flags
	mov $7, %eax
	je 1f
	mov $9, %eax
1:	ret
END takes_flags

FUNCTION counted_loop
	xor %eax, %eax
	mov %rdi, %rcx
	jrcxz 2f
1:	add %rcx, %rax
	loop 1b
2:	ret
END counted_loop

FUNCTION loops_to_its_start
	shr %rdi
	jnz loops_to_its_start
	mov $1, %eax
	ret
END loops_to_its_start

# No table tells where this jump leads, and its targets lie in the middle of a block.
FUNCTION computed_jump
	xor %eax, %eax
	and $3, %edi
	lea 1f(%rip), %rdx
	lea (%rdx,%rdi,2), %rdx
	notrack jmp *%rdx
1:	inc %eax
	inc %eax
	inc %eax
	inc %eax
	ret
END computed_jump

# Operands on the stack, and return addresses too close together for a jump at each.
FUNCTION dense_calls
	push %rbx
	lea add_one(%rip), %rbx
	push %rbx
	push %rbx
	mov %rdi, %rax
	call *%rbx
	call *%rbx
	add $1000, %rax
	add $1000, %rax
	call *(%rsp)
	call *(%rsp)
	call *8(%rsp)
	call add_one
	call add_one
	call *pointer(%rip)
	call passes_pointer
	xor %r8d, %r8d
	test $1, %al
	jz 1f
	call add_one
1:	call *8(%rsp,%r8)
	call add_one
	mov $1, %edx
	call *(%rsp,%rdx,8)
	pop %rbx
	pop %rbx
	pop %rbx
	jmp *-16(%rsp)
END dense_calls

	.pushsection .data
pointer: .quad add_one
	.popsection

FUNCTION passes_pointer
	lea add_one(%rip), %rsi
	add $1000, %rax
	jmp calls_at_its_start
END passes_pointer
FUNCTION calls_at_its_start
	push %rbx
	call *%rsi
	add $1000, %rax
	pop %rbx
	ret
END calls_at_its_start

# Functions with no room for a jump, packed tight.
FUNCTION add_one
	inc %rax
	ret
END add_one
FUNCTION only_returns
	ret
END only_returns
FUNCTION returns_to_last_byte
	mov %rdi, %rax
	test $1, %al
	jz 1f
	call only_returns
1:	ret
END returns_to_last_byte

FUNCTION falls_into_next
	lea 5(%rdi), %rdi
END falls_into_next
FUNCTION has_two_entries
	add %rdi, %rdi
.Lsecond_entry:
	lea 1(%rdi), %rax
	ret
END has_two_entries

FUNCTION jumps_into_another
	test $1, %dil
	jz .Lsecond_entry
	jmp has_two_entries
END jumps_into_another

FUNCTION reads_own_address
	call 1f
1:	pop %rax
	lea reads_own_address(%rip), %rdx
	sub %rdx, %rax
	ret
END reads_own_address

# Its table looks like calls, whose return addresses would get springboards.
FUNCTION holds_data
	lea 1f(%rip), %rax
	and $7, %edi
	mov (%rax,%rdi), %eax
	ret
1:	.byte 0xe8, 0, 0, 0, 0, 0xe8, 0, 0, 0, 0, 0x90, 0x90, 0x90, 0x90, 0xc3
END holds_data

	.section .note.GNU-stack, "", @progbits
