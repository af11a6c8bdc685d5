/* order --verify: whether the linker obeyed an order. */
#pragma once

#include "cmds/options/reading.h"
#include "utils/base/output.h"
#include "utils/profile/match.h"

struct error *verify_order(const char *path, struct reading_options *reading,
			   const struct match_options *match, struct output *output);

void print_share(FILE *stream, const char *what, struct match_share share);
