/* Functions whose first instruction is hard to move, or is reached by more than calls. */
#include "prologues.inc"

FUNCTION only_returns
	ret
END only_returns

FUNCTION has_landing_pad
	hint #34 /* bti c */
	add x0, x0, #1
	ret
END has_landing_pad

FUNCTION signs_with_key_b
	hint #27 /* pacibsp */
	add x0, x0, #2
	hint #31 /* autibsp */
	ret
END signs_with_key_b

FUNCTION forms_page
	adrp x1, .Lseven
	ldr x1, [x1, #:lo12:.Lseven]
	add x0, x0, x1
	ret
END forms_page

FUNCTION forms_address
	adr x1, .Lseven + 1
	ldur x1, [x1, #-1]
	add x0, x0, x1
	ret
END forms_address

FUNCTION loads_literal
	ldr x1, .Lseven
	add x0, x0, x1
	ret
END loads_literal

FUNCTION loads_signed_literal
	ldrsw x1, .Lnegative
	add x0, x0, x1
	ret
END loads_signed_literal

FUNCTION loads_vector_literal
	ldr q0, .Lseven
	mov x1, v0.d[1]
	add x0, x0, x1
	ret
END loads_vector_literal

FUNCTION prefetches_literal
	prfm pldl1keep, .Lseven
	ret
END prefetches_literal

	.p2align 4
.Lseven:
	.quad 7
.Lnegative:
	.quad -9

FUNCTION tests_a_bit
	tbz x0, #0, 1f
	mov x0, #100
1:	ret
END tests_a_bit

FUNCTION jumps_at_once
	b helper
END jumps_at_once

FUNCTION loops_to_its_start
	sub x0, x0, #3
	tbz x0, #63, loops_to_its_start
	ret
END loops_to_its_start

FUNCTION loops_with_a_test_first
	tbnz x0, #4, 1f
	add x0, x0, #3
	b loops_with_a_test_first
1:	ret
END loops_with_a_test_first

FUNCTION calls_a_function_that_calls_at_once
	mov x15, x30
	bl calls_at_once
	brk #0
END calls_a_function_that_calls_at_once

HELPER calls_at_once
	bl helper
	ret x15
END calls_at_once

FUNCTION tail_calls_a_return_through_x15
	b returns_through_x15
END tail_calls_a_return_through_x15

HELPER returns_through_x15
	mov x15, x30
	mov x30, #0
	ret x15
END returns_through_x15

FUNCTION measures_its_return_address
	stp x29, x30, [sp, #-16]!
	bl gives_return_address
1:	adr x1, 1b
	sub x0, x0, x1
	ldp x29, x30, [sp], #16
	ret
END measures_its_return_address

HELPER gives_return_address
	mov x0, x30
	ret
END gives_return_address

HELPER helper
	add x0, x0, x0, lsl #2
	ret
END helper

END_OF_LIST
