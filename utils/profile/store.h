/* A profile as a section of a trace directory. doc/profiles.md gives the format. */
#pragma once

#include "utils/profile/profile.h"
#include "utils/trace/format/writer.h"

#define PROFILE_SECTION "profile"
#define OWN_PROFILE_SECTION "own times" /* the same run again, with PROFILE_OWN_TIMES */

/* Replaces the writer's earlier profile of that kind. Calling contexts are not stored. */
void profile_save(const struct profile *profile, struct trace_writer *writer);

/* Equal profiles give equal bytes once they are sorted. */
void profile_encode(const struct profile *profile, byte_vec *out);
/* Any bytes are safe. */
struct error *profile_decode(const uint8_t *bytes, size_t size, struct profile **out);
