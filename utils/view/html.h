/*
 * The page that `tracer view` writes: one HTML file with its scripts (page/) and its data inside.
 * Each part of the page has a budget, and loses its shortest calls if it must; totals stay exact.
 */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "utils/profile/tree/summary.h"

/* For each page of one module's code, the bytes of the functions that ran. */
struct html_pages {
	char *module;
	uint32_t page_size;
	u32_vec before, after;
};

/*
 * `summary` has one root. `selection` is its trace, for the timeline, and `pages` the map of text
 * pages; either may be NULL.
 */
json_t *html_data_new(struct call_summary *summary, struct selection *selection,
		      const struct html_pages *pages);
void html_write(const json_t *data, FILE *out);

DEFINE_AUTO(json_decref, json_t *)
