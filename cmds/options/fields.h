/* The values of -f and -s: names of a command's columns, separated by commas. */
#pragma once

#include "utils/base/vec.h"

/* A table whose rows each begin with their `const char *name`. It has at most 64. */
struct field_names {
	const void *rows;
	size_t count;
	size_t row_size;
	uint64_t all; /* the bits that "all" stands for; 0 for every row */
};

#define FIELD_NAMES(table) ((struct field_names){ table, COUNT_OF(table), sizeof((table)[0]), 0 })

/* The row of that name. The error lists the names, calling each a `what`, such as "field". */
struct error *field_find(struct field_names names, const char *name, const char *what, size_t *row);

/*
 * Gives a bit for each chosen row: those of `text`, or with a leading + those and the defaults.
 * "none" and "all" mean what they say, and NULL means the defaults.
 */
struct error *fields_parse(struct field_names names, const char *text, uint64_t defaults,
			   uint64_t *chosen);
