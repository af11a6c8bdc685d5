// The functions of shapes.s, with what is awkward on AArch64 in their place.
	.text
.macro FUNCTION name
	.globl \name
	.type \name, %function
\name:
.endm
.macro END name
	.size \name, .-\name
.endm

// The flags, and the registers that the thunks borrow, live across branches of every kind.
FUNCTION live_state
	mov x9, x30
	add x15, x0, #15
	add x16, x0, #16
	add x17, x0, #17
	adr x30, 3f
	cmp x0, #7
	tbz x0, #1, 1f
	nop
1:	b 2f
2:	br x30
3:	mrs x0, nzcv
	madd x0, x15, x16, x0
	add x0, x0, x17
	ret x9
END live_state

FUNCTION gives_flags
	cmp x0, #3
	b.lt 1f
	nop
1:	ret
END gives_flags

FUNCTION takes_flags
	stp x29, x30, [sp, #-16]!
	bl gives_flags
	cset x0, eq
	ldp x29, x30, [sp], #16
	ret
END takes_flags

// The last instruction of each block names a place relative to its own.
FUNCTION counted_loop
	ldr d0, 4f
1:	ldr x1, 4f
2:	adr x2, 4f
3:	ldr x2, [x2]
	add x1, x1, x2
	subs x0, x0, #1
	b.gt 2b
	cbz x1, 1b
	cbz x2, 3b
	fmov x0, d0
	add x0, x0, x1
	ret
4:	.quad 0x1400000194000001 // it looks like branches
END counted_loop

FUNCTION loops_to_its_start
	lsr x0, x0, #1
	cbnz x0, loops_to_its_start
	mov x0, #1
	ret
END loops_to_its_start

// No table tells where this jump leads, and its targets lie in the middle of a block.
FUNCTION computed_jump
	and x1, x0, #3
	adr x16, 1f
	add x16, x16, x1, lsl #2
	br x16
1:	add x0, x0, #1
	add x0, x0, #1
	add x0, x0, #1
	add x0, x0, #1
	ret
END computed_jump

FUNCTION dense_calls
	stp x19, x30, [sp, #-16]!
	adr x19, add_one
	blr x19
	blr x19
	bl add_one
	bl add_one
	mov x16, x19
	ldp x19, x30, [sp], #16
	br x16
END dense_calls

FUNCTION add_one
	add x0, x0, #1
	ret
END add_one

FUNCTION returns_to_last_byte
	mov x9, x30
	tbz x0, #0, 1f
	bl add_one
1:	ret x9
END returns_to_last_byte

FUNCTION falls_into_next
	add x0, x0, #5
END falls_into_next
FUNCTION has_two_entries
	add x0, x0, x0
.Lsecond_entry:
	add x0, x0, #1
	ret
END has_two_entries

FUNCTION jumps_into_another
	tbz x0, #0, .Lsecond_entry
	b has_two_entries
END jumps_into_another

FUNCTION reads_own_address
	mov x9, x30
	bl 1f
1:	adr x1, reads_own_address
	sub x0, x30, x1
	ret x9
END reads_own_address

// It branches between an exclusive load and its store, so it runs in place, and then leaves for the
// middle of a counted function.
FUNCTION holds_data
	str x0, [sp, #-16]!
1:	ldxr x1, [sp]
	cbz x1, 2f
	stxr w2, xzr, [sp]
	cbnz w2, 1b
2:	add sp, sp, #16
	b .Lsecond_entry
END holds_data

	.section .note.GNU-stack, "", %progbits
