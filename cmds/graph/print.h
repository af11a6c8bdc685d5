/* The layouts of `graph`, which are uftrace's. */
#pragma once

#include "cmds/graph/fields.h"
#include "utils/libtracer/library.h"

struct graph_style {
	FILE *out;
	uint64_t fields;
	bool shows_source;
	bool in_color;
};

void print_call_tree(const struct call_tree *tree, uint32_t root, const struct labels *labels,
		     const struct graph_style *style);
/* The stack of each of `calls`, which are nodes of the summary's tree. */
void print_backtraces(const struct call_summary *summary, const u32_vec *calls,
		      const struct graph_style *style);
/* As fields_parse(), for the columns of print_task_graph(). */
struct error *task_fields_parse(const char *text, uint64_t *fields);
/* The selection must give scheduling as calls. */
struct error *print_task_graph(struct tracer_calls *calls, uint64_t fields, bool in_color,
			       FILE *out);
