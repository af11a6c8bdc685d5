/* Turns C++ and Rust symbol names into readable ones. Threads may call these at once. */
#pragma once

#include <stdbool.h>

enum demangle_mode {
	DEMANGLE_SIMPLE, /* scopes and name only, as uftrace: overloads and instances look alike */
	DEMANGLE_FULL, /* as c++filt, but with short forms such as std::ostream, as in uftrace */
	DEMANGLE_NO,
};

/* A string to free. A symbol that is not mangled, or cannot be parsed, is copied as it is. */
char *demangle(const char *symbol, enum demangle_mode mode);
/* Takes "simple", "full" and "no", and uftrace's other words for the first and last. */
bool demangle_mode_from_name(const char *name, enum demangle_mode *out);
