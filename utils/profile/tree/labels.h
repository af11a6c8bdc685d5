/*
 * Functions as the viewers show them. As in `report`, those with one displayed name share a label,
 * which also joins the functions of several traces. A zeroed table is empty.
 */
#pragma once

#include "utils/trace/catalog.h"

/* All but the name describe the first function that was given the label. */
struct label {
	char *name; /* valid UTF-8 with no control characters, like every string here */
	uint32_t name_length;
	uint32_t module; /* an index into labels.modules */
	char *symbol;
	char *source_file; /* as listings show it; NULL if unknown, or if its functions differ */
	char *source_path; /* whole, for other programs to open */
	uint32_t source_line;
	uint32_t size;
	uint64_t address; /* at run time */
	uint32_t shared; /* of a variant: the label that its function shares */
	bool is_root; /* a program, not a function */
	bool in_program; /* not a library's, nor time off the CPU */
};

struct labels {
	VEC(struct label) all;
	/* Labels of single functions at single addresses. They borrow the shared label's name. */
	VEC(struct label) variants;
	struct string_map by_name; /* -> label + 1 */
	struct string_map modules; /* the keys are their paths */
};

/* `name` is the function's displayed name, from names_function(). */
uint32_t labels_add_function(struct labels *labels, const char *name, const struct catalog *catalog,
			     uint32_t function);
/* `label` is the one that the function shares. Gives an index into `variants`. */
uint32_t labels_add_variant(struct labels *labels, uint32_t label, const struct function *function,
			    uint64_t address);
/* A label of its own for the root of a tree, named after the program's file. */
uint32_t labels_add_program(struct labels *labels, const char *path);
/* The function with that displayed name, or NO_INDEX. */
uint32_t labels_find(const struct labels *labels, const char *name);
void labels_free(struct labels *labels);
/* Whether it stands for time off the CPU. */
bool label_is_schedule(const struct label *label);

static inline const char *labels_name(const struct labels *labels, uint32_t label)
{
	return labels->all.items[label].name;
}

static inline const char *labels_module(const struct labels *labels, uint32_t label)
{
	return labels->modules.entries.items[labels->all.items[label].module].key;
}
