/* Functions with little room for patches, and with unwind rules for every instruction. */
.macro FUNCTION name
	.globl \name
	.type \name, @function
\name:	.cfi_startproc
.endm
.macro END name
	.cfi_endproc
	.size \name, . - \name
.endm
.macro SAVE register
	push %\register
	.cfi_adjust_cfa_offset 8
	.cfi_rel_offset \register, 0
.endm
.macro RESTORE register
	pop %\register
	.cfi_adjust_cfa_offset -8
	.cfi_restore \register
.endm

	.text
/* Its first five bytes hold those of several rows, and an island may be put among the others. */
FUNCTION pops_at_a_target
	SAVE rbx
	SAVE rbp
	SAVE r12
	SAVE r13
	SAVE r14
	mov %rdi, %rax
	test $1, %al
	jz 1f
	call add_one
1:	RESTORE r14
	RESTORE r13
	RESTORE r12
	RESTORE rbp
	RESTORE rbx
	ret
END pops_at_a_target

/* Only two bytes follow the call. */
FUNCTION calls_at_once
	SAVE rbx
	call takes_argument
	RESTORE rbx
	ret
END calls_at_once

/* And here only one. */
FUNCTION slides
	mov %rdi, %rax
	add $1000, %rax
	call add_one
	ret
END slides

FUNCTION add_one
	add $1, %rax
	xchg %rax, %rdi
	xchg %rax, %rdi
	ret
END add_one

FUNCTION takes_argument
	lea 1000(%rdi), %rax
	ret
END takes_argument

FUNCTION fills_red_zone
	mov %rdi, -128(%rsp)
	and $1, %edi
	lea 1f(%rip), %rcx
	lea (%rcx,%rdi,2), %rcx
	xor %eax, %eax
	jmp *%rcx
1:	inc %eax
	cmp $1, %eax
	jmp 2f
2:	adc -128(%rsp), %rax
	ret
END fills_red_zone

FUNCTION calls_densely
	SAVE rbx
	call takes_argument
	test $1, %al
	jz 1f
	call add_one
1:	call add_one
	call add_one
	mov %eax, %eax
	call add_one
	add $1000, %rax
	RESTORE rbx
	ret
END calls_densely

FUNCTION calls_pointers_densely
	SAVE rbx
	lea add_one(%rip), %rbx
	mov %rdi, %rax
	call *%rbx
	call *%rbx
	add $1000, %rax
	add $1000, %rax
	call add_one
	notrack call *%rbx
	call *pointer(%rip)
	add $1000, %rax
	RESTORE rbx
	ret
END calls_pointers_densely

	.pushsection .data
pointer: .quad add_one
	.popsection

FUNCTION passes_pointer
	lea add_one(%rip), %rsi
	lea 1000(%rdi), %rax
	jmp calls_at_its_start
END passes_pointer

FUNCTION calls_at_its_start
	SAVE rbx
	call *%rsi
	add $1000, %rax
	RESTORE rbx
	ret
END calls_at_its_start

FUNCTION counts_down
	mov %edi, %ecx
	jrcxz 2f
1:	inc %edi
	loop 1b
2:	mov %edi, %eax
	ret
END counts_down

FUNCTION leaves_if_odd
	mov %rdi, %rax
	test $1, %al
	jnz labs@PLT
	ret
END leaves_if_odd

	.section .note.GNU-stack, "", @progbits
