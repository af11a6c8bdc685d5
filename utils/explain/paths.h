/* Call stacks by number. Each is its caller's and one more function, and comes after that. */
#pragma once

#include "utils/base/map.h"

#define EMPTY_PATH 0

struct path {
	uint32_t parent;
	uint32_t function;
};

struct paths {
	VEC(struct path) all; /* the first is EMPTY_PATH */
	struct map children;
};

void paths_start(struct paths *paths);
void paths_free(struct paths *paths);

/* Adds it if it is new. */
uint32_t paths_child(struct paths *paths, uint32_t parent, uint32_t function);
void paths_drop_last(struct paths *paths);
/* Replaces `steps` with the paths that lead to this one and itself, outermost first. */
void paths_spell(const struct paths *paths, uint32_t path, u32_vec *steps);
