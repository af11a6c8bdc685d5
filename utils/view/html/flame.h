/*
 * The flame graphs, each a pack of frames in preorder. A frame's "omitted" is the time in those
 * of its children that the page has no room for.
 */
#pragma once

#include "utils/profile/compare/paths.h"
#include "utils/view/html/pack.h"

/* These two take a tree of one root, with self times. */

/* From callers to callees. It has the widest frames, and some of each function however narrow. */
byte_vec flame_pack_top_down(const struct call_tree *tree, size_t label_count);
/* From each function's self time to the callers that it was spent for. */
byte_vec flame_pack_bottom_up(const struct call_tree *tree, size_t label_count);

/* Top down, with each frame's costs "before" and "after". `label_of` is by label of the paths. */
byte_vec flame_pack_changes(const struct compared_paths *paths, const uint32_t *label_of,
			    size_t label_count);
