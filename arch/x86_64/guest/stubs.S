/*
 * The return stubs: static code under one unwind entry, so that exceptions, cancellation and
 * debuggers find the real return address in the stub's link with nothing interposed.
 */
#include "record.inc"

#define DW_CFA_expression 0x10
#define DW_CFA_val_expression 0x16
#define DW_OP_const1s 0x09
#define DW_OP_dup 0x12
#define DW_OP_and 0x1a
#define DW_OP_plus 0x22
#define DW_OP_plus_uconst 0x23
#define DW_OP_shl 0x24
#define DW_OP_gt 0x2b
#define DW_OP_lit(n) (0x30 + (n))
#define DW_OP_breg(n) (0x70 + (n))
#define DW_OP_deref_size 0x94
#define DWARF_RSP 7
#define DWARF_RIP 16
#define POINTER_INDIRECT 0x9b

/* A section of their own keeps 8 MiB from coming between the trampolines and their helpers. */
	.section .text_stubs, "ax", @progbits
FUNCTION stubs
	.cfi_personality POINTER_INDIRECT, stub_personality
	/*
	 * The frame has no size, but libgcc tells frames apart by their CFA. So that is declared a
	 * word higher, and the stack pointer is restored by a rule: as it is, or past the pushed code.
	 */
	.cfi_def_cfa rsp, 8
	.cfi_escape DW_CFA_val_expression, DWARF_RSP, 11, DW_OP_breg(DWARF_RSP), 0, \
		DW_OP_breg(DWARF_RIP), 0, DW_OP_lit(STUB_SIZE - 1), DW_OP_and, \
		DW_OP_lit(STUB_RETURN_OFFSET), DW_OP_gt, DW_OP_lit(3), DW_OP_shl, DW_OP_plus
	/* The call's displacement leads to the link. */
	.cfi_escape DW_CFA_expression, DWARF_RIP, 13, DW_OP_breg(DWARF_RIP), 0, \
		DW_OP_const1s, -STUB_SIZE, DW_OP_and, DW_OP_dup, DW_OP_plus_uconst, 2, \
		DW_OP_deref_size, 4, DW_OP_plus, \
		DW_OP_plus_uconst, STUB_RETURN_OFFSET + LINK_RETURN_ADDRESS - LINK_SITE

.macro STUBS count, exit
	.rept \count
	call *tables+TABLES_LINKS+LINK_SITE+code(%rip)
	.byte 0x68 /* push $code, always in the long form */
	.long code + RING_EXIT
	.byte 0xe9 /* jmp, likewise */
	.long \exit - . - 4
	.set code, code + LINK_SIZE
	.endr
.endm

	.set code, 0
	STUBS PLAIN_STUB_COUNT, stub_exit
	STUBS (STUB_COUNT-PLAIN_STUB_COUNT), stub_exit_capture
END stubs
