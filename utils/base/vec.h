/*
 * Growable arrays. A zeroed VEC is empty; growth moves the items. The macros take a pointer to the
 * VEC and may evaluate it more than once.
 */
#pragma once

#include <string.h>

#include "utils/base/error.h"

#define VEC(type) \
	struct { \
		__typeof__(type) *items; \
		size_t count; \
		size_t capacity; \
	}

typedef VEC(char) char_vec;
typedef VEC(uint8_t) byte_vec;
typedef VEC(uint32_t) u32_vec;
typedef VEC(uint64_t) u64_vec;
typedef VEC(const char *) string_vec; /* does not own the strings */
typedef VEC(char *) text_vec; /* owns them: see text_vec_free() */

/* The item size as the type's own, since sizeof of a pointer expression looks like a slip. */
#define VEC_ITEM_SIZE(vec) sizeof(__typeof__(*(vec)->items))

__attribute__((returns_nonnull)) void *vec_grow(void *items, size_t *capacity, size_t wanted,
						size_t item_size);

/* Makes room for `wanted` items in all. */
#define VEC_RESERVE(vec, wanted) \
	((void)(((wanted) > (vec)->capacity || !(vec)->items) && \
		((vec)->items = \
			 vec_grow((vec)->items, &(vec)->capacity, wanted, VEC_ITEM_SIZE(vec)))))

#define VEC_PUSH(vec, ...) \
	({ \
		__typeof__(*(vec)->items) pushed_item = __VA_ARGS__; \
		VEC_RESERVE(vec, (vec)->count + 1); \
		(vec)->items[(vec)->count++] = pushed_item; \
	})

#define VEC_APPEND(vec, source, source_count) \
	({ \
		size_t appended_count = (source_count); \
		VEC_RESERVE(vec, (vec)->count + appended_count); \
		if (appended_count) \
			memcpy((vec)->items + (vec)->count, source, \
			       appended_count * VEC_ITEM_SIZE(vec)); \
		(vec)->count += appended_count; \
	})

/* Of a byte_vec or char_vec. It adds no NUL. */
#define VEC_APPEND_TEXT(vec, text) \
	({ \
		const char *appended_text = (text); \
		VEC_APPEND(vec, appended_text, strlen(appended_text)); \
	})

/* New items are zeroed. */
#define VEC_RESIZE(vec, wanted) \
	({ \
		size_t resized_count = (wanted); \
		VEC_RESERVE(vec, resized_count); \
		if (resized_count > (vec)->count) \
			memset((vec)->items + (vec)->count, 0, \
			       (resized_count - (vec)->count) * VEC_ITEM_SIZE(vec)); \
		(vec)->count = resized_count; \
	})

#define VEC_REMOVE_FIRST(vec, removed) \
	({ \
		size_t removed_count = (removed); \
		(vec)->count -= removed_count; \
		if (removed_count) \
			memmove((vec)->items, (vec)->items + removed_count, \
				(vec)->count * VEC_ITEM_SIZE(vec)); \
	})

#define VEC_LAST(vec) ((vec)->items[(vec)->count - 1])
#define VEC_POP(vec) ((vec)->items[--(vec)->count])
#define VEC_SORT(vec, compare) \
	((vec)->count ? qsort((vec)->items, (vec)->count, VEC_ITEM_SIZE(vec), compare) : (void)0)
#define VEC_FREE(vec) \
	(free((void *)(vec)->items), (vec)->items = NULL, \
	 (void)((vec)->count = (vec)->capacity = 0))

/* `item` points at each item in turn. */
#define VEC_FOR_EACH(item, vec) \
	for (__typeof__(*(vec)->items) *item = (vec)->items; \
	     (vec)->count && item < (vec)->items + (vec)->count; item++)

/* `AUTO_VEC u32_vec ids = { 0 };` frees the items, which are a VEC's first member. */
#define AUTO_VEC AUTO_FREE

void text_vec_free(text_vec *texts);
#define AUTO_TEXTS __attribute__((cleanup(text_vec_free)))
