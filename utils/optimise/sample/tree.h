/*
 * A sample profile in memory: frames with counted lines, and below a line the frames that were
 * called or inlined there. A zeroed tree is empty. Frames and lines are known by their index.
 */
#pragma once

#include <stdio.h>

#include "utils/trace/catalog.h"

/* A line's offset from its function's declaration, or a probe's index; and a discriminator. */
#define SAMPLE_LOCATION(offset, discriminator) \
	((uint32_t)(offset) << 16 | (uint16_t)(discriminator))

/* One frame of the way to an instruction. The outermost comes first. */
struct sample_step {
	const char *name;
	uint64_t checksum; /* 0 unless the locations are probes */
	uint32_t location;
};

typedef VEC(struct sample_step) sample_path;

struct sample_frame {
	uint32_t name;
	uint32_t line; /* its parent's, or NO_INDEX for a root */
	uint64_t checksum;
	uint64_t entries;
	uint64_t weight; /* of its own lines */
	u32_vec lines;
};

struct sample_target {
	uint32_t name;
	uint64_t count;
};

struct sample_line {
	uint32_t location;
	uint32_t frame;
	uint64_t count;
	bool has_count;
	VEC(struct sample_target) targets;
	u32_vec callees; /* frames */
};

struct sample_tree {
	struct string_map names;
	VEC(struct sample_frame) frames; /* parents before their children */
	VEC(struct sample_line) lines;
	struct map frame_index, line_index, target_index;
};

void sample_tree_free(struct sample_tree *tree);
#define AUTO_SAMPLE_TREE __attribute__((cleanup(sample_tree_free)))

/* Finds or adds the function's frame below `line`, or at the top for NO_INDEX. */
uint32_t sample_tree_frame(struct sample_tree *tree, uint32_t line, struct sample_step function);
/* Finds or adds the line that `path` leads to. Its first step is `frame`, if that has its name. */
uint32_t sample_tree_line(struct sample_tree *tree, uint32_t frame, const sample_path *path);

/* Raises the line's count to `count`, and adds `weight` to its frame. */
void sample_tree_raise(struct sample_tree *tree, uint32_t line, uint64_t count, uint64_t weight);
void sample_tree_add_target(struct sample_tree *tree, uint32_t line, const char *name,
			    uint64_t count);

bool sample_tree_is_empty(const struct sample_tree *tree);
/* Adds `from`, and leaves it empty. A frame whose namesake has another checksum is dropped. */
void sample_tree_absorb(struct sample_tree *tree, struct sample_tree *from);

/* Frames are nested, or each stands with its context. */
void sample_tree_write_nested(struct sample_tree *tree, FILE *out);
void sample_tree_write_contexts(struct sample_tree *tree, FILE *out);
