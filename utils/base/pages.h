/*
 * Large arrays that are read at random: aligned, and in huge pages where the kernel agrees. They
 * are defined in memory.c, beside the other allocations that never fail.
 */
#pragma once

#include <stddef.h>

/* `block` is NULL at first, and `old_size` in bytes. */
void *reallocate_pages(void *block, size_t old_size, size_t count, size_t size);
void free_pages(void *block, size_t size);

/* Zeroed, for free(). A hash table reads each page before it writes there, which would fault twice.
 */
void *allocate_table(size_t count, size_t size);
/* Takes the page faults of the main thread's next allocations now, when it has nothing else to do.
 * From then on, malloc keeps blocks of that size in its heap. */
void warm_heap(size_t size);
