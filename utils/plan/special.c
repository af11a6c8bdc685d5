/* The lists behind special.h. doc/patching.md gives users the same facts. */
#include "utils/plan/special.h"

#include <fnmatch.h>

#include "utils/base/text.h"

bool name_is_listed(const char *const *names, const char *name)
{
	for (; *names; names++) {
		const char *listed = *names;
		size_t same = 0;

		while (listed[same] && listed[same] == name[same])
			same++;
		if (listed[same] == '*' || listed[same] == name[same])
			return true;
	}
	return false;
}

bool library_call_is_traced(const struct arch *arch, const char *name)
{
	/* The compiler and the start-up code make these calls, and uftrace does not show them. */
	static const char *const untraced[] = {
		"__cyg_profile_func_*",
		"_mcleanup",
		"__libc_start_main",
		"__cxa_finalize",
		"__gmon_start__",
		"_ITM_registerTMCloneTable",
		"_ITM_deregisterTMCloneTable",
		"__cxa_throw",
		"__cxa_rethrow",
		"__cxa_begin_catch",
		"__cxa_end_catch",
		"__gxx_personality_v0",
		"_Unwind_Resume",
		NULL,
	};

	return !name_is_listed(arch->hook_names, name) && !name_is_listed(untraced, name);
}

static bool name_is_of_sanitizer(const char *name)
{
	static const char *const parts[] = { "asan*",	   "hwasan*",	  "lsan*",	"msan*",
					     "tsan*",	   "ubsan*",	  "sanitizer*", "sancov*",
					     "intercept*", "_intercept*", NULL };

	/* They name their C functions and their namespaces alike: __asan_init, _ZNK6__asan... */
	if (text_starts_with(name, "_ZN"))
		name += strspn(name, "_ZNK") + strspn(name + strspn(name, "_ZNK"), "0123456789");
	return text_starts_with(name, "__") && name_is_listed(parts, name + 2);
}

unsigned exception_traits(const char *name)
{
	/* The ABI's names, which every unwinder and every language's runtime uses. */
	static const char *const unwinding[] = { "_Unwind_RaiseException", "_Unwind_Resume*",
						 "_Unwind_ForcedUnwind", NULL };

	if (name[0] != '_' || (name[1] != 'U' && name[1] != '_'))
		return 0;
	if (name_is_listed(unwinding, name))
		return SITE_IS_SILENT | SITE_UNWINDS;
	return strcmp(name, "__cxa_begin_catch") ? 0 : SITE_IS_SILENT;
}

bool name_is_of_vdso(const char *name)
{
	static const char *const names[] = { "time", "gettimeofday", "__gettimeofday", NULL };

	return name_is_listed(names, name);
}

enum skip_reason function_skip_reason(const struct elf_file *file,
				      const struct elf_function *function)
{
	static const char *const startup_names[] = {
		"_start",
		"_start_c",
		"_init",
		"_fini",
		"__gmon_start__",
		"frame_dummy",
		"register_tm_clones",
		"deregister_tm_clones",
		"__do_global_dtors_aux",
		"call_weak_fn",
		"_dl_relocate_static_pie",
		"__libc_csu_init",
		"__libc_csu_fini",
		NULL,
	};

	if ((file->entry && function->address == (file->entry & ~(uint64_t)function->is_thumb) &&
	     elf_file_segment_of_type(file, PT_INTERP)) ||
	    name_is_listed(startup_names, function->name))
		return SKIP_STARTUP;
	if (elf_name_is_fragment(function->name))
		return SKIP_FRAGMENT;
	if (text_starts_with(function->file, "asan_") ||
	    text_starts_with(function->file, "sanitizer_"))
		return SKIP_SANITIZER;
	for (uint32_t i = 0; i < function->alias_count; i++) {
		const char *name = function->aliases[i].name;

		if (name_is_of_sanitizer(name))
			return SKIP_SANITIZER;
	}
	return SKIP_NONE;
}

const char *fragile_runtime(const struct module_code *module)
{
	/* The last hashes its own code; the others look return addresses up in their own tables. */
	static const struct {
		const char *function;
		const char *runtime;
	} markers[] = {
		{ "caml_garbage_collection", "OCaml" },
		{ "hs_init_ghc", "Haskell" },
		{ "_ZN2v82V87DisposeEv", "V8" },
		{ "JVM_FillInStackTrace", "HotSpot" },
		{ "mono_jit_init", "Mono" },
		{ "BORINGSSL_integrity_test", "BoringSSL's FIPS module" },
	};
	static const char *const go_sections[] = { ".go.buildinfo", ".gopclntab",
						   ".note.go.buildid", NULL };

	VEC_FOR_EACH (section, &module->file->sections) {
		if (name_is_listed(go_sections, section->name))
			return "Go";
	}
	VEC_FOR_EACH (symbol, &module->symbols->symbols) {
		for (size_t i = 0; i < COUNT_OF(markers); i++) {
			if (symbol->name[0] == markers[i].function[0] &&
			    strcmp(symbol->name, markers[i].function) == 0)
				return markers[i].runtime;
		}
	}
	AUTO_VEC string_vec exports = { 0 };

	/* Mono decodes and rewrites the code that it has compiled ahead of time. */
	elf_dynamic_names(module->file, true, &exports);
	VEC_FOR_EACH (name, &exports) {
		if (strcmp(*name, "mono_aot_file_info") == 0)
			return "Mono";
	}
	return NULL;
}

bool library_is_never_patched(const char *name)
{
	static const char *const names[] = { "ld-linux*", "ld-musl*", NULL };

	return name_is_listed(names, name);
}

bool library_is_never_hooked(const char *name)
{
	return text_starts_with(name, "libmcount");
}

bool library_keeps_its_calls(const char *name)
{
	/* libmcount runs on these, or they run beneath it. */
	static const char *const names[] = { "libc.so*",
					     "libc.musl-*",
					     "libpthread.so*",
					     "libhwasan.so.*",
					     "libgcc_s.so.*",
					     "libasan.so.*",
					     "libtsan.so.*",
					     "liblsan.so.*",
					     "libubsan.so.*",
					     "libclang_rt.*",
					     NULL };

	return name_is_listed(names, name);
}

bool program_is_launcher(const char *name)
{
	static const char *const names[] = { "env",	"nice",	   "nohup",   "timeout", "stdbuf",
					     "chroot",	"time",	   "taskset", "chrt",	 "ionice",
					     "prlimit", "setarch", "setsid",  "setpriv", "unshare",
					     "numactl", NULL };

	return name_is_listed(names, name);
}

bool program_is_system_shell(const char *real_path)
{
	static const char *const names[] = { "sh",   "ash", "dash", "bash", "ksh*",
					     "mksh", "zsh", "fish", NULL };

	return name_is_listed(names, text_base_name(real_path)) && path_is_system(real_path);
}

bool path_is_system(const char *real_path)
{
	/* The last two hold the libraries of cross compilers, and those installed for all users. */
	static const char *const directories[] = {
		"/lib",	      "/lib32",		"/lib64",	  "/usr/lib", "/usr/lib32",
		"/usr/lib64", "/usr/libexec",	"/bin",		  "/sbin",    "/usr/bin",
		"/usr/sbin",  "/usr/*-linux-*", "/usr/local/lib",
	};

	for (size_t i = 0; i < COUNT_OF(directories); i++) {
		if (fnmatch(directories[i], real_path, FNM_PATHNAME | FNM_LEADING_DIR) == 0)
			return true;
	}
	return false;
}

bool library_is_system(const char *name, const char *real_path)
{
	/* The language runtimes count wherever a toolchain keeps them. */
	static const char *const runtimes[] = { "libm.so.*",	  "libstdc++.so.*", "libc++.so.*",
						"libc++abi.so.*", "libunwind.so.*", NULL };

	return path_is_system(real_path) || library_keeps_its_calls(name) ||
	       name_is_listed(runtimes, name);
}
