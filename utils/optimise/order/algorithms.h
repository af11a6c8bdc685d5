/*
 * The ordering algorithms, described in doc/ordering.md. Each returns every unit of the workload
 * once, and the same order for the same workload. The caller frees the result.
 */
#pragma once

#include "utils/optimise/order/workload.h"

/* By first call. The processes advance side by side, each as fast as its weight says. */
u32_vec order_by_first_call(const struct workload *workload);

/* Call-chain clustering (Ottoni and Maher, CGO 2017), also known as hfsort. */
u32_vec order_by_c3(const struct workload *workload);

/* Cache-directed sort: merges chains greedily, for short calls and a dense hot set. */
u32_vec order_by_cdsort(const struct workload *workload);

/* Balanced partitioning over first-call sequences (Hoag, Lee, Mestre and Pupyrev, 2022). */
u32_vec order_by_bp(const struct workload *workload);

/* Keeps together what the same processes need, and within that what calls each other often. */
u32_vec order_automatically(const struct workload *workload);
