/* Writes an order for each tool that takes one. doc/order-formats.md has what each accepts. */
#pragma once

#include <stdio.h>

#include "utils/order/pages.h"

struct order_output {
	const struct workload *workload;
	const u32_vec *order;
	FILE *file;
	size_t left_out; /* functions that the format cannot name */
};

struct order_format {
	const char *name;
	/* If it holds data for another tool's algorithm: ours that predicts the order. */
	const char *algorithm;
	bool moves_namesakes; /* listing a static moves every function of its name */
	const char *usage; /* how to use the file; each "FILE" stands for its path */
	void (*write)(struct order_output *output);
};

#define ORDER_FORMAT_CHOICES "lld|lld-callgraph|gold|ld|bolt|temporal"

/* In the order of the choices. */
extern const struct order_format order_formats[];

/* What a linker moves when it is given the order in this format. */
placement order_placement(const struct workload *workload, const u32_vec *order,
			  const struct order_format *format);
