/* The trampolines of libmcount/attach/. */
#include "record.inc"

/* In the place of an empty function, whose callers may know that it keeps all but x16 and x17. */
FUNCTION machine_on_loader_change
	SAVE_SCRATCH
	SAVE_WITH_RETURN xzr
	CALL_C link_maps_note_change
	RESTORE_WITH_RETURN xzr
	RESTORE_SCRATCH
	ret
END machine_on_loader_change
