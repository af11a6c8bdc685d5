/* A linked binary with its function symbols: what a profile is matched to. */
#pragma once

#include "utils/elf/symbols.h"
#include "utils/trace/catalog.h"

struct build {
	struct elf_file *file;
	struct elf_file *debug; /* NULL if there is no separate debug file */
	struct elf_symbols *symbols;
	struct elf_name_index *names;
	char *identity;
	bool has_build_id;
};

struct error *build_open(const char *path, struct build **out);
/* The file that the module was traced from, or NULL if that is gone or is now another build. */
struct build *build_open_traced(const struct module *module);
void build_close(struct build *build);
DEFINE_AUTO(build_close, struct build *)

/* Fails, with the remedy, if the build has been stripped of its symbol table. */
struct error *build_require_symbols(const struct build *build);

/* Whether another function has a symbol of the same name, as statics of two files may. */
bool build_name_is_shared(const struct build *build, const struct elf_symbol *symbol);

/* What BOLT calls the symbol: "name" or, for a local one, "name/file/N". The caller frees it. */
char *build_bolt_name(const struct build *build, const struct elf_symbol *symbol);
