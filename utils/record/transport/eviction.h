/*
 * On Zen 1 a thread's prefetch does not win a ring's lines back from a recorder on a distant core,
 * so its stores wait for them, which doubles the cost of a call. Lines in memory come in time.
 */
#pragma once

#include <stddef.h>

/* On such a processor, drops from all caches the lines that end within these bytes. */
void evict_cells(const void *cells, size_t size);
