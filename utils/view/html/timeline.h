/* The page's single calls: its threads, the tiles that it has room for, and each function's spread.
 */
#pragma once

#include "utils/view/html/overview.h"

json_t *timeline_threads(const struct overview *overview, struct pack_list *packs);
/* The histograms, and the slowest calls. */
byte_vec timeline_pack_spreads(const struct overview *overview);
byte_vec timeline_pack_slowest(const struct overview *overview);

/*
 * Adds tiles to `threads` until the packs take `page_bytes`: those of every call if all fit, and
 * else those of the slowest call of each of `labels`, from the first on.
 */
struct error *timeline_add_tiles(const struct overview *overview, json_t *threads,
				 const u32_vec *labels, uint64_t page_bytes,
				 struct pack_list *packs, bool *has_every_call);
/* What is usually enough for every call. */
uint64_t timeline_tile_bytes(const struct overview *overview);
