/* Where a thread was when it crashed, as lines to show. */
#pragma once

#include "utils/record/rebuild/stream.h"

struct crash_report {
	int32_t tid; /* 0 if there was no crash */
	int signal;
	size_t depth; /* of the traced stack, of which only the innermost frames are named */
	text_vec traced_stack;
	text_vec native_stack;
};

/* Leaves the report empty unless a fault occurred. Call it once the server has stopped. The traced
 * stack is right only if every call was seen. */
void crash_report_make(struct crash_report *crash, const struct streams *streams, int wait_status,
		       bool saw_every_call);
void crash_report_free(struct crash_report *crash);
