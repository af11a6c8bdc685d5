/* The way into the program's handlers (libmcount/signals/handlers.c), and reads that may fault. */
#include "record.inc"

FUNCTION machine_on_signal
	SAVE_WITH_RETURN xzr
	SAVE x0, x1
	SAVE x2, x3
	bl forward_machine_on_signal
	mov x16, x0 /* the one register through which a jump may reach `bti c` */
	RESTORE x2, x3
	RESTORE x0, x1
	RESTORE_WITH_RETURN xzr
	br x16
END machine_on_signal

FUNCTION machine_handler_stubs
	.set .Lstub, 0
	.rept MACHINE_HANDLER_STUBS
	mov w3, #.Lstub
	b machine_on_signal
	.set .Lstub, .Lstub + 1
	.endr
END machine_handler_stubs

/* The two copies of machine.h. Neither uses the stack, so one `ret` can abandon both. */
	.globl machine_copies_start, machine_copies_end
	.hidden machine_copies_start, machine_copies_end
machine_copies_start:

FUNCTION machine_copy
	mov x3, #0
	b 2f
1:	ldr x5, [x1, x3]
	str x5, [x0, x3]
	mov x3, x4
2:	add x4, x3, #8
	cmp x4, x2
	b.ls 1b
3:	cmp x3, x2
	b.hs .Lcopied
	ldrb w5, [x1, x3]
	strb w5, [x0, x3]
	add x3, x3, #1
	b 3b
END machine_copy

/* It reads only aligned words, so none lies past the NUL's granule of tagged memory. */
FUNCTION machine_copy_text
	mov x3, #0
	mov x7, #0x0101010101010101
1:	add x4, x1, x3
	tst x4, #7
	add x4, x3, #8
	ccmp x4, x2, #2, eq /* or else as if it were higher */
	b.hi 2f
	ldr x5, [x1, x3]
	sub x6, x5, x7
	bic x6, x6, x5
	tst x6, #0x8080808080808080
	b.ne 2f /* one of its bytes is 0 */
	str x5, [x0, x3]
	mov x3, x4
	b 1b
2:	cmp x3, x2
	b.hs .Lcopied
	ldrb w5, [x1, x3]
	strb w5, [x0, x3]
	add x3, x3, #1
	cbnz w5, 1b
.Lcopied:
	mov x0, x3
machine_copies_end:
	ret
END machine_copy_text
