#include "utils/profile/stem.h"

#include <ctype.h>

#include "utils/base/text.h"
#include "utils/elf/demangle.h"
#include "utils/elf/symbols.h"

#define RUST_HASH_LENGTH (sizeof("17h0123456789abcdefE") - 1)
#define HEX_DIGITS "0123456789abcdef"

static bool is_build_suffix(const char *word, size_t length)
{
	static const char *const words[] = { "llvm",	"__uniq",   "constprop",   "isra",
					     "part",	"lto_priv", "specialized", "localalias",
					     "argprom", "argelim" };

	if (length && strspn(word, "0123456789") >= length)
		return true;
	for (size_t i = 0; i < COUNT_OF(words); i++)
		if (strlen(words[i]) == length && memcmp(words[i], word, length) == 0)
			return true;
	return false;
}

static void strip_build_suffixes(char *name, bool with_fragments)
{
	for (char *dot; (dot = strrchr(name, '.')) && dot != name;) {
		if (!is_build_suffix(dot + 1, strlen(dot + 1)) &&
		    !(with_fragments && elf_name_is_fragment(dot)))
			break;
		*dot = '\0';
	}
}

char *symbol_origin(const char *name)
{
	char *origin = copy_string(name);

	strip_build_suffixes(origin, true);
	return origin;
}

/* Rust's v0 scheme hashes each crate's name, and back references shift with the hashes' lengths. */
static char *rust_v0_stem(const char *name)
{
	char *text = demangle(name, DEMANGLE_FULL);
	char *end = text;

	for (const char *next = text; *next;) {
		size_t digits = *next == '[' ? strspn(next + 1, HEX_DIGITS) : 0;

		if (digits >= 8 && next[digits + 1] == ']')
			next += digits + 2;
		else
			*end++ = *next++;
	}
	*end = '\0';
	return text;
}

char *symbol_stem(const char *name)
{
	AUTO_FREE char *stem = copy_string(name);

	strip_build_suffixes(stem, false);
	if (text_starts_with(stem, "_R"))
		return rust_v0_stem(stem);

	size_t length = strlen(stem);

	if (text_starts_with(stem, "_ZN") && length > RUST_HASH_LENGTH) {
		char *hash = stem + length - RUST_HASH_LENGTH;

		if (text_starts_with(hash, "17h") && strspn(hash + 3, HEX_DIGITS) == 16)
			*hash = '\0';
	}
	return TAKE(stem);
}

char *symbol_c_stem(const char *name)
{
	if (!text_starts_with(name, "_ZL") || !strstr(name, ".__uniq.") ||
	    !isdigit((unsigned char)name[3]))
		return symbol_stem(name);

	char *identifier;
	unsigned long length = strtoul(name + 3, &identifier, 10);

	return copy_prefix(identifier, strnlen(identifier, length));
}
