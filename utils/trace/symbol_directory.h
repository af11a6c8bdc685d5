/* --with-syms for readers: names for the functions that a catalog knows only by address. */
#pragma once

#include "utils/trace/catalog.h"

/*
 * Looks in `directory` for each module that has such functions: for an unstripped file of its name,
 * perhaps with ".debug", or for uftrace's NAME.sym. One of another build gets a warning. Call it
 * before any name is used.
 */
struct error *catalog_take_symbols_from(struct catalog *catalog, const char *directory);
