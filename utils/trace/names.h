/*
 * The names to show for a catalog's functions, each demangled when first asked for. The catalog may
 * grow meanwhile. Strings live as long as the cache. For one thread at a time.
 */
#pragma once

#include "utils/elf/demangle.h"
#include "utils/trace/catalog.h"

struct names;

struct names *names_new(const struct catalog *catalog, enum demangle_mode mode);
void names_free(struct names *names);
DEFINE_AUTO(names_free, struct names *)

/* Safe for a terminal. A function with no symbol is "<hex address>". */
const char *names_function(struct names *names, uint32_t function);
/* With control characters as they are, for matching and for formats that escape text themselves. */
const char *names_function_unescaped(struct names *names, uint32_t function);

/* For the symbol that a value names. Control characters are as they are. */
const char *names_symbol(struct names *names, const char *symbol, size_t length);

/* As names_function_unescaped(), for a function that is in no catalog. The caller frees it. */
char *function_name_to_show(const char *symbol, uint64_t address, enum demangle_mode mode);

/* If most of the catalog's own functions have no name, the path of the module with most such. */
const char *names_lacking_module(const struct catalog *catalog);
