/* x86-64 functions whose first bytes are hard to overwrite. prologues.c calls them. */
.macro FUNCTION name
	.globl \name
	.type \name, @function
\name:
	.cfi_startproc
.endm

.macro END name
	.cfi_endproc
	.size \name, . - \name
.endm

/* Puts all padding and every neighbour out of a short jump's reach. It never runs. */
.macro WALL
	.type wall\@, @function
wall\@:
	.rept 100
	call *%rax
	.endr
	.size wall\@, . - wall\@
.endm

	.text
	WALL
FUNCTION loads_relative
	mov seven(%rip), %eax
	ret
END loads_relative

FUNCTION compares_relative
	cmpl $7, seven(%rip)
	sete %al
	movzbl %al, %eax
	ret
END compares_relative

FUNCTION branches_early
	test %edi, %edi
	je 1f
	lea 1(%rdi), %eax
	ret
1:	mov $100, %eax
	ret
END branches_early

FUNCTION counts_with_rcx
	mov %edi, %ecx
	jrcxz 1f
	mov $1, %eax
	ret
1:	mov $2, %eax
	ret
END counts_with_rcx

FUNCTION jumps_at_once
	jmp loads_relative
	.fill 3, 1, 0xcc
END jumps_at_once

/* These two give 1 if the callee saw the return address that it would have seen unpatched. */
FUNCTION calls_at_once
	push %rbx
	.cfi_adjust_cfa_offset 8
	call gives_return_address
1:	lea 1b(%rip), %rbx
	cmp %rax, %rbx
	sete %al
	movzbl %al, %eax
	pop %rbx
	.cfi_adjust_cfa_offset -8
	ret
END calls_at_once

FUNCTION calls_pointer_at_once
	sub $8, %rsp
	.cfi_adjust_cfa_offset 8
	call *%rdi
1:	lea 1b(%rip), %rdx
	cmp %rax, %rdx
	sete %al
	movzbl %al, %eax
	pop %rdx
	.cfi_adjust_cfa_offset -8
	ret
END calls_pointer_at_once

FUNCTION gives_return_address
	mov (%rsp), %rax
	ret
END gives_return_address

FUNCTION jumps_through_got
	jmp *labs@GOTPCREL(%rip)
END jumps_through_got

	WALL
FUNCTION loops_inside_the_jump
1:	dec %edi
	jnz 1b
	mov %edi, %eax
	ret
END loops_inside_the_jump

	WALL
FUNCTION loops_from_afar
1:	add $3, %esi
	mov %esi, %eax
	.fill 150, 1, 0xf8
	dec %edi
	jnz 1b
	ret
END loops_from_afar

	WALL
FUNCTION loops_near_padding
1:	add $3, %esi
	mov %esi, %eax
	dec %edi
	jnz 1b
	ret
END loops_near_padding
	.fill 5, 1, 0xcc

	WALL
FUNCTION loops_after_two_bytes
	xor %eax, %eax
1:	add %edi, %eax
	dec %edi
	jnz 1b
	ret
END loops_after_two_bytes

FUNCTION lends_room
	movabs $0x100000005, %rax
	ret
END lends_room

	WALL
FUNCTION loops_with_no_room
1:	add $3, %esi
	mov %esi, %eax
	dec %edi
	jnz 1b
	ret
END loops_with_no_room

	WALL
FUNCTION loops_past_a_call
1:	add $3, %esi
	mov %esi, %eax
	call lends_room
	dec %edi
	jnz 1b
	call lends_room
	ret
END loops_past_a_call

	WALL
FUNCTION lands_first
	endbr64
	lea 2(%rdi), %eax
	ret
END lands_first
	.fill 1, 1, 0xcc

FUNCTION one_byte_before_padding
	ret
END one_byte_before_padding
	.fill 4, 1, 0x90

	WALL
FUNCTION one_byte
	ret
END one_byte
FUNCTION another_byte
	ret
END another_byte
FUNCTION three_bytes
	mov %edi, %eax
	ret
END three_bytes
FUNCTION after_the_tiny
	lea 1000(%rdi), %eax
	ret
END after_the_tiny

	WALL
FUNCTION tiny_before_a_wall
	ret
END tiny_before_a_wall

	WALL
FUNCTION shares_its_tail
	mov $50, %edi
	.fill 20, 1, 0xf8
	jmp .Lshared_tail
END shares_its_tail
	.fill 130, 1, 0xcc
	WALL
FUNCTION is_entered_from_outside
	inc %edi
.Lshared_tail:
	lea 4000(%rdi), %eax
	ret
END is_entered_from_outside

	WALL
FUNCTION switches_to_its_start
	clc
1:	dec %edi
	movslq %edi, %rax
	test %edi, %edi
	setg %al
	and $1, %eax
	lea .Lcases(%rip), %rdx
	movslq (%rdx,%rax,4), %rax
	add %rdx, %rax
	jmp *%rax
2:	mov $9, %eax
	ret
END switches_to_its_start
	.section .rodata
	.p2align 2
.Lcases: .long 2b - .Lcases, 1b - .Lcases
	.text

	WALL
FUNCTION goes_to_a_label
	clc
1:	dec %edi
	jz 2f
	jmp *.Llabel(%rip)
2:	mov $11, %eax
	ret
END goes_to_a_label
	.data
	.p2align 3
.Llabel: .quad 1b
	.text

	WALL
FUNCTION has_early_landing_pad
	.cfi_lsda 0x1b, .Ltable
	clc
1:	mov $12, %eax
	ret
END has_early_landing_pad
	.section .gcc_except_table, "a"
.Ltable: .byte 0xff, 0xff, 0x01, 4, 0, 1, 1b - has_early_landing_pad, 0
	.text

/* The red zone and the flags are live on the way to a cold part, which may look like a function. */
.macro SPLIT name, misalignment
	.fill 130, 1, 0xcc
	.p2align 4, 0xcc
	.fill \misalignment, 1, 0xcc
	.type \name\().cold, @function
\name\().cold:
	.cfi_startproc
	sete %al
	movzbl %al, %eax
	add -8(%rsp), %rax
	ret
END \name\().cold
.endm

	WALL
FUNCTION splits
	mov %rdi, -8(%rsp)
	cmp $5, %edi
	jge splits.cold
	xor %eax, %eax
	ret
END splits
	SPLIT splits, 1

FUNCTION splits_aligned
	mov %rdi, -8(%rsp)
	cmp $5, %edi
	jge splits_aligned.cold
	xor %eax, %eax
	ret
END splits_aligned
	SPLIT splits_aligned, 0

/* The constants look like a jump into the function. */
FUNCTION reads_data_in_text
	movzwl 1f(%rip), %eax
	ret
END reads_data_in_text
1:	.byte 0x34, 0x12, 0x06, 0x27, 0x60, 0xd6

/* Gives the sum of the registers that a caller may keep across a call of a function that it knows. */
	.p2align 4
FUNCTION keeps_registers
	mov $1, %eax
	.irp register, ecx, edx, esi, edi, r8d, r9d, r10d, r11d
	add %eax, %eax
	mov %eax, %\register
	.endr
	movd %eax, %xmm15
	call one_byte_before_padding
	call one_byte
	.irp register, ecx, edx, esi, edi, r8d, r9d, r10d, r11d
	add %\register, %eax
	.endr
	movd %xmm15, %ecx
	add %ecx, %eax
	ret
END keeps_registers

	.data
seven:	.long 7
	.section .note.GNU-stack, "", @progbits
