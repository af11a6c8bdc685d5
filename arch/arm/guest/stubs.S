/*
 * The return stubs: static code under one unwind entry, whose personality routine (machine.c) takes
 * exceptions, cancellation and backtrace() on to the real return address with nothing interposed.
 */
#include "record.inc"

/* A section of their own keeps 8 MiB from coming between the trampolines and their helpers. */
	.section .text_stubs, "ax", %progbits
	.p2align 4
	RECORD_SLOWLY enter, HOOK_HIJACK, thunk_continue

/* It lies right before the stubs, so that one instruction can jump to any of them. */
FUNCTION thunk_enter
	RECORD enter
	cmp r8, #STUB_LINKS_SIZE
	addlo pc, pc, r8, lsr #1
	b thunk_continue
END thunk_enter

#define BLX_R10 0xe12fff3a /* a call, so that the processor predicts the function's return */
#define LDR_LR_LAST_WORD 0xe59fe000
#define B_TO_END (0xea000000 + (STUB_COUNT - 1) * STUB_SIZE / 4 - code / 8)

	.globl stubs
	.hidden stubs
stubs:
	.fnstart
	.personality stub_personality
	/* As numbers, which assemble several times faster. */
	.set code, 0
	.rept PLAIN_STUB_COUNT
	.inst BLX_R10, LDR_LR_LAST_WORD, B_TO_END, code + RING_EXIT
	.set code, code + LINK_SIZE
	.endr
	.rept STUB_COUNT - PLAIN_STUB_COUNT
	.inst BLX_R10, LDR_LR_LAST_WORD
	b stub_exit_capture
	.inst code + RING_EXIT
	.set code, code + LINK_SIZE
	.endr
	.fnend

/* Right after the stubs, which jump here with the exit's code in lr. Functions may return flags. */
FUNCTION stub_exit
	SAVE_ALL
	mrs r10, apsr
	mov r8, lr
	FIND_TABLES exit
	COMMIT exit
	add r7, r7, r8
	add r7, r7, #TABLES_LINKS
	ldr lr, [r7, #LINK_RETURN_ADDRESS - RING_EXIT]
	str lr, [sp, #SLOT_OFFSET]
	msr apsr_nzcvq, r10
	pop {r0-r12, pc}
	COMMIT_SLOWLY exit
END stub_exit
