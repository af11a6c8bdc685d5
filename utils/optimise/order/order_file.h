/*
 * Reads an order file, ours or anyone's, and finds its functions in a build. It may list symbols
 * (lld, BOLT) or sections (gold), or be a linker script, and it may have been edited by hand. Of a
 * file for several modules, only the build's part is kept.
 */
#pragma once

#include "utils/profile/build.h"

enum order_syntax { ORDER_SYMBOLS, ORDER_SECTIONS, ORDER_SCRIPT };

/* One name of the file. Statics may share it. */
struct order_entry {
	u32_vec functions; /* indices into the build's, rising; none if the name is not there */
};

struct order_file {
	enum order_syntax syntax;
	VEC(struct order_entry) entries; /* never empty, and with no repeats */
	struct string_map keys; /* of the entries */
};

struct error *order_file_read(const char *path, const struct build *build, struct order_file **out);
void order_file_free(struct order_file *file);
DEFINE_AUTO(order_file_free, struct order_file *)
