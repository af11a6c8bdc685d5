/* Which processors the calls of each row of a summary ran on, going by the scheduler's records. */
#pragma once

#include "utils/profile/summary.h"

/* A bit for each processor. */
typedef u64_vec cpu_set;

/* Zeroed to begin with. */
struct cpu_usage {
	VEC(cpu_set) rows;
};

void cpu_usage_free(struct cpu_usage *usage);
/* For an input that has been added to the summary. Fails if it says nothing of processors. */
struct error *cpu_usage_add(struct cpu_usage *usage, struct summary *summary,
			    const struct summary_input *input);

uint64_t cpu_set_count(const cpu_set *cpus);
/* "0x2d" and "0,2-3,5", as taskset takes them, or "" for none. To free. */
char *cpu_set_as_mask(const cpu_set *cpus);
char *cpu_set_as_list(const cpu_set *cpus);
