/* `explain` with no function: a whole trace on one screen. */
#pragma once

#include "cmds/options/reading.h"

struct error *explain_overview(struct reading_options *reading, const char *output_path);
