/*
 * Nothing in a file says which archive a function came from. But compilers name their runtimes
 * last, and linkers keep that order, so those are the end of the code. Names show where it starts:
 * many are telling, and the few that mislead are outvoted.
 */
#include "utils/elf/runtime.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>

#include "utils/base/text.h"
#include "utils/elf/comment.h"

/* A program may define malloc() or new. To leave its functions out is the worse mistake. */
enum vote { FOR_PROGRAM = -8, FOR_NEITHER = 0, FOR_RUNTIME = 1 };

struct evidence {
	void *libc; /* this process's own, whose public names are nearly those of any other */
	bool libc_names_objects; /* its sources' names are stripped, so the linker gave those */
	bool has_lost_bindings; /* mold makes every symbol of a program local */
};

static bool has_prefix(const char *name, const char *const *prefixes)
{
	while (*prefixes && !text_starts_with(name, *prefixes))
		prefixes++;
	return *prefixes;
}

/* A template of the standard library is weak, and may have been compiled with either. */
static enum vote vote_of_mangled(const struct elf_symbol *symbol)
{
	static const char *const standard[] = { "S",  "9__gnu_cxx", "10__cxxabiv1", "nw", "na",
						"dl", "da",	    "GTt",	    NULL };
	/* LLVM's libraries have hundreds of these. */
	static const char *const inner[] = { "9libunwind", "12_GLOBAL__N_116itanium_demangle",
					     NULL };
	const char *name = symbol->name + strlen("_Z");

	/* A thunk goes with the method that it leads to. */
	if (text_starts_with(name, "Th") || text_starts_with(name, "Tv"))
		name += 2 + strspn(name + 2, "n0123456789_");
	name += strspn(name, "NK");
	if (has_prefix(name, inner))
		return FOR_RUNTIME;
	if (!has_prefix(name, standard))
		return FOR_PROGRAM;
	return symbol->binding == STB_GLOBAL ? FOR_RUNTIME : FOR_NEITHER;
}

static bool is_object_name(const char *name)
{
	/* BOLT files the parts that it splits off under this, whoever's they are. */
	return strcmp(name, "bolt-pseudo.o") != 0 &&
	       (text_ends_with(name, ".o") || text_ends_with(name, ".lo"));
}

static enum vote vote_of(const struct elf_symbol *symbol, const struct evidence *evidence)
{
	static const char *const reserved[] = { "__",	    "_IO_",	 "_dl_", "_nl_",
						"_Unwind_", "call_fini", NULL };
	const char *name = symbol->name;
	bool is_hidden = symbol->visibility != STV_DEFAULT || evidence->has_lost_bindings;
	bool is_local = symbol->binding == STB_LOCAL && !is_hidden;

	if (is_local && is_object_name(symbol->file))
		return FOR_RUNTIME;
	if (text_starts_with(name, "_Z"))
		return vote_of_mangled(symbol);
	if (text_starts_with(name, "_R") || text_starts_with(name, "__rust"))
		return FOR_PROGRAM;
	if (has_prefix(name, reserved))
		return FOR_RUNTIME;
	if (is_local)
		return evidence->libc_names_objects && *symbol->file ? FOR_PROGRAM : FOR_NEITHER;
	return dlsym(evidence->libc, name) ? FOR_RUNTIME : is_hidden ? FOR_NEITHER : FOR_PROGRAM;
}

static enum vote vote_of_aliases(const struct elf_function *function,
				 const struct evidence *evidence)
{
	enum vote vote = FOR_NEITHER;

	for (uint32_t i = 0; i < function->alias_count && vote != FOR_RUNTIME; i++)
		vote = vote_of(&function->aliases[i], evidence) ?: vote;
	return vote;
}

/* The start-up code comes first, and has reserved names too. */
static bool precedes_runtime(const struct elf_file *file, const struct elf_function *function)
{
	return function->address == file->entry || !strcmp(function->name, "frame_dummy") ||
	       !strcmp(function->name, "main");
}

static bool is_of_rust(const char *name)
{
	return text_starts_with(name, "_R") ||
	       (text_starts_with(name, "_ZN") && strstr(name, "17h"));
}

static void take_public_name(struct elf_function *function)
{
	for (uint32_t i = 0; i < function->alias_count; i++) {
		const char *name = function->aliases[i].name;
		size_t lead = strspn(name, "_"), best_lead = strspn(function->name, "_");

		if (lead < best_lead ||
		    (lead == best_lead && strlen(name) < strlen(function->name)))
			function->name = name;
	}
}

bool *elf_runtime_mark(const struct elf_file *file, struct elf_symbols *symbols)
{
	struct elf_function *functions = symbols->functions.items;
	size_t count = symbols->functions.count, first = count, last = count;
	size_t at = count, end = count;
	bool *is_runtime = NEW_ARRAY(bool, count);
	bool is_shuffled = elf_is_bolted(file); /* then each stands alone */
	/* A search of libm goes on into libc. */
	struct evidence evidence = { .libc = dlopen(LIBM_SO, RTLD_LAZY) };

	VEC_FOR_EACH (symbol, &symbols->symbols) {
		evidence.has_lost_bindings |=
			symbol->binding == STB_LOCAL && !strcmp(symbol->name, "main");
		evidence.libc_names_objects |= !strcmp(symbol->file, "libc-start.o") ||
					       !strcmp(symbol->file, "__libc_start_main.lo");
	}
	for (long sum = 0, best = 0;
	     !is_shuffled && at-- > 0 && !precedes_runtime(file, &functions[at]);) {
		sum += vote_of_aliases(&functions[at], &evidence);
		if (sum > best)
			best = sum, first = at, last = end;
		/* rustc names musl before its own core library, so Rust may follow the runtimes. */
		if (sum < 0 && is_of_rust(functions[at].name))
			sum = 0, end = at;
	}
	for (size_t i = 0; i < count; i++) {
		/* GNU's linkers gather everyone's cold and start-up code at the front. */
		is_runtime[i] = (i >= first && i < last) ||
				((is_shuffled || functions[i].address < file->entry) &&
				 vote_of_aliases(&functions[i], &evidence) == FOR_RUNTIME);
		if (is_runtime[i])
			take_public_name(&functions[i]);
	}
	if (evidence.libc)
		dlclose(evidence.libc);
	return is_runtime;
}
