/*
 * Predicts how much of a binary's code the traced runs touch under a layout. A function that ran
 * counts as touching all its bytes. A fault maps the cached pages of its whole 64 KiB window, so
 * windows are what a process's resident size follows, and pages are what a cold start reads.
 */
#pragma once

#include "utils/optimise/order/workload.h"

#define CODE_PAGE_SIZE (4 * KIB)
#define FAULT_WINDOW_SIZE (64 * KIB)
/* Where a linker script of ours puts the functions that it lists. */
#define ORDERED_SECTION ".text.ordered"

struct touched {
	double pages;
	double windows;
};

struct footprint {
	struct touched each_run; /* the mean */
	struct touched all_runs;
};

/* Functions in the order in which they are to be linked. They need not have run. */
typedef VEC(struct unit) placement;

struct footprint footprint_today(const struct workload *workload);
/* With `first` linked at the start of the code, and the rest after it in today's order. */
struct footprint footprint_with(const struct workload *workload, const placement *first);
/* With each run's needs packed on their own: a floor that no order reaches if runs differ. */
struct footprint footprint_packed(const struct workload *workload);

/* For each page of the code under that layout, the bytes that ran in any run. To free. */
u32_vec page_usage(const struct workload *workload, const placement *first);
