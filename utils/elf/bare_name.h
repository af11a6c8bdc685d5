/*
 * Takes the template arguments and the parameters out of a mangled C++ name. A simple name shows
 * neither, and they are where compilers put what libiberty does not know yet.
 */
#pragma once

/* A mangled name again, to free. NULL if `symbol` breaks the grammar. */
char *bare_mangled_name(const char *symbol);
