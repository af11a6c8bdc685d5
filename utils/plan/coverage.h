/*
 * What was patched in a recording and what was left alone, as a trace's section holds it. For each
 * module: its path, the number of functions patched, the number that could have been, and the
 * number left alone; then for each of those its address, size, symbol and reason. Numbers are
 * LEB128, and strings end with a NUL.
 */
#pragma once

#include "utils/base/vec.h"

#define COVERAGE_SECTION "patching"

struct unpatched_function {
	uint64_t address;
	uint64_t size;
	const char *name;
	const char *reason;
};

struct module_coverage {
	const char *path;
	uint64_t patched;
	uint64_t total; /* without cold parts, start-up code and sanitizers, though listed */
	VEC(struct unpatched_function) unpatched;
};

typedef VEC(struct module_coverage) coverage_vec;

void coverage_encode(const struct module_coverage *module, byte_vec *section);
/* The strings point into `bytes`. */
struct error *coverage_decode(const void *bytes, size_t size, coverage_vec *modules);
void coverage_free(coverage_vec *modules);
#define AUTO_COVERAGE __attribute__((cleanup(coverage_free)))

/* "1,203 of 1,210 functions (99.4%)". The caller frees it. */
char *coverage_text(uint64_t patched, uint64_t total);
