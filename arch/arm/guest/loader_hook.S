/* The trampolines of libmcount/attach/. */
#include "record.inc"

/* In the place of an empty function, whose callers may know that it keeps every register. */
FUNCTION machine_on_loader_change
	AFTER_NEXT ".save {r0-r3, ip, lr}"
	push {r0-r3, ip, lr}
	bl link_maps_note_change
	pop {r0-r3, ip, pc}
END machine_on_loader_change
