/* Plain text and Markdown, which have the same wording. Names stay text, whatever they hold. */
#pragma once

#include <stdio.h>

#include "utils/profile/compare/join.h"
#include "utils/profile/places.h"

struct prose {
	FILE *out;
	bool is_markdown;
};

void prose_name(const struct prose *prose, const char *name);
void prose_name_in_table(const struct prose *prose, const char *name);
/* The middle of a long path is left out. */
void prose_path(const struct prose *prose, const struct function_join *join, const uint32_t *rows,
		size_t count, const char *separator);
/* Its source line, or else its offset into the function. */
void prose_place(const struct prose *prose, const struct code_place *place, const char *function);
