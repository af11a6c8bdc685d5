/* The TUI's loop: which view is on the screen, and what the keys do. */
#pragma once

#include "cmds/tui/view.h"

struct browser_options {
	uint64_t graph_fields;
	uint64_t report_fields;
	u32_vec sort_keys; /* see report_view_new() */
	bool starts_in_report;
	const char *input; /* its path, for the status line */
};

/* Runs until the user quits. It takes over `info`, the text of the info view. */
struct error *browse(struct call_summary *summary, struct browser_options *options, char *info);
