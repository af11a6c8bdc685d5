/* What a recording asks of the planner. */
#pragma once

#include "utils/trace/filter/rules.h"

/* The value of -P or -U. */
struct patch_argument {
	bool unpatches;
	const char *text;
};

/* As the user gave them. pattern_split() must accept every pattern. */
struct patch_options {
	VEC(struct patch_argument) arguments; /* in order, since the later of two wins */
	string_vec programs; /* --exe */
	const char *symbol_directory; /* --with-syms */
	uint64_t cache_size; /* 0 for the default */
	bool no_cache;
};

enum instrumentation {
	INSTRUMENT_CALLS,
	INSTRUMENT_FIRST_CALLS, /* every site is PLAN_FIRST */
	INSTRUMENT_BLOCKS, /* no sites, but a copy of the code (blocks.h) */
};

#define DEFAULT_FIELD_LIMIT 8
#define LARGEST_FIELD_LIMIT 64

/* What these point to must outlive the planner. */
struct plan_options {
	struct patch_options patching;
	const struct filter_rules *rules; /* or NULL; what they hide is not hooked */
	bool wants_sources; /* functions get their source file and line, as they do for -L */
	enum instrumentation instrumentation;
	bool may_switch; /* its patches may go in and out while threads run */
	bool no_libcall;
	bool nest_libcall; /* hook the library calls of libraries too */
	bool estimate_return; /* no exit is hooked */
	bool force; /* accept a program with no hooks, and do not patch it unasked */
	bool auto_args; /* capture the values of every function whose types are known */
	uint32_t string_limit; /* --max-string; 0 for uftrace's */
	uint32_t field_limit; /* --max-fields */
	bool has_field_limit;
};
