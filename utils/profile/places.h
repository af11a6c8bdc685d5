/* Names instructions by their source lines, as far as the traced files are still in place. */
#pragma once

#include "utils/elf/demangle.h"
#include "utils/profile/build.h"

/* The strings are safe for a terminal. */
struct code_place {
	uint64_t offset; /* into its function; for a call, that of its return address */
	/* These need DWARF, and are otherwise NULL. */
	char *source; /* "file:line" */
	char *inlined; /* the function that it was written in, if that is another */
};

/* Set the first two members, and zero the rest. */
struct place_finder {
	const struct catalog *catalog;
	enum demangle_mode mode;
	VEC(struct module_lines *) modules; /* read when first needed */
};

struct code_place place_of_instruction(struct place_finder *finder, uint32_t function,
				       uint64_t address);
struct code_place place_of_call(struct place_finder *finder, uint32_t function,
				uint64_t return_address);
/* The module's file, or NULL if that is gone or has been rebuilt. */
const struct build *place_finder_build(struct place_finder *finder, uint32_t module);
/* The path of the file that defines the function, with the line; NULL if unknown. */
const char *place_of_definition(struct place_finder *finder, uint32_t function, uint32_t *line);
/* The line in that file, which for inlined code is that of the call; or 0. */
uint32_t place_outer_line(struct place_finder *finder, uint32_t module, uint64_t address);
void code_place_free(struct code_place *place);
void place_finder_free(struct place_finder *finder);
