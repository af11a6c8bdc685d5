#include "utils/elf/demangle.h"

#include <criterion/criterion.h>

#include "utils/trace/names.h"

static void check(enum demangle_mode mode, const char *symbol, const char *shown)
{
	AUTO_FREE char *name = demangle(symbol, mode);

	cr_expect_str_eq(name, shown ? shown : symbol, "%s gives %s", symbol, name);
}

Test(demangle, simple_names_are_uftraces)
{
	static const char *const cases[][2] = {
		{ "_Z3addii", "add" },
		{ "_ZL5localv", "local" },
		{ "_ZN2ns3BoxIiE3getEv", "ns::Box::get" },
		{ "_Z4pickIiET_S0_", "pick" },
		{ "_ZNKSt6vectorIiSaIiEE4sizeEv", "std::vector::size" },
		{ "_ZNSs4sizeEv", "std::basic_string<>::size" },
		{ "_ZNSo3putEc", "std::basic_ostream::put" },
		{ "_ZNSt3__14sortEv", "std::__1::sort" },
		{ "_ZN3FooC2Ei", "Foo::Foo" },
		{ "_ZN3BoxIiED2Ev", "Box::~Box" },
		{ "_ZN3FooplERKS_", "Foo::operator+" },
		{ "_ZN3FooclEv", "Foo::operator()" },
		{ "_Znwm", "operator new" },
		{ "_ZdaPv", "operator delete[]" },
		{ "_ZNK3FoocviEv", "Foo::operator(cast)" },
		{ "_ZNK3FoossERKS_", "Foo::operator<=>" },
		{ "_Zli3_kmy", "operator\"\"" },
		{ "_ZZ4mainENKUlvE_clEv", "main::$_0::operator()" },
		{ "_ZZ4mainENK3$_0clEv", "main::$_0::operator()" },
		{ "_ZZ4mainENKUliE0_clEi", "main::$_1::operator()" },
		{ "_Z4nameB5cxx11v", "name::cxx11" },
		{ "_ZN3Foo3strB8ne190107Ev", "Foo::str::ne190107" },
		{ "_ZN12_GLOBAL__N_14hideEv", "_GLOBAL__N_1::hide" },
		{ "_ZZ3foovEN1L3barEv", "foo::L::bar" },
		{ "_ZThn8_N3Foo3runEv", "Foo::run" },
		{ "_ZTv0_n24_N3FooD1Ev", "Foo::~Foo" },
		{ "_ZTW3tls", "TLS_wrap::tls" },
		{ "_ZTH3tls", "TLS_init::tls" },
		{ "_GLOBAL__sub_I__ZN3Foo3runEv", "_GLOBAL__sub_I_Foo::run" },
		{ "_Z4worki.constprop.0", "work" },
		{ "_ZL4worki.llvm.123456", "work" },
		{ "_ZN4demo4util3run17h0123456789abcdefE", "demo::util::run" },
		{ "_ZN4demo4main28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE",
		  "demo::main::_{{closure}}" },
		{ "_ZN48_$LT$demo..Foo$u20$as$u20$core..fmt..Display$GT$3fmt17h0123456789abcdefE",
		  "_<demo::Foo>::fmt" },
		{ "_RNvNtCs1234_4demo4util3run", "demo::util::run" },
		{ "_RINvNtC3std3mem8align_ofjE", "std::mem::align_of" },
		{ "plain.cold" },
		{ "_GLOBAL__sub_I_main.cpp" },
		{ "_ZNW3mod3Foo3runEv", "Foo::run" },
		{ "_ZGVbN2v_cos" },
		{ "_Z99short" },
		{ "_Z" },
		{ "" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		check(DEMANGLE_SIMPLE, cases[i][0], cases[i][1]);
}

Test(demangle, simple_names_take_any_template_arguments)
{
	static const char *const cases[][2] = {
		/* clang 18 declares a parameter whose type depends on another. */
		{ "_ZN4llvm15callDefaultCtorINS_9LocalizerETnNSt9enable_ifIXtlSt24is_default_constructibleIT_EEEbE4typeELb1EEEPNS_4PassEv",
		  "llvm::callDefaultCtor" },
		{ "_Z1fITkSt8integraliQgtstT_Li1EES0_S0_", "f" },
		{ "_ZZ1fIiEvT_QrQS0__Xplfp_Li1ENRSt7same_asIS0_EEENKUlTyT_E_clIiEEDaS1_",
		  "f::$_0::operator()" },
		{ "_ZNH3Foo3runES_", "Foo::run" },
		{ "_ZN1DCI21BEi", "D::D" },
		/* A scope in an expression, as compilers write it now and as gcc did. */
		{ "_ZN3BoxIXsr1AE1xEE3getEv", "Box::get" },
		{ "_ZN3BoxIXsr1A1xEE3getEv", "Box::get" },
		{ "_ZZ1fIiENSt9enable_ifIXsr3stdE9is_same_vIT_iEEvE4typeEvENKUlvE_clEv",
		  "f::$_0::operator()" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		check(DEMANGLE_SIMPLE, cases[i][0], cases[i][1]);
		for (size_t length = 0; cases[i][0][length]; length++) {
			AUTO_FREE char *cut = copy_prefix(cases[i][0], length);
			AUTO_FREE char *name = demangle(cut, DEMANGLE_SIMPLE);

			cr_expect(!strcmp(name, cut) || !strncmp(name, cases[i][1], strlen(name)),
				  "%s gives %s", cut, name);
		}
	}
}

Test(demangle, full_names_keep_overloads_apart)
{
	check(DEMANGLE_FULL, "_Z3addii", "add(int, int)");
	check(DEMANGLE_FULL, "_Z3adddd.cold", "add(double, double) [clone .cold]");
	check(DEMANGLE_NO, "_Z3addii", NULL);
}

Test(demangle, deep_nesting_does_not_overflow_the_stack)
{
	for (size_t length = 1000; length <= 1000000; length *= 4) {
		AUTO_FREE char *symbol = NEW_ARRAY(char, length + 1);

		memset(symbol, 'P', length);
		memcpy(symbol, (char[]){ '_', 'Z', '1', 'f', 'I' }, 5);
		check(DEMANGLE_SIMPLE, symbol, NULL);
		check(DEMANGLE_FULL, symbol, NULL);
	}
}

Test(demangle, shown_names_cannot_drive_a_terminal)
{
	AUTO(catalog_free) struct catalog *catalog = catalog_new();
	AUTO(names_free) struct names *names = names_new(catalog, DEMANGLE_SIMPLE);

	catalog_add_function(catalog, &(struct function){ .module = NO_INDEX, .name = "a\033[2J" });
	cr_assert_str_eq(names_function(names, 0), "a\\x1b[2J");
	cr_assert_str_eq(names_function_unescaped(names, 0), "a\033[2J");
	catalog_add_function(catalog, &(struct function){ .module = NO_INDEX, .address = 0xbeef });
	cr_assert_str_eq(names_function(names, 1), "<beef>");
}
