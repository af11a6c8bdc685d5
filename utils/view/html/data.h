/*
 * What the page of `tracer view` shows: JSON that page/data.js reads, and packs that it names. The
 * charts have budgets, and lose their shortest parts if they must; every total stays exact.
 */
#pragma once

#include "utils/profile/tree/summary.h"
#include "utils/view/html/changes.h"
#include "utils/view/html/overview.h"

/* For each page of one module's code, the bytes of the functions that ran. */
struct html_pages {
	char *module;
	uint32_t page_size;
	u32_vec before, after;
};

struct html_request {
	struct call_summary *summary; /* of one root */
	struct selection *selection; /* its trace; NULL for a profile */
	struct overview *overview; /* started, and the data takes it; NULL for no charts */
	const struct html_pages *pages; /* or NULL */
	const struct html_comparison *comparison; /* or NULL */
	const char *filters; /* the user's options that leave calls out, as typed */
	bool is_served; /* the page will fetch its short calls */
};

struct html_data {
	json_t *json;
	struct pack_list packs;
	struct overview *overview; /* NULL if there is no timeline */
	bool is_empty;
	uint64_t bytes_for_every_call; /* about; 0 if it has them */
};

struct error *html_data_new(const struct html_request *request, struct html_data **out);
void html_data_free(struct html_data *data);
DEFINE_AUTO(html_data_free, struct html_data *)
DEFINE_AUTO(json_decref, json_t *)

/* For a page that is not served, once it has all else: as many as keep it within `max_bytes`. */
struct error *html_data_add_short_calls(struct html_data *data, struct call_summary *summary,
					uint64_t max_bytes);

/* Takes the stream. */
void html_data_add_pack(struct html_data *data, const char *key, byte_vec stream);
/* Both are shown at the foot of the page. A warning may hold any bytes. */
PRINTF_LIKE(2) void html_data_add_note(struct html_data *data, const char *format, ...);
void html_data_add_warning(struct html_data *data, const char *text);
