/*
 * Gives the functions of several recordings common rows, whatever builds they come from. It needs
 * no binary, since a rebuild has usually replaced the older one.
 *
 * A row is a stem (stem.h), so a function's clones and cold part share its row. Modules and source
 * files part functions of one stem only where the recordings agree on them.
 */
#pragma once

#include "utils/elf/demangle.h"
#include "utils/profile/profile.h"

struct join_input {
	const struct catalog *catalog;
	const struct profile *profile; /* optional: its code hashes pair functions with no name */
};

/* All are valid UTF-8 with no control characters. They come from the last input that has it. */
struct joined_function {
	char *name; /* as it is shown; followed by its file or module if a namesake needs that */
	char *symbol; /* without the suffixes of a build; "" if it has none */
	char *module; /* a path */
};

struct function_join {
	VEC(struct joined_function) rows;
	VEC(uint32_t *) row_of; /* by input, then by function */
};

struct function_join function_join_new(const struct join_input *inputs, size_t count,
				       enum demangle_mode mode);
void function_join_free(struct function_join *join);
