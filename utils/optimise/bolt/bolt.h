/* What BOLT's three formats share. */
#pragma once

#include "utils/optimise/job.h"

/*
 * Counts and carries for either form of fdata, which has no safe way to say "this ran, but where is
 * unknown". So what has changed is left out, as is a function with less detail than the rest.
 */
struct error *bolt_prepare_offsets(struct export_job *job);

/* Whether the function is to be written. */
bool bolt_lists(const struct function_counts *function);

/* fdata's "1 name offset", or its words for an unknown place if `function` is NULL. */
void bolt_write_place(FILE *out, const struct function_counts *function, uint32_t offset);

/* Advises the command that reads the profile, with `flags` before those that the counts allow. */
void bolt_advise(struct export_job *job, const char *flags, bool has_blocks);

/* Whether exceptions and backtraces would fail in what BOLT makes of it, which BOLT does not say.
 */
bool bolt_would_break_unwinding(const struct build *build);
