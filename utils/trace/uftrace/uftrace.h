/* Reads a uftrace.data directory. This is all that the folder offers. */
#pragma once

#include "utils/trace/source.h"

struct error *uftrace_load(struct trace *trace);
