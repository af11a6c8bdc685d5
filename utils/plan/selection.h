/* Applies -P, -U and --exe, and the filter's exclusions, to programs and functions. */
#pragma once

#include "arch/arch.h"
#include "utils/plan/planner.h"

enum choice_flag {
	CHOICE_PATCH = 1 << 0, /* hook it even if it has no hook */
	CHOICE_USE_PAD = 1 << 1, /* hook it if the compiler left room */
	CHOICE_EXCLUDE = 1 << 2, /* do not hook it, and take out the hook that it has */
	CHOICE_CAPTURE = 1 << 3, /* a rule asks for its values */
};

/* What the options ask for one module. Plans with equal choices are equal, whatever the options. */
struct choices {
	uint8_t all; /* for every function, if `functions` is empty */
	byte_vec functions; /* by index */
	byte_vec imports; /* by index; empty if library calls are not traced */
};

static inline uint8_t choice_of(const struct choices *choices, size_t function)
{
	return choices->functions.count ? choices->functions.items[function] : choices->all;
}

/* Whether any function's choice has the flag. */
bool choices_include(const struct choices *choices, enum choice_flag flag);
void choices_free(struct choices *choices);
#define AUTO_CHOICES __attribute__((cleanup(choices_free)))

struct patch_selection;

struct patch_selection *patch_selection_new(const struct plan_options *options);
void patch_selection_free(struct patch_selection *selection);

bool patch_selection_has_patches(const struct patch_selection *selection);
/* Whether --exe takes the program that has this file name. */
bool patch_selection_takes_program(const struct patch_selection *selection, const char *name);
/* With `patches_all`, as if the first option were `-P .` for this module. */
struct choices patch_selection_choose(const struct patch_selection *selection,
				      const struct module_plan *plan, bool patches_all,
				      bool traces_library_calls);
void patch_selection_warn_unmatched(const struct patch_selection *selection,
				    const struct planner *planner);
