/* What libmcount learns at start-up. */
#pragma once

#include "libmcount/guest.h"

extern uintptr_t page_size;
extern char name_as_run[SESSION_NAME_SIZE];
