/* FUNCTION defines a function and lists it for prologues.c; HELPER only defines one. */
.macro HELPER name
	.globl \name
	.type \name, %function
\name:
.endm

.macro FUNCTION name
	.pushsection .data.rel.ro, "aw"
	.dc.a \name
	.popsection
	HELPER \name
.endm

.macro END name
	.size \name, . - \name
.endm

.macro END_OF_LIST
	.section .data.rel.ro, "aw"
	.globl listed_end
listed_end:
.endm

	.section .note.GNU-stack, "", %progbits
	.section .data.rel.ro, "aw"
	.p2align 3
	.globl listed
listed:
	.text
