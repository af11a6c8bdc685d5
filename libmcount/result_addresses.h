/*
 * Where the open calls put the results that go in memory, on ports whose functions do not return
 * that address. A call is known by its slot, so it may end in another thread or never.
 */
#pragma once

#include "libmcount/guest.h"

void result_address_keep(uintptr_t slot, uintptr_t address);
/* 0 if so many were kept since that it was pushed out. */
uintptr_t result_address_take(uintptr_t slot);
