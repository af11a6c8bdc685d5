/*
 * The return stubs: static code under one unwind entry, so that exceptions, cancellation and
 * debuggers find the real return address in the stub's link with nothing interposed.
 *
 * x30 points into a stub at each of its instructions, which is how an unwinder knows the stub.
 */
#include "record.inc"

#define DW_CFA_expression 0x10
#define DW_CFA_val_expression 0x16
#define DW_OP_const8u 0x0e
#define DW_OP_dup 0x12
#define DW_OP_drop 0x13
#define DW_OP_minus 0x1c
#define DW_OP_plus 0x22
#define DW_OP_plus_uconst 0x23
#define DW_OP_shl 0x24
#define DW_OP_shr 0x25
#define DW_OP_bra 0x28
#define DW_OP_eq 0x29
#define DW_OP_lit(n) (0x30 + (n))
#define DW_OP_breg(n) (0x70 + (n))
#define DW_OP_bregx 0x92
#define DW_OP_deref_size 0x94
#define DWARF_X30 30
#define DWARF_SP 31
#define DWARF_PC 32
#define POINTER_INDIRECT 0x9b

/* x30 is set anew because a function may return through another register, or leave x30 signed. */
#define BLR_X16 0xd63f0200
#define ADR_X30_HERE 0x1000001e
#define BYTES_OF(word) (word) & 0xff, ((word) >> 8) & 0xff, ((word) >> 16) & 0xff, (word) >> 24
/* Clears a signature and the offset into the stub. */
#define START_OF_STUB DW_OP_lit(16), DW_OP_shl, DW_OP_lit(16 + 5), DW_OP_shr, DW_OP_lit(5), DW_OP_shl

/* The linker puts this section first, so the trampolines stay within 1 MiB of their data. */
	.section .text.unlikely, "ax", %progbits
	.p2align 12
FUNCTION stubs
	.cfi_personality POINTER_INDIRECT, stub_personality
	/*
	 * The frame has no size, but libgcc tells frames apart by their CFA. So that is declared a
	 * word higher, and the stack pointer is restored by a rule.
	 */
	.cfi_def_cfa sp, 8
	.cfi_escape DW_CFA_val_expression, DWARF_SP, 2, DW_OP_breg(DWARF_SP), 0
	/*
	 * Finds the stub from x30. LLVM's unwinder does not restore x30 but, unlike libgcc's, can
	 * give the pc, so that serves where x30 does not point at a stub's instructions. Less its
	 * code it is the first stub, which holds the distance from any stub to the return address
	 * in its link.
	 */
	.cfi_escape DW_CFA_expression, DWARF_X30, 46, DW_OP_breg(DWARF_X30), 0, START_OF_STUB, \
		DW_OP_dup, DW_OP_deref_size, 8, \
		DW_OP_const8u, BYTES_OF(BLR_X16), BYTES_OF(ADR_X30_HERE), DW_OP_eq, DW_OP_bra, 10, 0, \
		DW_OP_drop, DW_OP_bregx, DWARF_PC, 0, START_OF_STUB, \
		DW_OP_dup, DW_OP_dup, DW_OP_plus_uconst, STUB_HALF_SIZE - 4, DW_OP_deref_size, 4, \
		DW_OP_minus, DW_OP_plus_uconst, RING_EXIT, DW_OP_deref_size, 4, DW_OP_plus

	.long tables + TABLES_LINKS + LINK_RETURN_ADDRESS - .
	.p2align 5

#define B_TO_END(offset) (0x14000000 + (STUB_LINKS_SIZE - 8) / 4 + offset - code / 4)
#define HALF(offset) BLR_X16, ADR_X30_HERE, B_TO_END(offset), code + RING_EXIT

	/* As numbers, which assemble several times faster. */
	.set code, LINK_SIZE
	.rept PLAIN_STUB_COUNT - 1
	.inst HALF(0), HALF(1 - STUB_HALF_SIZE / 4)
	.set code, code + LINK_SIZE
	.endr
	.rept STUB_COUNT - PLAIN_STUB_COUNT
	.inst HALF(2), HALF(2 - STUB_HALF_SIZE / 4)
	.set code, code + LINK_SIZE
	.endr
	b stub_exit_scratch
	b stub_exit
	b stub_exit_capture
END stubs
