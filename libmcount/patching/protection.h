/* Writing to the read-only parts of a module, where that is allowed. Safe in a hook. */
#pragma once

#include "libmcount/patching/modules.h"

/* Gives the segments with `flag` their own protection, plus `extra`. Gives 0 or a negated errno. */
long protect_segments(const struct module *module, unsigned flag, int extra);
void protection_write_word(const struct module *module, void *address, uintptr_t value);
