#pragma once

#include "cmds/options/reading.h"

enum report_average { AVERAGE_NONE, AVERAGE_TOTAL, AVERAGE_SELF, AVERAGE_BOTH };

#define UNIT_CHOICES "function|line|inline"
enum report_unit { BY_FUNCTION, BY_LINE, BY_INLINE };

/* --diff-policy and --sort-column. */
struct diff_policy {
	bool is_signed; /* sorts by the change, not by its size */
	bool is_percent;
	bool is_full;
	enum { SORT_BY_CHANGE, SORT_BY_BASE, SORT_BY_OTHER } sort_column;
};

/* A zeroed one gives the defaults. */
struct report_options {
	const char *fields;
	const char *sort;
	const char *output;
	const char *diff;
	const char *slowest;
	uint64_t top;
	struct diff_policy policy;
	enum report_average average;
	enum report_unit unit;
	bool by_task;
	bool advise;
	bool locks;
	bool no_args;
	bool compensate;
	bool srcline;
	bool csv;
};
