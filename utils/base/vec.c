#include "utils/base/vec.h"

void *vec_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	*capacity = MAX(wanted, MAX(*capacity * 2, 8));
	return reallocate(items, *capacity, item_size);
}

void text_vec_free(text_vec *texts)
{
	VEC_FOR_EACH (text, texts)
		free(*text);
	VEC_FREE(texts);
}
