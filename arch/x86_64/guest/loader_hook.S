/* The trampolines of libmcount/attach/. */
#include "record.inc"

/* In the place of an empty function, whose callers may know that it keeps every register. */
FUNCTION machine_on_loader_change
	SAVE rdx, rcx, rsi, rdi
	CALL_C link_maps_note_change
	RESTORE rdi, rsi, rcx, rdx
	ret
END machine_on_loader_change
