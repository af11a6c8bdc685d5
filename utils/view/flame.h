/* A flame graph as a picture: plain SVG with no script, and a tooltip on each frame. */
#pragma once

#include <stdio.h>

#include "utils/profile/tree/call_tree.h"

/* Its text is printable UTF-8. */
struct flame_frame {
	const char *name;
	char *numbers; /* follow the name in the tooltip; flame_write() frees them */
	uint32_t color;
};

/* Embed it in the painter's own state. */
struct flame_painter {
	struct flame_frame (*paint)(const struct flame_painter *painter, uint32_t node);
};

/* Draws the first root's tree, with each node as wide as its total_ns. */
void flame_write(const struct call_tree *tree, const char *title,
		 const struct flame_painter *painter, FILE *out);
