/*
 * What tracer and runner.py say to each other. Selecting happens here, so that a script has every
 * option of the other readers and Python needs nothing but its standard library.
 *
 * The runner first sends strings that each end in a NUL: "y" or "n" for each of the entry, exit and
 * event callbacks, then the patterns of UFTRACE_FUNCS, then an empty one. It gets instalments: a
 * line of JSON with the names and values that the steps take in turn and then their count, and the
 * steps themselves in binary. A count of 0 ends the feed.
 */
#pragma once

#include <stdio.h>

#include "utils/trace/selection.h"

/* Ends early, with no error, if the runner does. */
struct error *script_feed(struct selection *selection, bool no_args, FILE *from, FILE *to);
