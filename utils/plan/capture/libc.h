/* What -a knows of libc without debug information. */
#pragma once

#include "utils/plan/capture/item.h"

/* Its types are the formats of specs. */
struct libc_prototype {
	const char *names;
	const char *result; /* NULL if it is not shown */
	const char *parameters[7]; /* up to a NULL */
};

/* NULL if the function is not known. */
const struct libc_prototype *libc_prototype(const char *function);
/* Has the item show errno, if the function's result says when that is set. */
void libc_expect_failure(const char *function, struct capture_item *result);
/* Gives the item the constants of /e:NAME, whose names are uftrace's. False for another name. */
bool libc_enumeration(const char *name, const struct calling_convention *convention,
		      struct capture_item *item);
