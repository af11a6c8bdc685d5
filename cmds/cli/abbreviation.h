#pragma once

/* The long options of uftrace 0.13, between spaces. They decide what an abbreviation means. */
extern const char options_of_uftrace[];

/* The option that uftrace takes an abbreviation for, to free; or NULL. */
char *uftrace_expand_option(const char *typed);
