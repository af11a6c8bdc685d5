/* Allocation that cannot fail (the program ends when memory does), and release at scope exit. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include "utils/base/macros.h"

/* The program's own way to end, which must not return. It is abort() to begin with. */
extern void (*on_out_of_memory)(void);

__attribute__((malloc, returns_nonnull)) void *allocate_zeroed(size_t count, size_t size);
__attribute__((returns_nonnull)) void *reallocate(void *block, size_t count, size_t size);
__attribute__((returns_nonnull)) char *copy_string(const char *text);
__attribute__((returns_nonnull)) char *copy_prefix(const char *text, size_t length);
__attribute__((returns_nonnull)) PRINTF_LIKE(1) char *format_string(const char *format, ...);
__attribute__((returns_nonnull)) char *format_string_v(const char *format, va_list arguments);

#define NEW(type) ((type *)allocate_zeroed(1, sizeof(type)))
#define NEW_ARRAY(type, count) ((type *)allocate_zeroed(count, sizeof(type)))

/*
 * `AUTO(trace_close) struct trace *trace` calls trace_close(trace) at scope exit unless the pointer
 * is NULL. The header that declares trace_close() enables this with DEFINE_AUTO().
 */
#define AUTO(release) __attribute__((cleanup(release##_at_scope_exit)))
#define DEFINE_AUTO(release, type) \
	static inline void release##_at_scope_exit(__typeof__(type) *pointer) \
	{ \
		if (*pointer) \
			release(*pointer); \
	}

/* Moves a pointer out of an AUTO variable. */
#define TAKE(variable) \
	({ \
		__auto_type taken = (variable); \
		(variable) = NULL; \
		taken; \
	})

static inline void free_at_scope_exit(void *pointer)
{
	free(*(void **)pointer);
}
#define AUTO_FREE AUTO(free)
