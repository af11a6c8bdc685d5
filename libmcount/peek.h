/* Reading memory that may not be there. */
#pragma once

#include "libmcount/guest.h"

#define SMALLEST_PAGE 4096

struct peeker {
	uintptr_t slot; /* of the call, and so readable */
	bool blocks_signals; /* as it must under an emulator */
};

/* Gives how many bytes could be read before the first that could not. */
size_t peek(const struct peeker *peeker, void *to, uintptr_t address, size_t size);
/* Likewise, but a NUL is the last. It may write all `size` bytes even so. */
size_t peek_text(const struct peeker *peeker, void *to, uintptr_t address, size_t size);
/* Whether its page can be read just now. */
bool peek_can_read(uintptr_t address);
/* Not quite the opposite: where the kernel cannot be asked, both are false. */
bool peek_would_fault(uintptr_t address);
