/* The columns that `graph` and `tui` show beside a function. A set of them is a bit for each. */
#pragma once

#include "utils/base/printer.h"
#include "utils/profile/tree/summary.h"

enum call_field {
	CALL_FIELD_TOTAL,
	CALL_FIELD_SELF,
	CALL_FIELD_ADDRESS,
	CALL_FIELD_TOTAL_AVG,
	CALL_FIELD_TOTAL_MAX,
	CALL_FIELD_TOTAL_MIN,
	CALL_FIELD_SELF_AVG,
	CALL_FIELD_SELF_MAX,
	CALL_FIELD_SELF_MIN,
	CALL_FIELD_CALLS,
	CALL_FIELD_SIZE,
	CALL_FIELD_COUNT,
};

#define FIELD_BIT(field) (1ULL << (field))
/* Those of uftrace's graph, which are what "all" means. */
#define GRAPH_USUAL_FIELDS \
	(FIELD_BIT(CALL_FIELD_TOTAL) | FIELD_BIT(CALL_FIELD_SELF) | FIELD_BIT(CALL_FIELD_ADDRESS))

struct error *call_field_find(const char *name, const char *what, size_t *field);
/* As fields_parse(). */
struct error *call_fields_parse(const char *text, uint64_t defaults, uint64_t *fields);
/* What a tree must keep for those fields: enum call_detail. */
unsigned call_fields_details(uint64_t fields);

/* What the columns are worked out from. */
struct call_figures {
	const struct label *label;
	uint64_t calls;
	uint64_t total_ns;
	uint64_t nested_ns; /* every call's time, recursive or not, for the average */
	uint64_t self_ns;
	const struct call_extremes *extremes; /* NULL if unknown */
};

static inline struct call_figures call_node_figures(const struct call_tree *tree, uint32_t index,
						    const struct labels *labels)
{
	const struct call_node *node = &tree->nodes.items[index];
	return (struct call_figures){ call_node_label(tree, index, labels),
				      node->calls,
				      node->total_ns,
				      node->total_ns,
				      call_tree_self_ns(tree, index),
				      tree->details & DETAIL_EXTREMES ?
					      &tree->extremes.items[index] :
					      NULL };
}

uint64_t call_field_value(enum call_field field, const struct call_figures *figures);

/* Each column is two spaces and then its text. NULL for `figures` gives blanks. */
#define CALL_FIELDS_ROOM (CALL_FIELD_COUNT * (2 + NUMBER_ROOM))
char *put_field_headings(char *at, uint64_t fields);
char *put_field_cells(char *at, uint64_t fields, const struct call_figures *figures, bool in_color);
