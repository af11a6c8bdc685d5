/* uftrace's argument specs, such as arg2/x32%rsi, and the same for the common functions of libc. */
#pragma once

#include "utils/plan/capture/capture.h"

enum spec_role { SPEC_ARGUMENT, SPEC_RESULT };

struct error *spec_parse(const char *text, const struct calling_convention *convention,
			 enum spec_role *role, struct capture_item *item);

/* Specs with commas between, or NULL. */
const char *libc_specs(const char *function);
/*
 * The values of /e:NAME in those specs, whose names are uftrace's. Returns a copy of the name that
 * lasts, or NULL for another name.
 */
const char *libc_enumerators(const char *name, enumerator_vec *out);
