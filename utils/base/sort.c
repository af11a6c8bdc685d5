#include "utils/base/sort.h"

u32_vec sorted_indices(size_t count, int (*compare)(const void *, const void *, void *),
		       void *context)
{
	u32_vec indices = { 0 };

	VEC_RESIZE(&indices, count);
	for (size_t i = 0; i < count; i++)
		indices.items[i] = i;
	qsort_r(indices.items, count, sizeof(*indices.items), compare, context);
	return indices;
}

static int compare_keys(const void *left, const void *right, void *context)
{
	const double *keys = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return keys[a] != keys[b] ? COMPARE(keys[a], keys[b]) : COMPARE(a, b);
}

u32_vec indices_by_key(const double *keys, size_t count)
{
	return sorted_indices(count, compare_keys, (void *)keys);
}
