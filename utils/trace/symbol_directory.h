/* --with-syms for readers: names for the functions that a catalog knows only by address. */
#pragma once

#include "utils/trace/trace.h"

/*
 * Looks in `directory` for each module that has such functions: for an unstripped file of its name,
 * perhaps with ".debug", for uftrace's NAME.sym, or in the trace that the directory is. One of
 * another build gets a warning. Call it before any name is used.
 */
struct error *catalog_take_symbols_from(struct catalog *catalog, const char *directory);
struct error *trace_take_symbols_from(struct trace *trace, const char *directory);

/* Opens `directory` for its names if it is one of our own traces. Else leaves `out` alone. */
struct error *symbol_trace_open(const char *directory, struct trace **out);
/* That build of the module in its catalog, or NO_INDEX; with a warning if it has another build. */
uint32_t symbol_trace_module(const struct trace *earlier, const struct module *module);
