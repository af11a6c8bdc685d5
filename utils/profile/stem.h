/* What is left of a symbol's name without the parts that change from build to build. */
#pragma once

/* Drops the suffixes of clones, cold parts and link-time optimisation, and stays a valid symbol. */
char *symbol_origin(const char *name);
/* Drops Rust's hashes and the suffixes of clones and of link-time optimisation. Free the result. */
char *symbol_stem(const char *name);
/*
 * The same, and unmangles a unique internal name. Those are mangled even in C, so
 * "_ZL4utili.__uniq.7" may be plain "util" in another build.
 */
char *symbol_c_stem(const char *name);
