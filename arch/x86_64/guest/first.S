/* The entry point of --mode=first. A thunk calls it as it does thunk_enter. */
#include "record.inc"

FUNCTION thunk_first
	SAVE_SCRATCH
	SAVE rsi
	mov SCRATCH_SIZE+8(%rsp), %rdi
	CALL_C first_call_note
	test %al, %al
	RESTORE rsi
	RESTORE_SCRATCH
	jnz thunk_enter
	ret
END thunk_first
