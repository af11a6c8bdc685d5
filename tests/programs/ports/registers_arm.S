	.syntax unified
	.fpu neon
#ifdef __thumb__
	.thumb
#define PC_AHEAD 4
#else
#define PC_AHEAD 8
#endif

/* These move every register from or to a struct registers, through lr. */
.macro POINT_AT struct
	movw lr, #:lower16:\struct - (.Lbase\@ + PC_AHEAD)
	movt lr, #:upper16:\struct - (.Lbase\@ + PC_AHEAD)
.Lbase\@:
	add lr, pc
.endm

.macro LOAD_ALL struct
	POINT_AT \struct
	vldm lr!, {d0-d15}
	vldm lr!, {d16-d31}
	ldr r0, [lr, #13 * 4]
	msr apsr_nzcvq, r0
	ldm lr, {r0-r12}
.endm

.macro STORE_ALL struct
	POINT_AT \struct
	vstm lr!, {d0-d15}
	vstm lr!, {d16-d31}
	stm lr, {r0-r12}
	mrs r0, apsr
	str r0, [lr, #13 * 4]
.endm

.macro PAIR name, is_profiled
	.type \name, %function
\name:
	push {r3, lr}
	.if \is_profiled
	push {lr}
	bl __gnu_mcount_nc
	.endif
	STORE_ALL received
	LOAD_ALL returned
	add sp, #4
	pop {pc}
	.size \name, . - \name

	.globl call_\name
	.type call_\name, %function
call_\name:
	push {r3, lr}
	STORE_ALL callers
	LOAD_ALL passed
	bl \name
	STORE_ALL got_back
	LOAD_ALL callers
	pop {r3, pc}
	.size call_\name, . - call_\name
.endm

	.text
	PAIR plain, 0
	PAIR profiled, 1

	.comm callers, 320, 16
	.section .note.GNU-stack, "", %progbits
