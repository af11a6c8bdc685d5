/*
 * Finds functions in the loaded modules' dynamic symbol tables. dlsym() will not do: libmcount
 * wraps it, it may call the program's malloc, and it changes what dlerror() says.
 */
#pragma once

#include <link.h>

#include "libmcount/patching/static_program.h"

/* Weak, since libmcount has to load into a program with another libc. */
#pragma weak _r_debug

/* Whether the loader is glibc's, and so `_r_debug` lists the modules. */
static inline bool lookup_has_glibc(void)
{
	extern const char *gnu_get_libc_version(void) __attribute__((weak));

	return gnu_get_libc_version && !is_static_program();
}

/* What musl's loader has in the place of _r_debug. */
extern struct r_debug *_dl_debug_addr __attribute__((weak));

static inline bool lookup_has_musl(void)
{
	return &_dl_debug_addr && !is_static_program();
}

const struct link_map *lookup_own_module(void);
/* For a libmcount that came late: takes it to be loaded ahead of the program. */
void lookup_stand_before(const struct link_map *program);
/* glibc's own, of which `_r_debug` may be a stale copy; or NULL. */
const struct r_debug *lookup_loader(void);
/* Follows the link-map namespaces that dlmopen() made. Starts and ends with NULL. */
const struct r_debug *lookup_next_namespace(const struct r_debug *namespace);

/* Of an entry of the dynamic segment; 0 if there is none. */
uintptr_t lookup_dynamic_value(const struct link_map *module, long tag);
void *lookup_dynamic_pointer(const struct link_map *module, long tag);

#define LOOKUP_PIN_LIMIT 128
/* The symbol keeps its present value here, whatever is written to it. */
void lookup_pin(const ElfW(Sym) *symbol);

/* The default version of the symbol, if the module defines it. */
ElfW(Sym) *lookup_symbol(const struct link_map *module, const char *name);
void *lookup_in_libc(const char *name);
void *lookup_in_vdso(const char *name);
void *lookup_own(const char *name);
/* What the name would have meant without libmcount. `cache` starts as NULL. */
void *lookup_next(void **cache, const char *name);

/* The function that a wrapper of the same name stands in front of. */
#define NEXT(name) \
	({ \
		static void *next_##name; \
		(__typeof__(&name))lookup_next(&next_##name, #name); \
	})
