/* What selection.c has chosen for the functions and imports of a module. */
#pragma once

#include "utils/base/vec.h"

enum choice_flag {
	CHOICE_PATCH = 1 << 0, /* hook it even if it has no hook */
	CHOICE_USE_PAD = 1 << 1, /* hook it if the compiler left room */
	CHOICE_EXCLUDE = 1 << 2, /* do not hook it, and take out the hook that it has */
	CHOICE_CAPTURE = 1 << 3, /* a rule asks for its values */
	CHOICE_IS_NAMED = 1 << 4, /* by a -P that is not for everything */
	CHOICE_TRIGGER = 1 << 5, /* its calls have to be seen while tracing is off */
	CHOICE_UNPATCH = 1 << 6, /* excluded by -U, so its system calls get no hook either */
};

/* What the options ask for one module. Plans with equal choices are equal, whatever the options. */
struct choices {
	uint8_t all; /* for every function, if `functions` is empty */
	byte_vec functions; /* by index */
	byte_vec imports; /* by index; empty if library calls are not traced */
	bool takes_runtime_callees; /* which stand for those in a static program */
};

static inline uint8_t choice_of(const struct choices *choices, size_t function)
{
	return choices->functions.count ? choices->functions.items[function] : choices->all;
}

/* Whether any function's choice has the flag. */
static inline bool choices_include(const struct choices *choices, enum choice_flag flag)
{
	VEC_FOR_EACH (choice, &choices->functions) {
		if (*choice & flag)
			return true;
	}
	return choices->functions.count == 0 && (choices->all & flag);
}

static inline void choices_free(struct choices *choices)
{
	VEC_FREE(&choices->functions);
	VEC_FREE(&choices->imports);
}

#define AUTO_CHOICES __attribute__((cleanup(choices_free)))
