/* Writes an order for each tool that takes one. doc/order-formats.md has what each accepts. */
#pragma once

#include "utils/optimise/order/output.h"
#include "utils/optimise/order/pages.h"

/* What heads a module's part, inside a comment, in a file for several. */
#define ORDER_PART_MARK "module: "

struct order_format {
	const char *name;
	/* If it holds data for another tool's algorithm: ours that predicts the order. */
	const char *algorithm;
	bool moves_namesakes; /* listing a static moves every function of its name */
	bool needs_lld;
	const char *usage; /* how to use the file; each "FILE" stands for its path */
	const char *other_usage; /* likewise, or NULL; not for gcc's LTO */
	const char *usage_for_several; /* to add to the first; NULL if a file is for one binary */
	const char *head, *tail; /* of the file, or NULL */
	bool is_script;
	void (*write)(struct order_output *output);
};

#define ORDER_FORMAT_CHOICES "lld|lld-callgraph|gold|ld|bolt|temporal"

/* In the order of the choices. */
extern const struct order_format order_formats[];

/* For binaries that lld can or cannot link. */
const struct order_format *order_default_format(bool allows_lld);

void order_write_part_mark(const struct order_format *format, const char *module, FILE *file);

/* What a linker moves when it is given the order in this format. */
placement order_placement(const struct workload *workload, const u32_vec *order,
			  const struct order_format *format);
