#include "utils/explain/paths.h"

void paths_start(struct paths *paths)
{
	*paths = (struct paths){ 0 };
	VEC_RESIZE(&paths->all, 1);
}

void paths_free(struct paths *paths)
{
	VEC_FREE(&paths->all);
	map_free(&paths->children);
}

uint32_t paths_child(struct paths *paths, uint32_t parent, uint32_t function)
{
	uint64_t *known = map_at(&paths->children, map_pair(parent, function));
	if (!*known) {
		*known = paths->all.count;
		VEC_PUSH(&paths->all, { parent, function });
	}
	return (uint32_t)*known;
}

void paths_drop_last(struct paths *paths)
{
	struct path last = VEC_POP(&paths->all);
	map_remove(&paths->children, map_pair(last.parent, last.function));
}

void paths_spell(const struct paths *paths, uint32_t path, u32_vec *steps)
{
	size_t depth = 0;
	for (uint32_t at = path; at != EMPTY_PATH; at = paths->all.items[at].parent)
		depth++;
	VEC_RESIZE(steps, depth);
	for (uint32_t at = path; depth; at = paths->all.items[at].parent)
		steps->items[--depth] = at;
}
