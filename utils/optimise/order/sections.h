/* The orders that name input sections, for the linkers that take no list of symbols. */
#pragma once

#include "utils/optimise/order/output.h"

/* For gold. */
void sections_write_list(struct order_output *output);
/* For GNU ld and lld. */
void sections_write_script(struct order_output *output);

/* The text with '?' for whatever would end a linker's pattern or be a wildcard in it. To free. */
char *section_pattern(const char *text);

/* What compilers put before a function's name to name its section. The last is the plainest. */
#define SECTION_PREFIXES ".text.startup.", ".text.hot.", ".text.exit.", ".text.unlikely.", ".text."
